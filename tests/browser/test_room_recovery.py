"""The room and the kiosk after an interruption: a killed server, a closed room or tab, and a sleep."""

import http.client
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from playwright.sync_api import expect

from tests.browser.driver import ROOT, SEVEN, draw_strokes
from tests.browser.test_wall import SCRIBBLE, close_room, open_room

ROOM_ONLY_COMMAND = [sys.executable, "-m", "mnist_app", "serve", "--room-only", "--host", "127.0.0.1"]
ROOM_ONLY_COMMAND += ["--no-browser", "--port"]
FORWARDING_HEADERS = frozendict({"X-Forwarded-For": "192.0.2.9"})
WEBSOCKET_HEADERS = frozendict(
    {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
)


def send_remote_request(server, method, path, body=None, headers=frozendict()):
    """Send a request as a proxy would, and return the status and the body."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    try:
        connection.request(method, path, body, dict(FORWARDING_HEADERS | headers))
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def submit_drawing(server, code, serial, strokes=SEVEN):
    body = json.dumps({"phone": serial, "serial": serial, "label": 7, "strokes": strokes})
    return send_remote_request(server, "POST", f"/?room={code}", body)[0]


def test_room_only_server_keeps_every_acknowledged_drawing_when_killed(open_app, start_server, tmp_path):
    with start_server(ROOM_ONLY_COMMAND, cwd=ROOT, data_directory=tmp_path) as server:
        app = open_app(url=server.url)
        code = open_room(app)[-6:]
        for path in "/", "/favicon.png", "/_stcore/health", "/_stcore/host-config":
            assert send_remote_request(server, "GET", path)[0] == 403
            assert b"Draw here" in send_remote_request(server, "GET", f"{path}?room={code}")[1]
        for path in "/_stcore/stream", "/api/pen":
            assert (
                send_remote_request(server, "GET", f"{path}?room={code}", None, WEBSOCKET_HEADERS)[0] == 403
            )
        assert send_remote_request(server, "PUT", f"/_stcore/upload_file/a/b?room={code}", b"a")[0] == 403
        key = app.page.evaluate("digitLab.key")
        assert send_remote_request(server, "POST", f"/?room={code}&download", key)[0] == 400
        app.page.goto(f"{server.url}/_stcore/health")  # The presenter leaves the app.
        with ThreadPoolExecutor(10) as executor:
            statuses = list(executor.map(lambda serial: submit_drawing(server, code, serial), range(30)))
            os.kill(server.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    assert statuses == [204] * 30
    rows = np.load(max(tmp_path.rglob(f"room-{code}-*.npy"), key=os.path.getsize))
    assert sorted(rows["serial"]) == list(range(30))
    with start_server(ROOM_ONLY_COMMAND, cwd=ROOT, data_directory=tmp_path, port=server.port):
        assert submit_drawing(server, code, 30) == 204
        app.page.goto(f"{server.url}/?tab=room")
        expect(app.page.get_by_test_id("room-score")).to_contain_text("31 of 31")


def test_manage_is_live_a_phone_notices_reopening_and_the_presenter_returns(open_app, open_page, server):
    app = open_app()
    room_url, page = open_room(app), app.page
    submit_drawing(server, room_url[-6:], 0)
    app.click_button("Manage")
    app.get_button("Download 1 drawing as CSV").wait_for()
    for serial, strokes in enumerate([SEVEN, SCRIBBLE, SCRIBBLE], 1):
        submit_drawing(server, room_url[-6:], serial, strokes)
    rows = np.loadtxt(app.download_file("Download 2 drawings as CSV"), delimiter=",", skiprows=1)
    assert rows.shape == (2, 785)
    app.click_button("Remove 2 covered drawings")
    expect(page.locator(".drawings button")).to_have_count(2)

    early_phone, late_phone = (open_page(server.url, size=(390, 664)) for _ in range(2))
    early_phone.goto(room_url)
    close_room(app)
    draw_strokes(early_phone.locator("canvas"), SEVEN)
    early_phone.get_by_role("button", name="Send").click()
    late_phone.goto(room_url)
    for phone in early_phone, late_phone:
        expect(phone.get_by_role("status")).to_have_text("This room is closed.")
    app.click_button("Open it again")
    expect(late_phone.locator("h1")).to_contain_text("Draw a")
    expect(early_phone.get_by_role("status")).to_contain_text("open again")
    early_phone.get_by_role("button", name="Send").click()
    expect(page.locator(".drawings button")).to_have_count(3)

    page.goto(room_url)
    page.get_by_role("link", name="Back to Digit Lab").click()
    expect(page.locator(".drawings button")).to_have_count(3)
    expect(page.get_by_test_id("room-link")).to_contain_text(room_url[-6:])


def test_kiosk_clears_the_ink_after_a_sleep_that_the_server_did_not_notice(open_app):
    app = open_app("?view=stand")
    app.draw_strokes(SEVEN)
    app.expect_answer("7")
    # The deadline of the server's own idle timer is still ahead, so only the page can send this command.
    pending_names = app.page.evaluate("""() => new Promise((resolve) => {
        const wakeTime = Date.now() + 3600_000;
        Date.now = () => wakeTime;
        digitLab.events.addEventListener("inputchange", () => {
            const isDemo = digitLab.viewModel.kioskGuide.example.length > 0;
            resolve(isDemo ? [] : digitLab.pendingCommands.map(([, name]) => name));
        });
    })""")
    assert "clearCanvas" in pending_names
    app.expect_answer("")
