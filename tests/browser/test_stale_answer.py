"""The page while its server is down."""

from playwright.sync_api import expect

from tests.browser.driver import FOUR, SEVEN

# The app closes Streamlit's modal dialog at once, so it can be detected only in the mutation records.
RECORD_DIALOG_SCRIPT = """() => new MutationObserver((records) => {
    const addedNodes = records.flatMap((record) => [...record.addedNodes]);
    self.hasOpenedDialog ||= addedNodes.some((node) => node.textContent.includes("Connection error"));
}).observe(document.body, { childList: true })"""


def test_answer_is_stale_until_a_restarted_server_has_read_the_ink(open_app, start_server, tmp_path):
    with start_server(data_directory=tmp_path) as server:
        app = open_app(url=server.url)
        notice = app.page.locator(".connection-notice")
        app.draw_strokes(SEVEN)
        app.expect_answer("7")
        expect(notice).to_be_empty()
        app.page.evaluate(RECORD_DIALOG_SCRIPT)
    expect(notice).to_contain_text(f"The Digit Lab server at 127.0.0.1:{server.port} is not answering")
    app.page.wait_for_function("self.hasOpenedDialog")
    app.click_button("Clear")
    app.draw_strokes(FOUR)
    expect(app.answer).to_contain_text("out of date")
    expect(app.page.get_by_text("Connection error")).to_have_count(0)
    with start_server(data_directory=tmp_path, port=server.port):
        expect(notice).to_be_empty(timeout=60_000)
        assert app.answer.get_attribute("data-text") == "4"
        expect(app.answer).to_contain_text("probability")
