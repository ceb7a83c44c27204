"""Start the app and drive it in a browser. The browser tests and the benchmarks share this module."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, Playwright, expect

from mnist_core.recognition.strokes.ink import CANVAS_SIZE, Stroke

ROOT = Path(__file__).parents[2]
STREAMLIT_COMMAND = [sys.executable, "-m", "streamlit", "run", "--server.headless=true"]
APP_COMMAND = [*STREAMLIT_COMMAND, str(ROOT / "streamlit_app.py"), "--server.port"]

POLL_INTERVAL_SECONDS = 0.02
TRAINING_TIMEOUT_MS = 120_000
CHROMIUM_FLAGS = [
    "--use-fake-device-for-media-stream",  # a mock camera
    "--use-fake-ui-for-media-stream",
    "--host-resolver-rules=MAP *.test 127.0.0.1",  # host names for the proxy tests
    "--no-proxy-server",
]

LONG_RUN_QUERY = "?epochs=5000&batch_size=64"  # for a run that outlasts any test

SEVEN = [[(80, 60), (140, 60), (200, 60), (160, 150), (120, 240)]]
FOUR = [[(120, 50), (95, 100), (70, 150), (140, 150), (210, 150)], [(170, 60), (170, 150), (170, 240)]]


def launch_browser(playwright: Playwright, extra_flags: Sequence[str] = ()) -> Browser:
    """Launch the installed Chromium or Chrome. Nothing is downloaded."""
    path = os.environ.get("CHROME_PATH") or shutil.which("chromium") or shutil.which("chromium-browser")
    return playwright.chromium.launch(
        executable_path=path, channel=None if path else "chrome", args=[*CHROMIUM_FLAGS, *extra_flags]
    )


def wait_until[T](get_value: Callable[[], T], description: str, timeout_seconds: float = 60) -> T:
    """Poll `get_value`, and return its first truthy result."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := get_value()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout_seconds} seconds waiting for {description}")
        time.sleep(POLL_INTERVAL_SECONDS)
    return value


def reserve_port() -> int:
    """Return a free loopback port that the system will not assign to another process for about a minute.

    Closing a connection from the listening side leaves the port in TIME_WAIT. Automatic port assignment
    skips such a port, but a server that sets SO_REUSEADDR can bind it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    log_path: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def read_log(self) -> str:
        """Return the server's stdout and stderr. The log is deleted when `run_server` exits."""
        return self.log_path.read_text()


@contextlib.contextmanager
def run_server(
    command: Sequence[str] = APP_COMMAND,
    *,
    port: int | None = None,
    data_directory: Path | None = None,
    env: Mapping[str, str] = frozendict(),
    cwd: Path | None = None,
) -> Iterator[Server]:
    """Run `command` with `port` as its last argument, wait until it listens, and kill it on exit.

    Workspaces are saved in `data_directory`, by default a temporary one. `env` extends `os.environ`.
    """
    port = port or reserve_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        log_path = Path(temporary_directory, "server.log")
        env = {**os.environ, **env, "DIGIT_LAB_DATA": str(data_directory or log_path.with_name("data"))}
        with (
            log_path.open("w") as log,
            subprocess.Popen([*command, str(port)], stdout=log, stderr=log, env=env, cwd=cwd) as process,
        ):
            try:
                wait_until(lambda: process.poll() is not None or is_listening(port), f"{command} to listen")
                if process.returncode is not None:
                    raise RuntimeError(f"{command} exited with {process.returncode}:\n{log_path.read_text()}")
                yield Server(port, process.pid, log_path)
            finally:
                process.kill()


def convert_to_viewport(canvas: Locator, stroke: Stroke) -> list[tuple[float, float]]:
    """Convert `stroke` from canvas pixels to viewport pixels."""
    box = canvas.bounding_box()
    assert box, "the canvas is not visible"
    return [
        (box["x"] + x * box["width"] / CANVAS_SIZE, box["y"] + y * box["height"] / CANVAS_SIZE)
        for x, y in stroke
    ]


def draw_strokes(canvas: Locator, strokes: Sequence[Stroke], steps: int = 3, release: bool = True) -> None:
    """Draw with `steps` mouse events per segment. Unless `release` is true, the button stays pressed."""
    mouse = canvas.page.mouse
    for stroke in strokes:
        start, *points = convert_to_viewport(canvas, stroke)
        mouse.move(*start)
        mouse.down()
        for point in points:
            mouse.move(*point, steps=steps)
        if release:
            mouse.up()


class AppPage:
    """A page object for the app. The constructor loads `url` and waits for the canvas."""

    def __init__(self, page: Page, url: str) -> None:
        self.page = page
        self.answer, self.status = page.get_by_test_id("answer"), page.get_by_test_id("status")
        self.canvas = page.locator("canvas.upper-canvas")
        page.goto(url)
        self.wait_for_canvas()

    def wait_for_canvas(self) -> None:
        """Wait until the canvas accepts strokes."""
        self.page.locator(".st-key-pad[data-ready=true]").wait_for()
        self.wait_for_rerun()

    def wait_for_rerun(self) -> None:
        """Wait until Streamlit is not running the script."""
        self.page.locator("[data-test-script-state=notRunning]").wait_for()

    def wait_for_acknowledgment(self) -> None:
        """Wait until the server has applied every command that the page has issued."""
        self.page.wait_for_function("!digitLab.pendingCommands.length")

    def wait_for_repaint(self, canvas_selector: str) -> None:
        """Wait until the pixels of the first canvas that matches `canvas_selector` change."""
        data_url = f"document.querySelector('{canvas_selector}').toDataURL()"
        self.page.wait_for_function(
            f"(previous) => {data_url} !== previous", arg=self.page.evaluate(data_url)
        )

    def wait_for_training(self) -> None:
        expect(self.status).to_contain_text("Finished", timeout=TRAINING_TIMEOUT_MS)
        expect(self.get_button("Stop")).to_have_count(0)
        self.wait_for_rerun()

    def get_button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def click_button(self, name: str) -> None:
        self.get_button(name).first.click()

    def open_tab(self, name: str) -> None:
        self.page.get_by_role("tab", name=name).click()
        if name == "Lab":
            self.wait_for_canvas()

    def select_option(self, label: str, option: str) -> None:
        self.page.get_by_role("combobox", name=label).first.click()
        self.page.get_by_role("option", name=option).first.click()
        expect(self.page.get_by_role("combobox", expanded=True)).to_have_count(0)

    def close_menu(self) -> None:
        self.page.keyboard.press("Escape")
        expect(self.page.get_by_test_id("stPopoverBody")).to_have_count(0)
        self.wait_for_rerun()

    def enable_full_speed(self) -> None:
        self.click_button("Options")
        self.page.get_by_text("Full speed").click()
        self.wait_for_rerun()
        self.close_menu()

    def upload_file(self, menu_name: str, path: Path) -> None:
        self.click_button(menu_name)
        self.page.locator("input[type=file]").set_input_files(path)
        self.page.locator("input[type=file]").wait_for(state="detached")

    def download_file(self, button_name: str) -> Path:
        with self.page.expect_download() as download:
            self.click_button(button_name)
        return download.value.path()

    def draw_strokes(self, strokes: Sequence[Stroke], steps: int = 3, release: bool = True) -> None:
        draw_strokes(self.canvas, strokes, steps, release)

    def expect_answer(self, text: str) -> None:
        expect(self.answer).to_have_attribute("data-text", text)

    def get_probabilities(self) -> list[float]:
        return json.loads(self.answer.get_attribute("data-probabilities") or "")
