"""Load shedding. With few users nothing is throttled; with many, answers to the pen take priority."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable

ACTIVITY_WINDOW_SECONDS = 2.0  # how long a workspace counts as drawing or training
UNTHROTTLED_USER_COUNT = 3
MIN_STROKE_INTERVAL_SECONDS = 0.01  # A shorter one would slow down the browser's drawing of the ink.
MIN_POLL_INTERVAL_SECONDS = 0.1  # A shorter one would slow down training.
STROKE_UPDATES_PER_SECOND, POLLS_PER_SECOND = 40, 20  # shared by all throttled users
MAX_SUBMISSION_IDLE_RATIO = 8  # A flood of room submissions slows training, but never stops it.


class SlidingWindowCounter:
    """Counts events by key over the last `window_seconds`."""

    def __init__(self, window_seconds: float, clock: Callable[[], float]) -> None:
        self._window_seconds, self._clock = window_seconds, clock
        self._events: deque[tuple[float, Hashable]] = deque()
        self._counts: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def add_event(self, key: Hashable) -> None:
        with self._lock:
            self._drop_expired()
            self._events.append((self._clock(), key))
            self._counts[key] += 1

    def count_events(self, key: Hashable) -> int:
        with self._lock:
            self._drop_expired()
            return self._counts[key]

    def count_keys(self) -> int:
        with self._lock:
            self._drop_expired()
            return len(self._counts)

    def _drop_expired(self) -> None:
        while self._events and self._events[0][0] <= self._clock() - self._window_seconds:
            _, key = self._events.popleft()
            self._counts[key] -= 1
            if not self._counts[key]:
                del self._counts[key]


class Throttle:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.drawing = SlidingWindowCounter(ACTIVITY_WINDOW_SECONDS, clock)
        self.training = SlidingWindowCounter(ACTIVITY_WINDOW_SECONDS, clock)
        self.queued_submission_count = 0

    def get_stroke_interval(self) -> float:
        """Return the seconds between messages during a stroke. Its end is always sent at once."""
        throttled_count = self.drawing.count_keys() - UNTHROTTLED_USER_COUNT
        return max(MIN_STROKE_INTERVAL_SECONDS, throttled_count / STROKE_UPDATES_PER_SECOND)

    def get_poll_interval(self) -> float:
        """Return the seconds between a page's updates during training."""
        throttled_count = self.training.count_keys() - UNTHROTTLED_USER_COUNT
        return max(
            MIN_POLL_INTERVAL_SECONDS, throttled_count / POLLS_PER_SECOND, self.drawing.count_keys() / 100
        )
