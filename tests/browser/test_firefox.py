"""The installed Firefox, driven through WebDriver BiDi because Playwright supports only its own build."""

import json
import os
import re
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from mnist_core.recognition.strokes.ink import CANVAS_SIZE
from tests.browser.driver import SEVEN, wait_until

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
TIMEOUT_SECONDS = 90
# All traffic except loopback goes to a proxy that does not exist, so Firefox makes no external request.
PROXY_PREFERENCES = {
    "type": 1,
    "socks": "127.0.0.1",
    "socks_port": 1,
    "socks_remote_dns": True,
    "failover_direct": False,
}


class FirefoxTab:
    def __init__(self, socket):
        self._socket = socket
        self._send_command("session.new", capabilities={})
        self._context = self._send_command("browsingContext.create", type="tab")["context"]

    def _send_command(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(TIMEOUT_SECONDS))
        assert reply["type"] == "success", reply
        return reply["result"]

    def open_url(self, url):
        viewport = {"width": 1280, "height": 720}
        self._send_command("browsingContext.setViewport", context=self._context, viewport=viewport)
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="interactive")

    def wait_for_expression(self, expression):
        """Return the first truthy value of `expression`. An exception counts as falsy."""
        script = f"""new Promise(function poll(resolve) {{
            let value;
            try {{ value = {expression}; }} catch {{}}
            value ? resolve(JSON.stringify(value)) : setTimeout(poll, 50, resolve);
        }})"""
        reply = self._send_command(
            "script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True
        )
        return json.loads(reply["result"]["value"])

    def drag_mouse(self, selector, points):
        """Drag through `points`, which are fractions of the width and height of the `selector` element."""
        box = self.wait_for_expression(f"document.querySelector('{selector}').getBoundingClientRect()")
        start, *moves = (
            {
                "type": "pointerMove",
                "x": int(box["x"] + x * box["width"]),
                "y": int(box["y"] + y * box["height"]),
            }
            for x, y in points
        )
        actions = [start, {"type": "pointerDown", "button": 0}, *moves, {"type": "pointerUp", "button": 0}]
        self._send_command(
            "input.performActions",
            context=self._context,
            actions=[{"type": "pointer", "id": "mouse", "actions": actions}],
        )


@pytest.fixture
def firefox(tmp_path):
    if not (FIREFOX or os.environ.get("CI")):
        pytest.skip("Firefox is not installed")
    (tmp_path / "user.js").write_text(
        "\n".join(
            f'user_pref("network.proxy.{name}", {json.dumps(value)});'
            for name, value in PROXY_PREFERENCES.items()
        )
    )
    command = [FIREFOX, "--headless", "--no-remote", "--profile", tmp_path, "--remote-debugging-port=0"]
    log_path = tmp_path / "firefox.log"

    def find_websocket_url():
        if process.poll() is not None and not os.environ.get("CI"):
            pytest.skip("this Firefox cannot start with a custom profile")
        return re.search(r"ws://\S+:\d+", log_path.read_text())

    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            url = wait_until(find_websocket_url, "Firefox to start", TIMEOUT_SECONDS)[0]
            with connect(f"{url}/session", proxy=None, max_size=None) as socket:
                yield FirefoxTab(socket)
        finally:
            process.kill()


def test_firefox_draws_and_trains(firefox, server):
    answer_is_seven = "document.querySelector('[data-testid=answer]').dataset.text === '7'"
    canvas_host = "[...document.querySelectorAll('.st-key-canvas *')].find((node) => node.shadowRoot)"
    canvas = f"{canvas_host}.shadowRoot.querySelector('.lower-canvas.dc-canvas')"
    status_text = "document.querySelector('[data-testid=status]').textContent"

    firefox.open_url(f"{server.url}/?preset=fast&train_images=1000")  # paced over 4 seconds
    firefox.wait_for_expression("document.querySelector('.st-key-pad').dataset.ready === 'true'")
    firefox.drag_mouse(".st-key-pad", [(x / CANVAS_SIZE, y / CANVAS_SIZE) for x, y in SEVEN[0]])
    firefox.wait_for_expression(answer_is_seven)
    firefox.wait_for_expression(f"{canvas}.getContext('2d').getImageData(240, 120, 1, 1).data[3]")  # top bar
    firefox.drag_mouse(".st-key-train button", [(0.5, 0.5)])
    firefox.wait_for_expression(f"{status_text}.startsWith('Finished')")
    firefox.wait_for_expression(
        f"{answer_is_seven} && document.querySelectorAll('.charts polyline').length === 4"
    )
