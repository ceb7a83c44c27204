import dataclasses
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from mnist_core import Dataset, InputError, Settings, evaluate, load_model, save_model, train
from mnist_core.model import RateChange
from mnist_core.serialization.model_file import MODELS_DIRECTORY, serialize_model

ROOT = Path(__file__).parents[3]
VERSION_1 = ROOT / "tests" / "fixtures" / "version-1.npz"  # byte for byte what commit 4e4107d writes
ALL_FIELDS = VERSION_1.with_name("version-2-all-fields.npz")  # written by commit ec3ade5
with np.load(VERSION_1) as fixture:
    ARRAYS = {name: fixture[name] for name in ("W1", "b1", "W2", "b2")}
    METADATA = json.loads(str(fixture["metadata"]))
RECORD = METADATA["curves"][-1]


def make_npz(*unnamed, **arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, *unnamed, **arrays)
    return buffer.getvalue()


def replace_arrays(**changes):
    return make_npz(**ARRAYS | changes)


def replace_metadata(**changes):
    return replace_arrays(metadata=json.dumps(METADATA | changes))


def make_npz_with_oversized_header():
    header, buffer = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("W1.npy", header.getvalue())
    return buffer.getvalue()


def assert_models_equal(actual, expected):
    assert vars(actual) | {"parameters": None} == vars(expected) | {"parameters": None}
    for actual_array, expected_array in zip(actual.parameters, expected.parameters, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


def test_released_version_2_file_loads_every_field():
    model = load_model(ALL_FIELDS)
    assert model.settings == Settings(
        2, 0.3, 2, 50, 100, "sigmoid", "adam", "falling", 0.001, 0.05, 0.03, 0.5, 0.25, 16, 7, 0.2
    )
    assert model.curves == ((0, 0, 2.3, 0.1, 2.4, 0.125, True), (3, 1.5, 0.5, 0.875, 0.625, 0.75, False))
    assert (model.activation, model.outcome, model.seconds) == ("sigmoid", "stopped", 1.25)
    assert (model.trained_on, model.dataset_name) == (
        "100 images of größe.csv (3fa29c)",
        "größe.csv (3fa29c)",
    )
    assert (model.rate_changes, model.fine_tuned_labels, model.code_name) == (
        ((0.5, 0.1), (1, 0.03)),
        (7, 1),
        "mine.py",
    )
    assert [array.shape for array in model.parameters] == [(784, 2), (1, 2), (2, 10), (1, 10)]
    for array in model.parameters:
        np.testing.assert_array_equal(array.ravel(), np.arange(array.size) % 7 / 8 - 0.25)


def test_written_file_has_exactly_the_released_keys_and_values():
    with (
        np.load(io.BytesIO(serialize_model(load_model(ALL_FIELDS)))) as actual,
        np.load(ALL_FIELDS) as expected,
    ):
        assert list(actual) == ["metadata", "W1", "b1", "W2", "b2"]
        np.testing.assert_equal(dict(actual), dict(expected))


def test_pretrained_model_passes_the_validation_that_its_default_load_skips():
    assert_models_equal(load_model(), load_model(MODELS_DIRECTORY / "best.npz"))


def test_saving_and_loading_the_pretrained_model_do_not_import_pydantic(tmp_path):
    script = "import sys, mnist_core as m; m.save_model(m.load_model(), sys.argv[1]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.npz"], cwd=ROOT, text=True)
    assert "numpy" in output.split() and "pydantic" not in output.split()


def test_released_version_1_file_has_its_recorded_accuracy(mnist):
    model = load_model(VERSION_1)
    assert (model.activation, model.hidden_units, model.settings.seed) == ("sigmoid", 4, 3)
    assert (len(model.curves), model.curves[-1].step, model.test_accuracy) == (31, 469, 0.7999)
    accuracy = evaluate(model, mnist.test_images, mnist.test_labels).accuracy
    assert accuracy == pytest.approx(0.7999, abs=0.0005)


