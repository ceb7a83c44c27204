"""The canvas: mouse, touch and stylus input, the WebSocket's fallback, and images."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from scipy.ndimage import binary_dilation

from mnist_core import read_strokes
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, PEN_WIDTH
from tests.browser.driver import FOUR, SEVEN, convert_to_viewport, wait_until

TWO = [[(165, 110), (185, 85), (215, 85), (230, 115), (165, 200), (240, 200)]]
FORTY_TWO = [[(x * 0.55, y * 0.7 + 40) for x, y in stroke] for stroke in FOUR] + TWO
INK_TOLERANCE = 5  # canvas pixels; enough for the canvas library's corner smoothing at 6 steps per segment

# Exposes the app's WebSocket as `appSocket`. Its new connections fail once `isBlocked` is set, and messages
# sent on `mutedSocket` are dropped.
INTERCEPT_SOCKET = """WebSocket = class extends WebSocket {
    constructor(url, ...rest) {
        super(url, ...rest);
        if (self.isBlocked && url.endsWith("/api/pen")) this.close();
    }
    send(message) {
        if (this.url.endsWith("/api/pen")) self.appSocket = this;
        if (this !== self.mutedSocket) super.send(message);
    }
}"""
BLOCK_SOCKET = f"isBlocked = true; {INTERCEPT_SOCKET}"


def get_ink_mask(app):
    """Return the canvas's opaque pixels, after the server has acknowledged every command."""
    app.wait_for_acknowledgment()
    data_url = app.page.locator("canvas.lower-canvas.dc-canvas").evaluate(
        """async (canvas) => {
            for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
            return canvas.toDataURL();
        }"""
    )
    image = Image.open(io.BytesIO(base64.b64decode(data_url.split(",")[1])))
    return np.asarray(image.getchannel("A").resize((CANVAS_SIZE, CANVAS_SIZE))) > 128


def expect_ink_and_answer(app, strokes, text):
    """Expect the canvas to show `strokes` and no other ink, and the answer to be `text`."""
    image = Image.new("1", (CANVAS_SIZE, CANVAS_SIZE))
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        draw.line(stroke, 1, PEN_WIDTH)
        for point in stroke:
            draw.circle(point, PEN_WIDTH / 2, 1)
    expected, actual = np.asarray(image), get_ink_mask(app)
    assert not (actual & ~binary_dilation(expected, iterations=INK_TOLERANCE)).any(), "unexpected ink"
    assert not (expected & ~binary_dilation(actual, iterations=INK_TOLERANCE)).any(), "missing ink"
    app.expect_answer(text)


def get_canvas_position(app, button_name, inset):
    """Return the canvas coordinates of the point `inset` viewport pixels inside a button's top left."""
    button, canvas = app.get_button(button_name).bounding_box(), app.canvas.bounding_box()
    return tuple((button[axis] + inset - canvas[axis]) * CANVAS_SIZE / canvas["width"] for axis in "xy")


def interpolate_stroke(stroke, points_per_segment=6):
    corners = np.array(stroke)
    points = np.linspace(corners[:-1], corners[1:], points_per_segment, axis=1).reshape(-1, 2)
    return [tuple(point) for point in points.tolist()]


class Touchscreen:
    """Sends trusted touch and stylus events through the DevTools protocol. Points are in canvas pixels."""

    WRITING_FINGER_ID = 9

    def __init__(self, app):
        self._canvas, self._session = app.canvas, app.page.context.new_cdp_session(app.page)
        self._viewport_points = {}  # by finger ID

    def _send_touch_event(self, event_type, finger_ids):
        points = [{"id": finger_id, **self._viewport_points[finger_id]} for finger_id in finger_ids]
        self._session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})

    def move_finger(self, finger_id, points):
        """Press the finger if it is not down yet, and move it through `points`."""
        for x, y in convert_to_viewport(self._canvas, points):
            event_type = "touchMove" if finger_id in self._viewport_points else "touchStart"
            self._viewport_points[finger_id] = {"x": x, "y": y}
            self._send_touch_event(event_type, self._viewport_points)

    def release_finger(self, finger_id):
        self._send_touch_event("touchEnd", [finger_id])
        del self._viewport_points[finger_id]

    def cancel_touches(self):
        self._viewport_points.clear()
        self._send_touch_event("touchCancel", [])

    def draw_strokes(self, strokes):
        for stroke in strokes:
            self.move_finger(self.WRITING_FINGER_ID, stroke)
            self.release_finger(self.WRITING_FINGER_ID)

    def send_stylus_events(self, event_type, points):
        event = {"type": event_type, "button": "left", "pointerType": "pen", "clickCount": 1}
        event["buttons"] = 0 if event_type == "mouseReleased" else 1
        for x, y in convert_to_viewport(self._canvas, points):
            self._session.send("Input.dispatchMouseEvent", event | {"x": x, "y": y})


