"""The app behind nginx: over HTTPS, under a prefix, in an iframe, and as Community Cloud runs it."""

import functools

import pytest
import segno
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from mnist_core.recognition.strokes.ink import CANVAS_SIZE
from tests.browser.driver import FOUR, ROOT, SEVEN, STREAMLIT_COMMAND, AppPage, draw_strokes
from tests.browser.nginx import read_documented_snippet, requires_nginx, run_proxy
from tests.browser.test_serving import SERVE_ENV, build_serve_command

pytestmark = requires_nginx

QUERY = "preset=textbook&train_images=2000"
DENY_STORAGE = """
for (const [owner, name] of [[self, "localStorage"], [self, "sessionStorage"], [document, "cookie"]]) {
    const deny = () => { throw new DOMException("Access is denied", "SecurityError"); };
    Object.defineProperty(owner, name, { get: deny, set: deny });
}"""
COUNT_SOCKET_MESSAGES = """self.socketMessageCount = 0;
self.WebSocket = class extends WebSocket {
    constructor(...args) {
        super(...args);
        if (this.url.endsWith("api/pen")) this.addEventListener("message", () => self.socketMessageCount++);
    }
};"""
# Simulates a slow network: messages to Streamlit are queued until `flushQueue()`.
QUEUE_STREAMLIT_MESSAGES = """() => {
    const send = WebSocket.prototype.send;
    self.queuedSends = [];
    WebSocket.prototype.send = function (message) {
        if (this.url.endsWith("stream")) queuedSends.push(() => send.call(this, message));
        else send.call(this, message);
    };
    self.flushQueue = () => { WebSocket.prototype.send = send; queuedSends.forEach((run) => run()); };
}"""


class FramedPage:
    """Wraps a page so that its locators search inside its only iframe."""

    def __init__(self, page):
        self._page = page

    def __getattr__(self, name):
        is_locator = name == "locator" or name.startswith("get_by")
        return getattr(self._page.frame_locator("iframe") if is_locator else self._page, name)


@pytest.fixture
def open_https_page(open_page):
    """Return a function that provides a page that accepts the proxy's self-signed certificate."""
    return functools.partial(
        open_page,
        "https://lab.test:",
        "https://course.test:",
        size=(1000, 720),
        init_script=COUNT_SOCKET_MESSAGES,
        ignore_https_errors=True,
    )


def check_main_features(app, public_url, directory, has_websocket=True):
    """Draw, upload, train and share."""
    app.draw_strokes(SEVEN, release=False)
    app.expect_answer("7")
    app.page.mouse.up()
    assert app.answer.evaluate("self.socketMessageCount > 0") == has_websocket

    image = Image.new("L", (CANVAS_SIZE, CANVAS_SIZE), "white")
    for stroke in FOUR:
        ImageDraw.Draw(image).line(stroke, width=12)
    image.save(directory / "four.png")
    app.upload_file("More", directory / "four.png")
    app.expect_answer("4")

    app.enable_full_speed()
    app.click_button("Train")
    app.wait_for_training()
    app.click_button("Share")
    expect(app.page.locator("code")).to_have_text(f"{public_url}?{QUERY}")
    expected_qr_code = segno.make(f"{public_url}?{QUERY}", micro=False).png_data_uri(scale=10, border=3)
    expect(app.page.locator("img.qr")).to_have_attribute("src", expected_qr_code)


def check_room_submission(app, public_url, phone):
    app.click_button("Open a room")
    room_url = app.page.get_by_test_id("room-link").locator("a").get_attribute("href")
    assert room_url.startswith(f"{public_url}?room=")
    phone.goto(room_url)
    phone.locator("h1 b").wait_for()
    draw_strokes(phone.locator("canvas"), SEVEN, steps=1)
    phone.get_by_role("button", name="Send").click()
    expect(app.page.get_by_test_id("room-score")).to_contain_text("of 1")


