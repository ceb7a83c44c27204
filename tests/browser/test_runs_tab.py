"""The Runs tab: the table, the hand-in, sweeps, experiments and their layout."""

import re
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from mnist_core import Settings, train
from mnist_core.export import hand_in_zip, read_hand_in
from mnist_core.training.experiments import EXPERIMENTS
from tests.browser.driver import TRAINING_TIMEOUT_MS
from tests.browser.layout import MIN_PRESENTER_FONT_FRACTION, PROJECTOR_SIZES, resize_viewport

SHORT_RUN_QUERY = "?preset=fast&train_images=1000&epochs=1"
VIEW_NAMES = "Compare", "Sweep", "Experiments"

FIND_SMALL_TEXT = """(minFraction) => [...document.querySelectorAll(".st-key-runs_tab *")].filter((node) =>
    [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim())
    && node.checkVisibility() && node.getBoundingClientRect().width > 1
    && parseFloat(getComputedStyle(node).fontSize) < minFraction * innerHeight
).map((node) => node.textContent)"""
FITS_HEIGHT = "((main) => main.scrollHeight <= main.clientHeight + 1)(document.querySelector('.stMain'))"
FITS_WIDTH = """[...document.querySelectorAll(".st-key-runs_tab :is(button, input, td, svg[role=img])")]
    .every((node) => node.getBoundingClientRect().right <= innerWidth)"""


@pytest.fixture(scope="module")
def hand_in_path(small, tmp_path_factory):
    """A hand-in with three runs that end at 97.8%, 98.2% and 98.3%, and one run with validation."""
    model = replace(train(small, Settings(hidden_units=8)), dataset_name="MNIST")
    models = {
        f"At {percent}": replace(
            model, curves=(*model.curves[:-1], model.curves[-1]._replace(test_accuracy=percent / 100))
        )
        for percent in (97.8, 98.2, 98.3)
    }
    models["Held out"] = replace(
        train(small, Settings(hidden_units=32, validation=0.2)), dataset_name="MNIST"
    )
    path = tmp_path_factory.mktemp("hand-in") / "hand-in.zip"
    path.write_bytes(hand_in_zip(models))
    return path


def open_view(app, name):
    app.page.get_by_role("radio", name=name).click()
    expect(app.page.locator(f".st-key-runs_{name.lower()} .component, p.placeholder").first).to_be_visible()


def load_hand_in(app, path):
    app.open_tab("Runs")
    app.upload_file("Hand in", path)
    app.click_button("OK")


def test_table_and_hand_in_handle_rapid_edits(open_app, hand_in_path, mnist):
    app = open_app()
    load_hand_in(app, hand_in_path)
    page, name_inputs = app.page, app.page.get_by_role("textbox", name="Name")
    validation_row = page.get_by_test_id("runs").locator("tbody tr").first
    expect(name_inputs).to_have_count(4)

    app.click_button("Reveal")
    predictions = read_hand_in(hand_in_path)["Held out"].predict(mnist.test_images)
    expect(validation_row.locator(".test span")).to_have_text(
        f"{(predictions == mnist.test_labels).mean():.2%}"
    )
    page.get_by_role("checkbox", name="Plot Held out").click()
    end_markers = page.get_by_role("img", name="Accuracy during training").locator("circle")
    expect(end_markers).to_have_count(3)
    low_y, middle_y, high_y = end_markers.evaluate_all("(dots) => dots.map((dot) => dot.cy.baseVal.value)")
    assert low_y - middle_y > 20 and middle_y - high_y > 8  # pixels; a marker's diameter is 7

    app.get_button("Delete").first.dblclick(delay=150)
    expect(name_inputs).to_have_count(3)
    app.click_button("Delete")
    expect(name_inputs).to_have_count(2)
    for run_count in 3, 4:
        app.click_button("Undo delete")
        expect(name_inputs).to_have_count(run_count)

    name_inputs.first.fill("<i>Mine</i>")  # without pressing Enter
    app.click_button("Hand in")
    assert "<i>Mine</i>" in app.download_file("Download curves").read_text()
    zip_path = app.download_file("Download zip")
    assert list(read_hand_in(zip_path)) == ["At 97.8", "At 98.2", "At 98.3", "<i>Mine</i>"]
    assert zipfile.Path(zip_path, "charts/accuracy.png").exists()

    # A delayed download survives other users' reruns.
    page.evaluate(
        "() => { HTMLAnchorElement.prototype.click = function () { self.downloadUrl = this.href } }"
    )
    app.click_button("Download zip")
    download_url, other_app = page.wait_for_function("self.downloadUrl").json_value(), open_app()
    for tab_name in "Data", "Lab", "Runs", "Lab":
        other_app.open_tab(tab_name)
    assert page.request.get(download_url).ok
    app.close_menu()

    app.click_button("Use this run's settings")
    expect(page.get_by_role("slider", name="Hidden units")).to_have_attribute("aria-valuetext", "32")


