"""Load test: 200 simulated phones join a room within 30 seconds, and each submits a drawing every 5 seconds.

python -m benchmarks.room [--seconds 100] [--phones 200]

The presenter is a Chromium page that trains continuously. It displays the wall, and then draws in the Lab tab
for the last fifth of the test. The script starts its own server on loopback.
"""

import argparse
import asyncio
import gzip
import json
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.simulated_client import REPLY_TIMEOUT_SECONDS, generate_stroke
from benchmarks.timing import VIEWPORT
from mnist_app.persistence.directory import INDEX_FILE_NAME
from mnist_app.persistence.schema import parse_index
from mnist_app.workspace.run import RunStatus
from tests.browser.driver import FOUR, SEVEN, AppPage, launch_browser, run_server

RAMP_UP_SECONDS = 30
SUBMISSION_INTERVAL_SECONDS = 5
AUTOSAVE_WAIT_SECONDS = 5

# Records the wall's drawing count and the time after every paint.
RECORD_PAINTS_SCRIPT = """() => {
  self.paints = [];
  digitLab.events.addEventListener("viewmodelchange", () => {
    const count = digitLab.viewModel.wall?.totalCount;
    if (count) requestAnimationFrame(() => setTimeout(() => paints.push([count, Date.now() / 1000])));
  });
}"""
# Draws one ellipse per second, clears the canvas after each, and counts the view models that arrive.
DRAW_ELLIPSES_SCRIPT = """() => {
  const pad = document.querySelector(".st-key-pad"), box = pad.getBoundingClientRect();
  const sendEvent = (type, angle) => pad.dispatchEvent(new PointerEvent(type, { bubbles: true, pointerId: 9,
    clientX: box.x + box.width * (0.5 + 0.2 * Math.cos(angle)),
    clientY: box.y + box.height * (0.5 + 0.3 * Math.sin(angle)) }));
  let startTime = performance.now();
  self.answerCount = 0;
  digitLab.events.addEventListener("viewmodelchange", () => answerCount++);
  sendEvent("pointerdown", 0);
  setInterval(() => {
    const angle = 2 * Math.PI * (performance.now() - startTime) / 1000;
    if (angle < 2 * Math.PI) return sendEvent("pointermove", angle);
    sendEvent("pointerup", 0);
    document.querySelector(".canvas-tools button").click();
    startTime = performance.now();
    sendEvent("pointerdown", 0);
  }, 8);
}"""