def test_clear_removes_the_ink_and_the_answer_every_time(open_app):
    app = open_app()
    for strokes, text in (SEVEN, "7"), (FOUR, "4"), (SEVEN, "7"):
        assert app.get_probabilities() == []
        app.draw_strokes(strokes, steps=6)
        expect_ink_and_answer(app, strokes, text)
        app.click_button("Clear")
        expect_ink_and_answer(app, [], "")


def test_canvas_sends_no_strokes_through_streamlit(open_app):
    app = open_app(
        init_script="""self.streamlitMessages = [];
        WebSocket = class extends WebSocket {
            send(message) {
                if (this.url.includes("_stcore")) streamlitMessages.push(new TextDecoder().decode(message));
                super.send(message);
            }
        }"""
    )
    for button_name in "Clear", "Undo":
        app.draw_strokes(SEVEN)
        app.expect_answer("7")
        app.click_button(button_name)
        app.expect_answer("")
    app.open_tab("Runs")
    expect(app.get_button("Hand in").first).to_be_visible()
    messages = app.page.evaluate("streamlitMessages")
    assert any("Runs" in message for message in messages)
    assert not any('"objects"' in message for message in messages)  # the canvas library's key for strokes


def test_probabilities_match_the_library_before_the_stroke_ends(open_app, pretrained):
    expected = read_strokes(pretrained, SEVEN).digits[-1].probabilities
    app = open_app()
    app.draw_strokes(SEVEN, release=False)
    app.expect_answer("7")
    wait_until(
        lambda: app.get_probabilities() == pytest.approx(expected, abs=0.003), f"probabilities {expected}"
    )


def test_digit_of_a_number_can_be_selected_and_undo_removes_one_stroke(open_app):
    app = open_app()
    app.draw_strokes(FORTY_TWO)
    app.expect_answer("42")
    app.click_button("Show digit 1 in the diagram")
    expect(app.page.locator(".outputs .top b")).to_have_text("4")
    assert np.argmax(app.get_probabilities()) == 2
    app.click_button("Undo")
    app.expect_answer("4")
    app.draw_strokes(TWO)
    app.expect_answer("42")


def test_finger_draws_on_a_phone_with_or_without_a_resting_thumb(open_app, subtests):
    app = open_app(size=(390, 664), has_touch=True, is_mobile=True)
    screen = Touchscreen(app)
    for case, thumb_position in ("no thumb", None), ("outside", (-25, 200)), ("inside", (20, 260)):
        with subtests.test(case):
            if thumb_position:
                screen.move_finger(1, [thumb_position])
            screen.draw_strokes(map(interpolate_stroke, FOUR))
            if thumb_position:
                screen.release_finger(1)
            expect_ink_and_answer(app, FOUR, "4")
            expect(app.answer).to_be_in_viewport(ratio=0.99)
        app.get_button("Clear").dispatch_event("click")  # A real click could scroll the page.
        app.expect_answer("")


@pytest.mark.parametrize("is_palm_first", [True, False])
def test_palm_is_ignored_while_a_stylus_draws(open_app, is_palm_first):
    app = open_app(has_touch=True)
    screen, stroke = Touchscreen(app), interpolate_stroke(SEVEN[0])
    palm_points = [(230, 230), (245, 245), (260, 235)]
    if is_palm_first:
        screen.move_finger(1, palm_points)
    screen.send_stylus_events("mousePressed", stroke[:1])
    screen.send_stylus_events("mouseMoved", stroke[1:10])
    screen.move_finger(1, palm_points)
    screen.release_finger(1)
    screen.send_stylus_events("mouseMoved", stroke[10:])
    screen.send_stylus_events("mouseReleased", stroke[-1:])
    expect_ink_and_answer(app, SEVEN, "7")


@pytest.mark.parametrize("has_resting_thumb", [False, True])
def test_tap_immediately_after_a_stroke_counts_once(open_app, has_resting_thumb):
    app = open_app(size=(390, 844), has_touch=True)
    screen, undo_position = Touchscreen(app), get_canvas_position(app, "Undo", inset=20)
    if has_resting_thumb:
        screen.move_finger(0, [(275, 500)])
    screen.draw_strokes([*map(interpolate_stroke, [*SEVEN, [(240, 60), (240, 240)]]), [undo_position]])
    expect_ink_and_answer(app, SEVEN, "7")
    if has_resting_thumb:
        screen.release_finger(0)


def test_canceled_touch_leaves_no_ink(open_app):
    app, vertical_line = open_app(has_touch=True), [(240, 50), (240, 230)]
    screen = Touchscreen(app)
    screen.move_finger(1, interpolate_stroke(SEVEN[0]))
    app.expect_answer("7")
    screen.cancel_touches()
    screen.draw_strokes([interpolate_stroke(vertical_line)])
    expect_ink_and_answer(app, [vertical_line], "1")


