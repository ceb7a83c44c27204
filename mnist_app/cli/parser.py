"""Parse the command line and run its command.

Each command module has `add_arguments(parser)`, and `run_command(options)`, which returns the exit status.
Every command module is imported at startup, so each must import slow modules with `lazy import`.
"""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from mnist_app.cli import check, evaluate, read, serve, sweep, train, work
from mnist_app.cli.options import UsageError, print_error
from mnist_core.errors import InputError

COMMANDS = frozendict(
    serve=serve, train=train, sweep=sweep, evaluate=evaluate, read=read, check=check, work=work
)


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)  # The base class would also print the usage text.


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        if misplaced_commands := COMMANDS.keys() & arguments:
            raise UsageError(f"the command, {min(misplaced_commands)}, must come before the options")
        arguments = ["serve", *arguments]
    description = "Draw a digit and watch a neural network learn to read it."
    parser = _ArgumentParser(prog="digit-lab", description=description)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=str(command.__doc__).splitlines()[0])
        if name == arguments[0]:  # Adding another command's arguments would trigger its lazy imports.
            command.add_arguments(subparser)
    return parser.parse_args(arguments)


def run_command_line(arguments: Sequence[str]) -> int:
    try:
        options = parse_arguments(arguments)
        return COMMANDS[options.command].run_command(options)
    except InputError as error:
        return print_error(error, status=2 if isinstance(error, UsageError) else 1)
