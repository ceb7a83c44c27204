"""A workspace outlives the connection, the Streamlit session and the server process."""

import re

from playwright.sync_api import expect

from tests.browser.driver import APP_COMMAND, FOUR, SEVEN, AppPage, wait_until

SHORT_RUN_QUERY = "?preset=fast&train_images=2000"
REOPEN_OFFER = ".st-key-reopen_offer"
# While `isOffline` is set, no WebSocket can be opened. `closeSockets()` closes the open ones.
INTERCEPT_SOCKETS = """self.sockets = [];
WebSocket = class extends WebSocket {
    constructor(...args) { super(...args); self.isOffline ? this.close() : sockets.push(this); }
};
self.closeSockets = () => sockets.splice(0).forEach((socket) => socket.close());"""


def get_model_selector(app):
    return app.page.locator("[class*=st-key-model_] input").first


def create_work(app):
    """Train a run, change a setting and draw a 7. Return the run's label in the model selector."""
    app.enable_full_speed()
    app.click_button("Train")
    app.wait_for_training()
    app.page.get_by_role("slider", name="Epochs").press("ArrowRight")
    expect(app.page).to_have_url(re.compile("epochs=3"))
    app.draw_strokes(SEVEN, steps=1)
    app.expect_answer("7")
    run_label = get_model_selector(app).input_value()
    assert run_label.startswith("Run 1 · ")
    return run_label


def expect_restored_work(app, run_label):
    """Expect the run and the setting from `create_work`, on a page that can still draw and train."""
    expect(get_model_selector(app)).to_have_value(run_label)
    expect(app.page.get_by_role("slider", name="Epochs")).to_have_attribute("aria-valuetext", "3")
    app.click_button("Clear")
    app.draw_strokes(FOUR, steps=1)
    app.expect_answer("4")
    app.click_button("Train")
    expect(get_model_selector(app)).to_have_value(re.compile(r"^Run 2 · \d"))


def wait_until_saved(data_directory, text):
    wait_until(
        lambda: any(text in path.read_text() for path in data_directory.rglob("index.json")),
        f"{text!r} in an index.json",
    )


def test_reload_keeps_the_work_the_drawing_and_the_timeline(open_app):
    app = open_app(SHORT_RUN_QUERY)
    run_label = create_work(app)
    app.page.reload()
    app.wait_for_canvas()
    app.expect_answer("7")
    expect(app.page.get_by_role("slider", name="Timeline")).to_be_visible()
    expect(app.page.locator(f".alert, {REOPEN_OFFER}")).to_have_count(0)
    expect_restored_work(app, run_label)
    assert not re.search("[0-9a-f]{16}", app.page.url)  # The workspace key is secret.


def test_idle_page_recovers_after_a_server_restart(open_app, start_server, tmp_path):
    with start_server(data_directory=tmp_path) as server:
        app = open_app(SHORT_RUN_QUERY, url=server.url)
        run_label = create_work(app)
        wait_until_saved(tmp_path, '"epochs": 3')
    with start_server(data_directory=tmp_path, port=server.port):
        expect(app.page.locator(".alert")).to_contain_text("can no longer be rewound", timeout=60_000)
        app.expect_answer("7")
        app.click_button("OK")
        expect_restored_work(app, run_label)


def test_idle_page_recovers_after_its_session_expires(open_app, start_server):
    # With a TTL of 0, a session expires as soon as the server notices the disconnection.
    with start_server([*APP_COMMAND[:-1], "--server.disconnectedSessionTTL=0", APP_COMMAND[-1]]) as server:
        app = open_app(SHORT_RUN_QUERY, url=server.url, init_script=INTERCEPT_SOCKETS)
        page, metrics_url = app.page, f"{server.url}/_stcore/metrics?families=active_sessions"
        run_label = create_work(app)
        old_element = get_model_selector(app).element_handle()
        page.evaluate("isOffline = true; closeSockets()")
        wait_until(lambda: "active_sessions 0" in page.request.get(metrics_url).text(), "the session to end")
        page.evaluate("isOffline = false")
        page.wait_for_function("(node) => !node.isConnected", arg=old_element, timeout=60_000)
        app.wait_for_rerun()
        expect_restored_work(app, run_label)


def test_new_tab_offers_the_work_of_an_open_tab_and_stays_independent(open_app, server):
    first_tab = open_app(SHORT_RUN_QUERY)
    run_label = create_work(first_tab)
    second_tab = AppPage(first_tab.page.context.new_page(), server.url)
    expect(get_model_selector(second_tab)).to_have_value(re.compile("^Pretrained"))
    second_tab.click_button("Reopen")
    for tab in second_tab, first_tab:
        expect_restored_work(tab, run_label)


def test_new_tab_lists_the_work_of_a_closed_tab_even_after_newer_work(open_app, server):
    first_tab = open_app(SHORT_RUN_QUERY)
    context, run_label = first_tab.page.context, create_work(first_tab)
    presenter_tab = AppPage(context.new_page(), f"{server.url}?view=present")
    expect(presenter_tab.page.locator(REOPEN_OFFER)).to_have_count(0)
    first_tab.page.close()
    presenter_tab.page.keyboard.press("s")
    presenter_tab.page.wait_for_function("localStorage['digit-lab:last'].includes(digitLab.key)")
    new_tab = AppPage(context.new_page(), server.url)
    expect(get_model_selector(new_tab)).to_have_value(re.compile("^Pretrained"))
    new_tab.page.locator(".st-key-saved_work button:visible").click()
    new_tab.page.locator(".st-key-saved_work_list").get_by_role(
        "button", name="Open", exact=True
    ).first.click()
    expect_restored_work(new_tab, run_label)


def test_duplicated_tab_gets_a_copy_of_the_work(open_app, server):
    first_tab = open_app(SHORT_RUN_QUERY)
    run_label = create_work(first_tab)
    session_storage = first_tab.page.evaluate("JSON.stringify(sessionStorage)")
    page = first_tab.page.context.new_page()
    page.add_init_script(f"Object.assign(sessionStorage, {session_storage})")
    second_tab = AppPage(page, server.url)
    expect(page.locator(".alert")).to_contain_text("copy")
    second_tab.click_button("OK")
    for tab in second_tab, first_tab:
        expect_restored_work(tab, run_label)
