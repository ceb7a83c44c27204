"""Kiosk mode (`?view=stand`) in a browser. Its timing is tested in tests/app."""

import re
import sys

from playwright.sync_api import expect

from tests.browser.driver import FOUR, ROOT, SEVEN, TRAINING_TIMEOUT_MS
from tests.browser.layout import resize_viewport

DUMP_STORAGE = "JSON.stringify([sessionStorage, localStorage])"
IDLE_TIMEOUT_SECONDS = 20
# The kiosk's time is the size of a file, which the test controls. Runs are not paced.
SERVE_WITH_FAKE_CLOCK = """
import pathlib, sys
from mnist_app.cli.main import main
from mnist_app.ui import view_model
from mnist_app.workspace import training_job
clock_path, advance_kiosk = pathlib.Path(sys.argv.pop(1)), view_model.advance_kiosk
view_model.advance_kiosk = lambda state, now: advance_kiosk(state, clock_path.stat().st_size)
training_job.PACED_RUN_SECONDS = 0
sys.exit(main())
"""


def test_demo_plays_when_idle_stops_on_input_and_survives_a_restart(open_app, start_server, tmp_path):
    clock_path, data_directory = tmp_path / "clock", tmp_path / "data"
    clock_path.touch()
    command = [
        sys.executable,
        "-c",
        SERVE_WITH_FAKE_CLOCK,
        str(clock_path),
        "serve",
        "--no-browser",
        "--port",
    ]

    def expect_demo_after_idle_timeout():
        app.wait_for_acknowledgment()
        clock_path.write_text(clock_path.read_text() + "." * IDLE_TIMEOUT_SECONDS)
        expect(page.get_by_text("Your turn")).to_be_visible()
        page.wait_for_function("digitLab.activeStroke?.length > 3", polling=10)  # drawn point by point
        expect(page.locator(".diagram")).to_contain_text("Pretrained")

    with start_server(command, cwd=ROOT, data_directory=data_directory) as server:
        app = open_app("?view=stand", url=server.url)
        page = app.page
        app.draw_strokes(FOUR)
        app.click_button("Watch it learn")
        expect(page.get_by_text("It has learned")).to_be_visible(timeout=TRAINING_TIMEOUT_MS)
        expect(page.locator(".diagram")).to_contain_text("16 hidden units")
        app.expect_answer("4")
        expect_demo_after_idle_timeout()
        app.draw_strokes(SEVEN)
        app.wait_for_acknowledgment()
        app.expect_answer("7")
        (stroke,) = page.evaluate("digitLab.viewModel.pen.strokes")
        assert [round(coordinate) for coordinate in stroke[0] + stroke[-1]] == [80, 60, 120, 240]
        server_id = page.evaluate("digitLab.viewModel.serverId")
    with start_server(command, cwd=ROOT, data_directory=data_directory, port=server.port):
        page.wait_for_function("(id) => digitLab.viewModel.serverId !== id", arg=server_id, timeout=120_000)
        expect_demo_after_idle_timeout()
        app.draw_strokes(FOUR)
        app.wait_for_acknowledgment()
        app.expect_answer("4")
    assert not [path for path in data_directory.rglob("*") if path.is_file()]
    assert set(re.findall(r"digit-lab:\w+", page.evaluate(DUMP_STORAGE))) <= {
        "digit-lab:dismissed"
    }  # set by the fixture


def test_kiosk_fits_the_viewport_has_no_navigation_and_preserves_the_workspace(open_app, server):
    app = open_app("?preset=textbook&train_images=2000")
    page, diagram = app.page, app.page.locator(".diagram")
    app.click_button("Step")
    expect(app.status).to_contain_text("Paused · step 1 of")

    page.goto(f"{server.url}?view=stand&tab=runs")
    app.wait_for_canvas()
    initial_storage = page.evaluate(DUMP_STORAGE)
    assert app.canvas.bounding_box()["height"] >= 450
    for size in (1280, 720), (768, 1024), (1024, 768), (1080, 1920):
        resize_viewport(page, *size)
        for element in app.canvas, diagram, app.get_button("Clear"), app.get_button("Watch it learn"):
            expect(element).to_be_in_viewport(ratio=0.99)
    controls = page.locator(":is(a:not([href^='#']), input, button:not(.unit)):visible")
    assert sorted(controls.all_inner_texts()) == ["Clear", "Watch it learn"]
    page.locator(".unit").first.press("Enter")
    page.keyboard.press("Escape")
    app.click_button("Watch it learn")
    expect(diagram).to_contain_text("New network")
    expect(app.answer).not_to_have_attribute("data-text", "")
    assert page.evaluate(DUMP_STORAGE) == initial_storage

    page.goto(server.url)
    app.wait_for_canvas()
    expect(app.status).to_contain_text("Paused · step 1 of")
    expect(page.locator(".st-key-notification")).to_have_count(0)
