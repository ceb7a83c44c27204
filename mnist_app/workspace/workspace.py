"""The single write path: every change to a browser tab's state is a command passed to `dispatch`."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Concatenate

from mnist_app.workspace.state import WorkspaceState
from mnist_core import InputError

type Command[**P] = Callable[Concatenate[WorkspaceState, P], WorkspaceState]
type AnyCommand = Callable[..., WorkspaceState]
type BoundCommand = Callable[[WorkspaceState], WorkspaceState]

_revisions = itertools.count(1)  # Shared, so that revisions still increase when a page switches workspace.


@dataclass(frozen=True)
class SlowCommand[**P]:
    """Decorator for a command with expensive work, such as parsing a file.

    `prepare` does that work outside the workspace's lock, and returns the quick command that applies it.
    """

    prepare: Callable[Concatenate[WorkspaceState, P], BoundCommand]

    def __call__(self, state: WorkspaceState, /, *args: P.args, **kwargs: P.kwargs) -> WorkspaceState:
        return self.prepare(state, *args, **kwargs)(state)


class Workspace:
    """Holds the current state. Any thread may read `state` without a lock, because a state never changes."""

    def __init__(self, state: WorkspaceState, on_jobs_change: Callable[[WorkspaceState], None]) -> None:
        self._state, self._on_jobs_change = state, on_jobs_change
        self._lock = threading.Lock()

    @property
    def state(self) -> WorkspaceState:
        return self._state

    def dispatch[**P](self, command: Command[P], /, *args: P.args, **kwargs: P.kwargs) -> WorkspaceState:
        """Replace the state with `command(state, ...)` and return it. If that raises, nothing changes."""
        apply_command = self.prepare_command(command, *args, **kwargs)
        with self._lock:
            previous = self._state
            if (state := apply_command(previous)) is not previous:
                self._state = state = replace(state, revision=next(_revisions))
        if state.jobs != previous.jobs:
            self._on_jobs_change(state)
        return state

    def make_callback(self, command: AnyCommand, *args: Any) -> Callable[[Any], object]:
        """Return a widget's change handler, which dispatches `command` with `args` and the new value."""
        return lambda value: self.dispatch(command, *args, value)

    @contextlib.contextmanager
    def report_input_errors(self) -> Iterator[None]:
        """Wrap a user's action: dismiss the old notification, and turn an InputError into a new one."""
        self.dispatch(WorkspaceState.dismiss_notification)
        try:
            yield
        except InputError as error:
            self.dispatch(WorkspaceState.add_notification, str(error))

    def prepare_command(self, command: AnyCommand, /, *args: Any, **kwargs: Any) -> BoundCommand:
        """Bind the arguments, and do a `SlowCommand`'s expensive work now."""
        if isinstance(command, SlowCommand):
            return command.prepare(self._state, *args, **kwargs)
        return lambda state: command(state, *args, **kwargs)
