"""The Inside and Mistakes tabs: their layout and their buttons."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import FOUR, LONG_RUN_QUERY
from tests.browser.layout import PROJECTOR_SIZES, assert_fits_viewport, assert_legible_on_projector

FIND_OVERFLOWING_ELEMENTS = """() =>
    [...document.querySelectorAll(".panel :is(.card, .source, .picker, .stages, button)")]
    .filter((node) => node.scrollHeight > node.clientHeight + 1 || node.scrollWidth > node.clientWidth + 1
        || node.getBoundingClientRect().right > innerWidth)
    .map((node) => node.innerText.slice(0, 30))"""


def iter_views(app):
    """Open every view in turn, and yield its name."""
    panels = app.page.locator(".st-key-inside_panels, .st-key-mistakes")
    for role, name, expected_text in [
        ("radio", "Hidden units", "counts against"),
        ("radio", "Why this digit?", "ink that speaks for"),
        ("radio", "One learning step", "negative: weight rises"),
        ("button", "Forward", "def forward_propagation"),
        ("button", "Backward", "def backward_propagation"),
        ("tab", "Mistakes", "misread: click a cell"),
    ]:
        app.page.get_by_role(role, name=name, exact=True).click()
        expect(panels.get_by_text(expected_text).first).to_be_visible()
        app.wait_for_rerun()
        yield name


def open_inside_tab(open_app, query=""):
    app = open_app(query)
    app.draw_strokes(FOUR)
    app.expect_answer("4")
    app.open_tab("Inside")
    return app


def test_every_view_fits_every_viewport(open_app, subtests):
    app = open_inside_tab(open_app)
    page = app.page
    page.get_by_role("button", name="Switch off the top").click()
    expect(page.get_by_test_id("accuracy")).to_contain_text(re.compile(r"MNIST test accuracy: 99.+→"))
    for view in iter_views(app):
        with subtests.test(view):
            for size in (390, 760), (699, 760), (700, 760), (880, 760), (1024, 768), (1366, 650), (1280, 720):
                assert_fits_viewport(page, *size, allow_scrolling=size[0] < 880)
                assert page.evaluate(FIND_OVERFLOWING_ELEMENTS) == [], size


@pytest.mark.parametrize(
    ("settings_query", "disables_unit"),
    [("hidden_units=1024&validation=0.1", True), ("hidden_units=1&activation=sigmoid", False)],
)
def test_every_view_of_a_rewound_run_is_legible_on_a_projector(
    open_app, subtests, settings_query, disables_unit
):
    app = open_inside_tab(
        open_app, f"?view=present&preset=textbook&train_images=640&epochs=1&{settings_query}"
    )
    page = app.page
    for step in 1, 2:
        app.click_button("Step")
        expect(page.get_by_test_id("network")).to_contain_text(f"paused at step {step}")
    page.get_by_role("slider", name="Timeline").press("Home")
    expect(page.get_by_test_id("altered")).to_contain_text("Rewound")
    if disables_unit:
        app.click_button("Switch off")
        expect(page.get_by_test_id("altered")).to_contain_text("switched off")
    for view in iter_views(app):
        with subtests.test(view):
            for size in PROJECTOR_SIZES:
                assert_legible_on_projector(page, *size)
                assert page.evaluate(FIND_OVERFLOWING_ELEMENTS) == [], size


def test_diagram_unit_opens_and_tiles_keep_their_order_during_training(open_app):
    app = open_inside_tab(open_app, LONG_RUN_QUERY)
    page, tiles = app.page, app.page.locator(".unit-tiles button")
    page.get_by_role("radio", name="Why this digit?").click()
    expect(page.get_by_role("group", name="And not").get_by_role("button", name="4")).to_be_disabled()
    app.open_tab("Lab")
    unit_row = page.locator(".diagram .unit").nth(5)
    unit = unit_row.get_attribute("data-unit")
    unit_row.click()
    expect(page.get_by_role("button", name=f"Unit {unit}", exact=True, pressed=True)).to_be_in_viewport()

    app.click_button("Train")
    # At step 0 the weights may still be placeholders, and initialization sorts the tiles again.
    expect(page.get_by_test_id("network")).to_contain_text(re.compile("training at step [1-9]"))
    get_labels = "(tiles) => tiles.map((tile) => tile.ariaLabel)"
    initial_labels = tiles.evaluate_all(get_labels)
    app.wait_for_repaint(".unit-tiles canvas")
    tiles.nth(6).click()
    expect(page.get_by_test_id("unit")).to_contain_text(f"{initial_labels[6]} at work")
    assert tiles.evaluate_all(get_labels) == initial_labels
    app.click_button("Stop")
    expect(page.get_by_test_id("network")).to_contain_text("stopped at step")


def test_double_click_fine_tunes_once_and_a_gallery_image_opens_on_the_canvas(open_app):
    app = open_inside_tab(open_app)
    page, teach_button = app.page, app.get_button("Teach it")
    app.open_tab("Mistakes")
    page.get_by_role("group", name="That was a").get_by_role("button", name="2").click()
    expect(teach_button).to_be_enabled()
    # Change the label to 9 and click twice, all before the server can reply.
    busy_label = teach_button.evaluate(
        """(button) => {
            document.querySelector(".picker :last-child").click();
            button.click();
            button.click();
            return button.textContent;
        }"""
    )
    assert busy_label == "Teaching…"
    expect(page.get_by_test_id("taught")).to_contain_text("MNIST test accuracy", timeout=60_000)
    expect(page.get_by_text("read as 9", exact=True)).to_be_visible()
    expect(teach_button).to_be_enabled()
    app.click_button("Undo teaching")
    expect(page.get_by_text("read as 4", exact=True)).to_be_visible()
    page.get_by_role("button", name="3 read as 3").click()
    gallery_image = page.locator(".error-gallery .images button").first
    expect(gallery_image).to_contain_text("3→3")
    gallery_image.click()
    app.expect_answer("3")
