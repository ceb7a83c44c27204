"""Check the functions of a network that you wrote yourself."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
lazy from importlib import resources

lazy from mnist_core.files import prefix_errors_with_filename
lazy from mnist_core.student.checks import FAILING_STATUSES, MAIN_FUNCTIONS, Checker, CheckStatus
lazy from mnist_core.student.script import Script


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="Your Python file.")
    parser.add_argument("--starter", action="store_true", help="Create FILE instead, with empty functions.")


def run_command(options: Namespace) -> int:
    if options.starter:
        starter = resources.read_binary("mnist_core.student", "starter.py")
        with prefix_errors_with_filename(options.file), options.file.open("xb") as file:  # Never overwrites.
            file.write(starter)
        print(f"Created {options.file}. Fill in its functions, and run: digit-lab check {options.file}")
        return 0

    script = Script(options.file)
    checker = Checker(script)
    results = {name: checker.get_result(name) for name in script.function_names}
    for name, (status, messages) in results.items():
        print(f"{name} (line {script.get_line_number(name)}): {status}", *messages, sep="\n    ")
    if missing_names := [name for name in MAIN_FUNCTIONS if name not in results]:
        print(f"Not in the file: {', '.join(missing_names)}.")
    statuses = [result.status for result in results.values()]
    correct_count = statuses.count(CheckStatus.RIGHT)
    print(f"Right: {correct_count} of the {len(results)} in {script.name}.")
    return 1 if correct_count == 0 or any(status in FAILING_STATUSES for status in statuses) else 0
