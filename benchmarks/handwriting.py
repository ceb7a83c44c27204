"""Measure accuracy on real handwriting, compared with two common preprocessing baselines.

python benchmarks/handwriting.py DIRECTORY [--model FILE | --preset NAME] [--sheet misses.png]

DIRECTORY contains `strokes/NAME.jsonl.gz` and directories of pictures; docs/handwriting.md describes them.
"""

import argparse
import gzip
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

if not __package__:  # Run as a script: the repository root is not on sys.path.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import mnist_core
from mnist_core import Model, Reading
from mnist_core.dataset import scale_pixels
from mnist_core.network import IMAGE_SIZE, Array
from mnist_core.parallel import limit_blas_threads
from mnist_core.recognition.images.decoding import decode_image
from mnist_core.recognition.normalization import center_by_mass, crop_to_ink, resize_image, scale_to_fit
from mnist_core.recognition.reading import read_ink
from mnist_core.recognition.strokes.ink import extract_ink

CONFIDENCE_BIN_EDGES = [0, 0.5, 0.7, 0.9, 0.97, 1.0001]
THUMBNAIL_SIZE_PX, COLUMN_COUNT, MAX_ERRORS_PER_DATASET = 56, 12, 96  # Of the contact sheet.
DIGITS_ONLY_DATASETS = {"cheques"}  # Their labels omit points and dashes.
DATASETS_WITHOUT_HOLDOUT = {"drawn", "numbers", "photos"}


class Result(NamedTuple):
    label: str
    text: str  # The prediction, in the format of the label.
    held_out: bool  # Held-out samples are omitted from the contact sheet, to test whether fixes generalize.
    reading: Reading
    thumbnail: Image.Image
    baseline_inputs: Array  # (2, 784)

    @property
    def is_correct(self) -> bool:
        """A letter counts as correct if the reading is not sure."""
        return not self.reading.sure if self.label.isalpha() else self.text == self.label


def make_baseline_inputs(ink: Array) -> Array:
    """Preprocess `ink` in two ways: resize the whole image; and crop, scale and center by mass."""
    foreground = ink * (ink > 0.5)
    normalized = center_by_mass(scale_to_fit(crop_to_ink(foreground) if foreground.any() else foreground))
    return np.stack([resize_image(ink, IMAGE_SIZE, IMAGE_SIZE).ravel(), normalized.ravel()])


def make_thumbnail(image: Image.Image) -> Image.Image:
    return ImageOps.contain(image, (THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX))


def _load_samples(path: Path) -> list[dict]:
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def read_stroke_dataset(model: Model, path: Path) -> Iterator[Result]:
    """Every second writer is held out. Datasets with the same name prefix have the same writers."""
    related_paths = path.parent.glob(re.split("[-.]", path.name)[0] + "[-.]*")
    held_out_writers = sorted(
        {sample["writer"] for other in related_paths for sample in _load_samples(other)}
    )[1::2]
    for sample in _load_samples(path):
        ink = extract_ink(sample["strokes"])  # Followed by `read_ink`, this equals `read_strokes`.
        reading, thumbnail = _drop_crops(read_ink(model, ink)), make_thumbnail(_render_ink(ink.full_image))
        is_held_out = sample["writer"] in held_out_writers
        yield Result(
            sample["label"],
            reading.text,
            is_held_out,
            reading,
            thumbnail,
            make_baseline_inputs(ink.full_image),
        )


def read_picture_dataset(model: Model, directory: Path) -> Iterator[Result]:
    """A picture is held out if the first number after its label is odd."""
    for path in sorted(directory.iterdir()):
        picture = decode_image(path)
        gray = scale_pixels(np.asarray(ImageOps.autocontrast(picture.convert("L"))))
        ink = 1 - gray if np.median(gray) > 0.5 else gray
        label, _, suffix = path.stem.partition("_")
        is_held_out = directory.name not in DATASETS_WITHOUT_HOLDOUT and bool(
            re.match(r"\D*\d*[13579](?!\d)", suffix)
        )
        reading = _drop_crops(mnist_core.read_image(model, path))
        text = re.sub("[-.]", "", reading.text) if directory.name in DIGITS_ONLY_DATASETS else reading.text
        yield Result(
            label.replace("-", "\n"),
            text,
            is_held_out,
            reading,
            make_thumbnail(picture),
            make_baseline_inputs(ink),
        )


def _drop_crops(reading: Reading) -> Reading:
    """Drop the full-resolution crops, which would accumulate to gigabytes."""
    digits = (replace(digit, glyph=replace(digit.glyph, crop=digit.glyph.scaled)) for digit in reading.digits)
    return replace(reading, digits=tuple(digits))


def _render_ink(ink: Array) -> Image.Image:
    return Image.fromarray((255 - 255 * ink).astype(np.uint8))


def format_percent(flags: list[bool]) -> str:
    return f"{np.mean(flags):.2%}" if flags else "-"


def print_table(*rows: list[str]) -> None:
    for row in rows[0], ["---"] * len(rows[0]), *rows[1:]:
        print("|", " | ".join(row), "|")
    print()