class PhoneSimulator:
    """Every request opens a new connection, which is the more expensive case for the server."""

    def __init__(self, room_url: str) -> None:
        self._url = urlsplit(room_url)
        self.send_times: list[float] = []  # indexed by the drawing's serial
        self.join_latencies: list[float] = []  # seconds
        self.send_latencies: list[float] = []  # seconds until the response
        self.byte_counts: dict[str, list[int]] = {"GET": [], "POST": []}  # both directions, with headers
        self.errors: list[str] = []

    async def run_phones(self, phone_count: int, deadline: float) -> None:
        await asyncio.gather(*(self._run_phone(phone_id, deadline) for phone_id in range(phone_count)))

    async def _run_phone(self, phone_id: int, deadline: float) -> None:
        await asyncio.sleep(random.uniform(0, RAMP_UP_SECONDS))
        try:
            join_time = time.time()
            if b'"digits"' not in gzip.decompress(await self._send_request("GET")):
                raise OSError('the join page has no "digits" key')
            self.join_latencies.append(time.time() - join_time)
            first_send_time = join_time + random.uniform(1, SUBMISSION_INTERVAL_SECONDS)
            for send_time in np.arange(first_send_time, deadline, SUBMISSION_INTERVAL_SECONDS):
                await asyncio.sleep(send_time - time.time())
                await self._submit_drawing(phone_id, send_time)
        except OSError as error:
            self.errors.append(repr(error))

    async def _submit_drawing(self, phone_id: int, send_time: float) -> None:
        label, shape = random.choice([(7, SEVEN), (4, FOUR)])
        strokes = [np.round(generate_stroke(vertices)).astype(int).tolist() for vertices in shape]
        drawing = {"phone": phone_id, "serial": len(self.send_times), "label": label, "strokes": strokes}
        self.send_times.append(send_time)
        await self._send_request("POST", json.dumps(drawing, separators=(",", ":")))
        self.send_latencies.append(time.time() - send_time)

    async def _send_request(self, method: str, body: str = "") -> bytes:
        request = (
            f"{method} /?{self._url.query} HTTP/1.1\r\nHost: {self._url.netloc}\r\nAccept-Encoding: gzip\r\n"
            f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        async with asyncio.timeout(REPLY_TIMEOUT_SECONDS):
            reader, writer = await asyncio.open_connection("127.0.0.1", self._url.port)
            writer.write(request)
            response = await reader.read()
            writer.close()
        self.byte_counts[method].append(len(request) + len(response))
        if not response.startswith(b"HTTP/1.1 20"):
            raise OSError(f"{method} returned {response[:12]!r}")
        return response.partition(b"\r\n\r\n")[2]


def open_room(app: AppPage) -> str:
    """Open a room, and return the URL that phones join."""
    app.click_button("Share")
    app.click_button("Open a room")
    return app.page.get_by_test_id("room-link").locator("a").get_attribute("href") or ""


def train_continuously(app: AppPage, process: psutil.Process, deadline: float) -> int:
    """Start a run whenever none is active, and return the peak resident memory of `process` in bytes."""
    peak_bytes = 0
    while time.time() < deadline:
        if not app.page.evaluate("digitLab.viewModel.timeline.status.startsWith('Training')"):
            app.page.keyboard.press("t")
            app.page.wait_for_timeout(1000)
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        app.page.wait_for_timeout(250)
    return peak_bytes


def read_saved_workspace(data_directory: Path) -> tuple[np.ndarray, int]:
    """Return the serials of the drawings in the wall's order, and the number of finished runs."""
    (index_path,) = data_directory.rglob(INDEX_FILE_NAME)
    index = parse_index(index_path.read_bytes())
    assert index.room, f"{index_path} has no room"
    rows = np.concatenate([np.load(index_path.with_name(file_name)) for file_name in index.room.files])
    return rows["serial"], sum(run.state == RunStatus.FINISHED for run in index.runs)


def format_percentiles(seconds: list[float]) -> str:
    return "median {:.0f} ms, p95 {:.0f} ms".format(*1000 * np.percentile(seconds, [50, 95]))


def run_load_test(
    app: AppPage, process: psutil.Process, data_directory: Path, phone_count: int, seconds: int
) -> None:
    phones = PhoneSimulator(open_room(app))
    app.click_button("Present")
    app.get_button("Exit").wait_for()
    app.page.on("pageerror", lambda error: phones.errors.append(str(error)))
    app.page.evaluate(RECORD_PAINTS_SCRIPT)
    deadline, initial_cpu_seconds = time.time() + seconds, sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(1) as executor:
        simulation = executor.submit(asyncio.run, phones.run_phones(phone_count, deadline))
        peak_bytes = train_continuously(app, process, deadline - seconds / 5)
        wall_close_time = time.time()
        app.open_tab("Lab")
        app.page.evaluate(DRAW_ELLIPSES_SCRIPT)
        drawing_start_time = time.time()
        peak_bytes = max(peak_bytes, train_continuously(app, process, deadline))
        answer_rate = app.page.evaluate("answerCount") / (time.time() - drawing_start_time)
        simulation.result()
    mean_cores = (sum(process.cpu_times()[:2]) - initial_cpu_seconds) / seconds
    painted_counts, paint_times = np.array(app.page.evaluate("paints")).T
    time.sleep(AUTOSAVE_WAIT_SECONDS)
    serials, finished_count = read_saved_workspace(data_directory)

    # A drawing that was not painted while the wall was open counts as painted at `deadline`.
    paint_indices = np.searchsorted(painted_counts, np.arange(len(serials)) + 1)
    send_times = np.array(phones.send_times)[serials]
    latencies = (np.append(paint_times, deadline)[paint_indices] - send_times)[
        send_times < wall_close_time - 2
    ]
    join_bytes, drawing_bytes = max(phones.byte_counts["GET"]), np.mean(phones.byte_counts["POST"])
    join_summary = f"{len(phones.join_latencies)} phones, {join_bytes:,} bytes each"
    print(f"Joining: {join_summary}, {format_percentiles(phones.join_latencies)}")
    print(
        f"Drawings: {len(phones.send_times):,} sent, {len(serials):,} saved, {drawing_bytes:.0f} bytes each"
    )
    print(f"Send to its reply: {format_percentiles(phones.send_latencies)}")
    print(f"Send to wall: {format_percentiles(latencies)}, over {len(latencies):,} drawings")
    print(f"The presenter's pen: {answer_rate:.0f} answers per second; runs finished: {finished_count}")
    print(f"The server: {peak_bytes / 1e6:.0f} MB at most, and {mean_cores:.2f} cores on average")
    print(f"Errors: {len(phones.errors)} on phones and the page", *set(phones.errors), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=100, choices=range(50, 241), metavar="50-240")
    parser.add_argument("--phones", type=int, default=200)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        run_server(data_directory=Path(directory)) as server,
        sync_playwright() as playwright,
    ):
        app = AppPage(launch_browser(playwright).new_page(viewport=VIEWPORT), server.url)
        run_load_test(app, psutil.Process(server.pid), Path(directory), options.phones, options.seconds)
        print(f"Tracebacks in the server's log: {server.read_log().count('Traceback')}")


if __name__ == "__main__":
    main()
