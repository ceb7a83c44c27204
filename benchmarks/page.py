"""Compare start-up time and prediction latency with a tutorial-style app's, in a real browser.

python -m benchmarks.page [--rounds 7] [--startup-only] [--other-checkout DIRECTORY]
"""

import argparse
import math
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.timing import VIEWPORT
from mnist_core import PRESETS, load_mnist, load_model, train
from mnist_core.parallel import limit_blas_threads
from mnist_core.serialization.model_file import MODELS_DIRECTORY
from tests.browser.driver import APP_COMMAND, ROOT, STREAMLIT_COMMAND, AppPage, launch_browser, run_server

MAX_FULL_SPEED_ROUNDS = 5
MOUSE_EVENTS_PER_SECOND = 60
CANVAS_SELECTOR = "canvas.upper-canvas"

# Records the time of the last pen-up, and of every frame in which the displayed answer has changed.
RECORD_ANSWERS_SCRIPT = """
    window.answerTimes = [];
    addEventListener("pointerup", () => { window.penUpTime = performance.now(); }, true);
    let previousAnswer;
    (function checkAnswer() {
        const answer = document.querySelector("[data-testid=answer]")?.dataset.probabilities;
        if (answer !== previousAnswer) answerTimes.push(performance.now());
        previousAnswer = answer;
        requestAnimationFrame(checkAnswer);
    })();
"""
# Playwright's test of visibility, for use on every frame. Its `wait_for_selector` polls only every 500 ms.
IS_VISIBLE_SCRIPT = """selector => {
    const isVisible = (element) => {
        const { width, height } = element.getBoundingClientRect();
        return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
    };
    const hasMatch = (root) =>
        [...root.querySelectorAll(selector)].some(isVisible) ||
        [...root.querySelectorAll("*")].some(({ shadowRoot }) => shadowRoot && hasMatch(shadowRoot));
    return hasMatch(document);
}"""


def create_page(browser: Browser) -> Page:
    page = browser.new_page(viewport=VIEWPORT)
    page.add_init_script(RECORD_ANSWERS_SCRIPT)
    return page


def measure_startup(browser: Browser, command: list[str], directory: Path) -> float:
    """Return the seconds from running `command` in `directory` until the canvas is visible."""
    with create_page(browser) as page:
        start_time = time.perf_counter()
        with run_server(command, cwd=directory) as server:
            page.goto(server.url)
            page.wait_for_function(IS_VISIBLE_SCRIPT, arg=CANVAS_SELECTOR)
            return time.perf_counter() - start_time


def compare_startup(browser: Browser, commands: dict[str, list[str]], directory: Path, rounds: int) -> None:
    """Print the median start-up time of the first command, and compare it with each of the others."""
    results = [
        [measure_startup(browser, command, directory) for command in commands.values()] for _ in range(rounds)
    ]
    (_, app_seconds), *others = zip(commands, map(median, zip(*results, strict=True)), strict=True)
    for name, seconds in others:
        ratio = app_seconds / seconds
        print(f"Command to canvas: {app_seconds:.2f} s; {name} {seconds:.2f} s; {ratio:.2f}x as long")


def draw_spiral(page: Page, seconds: float, start_angle: float) -> float:
    """Move the pen continuously until pen-up, and return the answers per second during the stroke."""
    box = page.locator(CANVAS_SELECTOR).bounding_box()
    assert box, "the canvas is not visible"
    initial_count = page.evaluate("answerTimes.length")
    start_time, move_count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start_time) < seconds:
        angle, radius = start_angle + 5 * elapsed, 0.1 + 0.3 * elapsed / seconds
        x, y = 0.5 + 0.7 * radius * math.cos(angle), 0.5 + radius * math.sin(angle)
        time.sleep(max(0, move_count / MOUSE_EVENTS_PER_SECOND - elapsed))
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not move_count:
            page.mouse.down()
        move_count += 1
    page.mouse.up()
    return (page.evaluate("answerTimes.filter((time) => time <= penUpTime).length") - initial_count) / seconds


def measure_latency(page: Page, start_angle: float) -> float:
    """Draw a stroke, and return the milliseconds from pen-up to the last change of the answer."""
    draw_spiral(page, 0.7, start_angle)
    page.wait_for_timeout(1500)
    return max(0, page.evaluate("answerTimes.at(-1) - penUpTime"))


def clear_canvas(app: AppPage) -> None:
    app.click_button("Clear")
    app.expect_answer("")
    app.page.wait_for_timeout(400)


def open_app(browser: Browser, url: str) -> AppPage:
    """Load the app, and warm it up by opening every tab."""
    app = AppPage(create_page(browser), url)
    for tab in "Inside", "Mistakes", "Runs", "Data", "Lab":
        app.open_tab(tab)
        app.page.wait_for_timeout(700)
    return app


