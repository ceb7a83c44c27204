"""Model files: a .npz of the four parameter arrays and JSON metadata. docs/files.md gives the format."""

import io
import os
from pathlib import Path

import numpy as np

from mnist_core.errors import InputError
from mnist_core.files import MB, Source, open_source, read_npz, write_atomically
from mnist_core.model import Model
from mnist_core.network import Parameters
from mnist_core.serialization.metadata import apply_metadata, parse_metadata, serialize_metadata
from mnist_core.serialization.weight_import import ARRAY_NAMES, enumerate_weight_layouts, infer_model

_PACKAGE = Path(__file__).parents[1]  # `models` is inside the package in a wheel, and beside it in a checkout
MODELS_DIRECTORY = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"

MAX_HIDDEN_UNITS = 4096
MAX_MODEL_BYTES = 32 * MB  # enough for MAX_HIDDEN_UNITS in float64, with long curves
MAX_WEIGHTED_SUM = 1e30  # float32 overflows at 3e38


def serialize_model(model: Model) -> bytes:
    buffer = io.BytesIO()
    W1, b1, W2, b2 = model.parameters
    np.savez(buffer, metadata=serialize_metadata(model), W1=W1, b1=b1, W2=W2, b2=b2)
    return buffer.getvalue()


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    write_atomically(path, serialize_model(model))


def load_model(source: Source | None = None) -> Model:
    """Load the model in `source`, or by default the pretrained model. An invalid file raises InputError."""
    with open_source(MODELS_DIRECTORY / "best.npz" if source is None else source) as file:
        arrays = read_npz(file, MAX_MODEL_BYTES)
        is_bundled = source is None  # a test validates the pretrained model's metadata
        metadata = parse_metadata(str(arrays["metadata"]), is_bundled) if "metadata" in arrays else None
        with np.errstate(over="ignore", invalid="ignore"):  # _check_parameters rejects values that overflow
            layouts = enumerate_weight_layouts(arrays)
            _check_parameters(layouts[0])
            if metadata and (metadata.get("activation") or metadata.get("settings")):
                model = Model(layouts[0])
            else:
                model = infer_model(layouts, str(arrays.get("activation")).lower())
                _check_parameters(model.parameters)
        model = apply_metadata(model, metadata) if metadata else model
        for name in ("hidden_units", "activation"):
            actual = getattr(model, name)
            if model.settings and (stated := getattr(model.settings, name)) != actual:
                raise InputError(f"settings.{name} is {stated!r}, but the network has {actual!r}")
        return model


def _check_parameters(parameters: Parameters) -> None:
    if not 1 <= (unit_count := parameters.b1.size) <= MAX_HIDDEN_UNITS:
        raise InputError(f"it has {unit_count:,} hidden units, but must have 1 to {MAX_HIDDEN_UNITS:,}")
    for name, array in zip(ARRAY_NAMES, parameters, strict=True):
        if not np.isfinite(array).all():
            raise InputError(f"{name} contains NaN, or values that are infinite or overflow float32")
    # Z1 and Z2 are upper bounds over all images: every pixel is 1, and no terms cancel.
    W1, b1, W2, b2 = map(np.abs, parameters)
    Z1 = W1.sum(axis=0) + b1
    Z2 = np.maximum(Z1, 1) @ W2 + b2
    if not (Z1.max() < MAX_WEIGHTED_SUM and Z2.max() < MAX_WEIGHTED_SUM):
        raise InputError("its weights are so large that the weighted sums could overflow float32")
