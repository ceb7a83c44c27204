"""`digit-lab serve`, started outside the checkout. CI sets DIGIT_LAB_COMMAND to an installed copy."""

import contextlib
import functools
import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect
from websockets import CloseCode
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from mnist_core import Settings, save_model, train
from tests.browser.driver import APP_COMMAND, ROOT, SEVEN, is_listening
from tests.browser.offline import EXTERNAL_REQUEST_MARKER

INSTALLED_COMMAND = os.environ.get("DIGIT_LAB_COMMAND")
BASE_COMMAND = [INSTALLED_COMMAND] if INSTALLED_COMMAND else [sys.executable, "-m", "mnist_app"]
PYTHON = str(Path(INSTALLED_COMMAND).with_name("python")) if INSTALLED_COMMAND else sys.executable
OFFLINE_COMMAND = [PYTHON, str(Path(__file__).with_name("offline.py"))]
SERVE_ENV = {"PYTHONPATH": "" if INSTALLED_COMMAND else str(ROOT)}
TIMEOUT_SECONDS = 60


def build_serve_command(*options):
    return [*BASE_COMMAND, "serve", "--no-browser", *options, "--port"]


def is_listening_on_all_interfaces(server):
    """A server that is bound to 127.0.0.1 does not answer on another loopback address."""
    return is_listening(server.port, host="127.0.0.2")


def get_http_status(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


def open_websocket(server, path="/api/pen", host=None, **options):
    """Always connect to `server`. `host` only sets the Host header."""
    connection = socket.create_connection(("127.0.0.1", server.port))
    url = f"ws://{host or server.url.removeprefix('http://')}{path}"
    return connect(url, sock=connection, open_timeout=TIMEOUT_SECONDS, **options)


def is_websocket_accepted(server, path, **options):
    try:
        with open_websocket(server, path, **options):
            return True
    except InvalidStatus as error:
        assert error.response.status_code == 403
        return False


def receive_close_code(websocket):
    with pytest.raises(ConnectionClosed) as raised:
        websocket.recv(timeout=TIMEOUT_SECONDS)
    return raised.value.rcvd and raised.value.rcvd.code


@pytest.fixture
def start_in_tmp_path(start_server, tmp_path):
    return functools.partial(start_server, cwd=tmp_path, env=SERVE_ENV)


@pytest.fixture(scope="module")
def offline_server(start_server, tmp_path_factory):
    command = [*OFFLINE_COMMAND, "mnist_app", "serve", "--no-browser", "--port"]
    with start_server(command, cwd=tmp_path_factory.mktemp("offline"), env=SERVE_ENV) as server:
        yield server


@pytest.mark.parametrize("command", [build_serve_command(), APP_COMMAND], ids=["digit-lab", "streamlit"])
def test_both_commands_serve_the_theme_models_and_data_on_loopback_only(
    command, open_app, start_in_tmp_path, tmp_path
):
    theme = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())["theme"]["light"]
    red, green, blue = bytes.fromhex(theme["primaryColor"][1:])
    with start_in_tmp_path(command) as server:
        assert not is_listening_on_all_interfaces(server)
        app = open_app("?train_images=128&epochs=1", url=server.url)
        expect(app.get_button("Train").first).to_have_css("background-color", f"rgb({red}, {green}, {blue})")
        app.draw_strokes(SEVEN, steps=1)
        app.expect_answer("7")
        app.click_button("Train")
        app.wait_for_training()
        assert get_http_status(server, "/?room=ABCDEF") == 404  # The route exists, but this room does not.
    assert not list(tmp_path.iterdir())


def test_first_page_shows_the_given_model_and_imports_no_data_frame_library(
    open_app, start_in_tmp_path, small, tmp_path
):
    save_model(train(small, Settings(hidden_units=3)), tmp_path / "three.npz")
    env = SERVE_ENV | {"PYTHONPROFILEIMPORTTIME": "1"}  # logs every import
    with start_in_tmp_path(build_serve_command("--model", "three.npz"), env=env) as server:
        app = open_app(url=server.url)
        expect(app.page.locator(".diagram")).to_contain_text("3 hidden units")
        expect(app.page.locator(".diagram")).to_contain_text("three.npz")
        app.draw_strokes(SEVEN, steps=1)
        app.wait_for_acknowledgment()
        expect(app.answer).not_to_have_attribute("data-text", "")
        imported_modules = set(server.read_log().split())
    assert "streamlit_drawable_canvas" in imported_modules
    assert not imported_modules & {"pandas", "pyarrow", "matplotlib"}


def test_page_trains_with_the_given_code_and_reports_the_line_of_an_error(
    open_app, start_in_tmp_path, script, tmp_path
):
    # The script creates a file with 24 hidden units and fails with 12. The start-up checks use neither size.
    marker_path = tmp_path / "called"
    marker_line = f"    if len(W2) == 24: open({str(marker_path)!r}, 'w').close()"
    error_line = "    if len(W2) == 12: m = m / 0"
    script_path = script(("    dZ2 = A2 - Y", f"{marker_line}\n{error_line}\n    dZ2 = A2 - Y"))
    error_line_number = script_path.read_text().splitlines().index(error_line) + 1
    query = "?preset=textbook&train_images=64&epochs=1"
    with start_in_tmp_path(build_serve_command("--code", "mine.py")) as server:
        assert not marker_path.exists()
        app = open_app(f"{query}&hidden_units=24&activation=sigmoid", url=server.url)
        app.click_button("Options")
        activation = app.page.get_by_role("combobox", name="Activation")
        expect(activation).to_be_disabled()
        assert activation.input_value().lower() == "relu"
        expect(app.page.get_by_role("combobox", name="Schedule")).to_be_enabled()
        app.close_menu()
        app.click_button("Train")
        app.wait_for_training()
        assert marker_path.exists()
        expect(app.page.locator(".commentary")).to_contain_text("mine.py")

        app.page.goto(f"{server.url}{query}&hidden_units=12")
        app.wait_for_canvas()
        app.click_button("Train")
        expect(app.page.locator(".st-key-notification")).to_contain_text(
            f"mine.py, line {error_line_number}: "
        )
        expect(app.get_button("Stop")).to_have_count(0)
        app.draw_strokes(SEVEN, steps=1)
        expect(app.answer).not_to_have_attribute("data-text", "")
        assert "Traceback" not in app.page.content()


