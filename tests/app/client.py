"""Drives an `AppContext` as a browser tab does, with a fake clock and no threads."""

import json
from dataclasses import replace

from mnist_app.server.maintenance import run_maintenance
from mnist_app.server.protocol import CLIENT_MESSAGE, handle_client_message
from mnist_app.server.scheduler import TIME_SLICE_SECONDS
from mnist_app.workspace.commands.run_commands import add_and_select_run
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.run import Run

KEY = "a" * 32
PRETRAINED_ID = -1


class FakeClock:
    """Advances only when `now` is set, or by `tick_seconds` at every reading."""

    now, tick_seconds = 1000.0, 0.0

    def __call__(self):
        self.now += self.tick_seconds
        return self.now


class Client:
    def __init__(self, context, key=KEY):
        self.context, self.registry, self.scheduler = context, context.registry, context.scheduler
        self.clock = context.registry.clock
        self.record = context.registry.open_record(key)
        self.workspace, self.dispatch = self.record.workspace, self.record.workspace.dispatch

    @property
    def state(self):
        return self.workspace.state

    @property
    def run(self):
        """The selected run."""
        return self.state.run

    def update_state(self, **changes):
        self.dispatch(replace, **changes)

    def update_settings(self, **changes):
        self.update_state(settings=replace(self.state.settings, **changes))

    def add_model(self, name, model):
        self.dispatch(add_and_select_run, Run.from_model(name, model))

    def build_message(self, *commands, **fields):
        """Number `commands`, each a name followed by its arguments, from the next unacknowledged sequence."""
        numbered = enumerate(commands, self.state.acked_sequence + 1)
        message = {"key": self.record.key, "clientId": self.state.client_id, "activeStroke": None}
        message["commands"] = [[sequence, name, arguments] for sequence, (name, *arguments) in numbered]
        return message | fields

    def send_message(self, message):
        handle_client_message(self.context, self.record, CLIENT_MESSAGE.validate_json(json.dumps(message)))

    def send_command(self, name, *arguments):
        self.send_message(self.build_message((name, *arguments)))

    def run_maintenance(self):
        run_maintenance(self.registry)

    def advance_jobs(self, slice_count=1):
        """Run time slices that each advance one job once. A run's first slice initializes it."""
        self.clock.tick_seconds = 2 * TIME_SLICE_SECONDS
        for _ in range(slice_count):
            self.scheduler.run_time_slice(*self.scheduler.claim_job())
        self.clock.tick_seconds = 0

    def run_jobs_for(self, seconds):
        end_time = self.clock.now + seconds
        while self.clock.now < end_time and self.state.jobs:
            self._run_slice_or_wait(end_time - self.clock.now)
        self.clock.now = end_time

    def finish_jobs(self):
        """Run the scheduler until every job of this workspace has ended or is paused."""
        while self.state.jobs:
            self._run_slice_or_wait(1.0)

    def train_run(self):
        self.dispatch(start_run)
        self.finish_jobs()

    def _run_slice_or_wait(self, max_seconds):
        if isinstance(claim := self.scheduler.claim_job(), float):
            self.clock.now += min(claim, max_seconds) + 1e-9
        else:
            self.scheduler.run_time_slice(*claim)
