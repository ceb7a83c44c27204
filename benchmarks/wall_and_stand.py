"""Time the presenter's controls with a small and a full wall, and the controls of the kiosk (`?view=stand`).

python -m benchmarks.wall_and_stand [--drawings 20 10000] [--max-rounds 3]
"""

import argparse
import itertools
import json
import time
from functools import partial
from http import HTTPStatus

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.room import open_room
from benchmarks.simulated_client import generate_stroke
from benchmarks.timing import VIEWPORT, Timer, click_and_wait, wait_for_idle
from mnist_app.workspace.commands.audience_commands import MAX_ROOM_DRAWINGS
from tests.browser.driver import SEVEN, AppPage, launch_browser, run_server

PHONE_COUNT = 500  # enough for each phone to stay below its limits


def submit_drawings(page: Page, room_url: str, serials: range) -> None:
    for serial in serials:
        strokes = [generate_stroke(SEVEN[0])]
        body = json.dumps({"phone": serial % PHONE_COUNT, "serial": serial, "label": 7, "strokes": strokes})
        while page.request.post(room_url, data=body).status == HTTPStatus.TOO_MANY_REQUESTS:
            time.sleep(1)


def measure_wall(timer: Timer, app: AppPage, drawing_count: int) -> None:
    print(f"A wall of {drawing_count:,} drawings")
    page, click, idle = app.page, partial(click_and_wait, app.page), partial(wait_for_idle, app.page)
    score = page.get_by_test_id("room-score")
    expected_score = f"Pretrained reads {drawing_count:,} of {drawing_count:,}"
    expect(score).to_have_text(expected_score)

    def reload_page() -> None:
        page.reload()
        score.get_by_text(f"of {drawing_count:,}").wait_for()

    def open_model_list() -> None:
        app.select_option("Model", "Original script")
        idle(after=page.get_by_role("combobox", name="Model").click)

    open_tab = partial(click, "[role=tab]:has-text('Room')", expected_score)
    timer.measure("open the tab", open_tab, setup=partial(idle, after=partial(app.open_tab, "Lab")))
    select_model = partial(click, "[role=option]:has-text('Pretrained')", expected_score)
    timer.measure("choose a model", select_model, setup=open_model_list)
    timer.measure("reload", reload_page, setup=idle)
    open_menu = partial(click, "button:has-text('Manage')", "as CSV")
    timer.measure("Manage, with the CSV", open_menu, setup=partial(idle, after=app.close_menu))
    idle(after=app.close_menu)
    for name, key in ("Train", "train"), ("Train with the room", "train_with_room"):
        timer.measure(name, partial(click, f".st-key-{key} button", "Training ·"), rounds=1)
        app.click_button("Stop")
        page.get_by_text("Stopped ·").wait_for()
        app.get_button("Stop").wait_for(state="detached")  # The rerun that removes it closes an open list.
        idle(after=app.wait_for_rerun)
        idle(after=partial(app.select_option, "Model", "Pretrained"))


def measure_kiosk(timer: Timer, page: Page, url: str) -> None:
    print("The kiosk")
    timer.measure("open", partial(AppPage, page, f"{url}?view=stand"))
    start_run = partial(click_and_wait, page, "button:has-text('Watch it learn')", "16 hidden units")
    timer.measure("Watch it learn", start_run, rounds=1, setup=partial(wait_for_idle, page))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drawings", type=int, nargs="+", default=[20, MAX_ROOM_DRAWINGS], help="wall sizes")
    parser.add_argument("--max-rounds", type=int, default=3, help="per measurement")
    options = parser.parse_args()
    timer = Timer(options.max_rounds)
    with run_server() as server, sync_playwright() as playwright:
        app = AppPage(launch_browser(playwright).new_page(viewport=VIEWPORT), server.url)
        room_url = open_room(app)
        for previous_count, drawing_count in itertools.pairwise([0, *sorted(options.drawings)]):
            submit_drawings(app.page, room_url, range(previous_count, drawing_count))
            measure_wall(timer, app, drawing_count)
        measure_kiosk(timer, app.page, server.url)


if __name__ == "__main__":
    main()
