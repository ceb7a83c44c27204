"""Read the digits in pictures."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
lazy import glob
lazy import json

import mnist_core
from mnist_app.cli.options import add_json_argument, add_model_argument, load_model_argument, print_error
lazy from mnist_core import InputError, Reading
lazy from mnist_core.files import get_display_name
lazy from mnist_core.parallel import limit_blas_threads, map_parallel


def add_arguments(parser: ArgumentParser) -> None:
    add_model_argument(parser)
    add_json_argument(parser)
    parser.add_argument("patterns", nargs="+", metavar="PICTURE", help="A drawing, a scan or a photo.")


def run_command(options: Namespace) -> int:
    model = load_model_argument(options.model)
    paths = [path for pattern in options.patterns for path in _expand_wildcards(pattern)]
    format_reading = _format_json if options.json else _format_text
    status = 0

    def read_file(path: str) -> Reading | InputError:
        try:
            return mnist_core.read_image(model, path)
        except InputError as error:
            return error

    with limit_blas_threads(), closing(map_parallel(read_file, paths)) as results:
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, InputError):
                status = print_error(result)
            else:
                print(format_reading(path, result), flush=True)
    return status


def _expand_wildcards(pattern: str) -> list[str]:
    """Expand a pattern such as *.png, because Windows shells do not."""
    matches = glob.glob(pattern) if "*" in pattern else []  # noqa: PTH207
    return sorted(matches) or [pattern]


def _format_text(path: str, reading: Reading) -> str:
    suffix = "" if reading.sure else f" (not sure) {reading.doubt}".rstrip()
    answer = " / ".join(reading.text.splitlines()) + suffix if reading.text else "(blank)"
    return f"{get_display_name(path)}: {answer}"


def _format_json(path: str, reading: Reading) -> str:
    report = {"file": path, "text": reading.text, "sure": reading.sure, "doubt": reading.doubt}
    return json.dumps(report | {"confidences": [digit.confidence for digit in reading.digits]})
