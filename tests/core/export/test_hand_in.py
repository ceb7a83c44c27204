import csv
import dataclasses
import io
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mnist_app.cli.main import main
from mnist_core import InputError, Model, Settings, load_model, train
from mnist_core.export import hand_in, hand_in_zip, read_hand_in

RELEASED_HAND_IN = Path(__file__).parents[2] / "fixtures" / "hand-in-1.zip"  # written by commit ec3ade5
SETTINGS = Settings(hidden_units=8, epochs=1, train_images=500, seed=11)
UNSAFE_NAMES = ["../../x", "CON", "=1+1", "a\nrm -rf b", r"$\frac$", "_hidden", "数字", "Zoë", "zoe", ""]


@pytest.fixture(scope="module")
def runs(mnist):
    plain = train(mnist, SETTINGS)
    return {
        "plain": plain,
        "held out": train(mnist, replace(SETTINGS, validation=0.2)),
        "diverged": train(mnist, replace(SETTINGS, learning_rate=100, init_scale=1, batch_size=4)),
        "imported": Model(plain.parameters),
    } | dict.fromkeys(UNSAFE_NAMES, plain)


@pytest.fixture(scope="module")
def files(runs):
    with zipfile.ZipFile(io.BytesIO(hand_in_zip(runs))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def minimal_files():
    with zipfile.ZipFile(RELEASED_HAND_IN) as archive:
        return make_index() | {"models/01-plain.npz": archive.read("models/01-plain.npz")}


def make_zip(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name,
        lambda name: f"Lab 1/Zoë/{name}",
        lambda name: "lab\\" + name.replace("/", "\\"),
    ],
    ids=["unchanged", "nested directories", "backslashes"],
)
def test_runs_round_trip_after_rezipping(runs, files, rename):
    extras = {"__MACOSX/._hand-in.json": b"\0", "report.pdf": b"%PDF"}
    loaded = read_hand_in(make_zip({rename(name): content for name, content in files.items()} | extras))
    assert list(loaded) == list(runs)
    for name, model in runs.items():
        np.testing.assert_equal(dataclasses.astuple(loaded[name]), dataclasses.astuple(model))


def test_csv_has_every_setting_and_separate_validation_columns(runs, files):
    plain, held_out, diverged, imported, *_ = parse_csv(files["runs.csv"])
    assert {name: str(value) for name, value in dataclasses.asdict(SETTINGS).items()}.items() <= plain.items()
    assert (plain["data"], diverged["outcome"], imported["seed"], imported["hidden_units"]) == (
        "MNIST",
        "diverged",
        "",
        "8",
    )
    last_rows = {row["run"]: row for row in parse_csv(files["curves.csv"])}
    for test_row, validation_row in (plain, held_out), (last_rows["plain"], last_rows["held out"]):
        assert (test_row["test_accuracy"], test_row["validation_accuracy"]) == (
            str(runs["plain"].accuracy),
            "",
        )
        assert (validation_row["test_accuracy"], validation_row["validation_accuracy"]) == (
            "",
            str(runs["held out"].accuracy),
        )


def test_run_names_are_escaped_in_filenames_csv_and_commands(files):
    assert all(re.fullmatch(r"(\w+/)?[a-z0-9-]+\.\w+", name) for name in files)
    assert "'=1+1" in [row["run"] for row in parse_csv(files["runs.csv"])]
    lines = files["commands.txt"].decode().splitlines()
    assert all(re.fullmatch(r"|# .*|digit-lab train [\w .-]+", line) for line in lines)


def test_commands_reproduce_the_models(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"^digit-lab (.*)", files["commands.txt"].decode(), re.MULTILINE)[:2]:
        assert main(command.split()) == 0
    for name in "01-plain.npz", "02-held-out.npz":
        expected = load_model(io.BytesIO(files[f"models/{name}"]))
        np.testing.assert_equal(load_model(name).parameters, expected.parameters)