@pytest.mark.parametrize(
    ("trained_on", "data"),
    [
        ("60,000 images of MNIST, and 15,000 generated drawings in each epoch", "MNIST"),
        ("1 image of MNIST", "MNIST"),
        ("90 images of MNIST.csv", "MNIST.csv"),
        ("90 images of MNIST, and more.csv", "MNIST, and more.csv"),
        ("90 images of 9 images of MNIST", "9 images of MNIST"),
        ("", ""),
    ],
)
def test_version_1_dataset_name_is_parsed_from_trained_on(trained_on, data):
    model = load_model(io.BytesIO(replace_metadata(trained_on=trained_on)))
    assert (model.dataset_name, model.is_trained_on_mnist, model.trained_on) == (
        data,
        data == "MNIST",
        trained_on,
    )


@pytest.mark.parametrize(
    "path", [VERSION_1, MODELS_DIRECTORY / "best.npz", MODELS_DIRECTORY / "original.npz"]
)
def test_released_file_loads_completely(path):
    model = load_model(path)
    with np.load(path) as file:
        stored = json.loads(str(file["metadata"]))
        np.testing.assert_equal(model.parameters._asdict(), {name: file[name] for name in ARRAYS})
    assert (model.dataset_name, model.code_name, model.scored_on) == ("MNIST", "", "test")
    assert (model.test_accuracy, model.trained_on) == (stored["accuracy"], stored["trained_on"])
    assert [record._asdict() for record in model.curves] == stored["curves"]
    assert stored["settings"].items() <= dataclasses.asdict(model.settings).items()


def test_version_2_file_preserves_data_code_and_validation():
    model = load_model(VERSION_1.with_name("version-2.npz"))
    assert (model.dataset_name, model.code_name, model.settings.validation) == ("MNIST", "mine.py", 0.1)
    assert (model.scored_on, model.test_accuracy) == ("validation", None)
    assert_models_equal(load_model(io.BytesIO(serialize_model(model))), model)


@pytest.mark.parametrize("field", ["trained_on", "dataset_name", "code_name"])
@pytest.mark.parametrize(("text", "expected"), [("a\nb\udcff.py", "a?b?.py"), ("é" * 600, "é" * 500)])
def test_text_fields_are_sanitized_when_saved(field, text, expected):
    model = dataclasses.replace(load_model(VERSION_1), **{field: text})
    assert getattr(load_model(io.BytesIO(serialize_model(model))), field) == expected


def test_bundled_original_model_has_the_original_scripts_accuracy(mnist):
    model = load_model(MODELS_DIRECTORY / "original.npz")
    assert evaluate(model, mnist.train_images, mnist.train_labels).accuracy == pytest.approx(0.9214, abs=5e-4)
    assert evaluate(model, mnist.test_images, mnist.test_labels).accuracy == pytest.approx(0.9246, abs=5e-4)


def test_save_and_load_round_trip(tmp_path):
    changes = {
        "rate_changes": (RateChange(0.5, 0.3),),
        "fine_tuned_labels": (np.int64(7),),
        "outcome": "stopped",
    }
    model = dataclasses.replace(load_model(VERSION_1), trained_on="9 images of größe.csv", **changes)
    save_model(model, tmp_path / "no-suffix")
    assert_models_equal(load_model(tmp_path / "no-suffix"), model)
    assert list(tmp_path.iterdir()) == [tmp_path / "no-suffix"]


@pytest.mark.parametrize("optimiser", ["plain", "momentum", "adam"])
@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_diverged_model_round_trips(optimiser, activation, mnist):
    images, labels = mnist.test_images[:200], mnist.test_labels[:200]
    unstable = {"learning_rate": 100, "weight_decay": 0.1, "init_scale": 1, "batch_size": 8, "whitening": 16}
    settings = Settings(optimiser=optimiser, activation=activation, **unstable)
    model = train(Dataset(images, labels, images, labels), settings)
    assert model.outcome == "diverged" or activation == "sigmoid"  # which saturates instead
    assert_models_equal(load_model(io.BytesIO(serialize_model(model))), model)


@pytest.mark.parametrize("has_names", [True, False])
def test_original_scripts_weights_load_unchanged(has_names):
    doubles = {name: array.astype(np.float64) for name, array in ARRAYS.items()}
    model = load_model(io.BytesIO(make_npz(**doubles) if has_names else make_npz(*doubles.values())))
    assert (model.activation, model.settings, model.curves) == ("sigmoid", None, ())
    for array, expected in zip(model.parameters, ARRAYS.values(), strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)


