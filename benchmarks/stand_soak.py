"""Soak test: check that server and browser memory stay constant while the kiosk (`?view=stand`) runs.

python -m benchmarks.stand_soak [--minutes 10]

The kiosk's timeouts are shortened, so that the test covers more visitors and examples.
"""

import argparse
import sys
import time
from collections.abc import Iterable

import numpy as np
import psutil
from playwright.sync_api import CDPSession, sync_playwright

from benchmarks.timing import VIEWPORT
from tests.browser.driver import FOUR, ROOT, SEVEN, TRAINING_TIMEOUT_MS, AppPage, launch_browser, run_server

SERVER_CODE = """
import sys
from mnist_app.cli.main import main
from mnist_app.workspace.commands import kiosk_commands
kiosk_commands.IDLE_TIMEOUT_SECONDS, kiosk_commands.EXAMPLE_INTERVAL_SECONDS = 3, 2
sys.exit(main())
"""
VISITOR_GAP_SECONDS = 16  # The kiosk plays examples during this time.
MIN_VISITORS = 4  # one for each quarter of the summary
COLUMNS = ("server MB", "browser MB", "JS heap MB", "DOM nodes", "listeners")


def simulate_visitor(app: AppPage) -> None:
    for strokes, digit in (SEVEN, "7"), (FOUR, "4"):
        app.click_button("Clear")
        app.draw_strokes(strokes)
        app.expect_answer(digit)
    app.click_button("Watch it learn")
    for text in "Learning from nothing", "Your turn":
        app.page.get_by_text(text).wait_for(timeout=TRAINING_TIMEOUT_MS)
    app.page.wait_for_timeout(1000 * VISITOR_GAP_SECONDS)


def get_unique_megabytes(processes: Iterable[psutil.Process]) -> float:
    """Sum the unique set sizes, which exclude memory that is shared with another process."""
    return sum(process.memory_full_info().uss for process in processes) / 1e6


def measure_memory(server_process: psutil.Process, devtools: CDPSession) -> list[float]:
    """Return one value for each of `COLUMNS`."""
    devtools.send("HeapProfiler.collectGarbage")
    metrics = {
        metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]
    }
    children = psutil.Process().children(recursive=True)
    return [
        get_unique_megabytes([server_process]),
        get_unique_megabytes(child for child in children if "chrom" in child.name().lower()),
        metrics["JSHeapUsedSize"] / 1e6,
        metrics["Nodes"],
        metrics["JSEventListeners"],
    ]


def print_row(label: str, values: Iterable[float]) -> None:
    print(f"{label:>24}", *(f"{value:12.1f}" for value in values), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    deadline = time.monotonic() + 60 * parser.parse_args().minutes
    command = [sys.executable, "-c", SERVER_CODE, "serve", "--no-browser", "--port"]
    with sync_playwright() as playwright, run_server(command, cwd=ROOT) as server:
        page = launch_browser(playwright).new_page(viewport=VIEWPORT)
        app, devtools = AppPage(page, f"{server.url}/?view=stand"), page.context.new_cdp_session(page)
        devtools.send("Performance.enable")
        print(f"{'after visitor':>24}", *(f"{name:>12}" for name in COLUMNS))
        samples: list[list[float]] = []
        while time.monotonic() < deadline or len(samples) < MIN_VISITORS:
            simulate_visitor(app)
            samples.append(measure_memory(psutil.Process(server.pid), devtools))
            print_row(str(len(samples)), samples[-1])
    _warm_up, *quarters = np.array_split(samples, 4)
    for name, quarter in zip(("second", "third", "last"), quarters, strict=True):
        print_row(f"median, {name} quarter", np.median(quarter, axis=0))


if __name__ == "__main__":
    main()