def report_datasets(datasets: dict[str, list[Result]], baseline_model: Model) -> None:
    score_columns = ["Resize", "Crop and center", "Digit Lab", "Held-out half"]
    rows = [["Set", "Count", *score_columns, "Wrong and sure", "Not sure"]]
    for name, results in datasets.items():
        labels = np.array([result.label for result in results])
        predictions = [baseline_model.forward(result.baseline_inputs).A2.argmax(axis=1) for result in results]
        scores = [
            *(format_percent(list(column == labels)) for column in np.array(predictions).astype(str).T),
            format_percent([result.is_correct for result in results]),
            format_percent([result.is_correct for result in results if result.held_out]),
        ]
        wrong_and_sure = format_percent([result.reading.sure and not result.is_correct for result in results])
        not_sure = format_percent([not result.reading.sure for result in results])
        rows.append(
            [
                name,
                f"{len(results):,}",
                *(["-"] * 4 if labels[0].isalpha() else scores),
                wrong_and_sure,
                not_sure,
            ]
        )
    print_table(*rows)


def report_digits(datasets: dict[str, list[Result]]) -> None:
    digits = list("0123456789")
    rows = [
        [
            name,
            *(
                format_percent([result.is_correct for result in results if result.label == digit])
                for digit in digits
            ),
        ]
        for name, results in datasets.items()
    ]
    print_table(["Set", *digits], *rows)


def report_calibration(results: list[Result]) -> None:
    """Print the accuracy in each confidence bin, and the expected calibration error."""
    single_digit_results = [result for result in results if len(result.reading.digits) == 1]
    confidence = np.array([result.reading.digits[0].confidence for result in single_digit_results])
    correct, bin_indices = (
        np.array([result.is_correct for result in single_digit_results]),
        np.digitize(confidence, CONFIDENCE_BIN_EDGES) - 1,
    )
    rows, error = [["Confidence", "Count", "Mean confidence", "Accuracy"]], 0.0
    for bin_index in np.unique(bin_indices):
        in_bin = bin_indices == bin_index
        mean_confidence, accuracy = confidence[in_bin].mean(), correct[in_bin].mean()
        error += in_bin.mean() * abs(mean_confidence - accuracy)
        rows.append(
            [
                f"{CONFIDENCE_BIN_EDGES[bin_index]:.0%} to {CONFIDENCE_BIN_EDGES[bin_index + 1]:.0%}",
                f"{in_bin.sum():,}",
                f"{mean_confidence:.1%}",
                f"{accuracy:.1%}",
            ]
        )
    print_table(*rows)
    print(f"Expected calibration error: {error:.2%}")
    sure_results = [result for result in results if result.reading.sure]
    print(f"Accuracy when sure: {format_percent([result.is_correct for result in sure_results])}")


def render_contact_sheet(datasets: dict[str, list[Result]]) -> Image.Image:
    """Show each misread input beside its glyphs, excluding the held-out half."""
    errors = []
    for name, results in datasets.items():
        errors += [(name, result) for result in results if not result.is_correct and not result.held_out][
            :MAX_ERRORS_PER_DATASET
        ]
    width, height = 2 * THUMBNAIL_SIZE_PX + 8, THUMBNAIL_SIZE_PX + 16
    sheet = Image.new("RGB", (COLUMN_COUNT * width, (len(errors) // COLUMN_COUNT + 1) * height), "lightgrey")
    for index, (name, result) in enumerate(errors):
        x, y = index % COLUMN_COUNT * width, index // COLUMN_COUNT * height
        sheet.paste(result.thumbnail, (x, y))
        if result.reading.digits:
            glyphs = np.hstack([digit.glyph.pixels for digit in result.reading.digits])
            sheet.paste(make_thumbnail(_render_ink(glyphs)), (x + THUMBNAIL_SIZE_PX, y))
        caption = f"{name[:7]} {result.label} as {result.reading.text}".replace("\n", "-")
        ImageDraw.Draw(sheet).text((x, y + THUMBNAIL_SIZE_PX), caption[:22], "black")
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", help="a model file (default: the pretrained model)")
    source.add_argument("--preset", choices=mnist_core.PRESETS, help="train this preset and measure it")
    parser.add_argument("--sheet", type=Path, help="save a contact sheet of the misread inputs to this path")
    arguments = parser.parse_args()
    stroke_paths = sorted(arguments.directory.glob("strokes/*.jsonl.gz"))
    directories = sorted({path.parent for path in arguments.directory.glob("*/[0-9]*_*.*")})
    if not stroke_paths and not directories:
        parser.error(f"{arguments.directory} contains no strokes/*.jsonl.gz and no picture directories")

    limit_blas_threads()
    mnist = mnist_core.load_mnist()
    baseline_model = mnist_core.train(mnist, mnist_core.PRESETS["fast"])  # Trained on MNIST only.
    if arguments.preset:
        model = mnist_core.train(mnist, mnist_core.PRESETS[arguments.preset])
    else:
        model = mnist_core.load_model(arguments.model)
    datasets = {path.name.split(".")[0]: list(read_stroke_dataset(model, path)) for path in stroke_paths}
    datasets |= {
        f"{directory.name}/": list(read_picture_dataset(model, directory)) for directory in directories
    }

    for name, evaluated_model in ("Digit Lab", model), ("baseline model", baseline_model):
        accuracy = mnist_core.evaluate(evaluated_model, mnist.test_images, mnist.test_labels).accuracy
        print(f"MNIST test, {name}: {accuracy:.2%}")
    print()
    report_datasets(datasets, baseline_model)
    single_digit_datasets = {
        name: results
        for name, results in datasets.items()
        if all(result.label in set("0123456789") for result in results)
    }
    if single_digit_datasets:
        report_digits(single_digit_datasets)
        report_calibration([result for results in single_digit_datasets.values() for result in results])
    if arguments.sheet:
        render_contact_sheet(datasets).save(arguments.sheet)


if __name__ == "__main__":
    main()
