"""The Lab tab: its diagram, its runs and its layout."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from mnist_core import PRESETS, evaluate, load_model, train
from tests.browser.driver import FOUR, LONG_RUN_QUERY, SEVEN
from tests.browser.layout import (
    PROJECTOR_SIZES,
    assert_fits_viewport,
    assert_legible_on_projector,
    measure_layout,
)

# The events are dispatched inside the page, because Playwright's own latency exceeds 20 ms.
SEND_INPUTS_20_MS_APART = """async (button, [firstInput, secondInput]) => {
    const inputs = {
        click: () => button.click(),
        space: () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: " ", bubbles: true })),
    };
    inputs[firstInput]();
    await new Promise((resolve) => setTimeout(resolve, 20));
    inputs[secondInput]();
}"""


def test_lab_fits_every_width_and_needs_no_scrolling_on_a_laptop(open_app):
    app = open_app(color_scheme="dark")
    page = app.page
    app.draw_strokes(FOUR)
    app.expect_answer("4")
    for width in 390, 500, 699, 700, 879, 880, 920, 1024, 1099, 1100, 1500:
        assert_fits_viewport(page, width, 760, allow_scrolling=True)
    for size in (1280, 720), (1366, 650), (1920, 1080):
        assert_fits_viewport(page, *size)
    measure_layout(page, 390, 664)
    page.locator(".st-key-training_panel").evaluate("(panel) => panel.scrollIntoView()")
    for element in app.get_button("Train").first, page.get_by_test_id("curves"):
        expect(element).to_be_in_viewport(ratio=0.99)


def test_lab_is_legible_on_a_projector_at_every_stage_of_a_lecture(open_app, subtests):
    app = open_app("?view=present&preset=textbook&train_images=2000")
    page, lab = app.page, app.page.locator(".st-key-lab")
    app.enable_full_speed()
    app.draw_strokes(FOUR)
    for stage, key, expected_text in [
        ("initial", None, "Space trains"),
        ("paused", "s", "Paused"),
        ("trained", "Space", "Finished"),
        ("question", "PageDown", "expect"),
        ("conclusion", "PageDown", "Finished"),
    ]:
        if key:
            page.keyboard.press(key)
        expect(lab).to_contain_text(expected_text, use_inner_text=True, timeout=60_000)
        app.wait_for_rerun()
        with subtests.test(stage):
            for size in PROJECTOR_SIZES:
                assert_legible_on_projector(page, *size)
            expect(page.get_by_text("counts against")).to_be_visible()


@pytest.mark.parametrize(("unit_count", "row_count"), [(16, 16), (64, 7)])
def test_hidden_layer_is_one_column_that_keeps_its_order_during_a_stroke(open_app, unit_count, row_count):
    app = open_app(f"{LONG_RUN_QUERY}&hidden_units={unit_count}")
    rows, get_units = app.page.locator(".diagram .unit"), "(rows) => rows.map((row) => row.dataset.unit)"
    app.click_button("Train")
    expect(app.status).to_contain_text("Training")
    initial_units = rows.evaluate_all(get_units)
    app.draw_strokes(SEVEN, release=False)
    app.wait_for_repaint(".unit canvas")
    expect(app.answer).not_to_have_attribute("data-text", "")
    assert rows.evaluate_all(get_units) == initial_units
    app.page.mouse.up()
    left_offsets = rows.evaluate_all("(rows) => rows.map((row) => row.offsetLeft)")
    assert left_offsets == [left_offsets[0]] * row_count
    hidden_count = unit_count - row_count
    expect(app.page.get_by_text(f"+ {hidden_count} more")).to_be_visible(visible=hidden_count > 0)
    app.click_button("Stop")
    expect(app.status).to_contain_text("Stopped")


def test_each_step_shows_its_batch_and_a_lower_cost(open_app):
    app = open_app("?preset=textbook")
    page, costs = app.page, set()
    for step in 1, 2, 3:
        app.click_button("Step")
        expect(page.get_by_test_id("step")).to_have_attribute("aria-label", f"Step {step} of Run 1")
        cost_before, cost_after = map(float, page.locator(".step .costs b").all_inner_texts())
        assert cost_after < cost_before
        costs.add(cost_after)
    assert len(costs) == 3
    expect(page.locator(".step .batch canvas")).to_have_count(16)
    expect(page.locator(".step .incorrect").first).to_contain_text("✗")


@pytest.mark.parametrize("inputs", [("space", "click"), ("click", "space")], ids="-".join)
def test_space_key_and_train_click_20_ms_apart_start_one_run(open_app, inputs):
    app = open_app(f"{LONG_RUN_QUERY}&hidden_units=16&view=present")
    app.get_button("Train").first.evaluate(SEND_INPUTS_20_MS_APART, inputs)
    assert app.page.evaluate("digitLab.lastSequence") == 1  # The key press has become a command.
    app.wait_for_acknowledgment()
    app.open_tab("Runs")  # Streamlit handles this after the click on Train.
    expect(app.page.get_by_test_id("runs")).to_be_visible()
    app.wait_for_rerun()
    run_names = app.page.get_by_role("textbox", name="Name")
    assert run_names.evaluate_all("(inputs) => inputs.map((input) => input.value)") == ["Run 1"]
    app.click_button("Stop")
    expect(app.get_button("Stop")).to_have_count(0)


def test_slider_changes_neither_a_run_nor_the_history_and_downloads_match_the_run(open_app, mnist):
    app = open_app("?preset=fast")
    page = app.page
    history_key = page.evaluate("navigation.currentEntry.key")  # changes if an entry is pushed
    app.get_button("Train").first.dblclick(delay=150)
    expect(app.status).to_contain_text("Training")
    page.get_by_role("slider", name="Epochs").press("ArrowRight")
    expect(page).to_have_url(re.compile(r"preset=fast&epochs=3$"))
    app.enable_full_speed()
    app.wait_for_training()
    assert page.evaluate("navigation.currentEntry.key") == history_key
    app.click_button("Share")
    expect(page.get_by_text("not the settings of Run 1")).to_be_visible()
    app.close_menu()
    app.click_button("File")
    expect(page.get_by_text("digit-lab train --preset fast --out")).to_be_visible()
    expected_parameters = train(mnist, PRESETS["fast"]).parameters
    np.testing.assert_equal(load_model(app.download_file("Download model")).parameters, expected_parameters)
    app.close_menu()

    page.get_by_role("slider", name="Timeline").press("Home")
    expect(page.get_by_role("combobox", name="Model").first).to_have_value("Run 1 · rewound")
    app.click_button("File")
    with page.expect_download() as download:
        app.click_button("Download model")
    match = re.fullmatch(r"run-1-at-step-0-about-([\d.]+)-percent.npz", download.value.suggested_filename)
    accuracy = evaluate(load_model(download.value.path()), mnist.test_images, mnist.test_labels).accuracy
    assert float(match[1]) / 100 == pytest.approx(accuracy, abs=0.04)


def test_invalid_link_parameter_is_reported_and_a_preset_resets_the_sliders(open_app):
    app = open_app("?epochs=7&hidden_units=lots")
    epochs_slider = app.page.get_by_role("slider", name="Epochs").first
    expect(app.page.locator(".alert")).to_contain_text("hidden_units")
    expect(epochs_slider).to_have_attribute("aria-valuetext", "7")
    app.select_option("Preset", "original")
    expect(epochs_slider).to_have_attribute("aria-valuetext", "1,000")


def test_every_menu_opens_again_after_it_is_closed(open_app):
    app = open_app()
    for menu_name, expected_text in [
        ("File", "Download model"),
        ("Share", "This link"),
        ("More", "camera"),
        ("Options", "Inputs are whitened"),
    ]:
        for _ in range(2):
            app.click_button(menu_name)
            expect(app.page.get_by_text(expected_text).first).to_be_visible()
            app.close_menu()


@pytest.mark.parametrize(
    ("query", "size"),
    [("", (1280, 720)), ("", (390, 844)), ("?view=present", (1024, 768))],
    ids=["laptop", "phone", "projector"],
)
def test_step_button_does_not_move_between_clicks(open_app, query, size):
    app = open_app(query, size=size)
    step_button = app.get_button("Step").first
    step_button.scroll_into_view_if_needed()
    box = step_button.bounding_box()
    for step in 1, 2, 3:
        app.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(app.status).to_contain_text(f"Paused · step {step} of")
        app.get_button("Stop").first.wait_for()
        assert step_button.bounding_box()["x"] == pytest.approx(box["x"], abs=1)
