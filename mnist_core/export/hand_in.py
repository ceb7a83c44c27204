"""Write and read a hand-in: a zip archive of runs. docs/files.md gives the format."""

import io
import json
import posixpath
import re
import unicodedata
import zipfile
from collections.abc import Mapping
from typing import Annotated, BinaryIO, TypedDict

lazy from pydantic import AfterValidator, Field

from mnist_core.errors import InputError
from mnist_core.export.csv_export import curves_csv, format_runs_csv
from mnist_core.export.reproduce import train_command, why_not_remakeable
from mnist_core.files import MB, Source, check_size, create_memory_file, open_source, open_zip
from mnist_core.model import Model
from mnist_core.serialization.metadata import FormatVersion, parse_document, validate_document
from mnist_core.serialization.model_file import MAX_MODEL_BYTES, load_model, serialize_model
lazy from mnist_core.export.figures import render_comparison_charts

INDEX_FILENAME = "hand-in.json"
FORMAT_VERSION = 1
MAX_RUNS = 50
MAX_NAME_CHARACTERS = 200
MAX_HAND_IN_BYTES = 200 * MB  # enough for MAX_RUNS of the largest network that Digit Lab trains
MAX_MEMBERS = 2000  # allows for a report and for the hidden files that zip programs add

type RunName = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS)]
type Runs = Annotated[list[StoredRun], Field(min_length=1, max_length=MAX_RUNS), AfterValidator(_check_names)]


class StoredRun(TypedDict):
    name: RunName
    file: str  # the path of the model file, relative to the index


class HandInIndex(TypedDict):
    format_version: FormatVersion
    runs: Runs


def hand_in_zip(models: Mapping[str, Model]) -> bytes:
    """Return a zip of the runs' table, curves, charts, model files and commands, for `read_hand_in`."""
    paths = {name: f"models/{_make_stem(number, name)}.npz" for number, name in enumerate(models, start=1)}
    runs = [StoredRun(name=name, file=path) for name, path in paths.items()]
    index = validate_document(HandInIndex(format_version=FORMAT_VERSION, runs=runs), HandInIndex, "hand-in")
    check_size(sum(map(_count_parameter_bytes, models.values())), MAX_HAND_IN_BYTES)
    commands = "\n".join(_format_command(models[name], path) for name, path in paths.items())
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(INDEX_FILENAME, json.dumps(index, indent=1))
        archive.writestr("runs.csv", format_runs_csv(models).encode("utf-8-sig"))  # Excel needs the BOM
        archive.writestr("curves.csv", curves_csv(models).encode("utf-8-sig"))
        archive.writestr("commands.txt", commands)
        for name, png in render_comparison_charts(models).items():
            archive.writestr(f"charts/{name}.png", png)
        for name, path in paths.items():  # stored uncompressed, because weights barely compress
            archive.writestr(path, serialize_model(models[name]), zipfile.ZIP_STORED)
    open_zip(buffer, MAX_HAND_IN_BYTES).close()  # applies the size limits of `read_hand_in`
    return buffer.getvalue()


def read_hand_in(source: Source) -> dict[str, Model]:
    """Return the models by run name, without extracting to disk. An invalid file raises InputError."""
    with open_source(source) as file:
        content = file.read(MAX_HAND_IN_BYTES + 1)
        # Count the central directory's entries first, because zipfile allocates an object for each.
        if content.count(b"PK\x01\x02") > MAX_MEMBERS:
            raise InputError(f"it contains more than {MAX_MEMBERS:,} files")
        with open_zip(io.BytesIO(content), MAX_HAND_IN_BYTES) as archive:
            return _read_models(archive)


def _read_models(archive: zipfile.ZipFile) -> dict[str, Model]:
    # Re-zipping a directory adds its name as a prefix, and some Windows programs write backslashes.
    members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
    index_paths = [path for path in members if posixpath.basename(path) == INDEX_FILENAME]
    if not index_paths:  # in a truncated hand-in, zipfile can find a nested model file's directory instead
        raise InputError(f"it is not a hand-in, or it is truncated or damaged: it has no {INDEX_FILENAME}")
    if len(index_paths) > 1:
        raise InputError(f"it contains {len(index_paths)} hand-ins; zip one directory at a time")

    index_json = _read_member(archive, members[index_paths[0]], MB).read()
    models, total_bytes = {}, 0
    for run in parse_document(index_json, HandInIndex, INDEX_FILENAME, FORMAT_VERSION)["runs"]:
        member = members.get(index_paths[0].removesuffix(INDEX_FILENAME) + run["file"])
        if member is None:
            raise InputError(f"the model file {run['file'][:80]!r} is missing from it")
        model = models[run["name"]] = load_model(_read_member(archive, member, MAX_MODEL_BYTES))
        # Runs can share a member, and a model file can itself be compressed.
        total_bytes += max(member.file_size, _count_parameter_bytes(model))
        check_size(total_bytes, MAX_HAND_IN_BYTES)
    return models


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, max_bytes: int) -> BinaryIO:
    if member.file_size > max_bytes:
        raise InputError(f"{member.filename[:80]!r} is larger than the limit of {max_bytes // MB} MB")
    with archive.open(member) as file:  # without a size, `read` would decompress beyond the declared size
        return create_memory_file(file.read(member.file_size), member.filename)


def _check_names(runs: list[StoredRun]) -> list[StoredRun]:
    names = [run["name"] for run in runs]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two runs have the same name, {duplicates[0][:40]!r}")
    return runs


def _count_parameter_bytes(model: Model) -> int:
    return sum(array.nbytes for array in model.parameters)


def _make_stem(number: int, name: str) -> str:
    """Return a filename stem that is valid in every file system and shell. `number` makes it unique."""
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return "-".join([f"{number:02}", *re.findall(r"[a-z0-9]+", ascii_name[:40])])


def _format_command(model: Model, path: str) -> str:
    command = train_command(model, out=posixpath.basename(path))
    return f"# {path}\n{command or f'# No command remakes it. {why_not_remakeable(model)}'}\n"
