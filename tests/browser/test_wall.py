"""The Room tab: a presenter's page and the audience's phones."""

import json

import numpy as np
from playwright.sync_api import expect

from tests.browser.driver import SEVEN, convert_to_viewport
from tests.browser.layout import MIN_PRESENTER_FONT_FRACTION, resize_viewport
from tests.browser.test_drawing import BLOCK_SOCKET

SCRIBBLE = [[(40 + 9 * index, 130 + 25 * (index % 2)) for index in range(22)]]
GET_MIN_FONT_FRACTION = """() => Math.min(...[...document.querySelectorAll(".st-key-room *")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()))
    .map((node) => parseFloat(getComputedStyle(node).fontSize))) / innerHeight"""
NON_BLANK_TILE_COUNT = """[...document.querySelectorAll(".drawings img")].filter((image) => {
    const context = new OffscreenCanvas(28, 28).getContext("2d");
    context.drawImage(image, 0, 0);
    return context.getImageData(0, 0, 28, 28).data.some(Boolean);
}).length"""
HAS_NO_OVERFLOW = """[...document.querySelectorAll("[data-testid=stMain], .drawings, .st-key-invitation")]
    .every((node) => node.scrollHeight <= node.clientHeight + 3
        && node.scrollWidth <= node.clientWidth + 3)"""


def open_room(app):
    """Open a room, and return its URL."""
    expect(app.page.get_by_role("tab", name="Room")).to_have_count(0)
    app.click_button("Share")
    app.click_button("Open a room")
    return app.page.get_by_test_id("room-link").locator("a").get_attribute("href")


def close_room(app):
    app.click_button("Close the room")
    app.get_button("Open it again").wait_for()


def test_phone_submits_only_the_writing_finger_and_only_once(open_app, open_page, server):
    app = open_app(init_script=BLOCK_SOCKET)  # The wall must also update through Streamlit.
    room_url = open_room(app)
    expect(app.page.get_by_text("Only this computer can join")).to_be_visible()
    phone, requests = open_page(server.url, size=(390, 664), has_touch=True), []
    phone.on("request", lambda request: requests.append(request))
    phone.goto(room_url)
    assert requests[0].sizes()["responseBodySize"] < 6000
    prompt, send_button = phone.locator("h1 b"), phone.get_by_role("button", name="Send")
    requested_digit, session = int(prompt.inner_text()), phone.context.new_cdp_session(phone)

    def send_touch_event(event_type, **positions):
        points = convert_to_viewport(phone.locator("canvas"), positions.values())
        touch_points = [
            {"id": ["palm", "thumb", "finger"].index(name), "x": x, "y": y}
            for name, (x, y) in zip(positions, points, strict=True)
        ]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touch_points})
        phone.evaluate("new Promise(requestAnimationFrame)")

    def draw_line(start, end):
        send_touch_event("touchStart", finger=start)
        send_touch_event("touchMove", finger=end)
        send_touch_event("touchEnd")

    send_touch_event("touchStart", palm=(20, 20))
    send_touch_event("touchMove", palm=(120, 30))
    send_touch_event("touchCancel")
    expect(send_button).to_be_disabled()
    send_touch_event("touchStart", thumb=(250, 250))
    send_touch_event("touchMove", thumb=(235, 255))
    for index, point in enumerate(SEVEN[0]):
        send_touch_event("touchMove" if index else "touchStart", thumb=(235, 255), finger=point)
    send_touch_event("touchEnd", finger=point)
    send_touch_event("touchEnd")
    assert len(requests) == 1

    # The first submission reaches the server, but its response is lost.
    phone.route(lambda _: True, lambda route: (route.fetch(), route.abort()), times=1)
    send_button.tap()
    expect(phone.get_by_role("status")).to_contain_text("Sent")
    submission, retry = (request.post_data_json for request in requests[1:])
    assert retry == submission
    assert set(submission) == {"phone", "serial", "label", "strokes"}
    assert submission["label"] == requested_digit
    np.testing.assert_allclose(submission["strokes"], SEVEN, atol=1)
    correct_count = 1 if requested_digit == 7 else 0
    expect(app.page.get_by_test_id("room-score")).to_have_text(f"Pretrained reads {correct_count} of 1")
    next_digit = int(prompt.inner_text())
    phone.reload()
    assert int(prompt.inner_text()) == next_digit != requested_digit

    app.click_button("Manage")
    close_room(app)
    draw_line((140, 50), (140, 230))
    send_button.tap()
    expect(phone.get_by_role("status")).to_have_text("This room is closed.")

    # A drawing that is edited after a failure needs a new serial, or the server could treat it as a retry.
    rejected_serial = [request for request in requests if request.post_data][-1].post_data_json["serial"]
    draw_line((100, 50), (140, 50))
    with phone.expect_request(lambda request: request.method == "POST") as resubmission:
        send_button.tap()
    assert resubmission.value.post_data_json["serial"] != rejected_serial


