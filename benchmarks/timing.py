"""Helpers that time one action, in Python or in the browser."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from playwright.sync_api import Page, ViewportSize

VIEWPORT = ViewportSize(width=1280, height=720)
DEFAULT_ROUNDS = 5
IDLE_DELAY_MS = 900  # lets the page finish earlier work before a measurement starts

type Action = Callable[[], object]


@dataclass(frozen=True)
class Timer:
    max_rounds: int = DEFAULT_ROUNDS

    def measure(
        self, name: str, action: Action, rounds: int = DEFAULT_ROUNDS, setup: Action | None = None
    ) -> None:
        """Print the median and maximum duration of `action`. `setup` runs untimed before every round."""
        durations = []
        for _ in range(min(rounds, self.max_rounds)):
            if setup:
                setup()
            start_time = time.perf_counter()
            action()
            durations.append(time.perf_counter() - start_time)
        median = statistics.median(durations)
        print(f"  {name:56} median {median:7.3f} s, worst {max(durations):7.3f} s", flush=True)


def wait_for_text(page: Page, text: str) -> None:
    """Check on every frame. Playwright's locators poll at intervals of up to 500 ms."""
    page.wait_for_function(r"text => document.body.innerText.replace(/\s+/g, ' ').includes(text)", arg=text)


def click_and_wait(page: Page, selector: str, expected_text: str) -> None:
    """Click without Playwright's actionability checks, and wait until `expected_text` is displayed."""
    page.locator(selector).first.dispatch_event("click")
    wait_for_text(page, expected_text)


def wait_for_idle(page: Page, after: Action | None = None) -> None:
    """Call `after`, if given, and then wait for `IDLE_DELAY_MS`."""
    if after:
        after()
    page.wait_for_timeout(IDLE_DELAY_MS)
