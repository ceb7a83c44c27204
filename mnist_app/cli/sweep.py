"""Train every combination of some settings, and compare them on held-out training images."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any
lazy import json
lazy from dataclasses import asdict

import mnist_core
from mnist_app.cli.options import (
    UsageError,
    add_data_argument,
    add_json_argument,
    add_settings_arguments,
    build_settings,
    print_error,
)
from mnist_core.errors import InputError
from mnist_core.settings import get_option_flag
lazy from mnist_core.settings import SETTING_SPECS, SettingValue
lazy from mnist_core.training.sweeps import MAX_SWEEP_NETWORKS, plan_sweep


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--vary",
        type=_parse_vary_argument,
        action="append",
        required=True,
        metavar="SETTING=A,B",
        help=f"Values to try, as in epochs=1,2. Repeat it for a grid of up to {MAX_SWEEP_NETWORKS} networks.",
    )
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="Train each combination N times.")
    add_json_argument(parser)
    add_data_argument(parser, "train")
    add_settings_arguments(parser, default_preset="fast")


def _parse_vary_argument(text: str) -> tuple[str, list[SettingValue]]:
    name, _, values = text.partition("=")
    name = name.strip().replace("-", "_")
    if name not in SETTING_SPECS:
        raise ArgumentTypeError(f"there is no setting called {name[:40]!r}; give one like hidden_units=16,64")
    try:
        return name, [SETTING_SPECS[name].parse(value.strip()) for value in values.split(",")]
    except InputError as error:
        raise ArgumentTypeError(f"each value of {name} {error}") from None


def run_command(options: Namespace) -> int:
    grid: dict[str, Any] = {}
    for name, values in options.vary:
        if getattr(options, name) is not None:
            raise UsageError(f"{name} is both varied and fixed by {get_option_flag(name)}")
        grid.setdefault(name, []).extend(values)
    try:
        plan = plan_sweep(build_settings(options), grid, options.seeds)
    except InputError as error:
        raise UsageError(error) from None

    dataset = mnist_core.load_dataset(options.train) if options.train else mnist_core.load_mnist()
    result = mnist_core.sweep(dataset, plan.settings, seeds=plan.seeds, **grid)
    best = result.best
    if options.json:
        print(json.dumps({"rows": result.rows, "best": asdict(best) if best else None, "note": dataset.note}))
    else:
        if dataset.note:
            print(dataset.note)
        print(f"Scored on {plan.settings.validation:.0%} of the training images, held out from training.")
        print(result)
    return 0 if best else print_error("every combination diverged; try lower learning rates")
