"""Names are displayed literally, and text can be copied over plain HTTP."""

import sys
from dataclasses import replace

from playwright.sync_api import expect

from mnist_app.ui.common.markdown import WORD_JOINER
from mnist_core import Settings, train
from mnist_core.export import dataset_csv
from mnist_core.serialization.model_file import serialize_model
from tests.browser.driver import ROOT, STREAMLIT_COMMAND

NAME = "![](probe) <img src=probe> :smile: $x$"
MARKDOWN_SAMPLES = [
    NAME,
    ":material/home: :red[x] :streamlit: www.probe.test http://probe.test a@probe.test",
    r"1. **a** _b_ `c` ~~d~~ \ &amp; # | -> <- -- >=",
]
BUTTON_SCRIPT = """
from mnist_app.ui.common.widgets import render_button
for text in {samples!r}:
    render_button(None, text, None, help=text)
"""


def record_probe_requests(page):
    urls = []
    page.on("request", lambda request: urls.append(request.url) if request.url.endswith("/probe") else None)
    return urls


def test_names_are_literal_on_every_tab_and_menu(open_app, small):
    app = open_app(f"?{NAME[:10]}=1")
    page, probe_urls = app.page, record_probe_requests(app.page)
    expect(page.get_by_text(f"ignored ({NAME[:10]})")).to_be_visible()
    model = replace(train(small, Settings(epochs=1)), dataset_name=NAME, trained_on=NAME, code_name=NAME)
    file = {"name": f"{NAME}.npz", "mimeType": "application/octet-stream", "buffer": serialize_model(model)}
    app.upload_file("File", file)
    expect(page.locator(".answer-heading")).to_have_text(f"“{NAME}” reads")
    page.get_by_role("combobox", name="Model").click()
    page.get_by_role("option", name=f"{NAME} · ").click()
    for menu, expected_text in ("File", f"Trained on {NAME}."), ("Share", f"settings of {NAME},"):
        app.click_button(menu)
        expect(page.get_by_text(expected_text)).to_be_visible()
        app.close_menu()
    for tab, expected_text in (
        ("Inside", f"trained on {NAME} by {NAME}"),
        ("Mistakes", f"trained on {NAME} by {NAME}"),
        ("Runs", f"Data: {NAME} · Code: {NAME}"),
    ):
        app.open_tab(tab)
        expect(page.get_by_role("tabpanel", name=tab).get_by_text(expected_text)).to_be_visible()
    app.open_tab("Data")
    content = dataset_csv(small.train_images[:50], small.train_labels[:50]).encode()
    page.locator("input[type=file]").first.set_input_files(file | {"name": f"{NAME}.csv", "buffer": content})
    expect(page.get_by_test_id("stFileChipName")).to_have_attribute("title", f"{NAME}.csv")
    app.click_button("Load")
    expect(page.locator(".st-key-data_title h3")).to_contain_text(NAME)
    assert not probe_urls


def test_a_label_and_its_help_are_literal(open_page, start_server, tmp_path):
    (script_path := tmp_path / "buttons.py").write_text(BUTTON_SCRIPT.format(samples=MARKDOWN_SAMPLES))
    command = [*STREAMLIT_COMMAND, str(script_path), "--server.port"]
    with start_server(command, cwd=ROOT, env={"PYTHONPATH": str(ROOT)}) as server:
        page = open_page(server.url)
        probe_urls = record_probe_requests(page)
        page.goto(server.url)
        for index, text in enumerate(MARKDOWN_SAMPLES):
            button, tooltip = page.locator(".stButton button:visible").nth(index), page.get_by_role("tooltip")
            button.hover()
            for element in button, tooltip:
                expect(element).to_contain_text(text[-3:-1])
                assert element.inner_text().replace(WORD_JOINER, "").strip() == text
                expect(element.locator("a, img")).to_have_count(0)
            page.mouse.move(0, 0)
            expect(tooltip).to_have_count(0)
    assert not probe_urls


def test_copy_works_without_a_secure_context(open_app, start_server):
    command = [sys.executable, str(ROOT / "tests/browser/offline.py"), "mnist_app", "serve", "--no-browser"]
    with start_server([*command, "--host", "0.0.0.0", "--port"], env={"PYTHONPATH": str(ROOT)}) as server:
        app = open_app(url=(url := f"http://lab.test:{server.port}"))
        page = app.page
        assert not page.evaluate("isSecureContext")
        app.click_button("Share")
        page.locator("code", has_text="?preset=demo").hover()
        app.click_button("Copy to clipboard")
        expect(app.get_button("Copied")).to_be_visible()
        app.close_menu()
        page.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
        page.keyboard.press("ControlOrMeta+V")
        expect(page.locator("body > textarea")).to_have_value(f"{url}/?preset=demo")
