"""The entry point of `digit-lab`. It reports Ctrl-C, system errors and lack of memory without a traceback."""

import errno
import io
import os
import sys
from collections.abc import Sequence

from mnist_app.cli.options import print_error
lazy from mnist_app.cli.parser import run_command_line  # Loads inside the `try` in `main`.

EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 130, 141  # The statuses that shells report for SIGINT and SIGPIPE.
MEMORY_PROBE_BYTES = 256_000_000  # Exceeds a thread's stack, and the shared libraries of any one import.
MEMORY_MESSAGE = "there is not enough memory; close other programs, or use fewer images or hidden units"


def main(arguments: Sequence[str] | None = None) -> int:
    sys.stdout = sys.stdout or io.StringIO()  # It is None if the process started with stdout closed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For filenames that the console cannot encode.
    try:
        try:
            return run_command_line(sys.argv[1:] if arguments is None else arguments)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return print_error("interrupted", EXIT_INTERRUPTED)
    except MemoryError:
        return print_error(MEMORY_MESSAGE)
    except OSError as error:
        return _report_os_error(error)
    except (ImportError, RuntimeError, SystemError) as error:
        # Without memory, loading a shared library or starting a thread raises one of these. Bugs do too.
        if isinstance(error, ModuleNotFoundError) or _can_allocate(MEMORY_PROBE_BYTES):
            raise
        return print_error(f"{MEMORY_MESSAGE} ({type(error).__name__})")


def _report_os_error(error: OSError) -> int:
    if error.errno == errno.ENOMEM:
        return print_error(MEMORY_MESSAGE)
    if error.filename is not None:
        return print_error(error)
    # Writing to stdout failed. Redirect it to the null device, because Python flushes it again at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return EXIT_BROKEN_PIPE if isinstance(error, BrokenPipeError) else print_error(f"cannot print: {error}")


def _can_allocate(byte_count: int) -> bool:
    try:
        bytes(byte_count)  # Reserves zero-filled pages without writing to them.
    except MemoryError:
        return False
    return True
