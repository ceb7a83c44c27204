"""The services that one server process shares between all pages."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from mnist_app.persistence.store import WorkspaceStore
from mnist_app.server import memory
from mnist_app.server.error_logging import log_exceptions
from mnist_app.server.maintenance import run_maintenance_loop
from mnist_app.server.registry import WorkspaceRegistry
from mnist_app.server.scheduler import Scheduler
from mnist_app.server.throttle import Throttle
from mnist_app.workspace.commands.run_commands import BUILTIN_RUN_COLORS
from mnist_app.workspace.run import Run
from mnist_app.workspace.state import WorkspaceConfig
from mnist_core import Model
lazy from mnist_core.student import StudentCode


class AppContext:
    def __init__(
        self,
        builtin_models: dict[str, Model],
        store: WorkspaceStore,
        initial_index: int = 0,
        code: StudentCode | None = None,
        clock: Callable[[], float] = time.monotonic,
        room_only: bool = False,
    ) -> None:
        """The pretrained model comes first in `builtin_models`. Pages open on the one at `initial_index`."""
        self.room_only = room_only
        runs = tuple(
            replace(Run.from_model(name, model), id=-1 - index, color=BUILTIN_RUN_COLORS[index])
            for index, (name, model) in enumerate(builtin_models.items())
        )
        config = WorkspaceConfig(
            runs, runs[initial_index].id, code, lambda size: memory.check_memory(self.registry, size)
        )
        self.registry: WorkspaceRegistry = WorkspaceRegistry(
            config, store, clock, lambda state: self.scheduler.handle_jobs_change(state)
        )
        self.throttle = Throttle(clock)
        self.scheduler: Scheduler = Scheduler(self.registry, self.throttle)

    def start_threads(self) -> None:
        self.scheduler.start_workers()
        threading.Thread(
            target=run_maintenance_loop, args=(self.registry,), name="maintenance", daemon=True
        ).start()

    def save_all(self) -> None:
        for record in self.registry.records:
            with log_exceptions("Saving a workspace"):
                self.registry.save_workspace(record)

    def shut_down(self) -> None:
        """Save everything and end all jobs. A job that failed during the exit would be saved as stopped."""
        for record in self.registry.records:
            with log_exceptions("Closing a workspace"):
                self.registry.close_workspace(record)
