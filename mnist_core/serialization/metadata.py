"""The schema of the JSON metadata in a model file. docs/files.md documents each key.

The TypedDicts define the stored keys, independently of any attribute name. Only validation imports pydantic,
which takes over 0.1 s: a `type` alias is not evaluated until then, so saving a model does not pay that cost.
"""

import functools
import itertools
import json
import re
from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal, Required, TypedDict, cast

import numpy as np
lazy from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, TypeAdapter, ValidationError

from mnist_core.errors import InputError
from mnist_core.files import replace_unprintable
from mnist_core.model import MetricsRecord, Model, RateChange
from mnist_core.network import ACTIVATIONS, DIGIT_COUNT
from mnist_core.settings import SETTING_SPECS, Settings

FORMAT_VERSION = 2
MAX_LIST_ITEMS = 10_000  # a run's curves have about 200 records
MAX_LINE_CHARACTERS = 500
MAX_NUMBER = 10**12

type FormatVersion = Annotated[int, Field(ge=1)]
type Count = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
type Digit = Annotated[int, Field(ge=0, lt=DIGIT_COUNT)]
type Number = Annotated[float, Field(ge=0, le=MAX_NUMBER)]  # the bounds also reject NaN
type Cost = Annotated[float, Field(ge=-1e-6, le=MAX_NUMBER)]  # rounding can make a cost slightly negative
type Accuracy = Annotated[float, Field(ge=0, le=1)]
type Activation = Annotated[str, Field(pattern=f"^({'|'.join(ACTIVATIONS)})$")]
type Line = Annotated[str, Field(max_length=MAX_LINE_CHARACTERS), AfterValidator(_check_printable)]
type BoundedList[T] = Annotated[list[T], Field(max_length=MAX_LIST_ITEMS, fail_fast=True)]
type Curves = Annotated[BoundedList[StoredMetrics], AfterValidator(_check_order)]
# The field names of Settings are themselves the documented keys. A missing key has its default value.
type StoredSettings = Annotated[Settings, PlainValidator(_parse_settings), PlainSerializer(asdict)]


class StoredMetrics(TypedDict, closed=True):
    step: Count
    epoch: Number
    train_cost: Cost
    train_accuracy: Accuracy
    test_cost: Cost
    test_accuracy: Accuracy
    sampled: bool


class StoredRateChange(TypedDict, closed=True):
    epoch: Number
    learning_rate: Number


class ModelMetadata(TypedDict, total=False):
    """Unknown keys are ignored."""

    format_version: Required[FormatVersion]
    activation: Activation
    settings: StoredSettings | None
    curves: Curves
    accuracy: Any  # written for other programs, and never read
    scored_on: Any  # likewise
    outcome: Literal["training", "finished", "stopped", "diverged"]
    seconds: Number
    rate_changes: BoundedList[StoredRateChange]
    taught: BoundedList[Digit]
    trained_on: Line
    data: Line
    code: Line


def serialize_metadata(model: Model) -> str:
    metadata = ModelMetadata(
        format_version=FORMAT_VERSION,
        activation=model.activation,
        settings=model.settings,
        curves=list(map(_encode_metrics, model.curves)),
        accuracy=model.test_accuracy,
        scored_on=model.scored_on,
        outcome=model.outcome,
        seconds=model.seconds,
        rate_changes=[{"epoch": epoch, "learning_rate": rate} for epoch, rate in model.rate_changes],
        taught=list(model.fine_tuned_labels),
        trained_on=_sanitize_line(model.trained_on),
        data=_sanitize_line(model.dataset_name),
        code=_sanitize_line(model.code_name),
    )
    return json.dumps(metadata, default=_encode_object)


def parse_metadata(text: str, is_trusted: bool) -> ModelMetadata:
    """Parse a file's metadata. If `is_trusted`, skip the schema, so that pydantic is not imported."""
    if not is_trusted:
        return parse_document(text, ModelMetadata, "metadata", FORMAT_VERSION)
    metadata = json.loads(text)
    return metadata | {"settings": metadata.get("settings") and Settings(**metadata["settings"])}