def test_sweep_survives_a_reload_and_its_cell_trains_in_the_lab(open_app):
    app = open_app(SHORT_RUN_QUERY)
    page, chart = app.page, app.page.get_by_test_id("sweep")
    app.open_tab("Runs")
    open_view(app, "Sweep")
    app.select_option("And also", "Learning rate")
    app.select_option("Seeds", "10")
    expect(page.get_by_text("the sweep has 250 networks")).to_be_visible()
    app.select_option("Seeds", "1")
    for _ in range(2):
        page.get_by_role("slider").last.press("ArrowRight")
    app.click_button("Train 35 networks")
    expect(chart).to_contain_text("Finished · 35 of 35", timeout=TRAINING_TIMEOUT_MS)
    page.reload()
    expect(chart.get_by_role("button", name="hidden units 256, learning rate 100: diverged")).to_be_visible()
    cell = chart.get_by_role("button", name="hidden units 32, learning rate 0.5:")
    cell_accuracy = re.search(r"[\d.]+%", cell.inner_text())[0]
    cell.click()
    assert len(app.download_file("Download CSV").read_text().splitlines()) == 36
    app.click_button("Train it in the Lab")
    app.wait_for_training()
    expect(page.get_by_role("combobox", name="Model")).to_have_value(re.compile(re.escape(cell_accuracy)))

    app.open_tab("Runs")
    open_view(app, "Sweep")
    app.select_option("Other settings", "best")
    page.locator(".st-key-start_sweep button").first.click()
    app.click_button("Stop")
    expect(chart).to_contain_text("Stopped · 0 of")


def test_conclusion_follows_the_experiment_and_every_view_fits_every_viewport(open_app, hand_in_path):
    app = open_app(SHORT_RUN_QUERY)
    app.enable_full_speed()
    load_hand_in(app, hand_in_path)
    page, commentary, experiment = app.page, app.page.get_by_test_id("commentary"), EXPERIMENTS[0]
    open_view(app, "Sweep")
    app.click_button("Train 5 networks")
    expect(page.get_by_test_id("sweep")).to_contain_text("Finished")
    open_view(app, "Experiments")
    app.click_button(experiment.title)
    expect(commentary).to_contain_text("learning rate 0.001")
    app.click_button("Step")
    expect(page.get_by_test_id("runs")).to_contain_text("Paused")
    expect(commentary).to_contain_text(experiment.question)
    expect(commentary).not_to_contain_text(experiment.conclusion)
    app.click_button("Resume")
    expect(commentary).to_contain_text(experiment.conclusion, timeout=TRAINING_TIMEOUT_MS)

    for view_name in VIEW_NAMES:
        open_view(app, view_name)
        for width in 390, 700, 880, 1020:
            resize_viewport(page, width, 800)
            page.wait_for_function(FITS_WIDTH)
    app.click_button("Present")
    expect(app.get_button("Exit").first).to_be_visible()
    for view_name in VIEW_NAMES:
        open_view(app, view_name)
        for size in PROJECTOR_SIZES:
            resize_viewport(page, *size)
            page.wait_for_function(f"{FITS_WIDTH} && {FITS_HEIGHT}")
            assert page.evaluate(FIND_SMALL_TEXT, MIN_PRESENTER_FONT_FRACTION) == [], (view_name, size)
