"""The Data tab: uploaded datasets and labeled drawings."""

from playwright.sync_api import expect

from mnist_core.export import dataset_csv
from mnist_core.files import MB
from tests.browser.driver import FOUR, SEVEN, wait_until
from tests.browser.layout import resize_viewport


def test_valid_files_load_together_and_invalid_files_are_rejected_with_a_reason(open_app, small, tmp_path):
    valid_csv = dataset_csv(255 - small.train_images[:100], small.train_labels[:100])
    (tmp_path / "mine.csv").write_text(valid_csv)
    (tmp_path / "short.csv").write_text(valid_csv + "3,0,0\n")
    (tmp_path / "check.csv").write_text(dataset_csv(small.test_images[:30], small.test_labels[:30]))
    for name, size in ("over.csv", 600 * MB), ("just over.csv", 500 * MB - 1000):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)  # a sparse file
    app = open_app("?preset=fast")
    page, load_button = app.page, app.get_button("Load")
    overview = page.locator(".st-key-card_overview")
    train_input, test_input = (page.locator("input[type=file]").nth(index) for index in range(2))
    app.open_tab("Data")
    train_input.set_input_files(tmp_path / "mine.csv")
    expect(load_button.first).to_be_enabled()

    # The browser rejects the first file, and the server rejects the second.
    for name, expected_reason in ("over.csv", "or smaller"), ("just over.csv", "may add up to 500 MB"):
        test_input.set_input_files(tmp_path / name)
        alert = page.get_by_test_id("stFileChip").get_by_role("alert")
        expect(alert).to_contain_text(expected_reason, timeout=60_000)
        assert alert.bounding_box()["width"] > 100
        expect(load_button).to_have_count(0)
        app.click_button(f"Remove {name}")

    pending_routes = []
    page.route("**/upload_file/**", lambda route: pending_routes.append(route), times=1)
    test_input.set_input_files(tmp_path / "check.csv")
    wait_until(lambda: load_button.count() == 0 and pending_routes, "Load to be hidden during the upload")
    pending_routes[0].continue_()
    app.click_button("Load")
    expect(overview).to_contain_text("mine.csv, tested on check.csv")
    expect(overview).to_contain_text("30 test images")
    expect(overview).to_contain_text("dark on light")

    expect(load_button.first).to_be_disabled()
    train_input.set_input_files(tmp_path / "short.csv")
    app.click_button("Load")
    expect(page.locator(".alert")).to_contain_text("short.csv")
    expect(overview).to_contain_text("mine.csv")
    app.open_tab("Lab")
    app.click_button("Train")
    app.wait_for_training()
    app.open_tab("Runs")
    expect(page.get_by_test_id("runs")).to_contain_text("Data: mine.csv, tested on check.csv")


def test_drawings_can_be_relabeled_removed_and_trained_on(open_app):
    app = open_app("?preset=fast")
    page, tiles = app.page, app.page.locator(".st-key-labeled button")
    for drawing_count, strokes, digit in (1, SEVEN, "7"), (2, FOUR, "4"):
        app.open_tab("Lab")
        app.click_button("Clear")
        app.draw_strokes(strokes)
        app.expect_answer(digit)
        app.open_tab("Mistakes")
        page.locator(".fine-tuning").get_by_text(digit, exact=True).click()
        app.click_button("Only keep the label")
        expect(page.get_by_text(f"{drawing_count} labelled")).to_be_visible()
    app.open_tab("Data")
    expect(tiles).to_have_text(["7", "4"])
    tiles.first.click()
    page.get_by_role("radio", name="1", exact=True).click()
    expect(tiles).to_have_text(["1", "4"])
    for width in 390, 700, 880:
        resize_viewport(page, width, 800)
        page.wait_for_function(
            "[...document.querySelectorAll('.st-key-data_tab :is(button, canvas)')]"
            ".every((node) => node.getBoundingClientRect().right <= innerWidth)"
        )
    tiles.last.click()
    expect(page.get_by_role("radio", name="4", exact=True)).to_be_checked()
    app.get_button("Remove").first.dblclick()
    expect(tiles).to_have_text(["1"])
    _, *rows = app.download_file("Download CSV").read_text().splitlines()
    assert [row.split(",")[0] for row in rows] == ["1"]

    app.click_button("Train on them")
    app.wait_for_training()
    app.open_tab("Runs")
    expect(page.get_by_role("textbox", name="Name")).to_have_value("My 1 drawing")
    app.open_tab("Data")
    expect(page.locator(".st-key-card_overview")).to_contain_text("60,000 training images")