def test_stroke_can_start_on_the_label_of_a_digit(open_app):
    app = open_app()
    app.draw_strokes(FORTY_TWO, steps=6)
    app.expect_answer("42")
    start = get_canvas_position(app, "Show digit 1 in the diagram", inset=8)
    digit_one = [start, (12, 100), (12, 210)]  # to the left of the 4
    app.draw_strokes([digit_one], steps=6)
    expect_ink_and_answer(app, [*FORTY_TWO, digit_one], "142")


@pytest.mark.parametrize("init_script", [None, BLOCK_SOCKET], ids=["websocket", "fallback"])
def test_ink_and_answer_agree_after_rapid_strokes_and_clicks(open_app, init_script):
    app = open_app(init_script=init_script)
    for _ in range(3):
        app.draw_strokes(SEVEN, steps=1)
        app.click_button("Example")
        app.click_button("Clear")
    app.draw_strokes(FORTY_TWO, steps=6)
    app.click_button("Undo")
    expect_ink_and_answer(app, FORTY_TWO[:2], "4")
    app.click_button("Clear")
    app.draw_strokes(SEVEN, release=False)
    app.expect_answer("7")


@pytest.mark.parametrize(
    "fault_script",
    ["isBlocked = true; appSocket.close()", "mutedSocket = appSocket"],
    ids=["closed", "muted"],
)
def test_no_stroke_is_lost_when_the_websocket_fails(open_app, fault_script):
    app = open_app(init_script=INTERCEPT_SOCKET)
    app.draw_strokes(FORTY_TWO[:2], steps=6)
    app.page.wait_for_function("self.appSocket")
    app.page.evaluate(fault_script)
    app.draw_strokes(TWO, steps=6)
    expect_ink_and_answer(app, FORTY_TWO, "42")


def test_page_follows_a_run_to_its_end_without_the_websocket(open_app):
    app = open_app("?preset=fast&train_images=1000", init_script=BLOCK_SOCKET)  # paced over 4 seconds
    app.click_button("Train")
    expect(app.status).to_contain_text("Training")
    app.click_button("Clear")
    app.wait_for_training()


def test_example_shows_its_label_until_a_stroke_replaces_it(open_app):
    app = open_app()
    true_label = app.page.get_by_text("true label")
    app.click_button("Example")
    expect(true_label).to_be_visible()
    expect(app.answer).to_have_attribute("data-text", re.compile(r"^\d$"))
    app.draw_strokes(FOUR)
    app.expect_answer("4")
    expect(true_label).to_be_hidden()
    app.click_button("Undo")
    app.click_button("Undo")
    expect(true_label).to_be_visible()
    assert not get_ink_mask(app).any()


def test_drawing_survives_a_tab_change_and_is_private(open_app):
    app = open_app()
    app.draw_strokes(FOUR, steps=6)
    app.expect_answer("4")
    app.open_tab("Data")
    expect(app.page.get_by_text("60,000 training")).to_be_visible()
    app.open_tab("Lab")
    expect_ink_and_answer(app, FOUR, "4")
    assert open_app().get_probabilities() == []


def test_dot_is_uncertain_and_normalization_can_be_shown_and_disabled(open_app):
    app = open_app()
    app.draw_strokes([[(140, 140)]])
    expect(app.answer).to_contain_text("not sure")
    app.click_button("Clear")
    app.expect_answer("")
    app.draw_strokes([[(x / 3, y / 3) for x, y in SEVEN[0]]])
    app.expect_answer("7")
    app.click_button("More")
    app.page.get_by_text("Show steps").click()
    expect(app.page.locator(".steps > div")).to_have_text(["ink", "crop", "scale", "centre"])
    app.page.get_by_text("Normalise").click()
    expect(app.answer).not_to_have_attribute("data-text", "7")


def test_uploaded_image_is_read_and_an_invalid_file_does_not_replace_it(open_app, tmp_path):
    image = Image.new("RGB", (2 * CANVAS_SIZE, 2 * CANVAS_SIZE), "ivory")
    for stroke in FORTY_TWO:
        ImageDraw.Draw(image).line([(2 * x, 2 * y) for x, y in stroke], "navy", 9)
    image.save(tmp_path / "number.jpg")
    (tmp_path / "a *b*.png").write_text("not an image")
    app = open_app()
    app.upload_file("More", tmp_path / "number.jpg")
    app.expect_answer("42")
    expect(app.page.locator(".overlay .box")).to_have_count(2)
    app.upload_file("More", tmp_path / "a *b*.png")
    expect(app.page.locator(".alert")).to_contain_text("a *b*.png")
    app.expect_answer("42")
    app.draw_strokes([[(200, 110), (200, 250)]])  # starts inside the bounding box of the 2
    app.expect_answer("1")


def test_camera_photo_is_shown_on_the_canvas(open_app):
    app = open_app()
    app.click_button("More")
    app.page.get_by_text("Use the camera").click()
    app.page.wait_for_function("document.querySelector('video')?.readyState === 4")
    app.click_button("Take Photo")
    expect(app.page.locator(".overlay.photo img")).to_be_visible()