def apply_metadata(model: Model, metadata: ModelMetadata) -> Model:
    """Return a copy of `model` with the training history in `metadata`."""
    trained_on, rate_changes = metadata.get("trained_on", ""), metadata.get("rate_changes", ())
    return replace(
        model,
        activation=metadata.get("activation", model.activation),
        settings=metadata.get("settings"),
        curves=tuple(map(_decode_metrics, metadata.get("curves", ()))),
        outcome=metadata.get("outcome", "finished"),
        seconds=metadata.get("seconds", 0.0),
        rate_changes=tuple(RateChange(change["epoch"], change["learning_rate"]) for change in rate_changes),
        fine_tuned_labels=tuple(metadata.get("taught", ())),
        trained_on=trained_on,
        dataset_name=_parse_dataset_name(trained_on)
        if metadata["format_version"] == 1
        else metadata.get("data", ""),
        code_name=metadata.get("code", ""),
    )


def _encode_object(value: Settings | np.generic) -> object:
    return asdict(value) if isinstance(value, Settings) else value.item()


def _encode_metrics(record: MetricsRecord) -> StoredMetrics:
    return StoredMetrics(
        step=record.step,
        epoch=record.epoch,
        train_cost=record.train_cost,
        train_accuracy=record.train_accuracy,
        test_cost=record.test_cost,
        test_accuracy=record.test_accuracy,
        sampled=record.sampled,
    )


def _decode_metrics(stored: StoredMetrics) -> MetricsRecord:
    return MetricsRecord(
        step=stored["step"],
        epoch=stored["epoch"],
        train_cost=stored["train_cost"],
        train_accuracy=stored["train_accuracy"],
        test_cost=stored["test_cost"],
        test_accuracy=stored["test_accuracy"],
        sampled=stored["sampled"],
    )


def _sanitize_line(text: str) -> str:
    """Convert any text, such as a filename, to a valid `Line`, so that the saved file always loads."""
    return replace_unprintable(text[:MAX_LINE_CHARACTERS])


def _parse_dataset_name(trained_on: str) -> str:
    """Extract the dataset name, which format version 1 stored only as part of `trained_on`."""
    pattern = r"[\d,]+ images? of (.+?)(, and [\d,]+ generated drawings in each epoch)?"
    return match[1] if (match := re.fullmatch(pattern, trained_on)) else ""


def _check_printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must contain only printable characters")
    return text


def _check_order(curves: list[StoredMetrics]) -> list[StoredMetrics]:
    positions = ((record["step"], record["epoch"]) for record in curves)
    for index, (previous, current) in enumerate(itertools.pairwise(positions), start=1):
        if current[0] < previous[0] or current[1] < previous[1]:
            raise ValueError(f"(step, epoch) at index {index} must be >= {previous}, got {current}")
    return curves


def _parse_settings(value: object) -> Settings:
    """Build a `Settings`, which validates its own values, from a JSON object."""
    if isinstance(value, Settings):
        return value
    if not isinstance(value, dict):
        raise ValueError("must be a JSON object")
    if unknown_names := value.keys() - SETTING_SPECS.keys():
        raise ValueError(f"unknown setting {min(unknown_names)!r:.40}")
    return Settings(**value)


def parse_document[T](text: str | bytes, schema: type[T], name: str, max_version: int) -> T:
    """Parse and validate a JSON document that has a `format_version`. Error messages call it `name`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"its {name} is not JSON") from error
    match document:  # checked first, because a newer format need not match `schema`
        case {"format_version": int(version)} if version > max_version:
            raise InputError(f"it has the newer format version {version!s:.20}; update Digit Lab to open it")
    return validate_document(document, schema, name)


def validate_document[T](document: object, schema: type[T], name: str) -> T:
    try:
        return _get_adapter(cast(Hashable, schema)).validate_python(document, strict=True)
    except ValidationError as error:
        raise InputError(f"invalid {name}: {describe_validation_error(error)}") from error


@functools.cache
def _get_adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def describe_validation_error(error: ValidationError) -> str:
    """Return the first failure as one printable line with the field path, the cause and the value."""
    failure = error.errors()[0]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.40}" for part in failure["loc"])
    cause = failure["ctx"]["error"] if failure["type"] == "value_error" else failure["msg"]
    value = "" if isinstance(failure["input"], dict | list) else f", got {failure['input']!r:.40}"
    return _sanitize_line(f"{path.removeprefix('.')}: {cause}{value}" if path else f"{cause}{value}")