def compare_latency(browser: Browser, app: AppPage, tutorial_url: str, rounds: int) -> None:
    with create_page(browser) as tutorial_page:
        tutorial_page.goto(tutorial_url)
        tutorial_page.wait_for_selector(CANVAS_SELECTOR)
        measure_latency(tutorial_page, -1)  # The first answer loads the chart library.
        results = []
        for angle in range(rounds):
            clear_canvas(app)
            results.append((measure_latency(app.page, angle), measure_latency(tutorial_page, angle)))
    app_ms, tutorial_ms = map(median, zip(*results, strict=True))
    ratio = tutorial_ms / app_ms if app_ms else math.inf
    print(f"Pen-up to final answer: {app_ms:.0f} ms; tutorial {tutorial_ms:.0f} ms; {ratio:.1f}x sooner")


def measure_answer_rates(app: AppPage, rounds: int) -> None:
    drawing_rates, training_rates, pen_up_rates = [], [], []
    for angle in range(rounds):
        clear_canvas(app)
        drawing_rates.append(draw_spiral(app.page, 3, angle))
        clear_canvas(app)
        app.click_button("Train")
        app.get_button("Pause").first.wait_for()
        training_rates.append(draw_spiral(app.page, 4, angle))
        initial_count = app.page.evaluate("answerTimes.length")
        app.page.wait_for_timeout(3000)
        pen_up_rates.append((app.page.evaluate("answerTimes.length") - initial_count) / 3)
        app.wait_for_training()
        app.select_option("Model", "Pretrained")
    drawing_rate, training_rate = median(drawing_rates), median(training_rates)
    print(f"Answers per second, pen down: {drawing_rate:.0f}; during training: {training_rate:.0f}")
    print(f"Answers per second during training, pen up: {median(pen_up_rates):.1f}")


def compare_training_speed(browser: Browser, url: str, preset: str, epochs: int, rounds: int) -> None:
    """Compare full-speed training in the app with the same training in this process."""
    query, ratios = f"?preset={preset}&epochs={epochs}", []
    with browser.new_page(viewport=VIEWPORT) as page:
        app = AppPage(page, url + query)
        app.click_button("Example")
        app.enable_full_speed()
        for _ in range(rounds):
            library_seconds = train(load_mnist(), replace(PRESETS[preset], epochs=epochs)).seconds
            app.click_button("Train")
            app.get_button("Pause").first.wait_for()
            page.wait_for_timeout(1500 * library_seconds)  # Polling the page would slow the run.
            app.wait_for_training()
            app.click_button("File")
            ratios.append(library_seconds / load_model(app.download_file("Download model")).seconds)
            app.close_menu()
    print(f"Full-speed training with the page open ({query}): {median(ratios):.2f}x the speed without it")


def install_tutorial(directory: Path) -> list[str]:
    """Copy the tutorial app to `directory`, where Digit Lab's configuration does not apply to it.

    Return the command that starts it.
    """
    script = shutil.copy(ROOT / "benchmarks" / "tutorial_app.py", directory)
    shutil.copy(MODELS_DIRECTORY / "original.npz", directory)
    flags = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false", "--server.port"]
    return [*STREAMLIT_COMMAND, str(script), *flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--startup-only", action="store_true", help="measure only the start-up time")
    parser.add_argument(
        "--other-checkout",
        type=Path,
        metavar="DIRECTORY",
        help="add this checkout of Digit Lab to the start-up comparison, with the same Python and libraries",
    )
    options = parser.parse_args()
    other_script = options.other_checkout and options.other_checkout.resolve() / "streamlit_app.py"
    if other_script and not other_script.is_file():
        parser.error(f"argument --other-checkout: {other_script} does not exist")

    limit_blas_threads()
    with tempfile.TemporaryDirectory() as directory_name, sync_playwright() as playwright:
        directory, browser = Path(directory_name), launch_browser(playwright)
        commands = {"Digit Lab": APP_COMMAND, "tutorial": install_tutorial(directory)}
        if other_script:
            commands[str(other_script.parent)] = [*STREAMLIT_COMMAND, str(other_script), "--server.port"]
        compare_startup(browser, commands, directory, options.rounds)
        if options.startup_only:
            return
        with run_server(cwd=directory) as server, run_server(commands["tutorial"], cwd=directory) as tutorial:
            app = open_app(browser, server.url)
            compare_latency(browser, app, tutorial.url, 3 * options.rounds)
            measure_answer_rates(app, options.rounds)
            app.page.close()
            rounds = min(options.rounds, MAX_FULL_SPEED_ROUNDS)
            for preset, epochs in ("demo", 5), ("fast", 20):
                compare_training_speed(browser, server.url, preset, epochs, rounds)


if __name__ == "__main__":
    main()
