"""Arguments and error reporting that several commands share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
lazy from dataclasses import replace

from mnist_core.errors import InputError
from mnist_core.settings import get_option_flag
lazy from mnist_core import PRESETS, Model, load_model
lazy from mnist_core.files import get_display_name
lazy from mnist_core.settings import ALL, SETTING_SPECS, Settings, SettingSpec, SettingValue
lazy from mnist_core.student import StudentCode


class UsageError(InputError):
    """An invalid command line, which gives exit status 2."""


def print_error(message: object, status: int = 1) -> int:
    """Print `message` to stderr as one line, and return `status` for use as the exit status."""
    print("digit-lab:", *str(message).splitlines(), file=sys.stderr)
    return status


def add_model_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FILE", help="A model; by default, the pretrained one.")


def load_model_argument(path: Path | None) -> Model:
    """Load the model for `--model`. Its note goes to stderr, so that stdout contains only results."""
    model = load_model(path)
    if model.note:
        print_error(f"{get_display_name(path or '')}: {model.note}")
    return model


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON.")


def add_data_argument(parser: ArgumentParser, split: str) -> None:
    formats = "a CSV, .npz or Parquet file, an IDX pair, or a directory or zip of images by label"
    help_text = f"Images to {split} on instead of MNIST's: {formats}."
    parser.add_argument(f"--{split}", nargs="+", action="extend", metavar="FILE", help=help_text)


def add_settings_arguments(parser: ArgumentParser, default_preset: str) -> None:
    help_text = f"The base settings; by default, {default_preset}."
    parser.add_argument("--preset", choices=PRESETS, default=default_preset, help=help_text)
    group = parser.add_argument_group("settings", "Each replaces the preset's value.")
    for name, spec in SETTING_SPECS.items():
        allowed = (
            f"{spec.valid_values_text}, or all" if spec.slider_values[-1] == ALL else spec.valid_values_text
        )
        help_text = f"{spec.help} Give {allowed}.".replace("%", "%%")
        metavar = {int: "N", float: "X", str: "NAME"}[spec.value_type]
        group.add_argument(
            get_option_flag(name), type=make_argument_type(spec), metavar=metavar, help=help_text
        )


def build_settings(options: Namespace, code: StudentCode | None = None) -> Settings:
    """Combine `--preset`, the setting arguments and the fixed settings of `code`."""
    overrides = {name: value for name in SETTING_SPECS if (value := getattr(options, name)) is not None}
    preset = PRESETS[options.preset]
    try:
        return code.settings(preset, overrides) if code else replace(preset, **overrides)
    except InputError as error:
        raise UsageError(error) from None


def make_argument_type(spec: SettingSpec) -> Callable[[str], SettingValue]:
    def parse_value(text: str) -> SettingValue:
        try:
            return spec.parse(text)
        except InputError as error:
            raise ArgumentTypeError(error) from None  # argparse discards the message of a ValueError.

    return parse_value