def make_index(**changes):
    run = {"name": "a", "file": "models/01-plain.npz"}
    return {"hand-in.json": json.dumps({"format_version": 1, "runs": [run]} | changes)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (make_index(format_version=2), "newer format version 2"),
        (make_index(runs=[1]), r"runs\[0\]: .*dictionary, got 1"),
        (make_index(runs=[]), "runs: .*at least 1 item"),
        (make_index(runs=[{"name": str(n), "file": ""} for n in range(51)]), "runs: .*at most 50 items"),
        (make_index(runs=[{"name": "a", "file": ""}] * 2), "same name, 'a'"),
        (make_index(runs=[{"name": "\ud800", "file": ""}]), r"runs\[0\].name: .*unicode"),
        (make_index(runs=[{"name": "a"}]), r"runs\[0\].file: Field required"),
        (make_index(format_version=0), "format_version: .*got 0"),
        (make_index(runs=[{"name": "a" * 201, "file": ""}]), "at most 200 characters"),
        (make_index(runs=[{"name": "a", "file": "gone.npz"}]), "'gone.npz' is missing"),
        ({"hand-in.json": "{"}, "not JSON"),
        ({"hand-in.json": " " * 1_000_001}, "limit of 1 MB"),
        ({"other/hand-in.json": "{}"}, "2 hand-ins"),
        ({"models/01-plain.npz": "text"}, "01-plain.npz: it is not a .npz file"),
        (dict.fromkeys(map(str, range(2001)), ""), "more than 2,000 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_hand_in_is_rejected_with_the_cause(minimal_files, change, message):
    with pytest.raises(InputError, match=message):
        read_hand_in(make_zip(minimal_files | change))


def test_other_file_types_are_rejected(minimal_files):
    for file, message in [
        (io.BytesIO(b"PK,name\n1,a"), "not a zip"),
        (io.BytesIO(RELEASED_HAND_IN.read_bytes()[:-100]), "truncated or damaged"),
        (io.BytesIO(minimal_files["models/01-plain.npz"]), "not a hand-in"),
        (make_zip(make_index(), zipfile.ZIP_BZIP2), "Deflate"),
    ]:
        with pytest.raises(InputError, match=message):
            read_hand_in(file)


def test_size_limit_applies_to_decompressed_parameters(monkeypatch):
    model = io.BytesIO()
    np.savez_compressed(model, np.zeros((784, 400)), np.zeros(400), np.zeros((400, 10)), np.zeros(10))
    monkeypatch.setattr(hand_in, "MAX_HAND_IN_BYTES", 1_000_000)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_hand_in(make_zip(make_index() | {"models/01-plain.npz": model.getvalue()}))


def test_corrupt_byte_is_rejected_or_has_no_effect(minimal_files, rng):
    content = make_zip(minimal_files).getvalue()
    expected = load_model(io.BytesIO(minimal_files["models/01-plain.npz"]))
    for offset in [*rng.integers(0, 200, 100), *rng.integers(len(content) - 200, len(content), 200)]:
        damaged = bytearray(content)
        damaged[offset] ^= rng.integers(1, 256)
        try:
            loaded = read_hand_in(io.BytesIO(damaged))
        except InputError:
            continue
        np.testing.assert_equal(loaded["a"].parameters, expected.parameters)


def test_released_hand_in_loads_completely():
    models = read_hand_in(RELEASED_HAND_IN)
    assert list(models) == ["Plain", "Zoë, all fields", "=imported"]
    plain, all_fields, imported = models.values()
    assert plain.settings == Settings(hidden_units=1, epochs=1)
    assert plain.curves == ((0, 0, 2.25, 0.1, 2.5, 0.2, True), (469, 1, 1.5, 0.4, 1.75, 0.375, False))
    assert (plain.seconds, plain.trained_on, plain.dataset_name) == (0.5, "60,000 images of MNIST", "MNIST")
    assert (imported.settings, imported.curves, imported.activation, imported.note) == (None, (), "relu", "")
    for model, offset in (plain, 0.5), (imported, 0.75):
        for array in model.parameters:
            np.testing.assert_array_equal(array.ravel(), np.arange(array.size) % 7 / 8 - offset)
    expected = load_model(RELEASED_HAND_IN.with_name("version-2-all-fields.npz"))
    np.testing.assert_equal(dataclasses.astuple(all_fields), dataclasses.astuple(expected))


def test_written_hand_in_matches_the_released_format():
    written = io.BytesIO(hand_in_zip(read_hand_in(RELEASED_HAND_IN)))
    with zipfile.ZipFile(written) as actual, zipfile.ZipFile(RELEASED_HAND_IN) as expected:
        assert actual.namelist() == expected.namelist()
        for name in "hand-in.json", "runs.csv", "curves.csv", "commands.txt":
            assert actual.read(name) == expected.read(name)


@pytest.mark.parametrize("names", [[], range(51), ["a" * 201], ["\ud800"]])
def test_writing_rejects_run_names_that_reading_would_reject(names, pretrained):
    with pytest.raises(InputError, match="invalid hand-in: runs"):
        hand_in_zip({str(name): pretrained for name in names})