@pytest.mark.parametrize(
    ("options", "expected_cause"),
    [
        ((), "--port"),
        (("--prefix", "https://lab.test/digits"), "--prefix"),
        (("--code", "broken.py"), "broken.py, line 2"),
    ],
    ids=["port in use", "invalid prefix", "syntax error"],
)
def test_start_up_error_is_one_line(options, expected_cause, tmp_path):
    (tmp_path / "broken.py").write_text("import numpy as np\ndef init_weights(:\n")
    env = os.environ | SERVE_ENV | {"DIGIT_LAB_DATA": str(tmp_path / "data")}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*build_serve_command(*options), str(listener.getsockname()[1])]
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=env, timeout=TIMEOUT_SECONDS
        )
    assert result.returncode != 0
    assert expected_cause in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["mnist_app", "serve", "--host", "0.0.0.0", "--no-browser", "--port"],
        [*APP_COMMAND[2:-1], "--server.address=0.0.0.0", APP_COMMAND[-1]],
    ],
    ids=["digit-lab", "streamlit"],
)
def test_server_on_all_interfaces_makes_no_external_request(arguments, start_in_tmp_path):
    with start_in_tmp_path([*OFFLINE_COMMAND, *arguments]) as server:
        assert not is_listening_on_all_interfaces(server)  # The stub is in effect.
        for path in "/api/pen", "/_stcore/stream":
            assert is_websocket_accepted(server, path, host="lab.test", origin="http://lab.test")
            # Streamlit would also look up the public IP address here, to compare it with the origin.
            assert not is_websocket_accepted(server, path, host="lab.test", origin="http://other.test")
        assert "URL" in server.read_log()
        assert EXTERNAL_REQUEST_MARKER not in server.read_log()


@pytest.mark.parametrize("path", ["/api/pen", "/any/prefix/api/pen", "/_stcore/stream"])
def test_websockets_reject_a_foreign_origin_or_host(offline_server, path):
    is_accepted = functools.partial(is_websocket_accepted, offline_server, path)
    proxy_headers = {"X-Forwarded-For": "127.0.0.1"}
    assert is_accepted(origin=offline_server.url)
    assert is_accepted(host="[::1]:8501", origin="http://[::1]:8501")
    assert not is_accepted(origin="http://other.test")
    for host in "other.test", "localhost.other.test", "127.0.0.1.other.test":
        assert not is_accepted(host=host, origin=f"http://{host}")
    assert is_accepted(host="lab.test", origin="https://lab.test", additional_headers=proxy_headers)
    assert not is_accepted(host="lab.test", origin="https://other.test", additional_headers=proxy_headers)


def test_pages_and_uploads_reject_a_foreign_host_or_origin(offline_server):
    for host, expected_status in ("localhost", 200), ("other.test", 403), ("[", 403):
        assert get_http_status(offline_server, "/", Host=host) == expected_status
    # The app's own origin passes the check, and then fails because the session does not exist.
    upload_path = "/_stcore/upload_file/session/file"
    for origin, expected_status in (offline_server.url, 400), ("http://other.test", 403), ("null", 403):
        assert get_http_status(offline_server, upload_path, "PUT", Origin=origin) == expected_status


def test_websocket_rejects_an_oversized_message_before_its_payload_arrives(offline_server):
    with open_websocket(offline_server) as websocket:
        # Only the header of a masked text frame, which declares a payload of 60 MB.
        websocket.socket.sendall(struct.pack("!BBQ4s", 0x81, 0xFF, 60_000_000, b"mask"))
        assert receive_close_code(websocket) == CloseCode.MESSAGE_TOO_BIG


def test_websocket_closes_on_an_invalid_message(offline_server, open_app):
    app = open_app(url=offline_server.url)
    valid_message = app.page.evaluate(
        "({key: digitLab.key, clientId: digitLab.clientId, commands: [], activeStroke: null})"
    )
    invalid_fields = [
        {"key": "unknown"},
        {"key": []},
        {"commands": 5},
        {"commands": [[]]},
        {"commands": [[1, "noSuchCommand", []]]},
        {"commands": [[2, "addStroke", [[[1]]]]]},
        {"activeStroke": [[float("nan"), 0]]},
    ]
    invalid_messages = ["", "[]", "{}", "[" * 100_000, b"bytes"]
    invalid_messages += [json.dumps(valid_message | fields) for fields in invalid_fields]
    for message in invalid_messages:
        with open_websocket(offline_server) as websocket:
            websocket.send(json.dumps(valid_message | {"activeStroke": SEVEN[0]}))
            assert json.loads(websocket.recv(timeout=TIMEOUT_SECONDS))["diagram"]["answer"]["text"] == "7"
            websocket.send(message)
            assert receive_close_code(websocket) == CloseCode.POLICY_VIOLATION, message[:200]
