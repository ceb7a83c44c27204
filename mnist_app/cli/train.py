"""Train a network and save it."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

lazy from tqdm import tqdm

import mnist_core
from mnist_app.cli.options import add_data_argument, add_settings_arguments, build_settings, print_error
from mnist_core.settings import get_option_flag
lazy from mnist_core import Dataset, InputError, Model, Settings
lazy from mnist_core.analysis.diagnosis import diagnose
lazy from mnist_core.data.formats.detect import is_source_file
lazy from mnist_core.data.loading import load_mnist_with_test_set
lazy from mnist_core.files import check_writable
lazy from mnist_core.parallel import limit_blas_threads
lazy from mnist_core.student import StudentCode, load_code
lazy from mnist_core.training.loop import BUILTIN_FUNCTIONS, NetworkFunctions
lazy from mnist_core.training.presets import DEFAULT_PRESET
lazy from mnist_core.training.trainer import iter_measured_steps


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FILE", help="Where to save the model.")
    add_data_argument(parser, "train")
    add_data_argument(parser, "test")
    parser.add_argument("--code", metavar="FILE", help="Train with the functions in your own Python file.")
    add_settings_arguments(parser, DEFAULT_PRESET)


def run_command(options: Namespace) -> int:
    code = load_code(options.code) if options.code is not None else None
    settings = build_settings(options, code)
    _check_output_path(options.out, [*(options.train or ()), *(options.test or ())], options.code)
    if options.train:  # `--seed` is not passed, so that every run holds out the same images.
        dataset = mnist_core.load_dataset(options.train, options.test)
    else:
        dataset = load_mnist_with_test_set(options.test) if options.test else mnist_core.load_mnist()
    if dataset.note:
        print(dataset.note, flush=True)
    if code:
        _print_code_summary(code)

    model = _train_with_progress_bar(dataset, settings, code.network if code else BUILTIN_FUNCTIONS)
    if model.outcome == "diverged":
        advice = "Fix the code first." if code and code.has_errors else diagnose(model)[0].advice
        return print_error(f"the run diverged, so {options.out} was not written. {advice}")
    mnist_core.save_model(model, options.out)
    print(f"Trained on {model.trained_on} in {model.seconds:.1f} s.")
    print(f"Train accuracy: {model.curves[-1].train_accuracy:.2%}")
    print(f"{model.scored_on.capitalize()} accuracy: {model.accuracy:.2%}")
    print(f"Saved {options.out}")
    return 0


def _print_code_summary(code: StudentCode) -> None:
    flags = ", ".join(f"{get_option_flag(name)} {value}" for name, value in code.fixed_settings.items())
    suffix = f", which sets {flags}" if flags else ""
    print(f"Learning with the code in {code.name}{suffix}.", *code.notes, sep="\n", flush=True)


def _check_output_path(output_path: str, data_paths: list[str], code_path: str | None) -> None:
    try:
        check_writable(output_path)
    except InputError as error:
        raise InputError(f"cannot write --out {error}") from None
    if data_paths and is_source_file(output_path, data_paths):
        raise InputError(f"cannot write --out {output_path}: it is one of the data files")
    if code_path and is_source_file(output_path, [code_path]):
        raise InputError(f"cannot write --out {output_path}: it is the file of --code")


def _train_with_progress_bar(dataset: Dataset, settings: Settings, network: NetworkFunctions) -> Model:
    split = "validation" if settings.validation else "test"
    with limit_blas_threads(), closing(iter_measured_steps(dataset, settings, network)) as steps:
        progress = next(steps)
        # With disable=None, the bar is shown only if stderr is a terminal.
        with tqdm(total=progress.steps, unit="step", leave=False, disable=None) as bar:
            for progress in steps:
                accuracy = progress.curves[-1].test_accuracy
                bar.set_postfix_str(
                    f"epoch {progress.epoch:.1f}, {split} about {accuracy:.1%}", refresh=False
                )
                bar.update(progress.step - bar.n)
    return progress.model()