INVALID_FILES = [
    ("is empty", b""),
    ("not a .npz", b"\x80\x04a pickle"),
    ("truncated", replace_metadata()[:-100]),
    ("truncated", make_npz_with_oversized_header()),
    ("pickled", make_npz(ARRAYS)),
    (r"not a 784-H-10 network: .* W1 \(784, 4\), b1 \(1, 4\)", make_npz(W1=ARRAYS["W1"], b1=ARRAYS["b1"])),
    ("one hidden layer", replace_arrays(W3=ARRAYS["W2"])),
    (r"not a 784-H-10 network: .* W2 \(5, 10\)", replace_arrays(W2=np.zeros((5, 10)))),
    ("b2 contains NaN", replace_arrays(b2=np.full((1, 10), np.nan))),
    ("not a 784-H-10 network", replace_arrays(b2=np.full((1, 10), "0"))),
    ("overflow", replace_arrays(W1=np.full((784, 4), 1e300))),
    ("overflow", replace_arrays(W1=np.full((784, 4), 1e19), W2=np.full((4, 10), -1e19))),
    ("0 hidden units", replace_arrays(W1=np.zeros((784, 0)), b1=np.zeros((1, 0)), W2=np.zeros((0, 10)))),
    ("limit of 32 MB", replace_arrays(W1=np.zeros((784, 6000)))),
    ("newer format version 3", make_npz(metadata='{"format_version": 3}')),
    ("format_version", replace_metadata(format_version="1")),
    ("metadata: .*dictionary", replace_arrays(metadata="[]")),
    ("format_version: Field required", replace_arrays(metadata="{}")),
    ("not JSON", replace_arrays(metadata="[" * 100_000)),
    ("not JSON", replace_arrays(metadata=np.zeros(3))),
    ("activation: .*got 'tanh'", replace_metadata(activation="tanh")),
    ("settings.activation is 'sigmoid', but the network has 'relu'", replace_metadata(activation="relu")),
    ("settings.hidden_units is 5", replace_metadata(settings=METADATA["settings"] | {"hidden_units": 5})),
    ("epochs must be", replace_metadata(settings=METADATA["settings"] | {"epochs": 0})),
    ("settings: unknown setting 'layers'", replace_metadata(settings={"layers": 3})),
    (r"curves\[0\].test_accuracy: .*got 98", replace_metadata(curves=[RECORD | {"test_accuracy": 98}])),
    (r"curves\[0\].train_cost: .*got nan", replace_metadata(curves=[RECORD | {"train_cost": np.nan}])),
    (r"curves\[0\].loss: Extra", replace_metadata(curves=[RECORD | {"loss": 1}])),
    ("taught: .*at most 10000 items", replace_metadata(taught=[1] * 10_001)),
    (
        r"curves: \(step, epoch\) at index 1 must be >= \(469, 1.0\)",
        replace_metadata(curves=METADATA["curves"][::-1]),
    ),
    ("trained_on", replace_metadata(trained_on="\ud800")),
    ("taught", replace_metadata(taught=[10])),
]


@pytest.mark.parametrize(("cause", "content"), INVALID_FILES, ids=[cause for cause, _ in INVALID_FILES])
def test_invalid_file_is_rejected_with_filename_and_cause(cause, content, tmp_path):
    (tmp_path / "bad.npz").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.npz: .*{cause}") as raised:
        load_model(tmp_path / "bad.npz")
    assert str(raised.value).isprintable()


@pytest.mark.parametrize("key", sorted(METADATA.keys() - {"accuracy"} | {"data", "code"}))
def test_every_metadata_key_rejects_invalid_values(key):
    for value in -1, True, float("inf"), 10**400, "a\nb", [None], [[]], [{}], {"": 1}:
        with pytest.raises(InputError):
            load_model(io.BytesIO(replace_metadata(**{key: value})))


def test_corrupt_byte_is_rejected_or_has_no_effect():
    rng, content, model = np.random.default_rng(0), VERSION_1.read_bytes(), load_model(VERSION_1)
    rejected_count = 0
    header_offsets = [*range(200), *range(-400, 0)]
    for offset in [*header_offsets, *rng.integers(len(content), size=100)]:
        damaged = bytearray(content)
        damaged[offset] ^= rng.integers(1, 256)
        try:
            assert_models_equal(load_model(io.BytesIO(damaged)), model)
        except InputError:
            rejected_count += 1
    assert rejected_count > 300
