"""The main sequence of docs/lecture.md, from start to finish."""

import re

from playwright.sync_api import expect

from mnist_core.training.experiments import EXPERIMENTS
from tests.browser.driver import FOUR, SEVEN, TRAINING_TIMEOUT_MS


def test_documented_lecture_runs_from_start_to_finish(open_app):
    app = open_app("?preset=textbook")
    page, press_key = app.page, app.page.keyboard.press
    curves, commentary = page.get_by_test_id("curves"), page.get_by_test_id("commentary")

    # Recognition.
    app.draw_strokes(SEVEN)
    app.expect_answer("7")
    page.locator(".diagram .unit").first.hover()
    expect(page.locator(".diagram .unit-preview")).to_contain_text("favours 7 most")

    # Training. The shortcuts work immediately after the click on Present.
    app.click_button("Present")
    for _ in range(3):
        press_key("s")
    expect(app.status).to_have_text(re.compile("^Paused · step 3 of"))
    expect(app.answer).to_contain_text("This network misreads")
    expect(app.get_button("Resume").first).to_be_visible()
    app.click_button("Options")
    app.select_option("Rate of this run", "0.2")
    page.get_by_text("Full speed").click()
    app.wait_for_rerun()
    app.close_menu()
    press_key("Space")
    expect(curves).to_contain_text("rate 0.2")
    app.wait_for_training()
    app.expect_answer("7")
    page.get_by_role("slider", name="Timeline").press("Home")
    expect(app.status).to_have_text(re.compile("^Rewound · step 0 of"))
    assert max(app.get_probabilities()) < 0.5
    curves.locator("svg").first.hover()
    expect(curves.locator(".tooltip").first).to_have_text(re.compile(r"epoch [\d.]+: train .*, test"))

    # Experiments.
    for experiment in EXPERIMENTS:
        press_key("PageDown")
        expect(commentary.locator("p").first).to_have_text(experiment.question)
        press_key("PageDown")
        expect(commentary.locator("p").first).to_have_text(experiment.conclusion, timeout=TRAINING_TIMEOUT_MS)
        first_run_name = next(iter(experiment.runs))
        assert all(first_run_name in text for text in curves.locator(".tooltip:visible").all_inner_texts())
    expect(app.answer).not_to_have_attribute("data-text", "1")
    expect(app.answer).to_contain_text("“With styles” reads 1")
    press_key("PageDown")
    expect(commentary.first).to_contain_text("Pretrained")
    press_key("c")
    app.expect_answer("")
    app.draw_strokes(FOUR)
    app.expect_answer("4")

    # The Inside tab.
    page.locator(".diagram .unit").first.click()
    page.get_by_role("button", name="Switch off the top").click()
    expect(page.get_by_test_id("accuracy")).to_contain_text("→")
    app.click_button("Restore")
    expect(page.get_by_test_id("altered")).to_have_count(0)
    page.get_by_role("radio", name="Why this digit?").click()
    expect(page.get_by_text("ink that speaks for").first).to_be_visible()
    page.get_by_role("radio", name="One learning step").click()
    app.click_button("Backward")
    expect(page.get_by_text("def backward_propagation")).to_be_visible()

    # Fine-tuning and sharing.
    app.open_tab("Mistakes")
    page.get_by_role("group", name="That was a").get_by_role("button", name="9").click()
    app.click_button("Teach it")
    expect(page.get_by_text("read as 9", exact=True)).to_be_visible(timeout=60_000)
    app.click_button("Undo teaching")
    expect(page.get_by_text("read as 4", exact=True)).to_be_visible()
    press_key("Escape")
    app.click_button("Share")
    expect(page.get_by_text("?preset=textbook")).to_be_visible()
