"""Measure the page's layout at a given viewport size."""

from pathlib import Path

PROJECTOR_SIZES = [(1024, 768), (1180, 820), (1280, 720), (1920, 1080)]
MIN_PRESENTER_FONT_FRACTION = 0.022  # of the viewport's height; legible from the back of a lecture hall

MEASURE_SCRIPT = Path(__file__).with_name("measure.js").read_text()


def resize_viewport(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


def measure_layout(page, width, height):
    resize_viewport(page, width, height)
    return page.evaluate(MEASURE_SCRIPT)


def assert_fits_viewport(page, width, height, allow_scrolling=False):
    """Assert that no text is clipped and nothing overflows. `allow_scrolling` permits vertical overflow."""
    layout = measure_layout(page, width, height)
    assert (layout["overflowX"], layout["clippedText"]) == (0, []), (width, height)
    assert allow_scrolling or layout["overflowY"] == 0, (width, height)
    return layout


def assert_legible_on_projector(page, width, height):
    layout = assert_fits_viewport(page, width, height)
    assert layout["minFontSize"] >= MIN_PRESENTER_FONT_FRACTION * height, (width, height)
