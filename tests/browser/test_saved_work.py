"""Who can list and open saved work, and what a page shows of it."""

import os
import re
import signal
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.driver import SEVEN, AppPage, wait_until

SERVE_COMMAND = [sys.executable, "-m", "mnist_app", "serve", "--no-browser", "--port"]
MODEL_SELECTOR = "[class*=st-key-model_] input"
RUN_LABEL = re.compile("^Run 1")


def get_menu_button(page):
    return page.locator(".st-key-saved_work button:visible")


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs POSIX signals")
def test_work_and_canvas_return_after_a_restart_in_a_browser_without_the_key(
    browser, open_page, start_server, tmp_path
):
    with start_server(SERVE_COMMAND, data_directory=tmp_path) as server:
        app = AppPage(open_page(server.url), server.url)
        app.click_button("Train")  # While a run trains, only the shutdown saves the strokes at once.
        wait_until(lambda: list(tmp_path.rglob("run-*.npz")), "the first save")
        app.draw_strokes(SEVEN, steps=1)
        app.wait_for_acknowledgment()
        os.kill(server.pid, signal.SIGTERM)
        os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
    with start_server(SERVE_COMMAND, data_directory=tmp_path) as server, browser.new_page() as page:
        app = AppPage(page, f"http://localhost:{server.port}/?epochs=7")
        expect(page.locator(".st-key-reopen_offer")).to_contain_text("1 run (Run 1)")
        app.click_button("Not now")
        get_menu_button(page).click()
        page.locator(".st-key-saved_work_list").get_by_role("button", name="Open").click()
        for _ in range(2):
            expect(page.locator(MODEL_SELECTOR).first).to_have_value("Run 1 · paused")
            expect(page).to_have_url(re.compile("epochs=7"))
            app.select_option("Model", "Pretrained")
            app.expect_answer("7")
            app.select_option("Model", "Run 1")
            expect(app.get_button("Resume")).to_be_visible()
            page.reload()


def test_a_shared_server_lists_and_opens_only_a_visitors_own_work(browser, start_server, tmp_path):
    # Streamlit accepts this name, so the browser reaches the loopback server as it would through a proxy.
    environment = {"STREAMLIT_SERVER_ALLOWED_HOSTS": "lab.test"}
    with (
        start_server(env=environment, data_directory=tmp_path) as server,
        browser.new_context() as owner,
        browser.new_page() as stranger,
    ):
        url = f"http://lab.test:{server.port}/"
        first_tab = AppPage(owner.new_page(), url)
        first_tab.click_button("Step")
        (index_path,) = wait_until(lambda: list(tmp_path.rglob("index.json")), "the first save")
        first_tab.page.wait_for_function("localStorage['digit-lab:last']")

        stranger.add_init_script(f"sessionStorage['digit-lab:key'] = '{index_path.parent.name}:{'0' * 32}'")
        AppPage(stranger, url)
        get_menu_button(stranger).click()
        expect(stranger.locator(".st-key-saved_work_list")).to_contain_text("no other work")
        expect(stranger.locator(MODEL_SELECTOR).first).to_have_value(re.compile("^Pretrained"))

        first_tab.page.close()
        second_tab = AppPage(owner.new_page(), url)
        get_menu_button(second_tab.page).click()
        second_tab.click_button("Delete")
        expect(second_tab.get_button("Keep")).to_be_visible()
        assert index_path.exists()
        second_tab.click_button("Yes, delete")
        wait_until(lambda: not index_path.parent.exists(), "the deletion")


def test_two_frames_on_one_page_keep_separate_work_across_a_reload(open_page, server):
    page, url = open_page(server.url), f"{server.url}/_stcore/health"
    html = f'<iframe src="{server.url}" width="1200" height="690"></iframe>' * 2

    def load_frames():
        page.goto(url)  # Any document with the server's origin will do as the course page.
        page.evaluate("(html) => { document.body.innerHTML = html; }", html)
        return [page.frame_locator("iframe").nth(index) for index in range(2)]

    for step_count, frame in enumerate(load_frames(), 1):
        for step in range(1, step_count + 1):
            frame.get_by_role("button", name="Step", exact=True).dispatch_event("click")
            expect(frame.get_by_test_id("status")).to_contain_text(re.compile(f"step {step}", re.IGNORECASE))
    for step, frame in enumerate(load_frames(), 1):
        expect(frame.locator(MODEL_SELECTOR).first).to_have_value(RUN_LABEL)
        expect(frame.get_by_test_id("status")).to_contain_text(re.compile(f"step {step}", re.IGNORECASE))
        expect(frame.locator(".alert")).to_have_count(0)
