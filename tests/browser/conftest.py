"""Fixtures for the browser tests. Each pytest-xdist worker has its own browser, server and data directory."""

import contextlib
import os

import pytest

sync_api = pytest.importorskip("playwright.sync_api", reason="browser tests need requirements-test.txt")
pytest.register_assert_rewrite("tests.browser.layout")

from tests.browser.driver import AppPage, launch_browser, run_server  # noqa: E402
from tests.browser.layout import resize_viewport  # noqa: E402

sync_api.expect.set_options(timeout=20_000)

LOW_CPU_FLAGS = [
    "--disable-gpu",  # Emulating a GPU costs more than compositing without one.
    "--disable-software-rasterizer",
    # A test's page is too short-lived to repay V8's optimizing compilers or its frequent garbage collections.
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode --min-semi-space-size=32",
]
# This listener is added last, so it runs after the app's own `pagehide` listener has written to storage.
UNLOAD_SCRIPT = """() => {
    addEventListener("pagehide", () => { sessionStorage.clear(); localStorage.clear(); });
    location.replace("about:blank");
}"""
# A loopback server would offer the work of earlier tests. Further tabs of a context still get the offer.
DISMISS_OFFER_SCRIPT = "try { sessionStorage['digit-lab:dismissed'] = '1'; } catch {}"


def assert_no_traceback(log):
    if "Traceback" in log:
        pytest.fail(f"the server logged a traceback:\n{log}", pytrace=False)


@pytest.fixture(scope="session")
def browser():
    with sync_api.sync_playwright() as playwright:
        try:
            browser = launch_browser(playwright, LOW_CPU_FLAGS)
        except sync_api.Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("no Chromium or Chrome was found; install one, or set CHROME_PATH")
        yield browser


@pytest.fixture(scope="session")
def start_server():
    """Return a variant of `run_server` that fails if the server logs a traceback."""

    @contextlib.contextmanager
    def run_checked_server(*args, **kwargs):
        with run_server(*args, **kwargs) as server:
            yield server
            assert_no_traceback(server.read_log())

    return run_checked_server


@pytest.fixture(scope="session")
def shared_server(browser):
    with run_server() as server:
        yield server


@pytest.fixture
def server(shared_server):
    """The worker's shared server. The test fails if it logs a traceback."""
    log_offset = len(shared_server.read_log())
    yield shared_server
    assert_no_traceback(shared_server.read_log()[log_offset:])


@pytest.fixture(scope="session")
def idle_pages():
    """Blank pages with empty storage, by context options. Reusing one keeps its HTTP and script caches."""
    return {}


@pytest.fixture
def open_page(browser, idle_pages):
    """Return a function that provides a blank page in a browser context that no other open page shares.

    The test fails if such a page raises an error or sends a request to an origin outside `origins`.
    """
    errors, external_urls = [], []

    def release_page(context, pool):
        page, *other_pages = context.pages or [context.new_page()]
        for other_page in other_pages:
            other_page.close()
        page.unroute_all()
        page.evaluate(UNLOAD_SCRIPT)
        page.wait_for_url("about:blank")
        page.mouse.up()
        page.mouse.move(0, 0)
        pool.append(page)

    def acquire_page(*origins, size=(1280, 720), init_script=None, **context_options):
        def record_request(request):
            if not request.url.startswith((*origins, "data:", "blob:")):
                external_urls.append(request.url)

        context_options.setdefault("reduced_motion", "reduce")  # Streamlit's loading animation is expensive.
        pool = idle_pages.setdefault(frozendict(context_options), [])
        page = pool.pop() if pool else browser.new_context(**context_options).new_page()
        context = page.context
        for event, listener in (
            ("weberror", lambda event: errors.append(event.error)),
            ("request", record_request),
        ):
            context.on(event, listener)
            cleanup.callback(context.remove_listener, event, listener)
        cleanup.callback(release_page, context, pool)
        cleanup.enter_context(page.add_init_script(DISMISS_OFFER_SCRIPT))
        if init_script:
            cleanup.enter_context(page.add_init_script(init_script))
        resize_viewport(page, *size)
        return page

    with contextlib.ExitStack() as cleanup:
        yield acquire_page
    assert not errors
    assert not external_urls


@pytest.fixture
def open_app(server, open_page):
    """Return a function that loads the app as a new user."""

    def load_app(query="", url=server.url, **page_options):
        return AppPage(open_page(url, **page_options), url + query)

    return load_app