def test_app_works_behind_a_proxy_that_keeps_the_prefix(open_https_page, start_server, tmp_path):
    with (
        start_server(build_serve_command("--prefix", "/digits"), env=SERVE_ENV) as server,
        run_proxy(server.url, tmp_path, {"8501/;": "8501;"}) as port,
    ):
        public_url = f"https://lab.test:{port}/digits/"
        app = AppPage(open_https_page(), f"{public_url.rstrip('/')}?{QUERY}")  # Users omit the last slash.
        check_main_features(app, public_url, tmp_path)
        check_room_submission(app, public_url, open_https_page())


@pytest.mark.parametrize(
    ("parent_host", "has_storage"),
    [("course.test", False), ("lab.test", True)],
    ids=["cross-site without storage", "same-site"],
)
def test_app_works_in_an_iframe_behind_a_proxy_that_strips_the_prefix(
    parent_host, has_storage, open_https_page, server, tmp_path
):
    replacements = {"lab.example.edu": "lab.test:$server_port", "embed=true": f"embed=true&{QUERY}"}
    with run_proxy(server.url, tmp_path, index_html=read_documented_snippet("html", replacements)) as port:
        public_url = f"https://lab.test:{port}/digits/"
        page = open_https_page(init_script=COUNT_SOCKET_MESSAGES + ("" if has_storage else DENY_STORAGE))
        app = AppPage(FramedPage(page), f"https://{parent_host}:{port}/")
        for element in app.canvas, app.answer, app.get_button("Train").first:
            expect(element).to_be_in_viewport(ratio=0.99)
        assert app.answer.evaluate("[innerWidth, innerHeight]") == [900, 650]
        check_main_features(app, public_url, tmp_path)
        if has_storage:
            page.reload()
            app.wait_for_canvas()
            expect(app.page.locator(".diagram")).to_contain_text("Run 1")
            app.click_button("Share")
            check_room_submission(app, public_url, open_https_page())


@pytest.mark.parametrize("has_routes", [True, False], ids=["with routes", "plain script"])
def test_app_works_with_the_community_cloud_configuration(
    has_routes, open_https_page, start_server, tmp_path
):
    script_path = ROOT / "streamlit_app.py"
    if not has_routes:  # Streamlit finds no `st.App` here, so there is no WebSocket, middleware or lifespan.
        wrapper_path = tmp_path / "wrapper.py"
        wrapper_path.write_text(f"import runpy\nrunpy.run_path({str(script_path)!r}, run_name='__main__')")
        script_path = wrapper_path
    command = [*STREAMLIT_COMMAND, str(script_path), "--runner.fastReruns=true", "--server.port"]
    index_html = '<iframe src="/~/+/$is_args$args" width="980" height="690"></iframe>'
    with (
        start_server(command, cwd=ROOT) as server,
        run_proxy(server.url, tmp_path, {"/digits/": "/~/+/"}, index_html) as port,
    ):
        public_url = f"https://lab.test:{port}/"
        app = AppPage(FramedPage(open_https_page()), f"{public_url}?{QUERY}")
        frame = app.page.frames[1]
        for step in range(1, 7):  # Two clicks that arrive together must both count. Repeated: it is a race.
            frame.evaluate(QUEUE_STREAMLIT_MESSAGES)
            app.click_button("Step")
            queued_count = frame.wait_for_function("queuedSends.length").json_value()
            app.click_button("Share")
            frame.wait_for_function(f"queuedSends.length > {queued_count}")
            frame.evaluate("flushQueue()")
            app.page.get_by_text("This link opens").wait_for()
            expect(app.status).to_contain_text(f"step {step} of")
            app.close_menu()
        app.click_button("Stop")
        app.select_option("Model", "Pretrained")
        check_main_features(app, public_url, tmp_path, has_websocket=has_routes)
        if has_routes:
            check_room_submission(app, public_url, FramedPage(open_https_page()))
