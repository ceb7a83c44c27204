"""Time each feature except the room and the kiosk, with small and large inputs, through each interface.

python -m benchmarks.features [--max-rounds 5] [--interfaces python cli page]
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

import mnist_core
from benchmarks.timing import DEFAULT_ROUNDS, VIEWPORT, Timer, click_and_wait, wait_for_idle, wait_for_text
from mnist_core import PRESETS, Settings
from mnist_core.export import hand_in_zip
from mnist_core.settings import ALL
from mnist_core.training.experiments import EXPERIMENTS
from tests.browser.driver import FOUR, ROOT, SEVEN, AppPage, launch_browser, run_server

INTERFACES = ("python", "cli", "page")
HOMEWORK_PATH = ROOT / "tests" / "fixtures" / "homework_script.py"
PHOTO_SIZES = {"small.png": (280, 280), "12 MP.jpg": (4000, 3000), "50 MP.jpg": (8160, 6120)}
LONG_STROKE = (140 + 120 * np.sin(np.arange(10_000)[:, None] * [0.031, 0.047])).round(1).tolist()
EXPECTED_TEXT_BY_TAB = {
    "Inside": "excite it most",
    "Mistakes": "Teach it",
    "Runs": "Diagnosis",
    "Data": "Your labelled",
    "Lab": "fires on",
}


def write_photo(path: Path, width: int, height: int) -> None:
    """Write an image of a blue 7 on a noisy gray background."""
    noise = np.random.default_rng(0).integers(195, 210, (height, width), np.uint8)
    image, scale = Image.fromarray(noise).convert("RGB"), height / 280
    ImageDraw.Draw(image).line([(x * scale, y * scale) for x, y in SEVEN[0]], "navy", max(2, height // 100))
    image.save(path)


def measure_python_api(timer: Timer, directory: Path) -> None:
    print("Python")
    data, model = mnist_core.load_mnist(), mnist_core.load_model()
    for hidden_units in 1, 1024:
        for batch_size, image_count in (1, 6000), (128, ALL), (ALL, ALL):
            settings = Settings(hidden_units, 0.01, epochs=1, batch_size=batch_size, train_images=image_count)
            sizes = f"{min(image_count, 60_000)} images, batch {min(batch_size, 60_000)}"
            timer.measure(
                f"train: {hidden_units} units, {sizes}", partial(mnist_core.train, data, settings), 1
            )
    timer.measure("train: demo", partial(mnist_core.train, data, PRESETS["demo"]), 3)

    read_strokes = partial(mnist_core.read_strokes, model)
    timer.measure("read_strokes: a digit", partial(read_strokes, FOUR))
    timer.measure("read_strokes: 10,000 points", partial(read_strokes, [LONG_STROKE]))
    rng = np.random.default_rng(0)
    for count in 100, 500:
        strokes = rng.uniform(20, 260, (count, 1, 2)) + rng.normal(0, 5, (count, 20, 2)).cumsum(axis=1)
        timer.measure(f"read_strokes: {count} short strokes", partial(read_strokes, strokes))

    for count in 1, 24:
        models = {f"Run {index}": model for index in range(count)}
        timer.measure(f"hand_in_zip: {count} of the largest runs", partial(hand_in_zip, models), 3)
    timer.measure("predict: 10,000 images", partial(model.predict, data.test_images))
    for size in "12 MP", "50 MP":
        path = directory / f"{size}.jpg"
        timer.measure(f"read_image: {size} JPEG", partial(mnist_core.read_image, model, path))
    archive_path = directory / "dataset.zip"
    with zipfile.ZipFile(archive_path, "w") as archive:
        for index in range(200):
            archive.write(directory / "small.png", f"{index % 10}/{index}.png")
    timer.measure("load_dataset: 200 small pictures", partial(mnist_core.load_dataset, archive_path), 3)


def measure_cli(timer: Timer, directory: Path) -> None:
    print("Commands, whole process")

    def measure_command(name: str, *arguments: str | Path, rounds: int = DEFAULT_ROUNDS) -> None:
        command = [sys.executable, "-m", "mnist_app", *arguments]
        timer.measure(
            name, partial(subprocess.run, command, cwd=ROOT, check=True, capture_output=True), rounds
        )

    measure_command("read: one picture", "read", directory / "small.png")
    measure_command("read: 12 MP JPEG", "read", directory / "12 MP.jpg")
    measure_command("read: 500 pictures", "read", *[directory / "small.png"] * 500, rounds=1)
    measure_command("evaluate", "evaluate")
    train_arguments = "train", "--preset", "fast", "--out"
    measure_command("train --preset fast", *train_arguments, directory / "trained.npz")
    measure_command("check", "check", HOMEWORK_PATH)
    measure_command("train --code", *train_arguments, directory / "homework.npz", "--code", HOMEWORK_PATH)
    sweep_arguments = "sweep", "--preset", "fast", "--vary"
    measure_command("sweep: 2 networks", *sweep_arguments, "hidden_units=16,64")
    grid = "hidden_units=16,32,64,128,256", "--vary", "learning_rate=0.03,0.1,0.3,0.5,1"
    measure_command("sweep: 25 networks", *sweep_arguments, *grid)


def measure_tabs(timer: Timer, app: AppPage) -> None:
    page = app.page
    app.draw_strokes(FOUR)
    for tab, text in EXPECTED_TEXT_BY_TAB.items():
        open_tab = partial(click_and_wait, page, f"[role=tab]:has-text('{tab}')", text)
        leave_tab = partial(app.open_tab, "Data" if tab == "Lab" else "Lab")
        timer.measure(f"open {tab}", open_tab, setup=partial(wait_for_idle, page, leave_tab))


def measure_inputs(timer: Timer, app: AppPage, directory: Path) -> None:
    """Time fine-tuning on a drawing, uploads, and a stroke on a crowded canvas."""
    page, idle = app.page, partial(wait_for_idle, app.page)
    idle(after=partial(app.open_tab, "Mistakes"))
    page.get_by_role("group", name="That was a").get_by_role("button", name="9").click()
    timer.measure("teach", partial(click_and_wait, page, "button:has-text('Teach it')", "read as 9"), 1, idle)
    idle(after=partial(app.open_tab, "Lab"))
    for menu, file_name in ("More", "12 MP.jpg"), ("File", "fast.npz"):
        timer.measure(f"upload {file_name}", partial(app.upload_file, menu, directory / file_name), 3, idle)

    def draw_long_stroke() -> None:
        app.click_button("Clear")
        app.expect_answer("")
        app.draw_strokes([LONG_STROKE[:1500]], steps=1)
        idle()

    def add_stroke() -> None:
        previous_probabilities = app.answer.get_attribute("data-probabilities")
        app.draw_strokes([[(5, 5), (5, 275)]], steps=1)
        page.wait_for_function(
            "previous => document.querySelector('[data-testid=answer]').dataset.probabilities !== previous",
            arg=previous_probabilities,
        )

    timer.measure("a stroke after a stroke of 1,500 points", add_stroke, 1, draw_long_stroke)


def measure_training_controls(timer: Timer, app: AppPage) -> None:
    page, click, idle = app.page, partial(click_and_wait, app.page), partial(wait_for_idle, app.page)
    slider = page.get_by_role("slider", name="Timeline")

    def rewind_run() -> None:
        slider.press("Home")
        wait_for_text(page, "Rewound")

    def reload_page() -> None:
        page.reload()
        app.wait_for_canvas()
        app.answer.wait_for()

    timer.measure("Step", partial(click, ".st-key-step_button button", "It guesses a batch"), 1, idle)
    idle(after=partial(app.click_button, "Stop"))
    timer.measure(
        "Train, until the first step", partial(click, ".st-key-train button", "Training ·"), 1, idle
    )
    timer.measure("  and from there to the end", partial(wait_for_text, page, "Finished"), 1)
    timer.measure("rewind", rewind_run, setup=partial(idle, after=partial(slider.press, "End")))
    timer.measure("reload, until the answer is back", reload_page, 3)


def measure_runs_tab(timer: Timer, app: AppPage) -> None:
    page, click, idle = app.page, partial(click_and_wait, app.page), partial(wait_for_idle, app.page)
    idle(after=partial(app.open_tab, "Runs"))
    timer.measure("Hand in, 4 runs", partial(click, "button:has-text('Hand in')", "Download zip"), 1, idle)
    app.close_menu()
    page.get_by_role("radio", name="Sweep").click()
    timer.measure("a sweep of 5 networks", partial(click, ".st-key-start_sweep button", "Finished"), 1, idle)
    page.get_by_role("radio", name="Experiments").click()
    for experiment in EXPERIMENTS:
        run_experiment = partial(click, ".st-key-train button", experiment.conclusion[-30:])
        select_experiment = partial(idle, after=partial(app.click_button, experiment.title))
        timer.measure(f"experiment: {experiment.title}", run_experiment, 1, select_experiment)


def measure_stop(timer: Timer, app: AppPage) -> None:
    def start_training() -> None:
        app.click_button("Train")
        expect(app.status).to_contain_text("Training")
        wait_for_idle(app.page)

    app.select_option("Model", "Pretrained")
    stop_training = partial(click_and_wait, app.page, "button:has-text('Stop')", "Stopped")
    timer.measure("Stop: 1,024 units, full batch", stop_training, 3, start_training)


def measure_page(timer: Timer, directory: Path) -> None:
    print("Page, from the click until the result is displayed")
    mnist_core.save_model(mnist_core.train(mnist_core.load_mnist(), PRESETS["fast"]), directory / "fast.npz")
    with run_server() as server, sync_playwright() as playwright:
        app = AppPage(launch_browser(playwright).new_page(viewport=VIEWPORT), server.url)
        measure_tabs(timer, app)
        measure_inputs(timer, app, directory)
        measure_training_controls(timer, app)
        measure_runs_tab(timer, app)
        measure_stop(timer, AppPage(app.page, f"{server.url}/?preset=original&hidden_units=1024"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-rounds", type=int, default=DEFAULT_ROUNDS, help="per measurement")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    options = parser.parse_args()
    benchmarks = {"python": measure_python_api, "cli": measure_cli, "page": measure_page}
    with tempfile.TemporaryDirectory() as directory:
        for file_name, size in PHOTO_SIZES.items():
            write_photo(Path(directory, file_name), *size)
        for interface in options.interfaces:
            benchmarks[interface](Timer(options.max_rounds), Path(directory))


if __name__ == "__main__":
    main()