def test_presenter_moderates_presents_trains_on_downloads_and_deletes_the_wall(open_app):
    app = open_app(reduced_motion="no-preference")  # New tiles are animated.
    room_url = open_room(app)
    page, score = app.page, app.page.get_by_test_id("room-score")
    incorrect_tiles = page.locator(".drawings .incorrect")
    for index, (label, strokes) in enumerate([(3, SCRIBBLE), (2, SEVEN), *[(7, SEVEN)] * 148]):
        submission = {"phone": index, "serial": index, "label": label, "strokes": strokes}
        assert page.request.post(room_url, data=json.dumps(submission)).ok
    expect(score).to_contain_text("reads 148 of 149")
    page.locator(".drawings .covered").click()
    expect(score).to_contain_text("reads 148 of 150")
    incorrect_tiles.first.click()
    app.click_button("Remove")
    expect(score).to_contain_text("reads 148 of 149")

    app.click_button("Present")
    page.wait_for_url("**view=present*")
    page.reload()
    expect(incorrect_tiles).to_have_text("7")
    page.wait_for_function(f"{NON_BLANK_TILE_COUNT} === 149")
    page.wait_for_function("digitLab.viewModel.wall.pixels === ''")  # Cached images are not sent again.
    incorrect_tiles.click()
    page.keyboard.press("Escape")
    expect(page.locator(".wall dialog")).to_be_hidden()
    incorrect_tiles.click()
    app.click_button("Open in the diagram")
    app.expect_answer("7")
    app.open_tab("Room")
    expect(score).to_be_visible()

    page.keyboard.press("s")
    expect(score).to_contain_text("Run 1")
    for size in (1024, 768), (1920, 1080):
        resize_viewport(page, *size)
        page.wait_for_function(HAS_NO_OVERFLOW)
        assert page.evaluate(GET_MIN_FONT_FRACTION) >= MIN_PRESENTER_FONT_FRACTION
    app.click_button("Options")
    expect(page.get_by_text("Hidden units", exact=True)).to_be_in_viewport()
    app.close_menu()
    app.click_button("Stop")
    app.click_button("Train with the room")
    expect(score).to_contain_text("of 74")
    app.click_button("Stop")

    app.click_button("Exit")
    app.get_button("Present").wait_for()
    app.click_button("Manage")
    rows = np.loadtxt(app.download_file("Download 149 drawings as CSV"), delimiter=",", skiprows=1)
    assert rows.shape == (149, 785)
    assert rows[:, 0].tolist() == [2] + [7] * 148
    close_room(app)
    app.click_button("Manage")
    expect(app.get_button("Delete the wall").first).to_be_disabled()
    page.get_by_text("I no longer need these drawings").click()
    app.click_button("Delete the wall")
    app.wait_for_canvas()
    expect(page.get_by_role("tab", name="Room")).to_have_count(0)
    assert page.request.get(room_url).status == 404


def test_room_link_shows_an_explanation_if_the_host_drops_the_query(open_page, server):
    page = open_page(server.url)
    page.route(lambda url: url.endswith("?room=ABCDEF"), lambda route: route.continue_(url=server.url))
    page.goto(f"{server.url}/?room=ABCDEF")
    expect(page.get_by_text("This host cannot join you to a room")).to_be_visible()
    expect(page.get_by_role("tab")).to_have_count(0)
    page.get_by_role("link", name="Open Digit Lab").click()
    expect(page.get_by_role("tab", name="Lab")).to_be_visible()
