"""Record the README's animation from the running app.

python -m benchmarks.record [--output docs/demo.gif]
"""

import argparse
import io
import itertools
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.timing import VIEWPORT
from tests.browser.driver import ROOT, AppPage, convert_to_viewport, launch_browser, run_server

THREE = [(85, 70), (115, 48), (160, 44), (190, 66), (188, 100), (160, 124), (125, 134)]
THREE += [(168, 140), (200, 166), (200, 204), (165, 232), (115, 234), (80, 212)]
GIF_SIZE = (1024, 576)
FRAME_INTERVAL_MS = 200
NO_HOVER_POSITION = (700, 20)  # The pointer opens no tooltip here.


class Recorder:
    def __init__(self, page: Page) -> None:
        self._page = page
        self.frames: list[bytes] = []  # PNG
        self._timestamps: list[float] = []

    def capture_frames(self, seconds: float = 0) -> None:
        """Take screenshots for `seconds`, and at least one."""
        deadline = time.monotonic() + seconds
        while True:
            self.frames.append(self._page.screenshot())
            self._timestamps.append(time.monotonic())
            if self._timestamps[-1] >= deadline:
                return
            self._page.wait_for_timeout(FRAME_INTERVAL_MS)

    def save_gif(self, path: Path, poster_frame: bytes) -> None:
        """`poster_frame` comes first, so it is the frame that a viewer without animation shows."""
        images = [
            Image.open(io.BytesIO(png)).convert("RGB").resize(GIF_SIZE, Image.Resampling.LANCZOS)
            for png in [poster_frame, *self.frames]
        ]
        intervals_ms = [round(1000 * (end - start)) for start, end in itertools.pairwise(self._timestamps)]
        palette = Image.fromarray(np.vstack([images[0], images[-1]])).quantize(200, Image.Quantize.FASTOCTREE)
        first, *others = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
        first.save(path, save_all=True, append_images=others, duration=[1500, *intervals_ms, 1000], loop=0)


def record_drawing(app: AppPage, recorder: Recorder) -> None:
    mouse = app.page.mouse
    start, *points = convert_to_viewport(app.canvas, THREE)
    mouse.move(*start)
    mouse.down()
    for point in points:
        mouse.move(*point, steps=2)
        recorder.capture_frames()
    mouse.up()
    recorder.capture_frames(1)


def record_training(app: AppPage, recorder: Recorder) -> None:
    app.click_button("Step")
    app.page.mouse.move(*NO_HOVER_POSITION)
    recorder.capture_frames(2)
    app.click_button("Resume")
    app.page.mouse.move(*NO_HOVER_POSITION)
    while "Finished" not in app.status.inner_text():
        recorder.capture_frames(0.1)
    recorder.capture_frames(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "demo.gif")
    output_path = parser.parse_args().output
    with run_server() as server, sync_playwright() as playwright:
        page = launch_browser(playwright).new_page(viewport=VIEWPORT)
        app, recorder = AppPage(page, f"{server.url}?preset=textbook"), Recorder(page)
        page.wait_for_timeout(2000)
        record_drawing(app, recorder)
        poster_frame = recorder.frames[-1]
        record_training(app, recorder)
    recorder.save_gif(output_path, poster_frame)


if __name__ == "__main__":
    main()
