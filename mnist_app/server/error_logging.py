"""For the few places that must survive any exception: a programming error is always logged."""

import contextlib
import logging
from collections.abc import Iterator

from mnist_core import InputError


def report_error(error: Exception, task_name: str) -> str:
    """Return a message for the user, and log the traceback unless the error is an expected one."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    logging.getLogger(__name__).error("%s failed.", task_name, exc_info=error)
    return "An internal error occurred. The server's log has the details."


@contextlib.contextmanager
def log_exceptions(task_name: str) -> Iterator[None]:
    """Log an exception and continue, so that one failing task does not skip the others."""
    try:
        yield
    except Exception:
        logging.getLogger(__name__).exception("%s failed.", task_name)
