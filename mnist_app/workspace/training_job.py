"""The worker's side of a run: the training generator, with pacing, single steps and replay.

Only the scheduler thread that holds a job calls `advance`. Other threads see what `publish_job` copies out.
"""

from dataclasses import dataclass, replace

import numpy as np

from mnist_core import Dataset, Model, Settings
from mnist_core.training.loop import NetworkFunctions
from mnist_core.training.memory_estimate import estimate_run_bytes, estimate_shared_inputs
from mnist_core.training.metrics import CURVE_SPACING_EXPONENT
from mnist_core.training.trainer import Progress, Steering, training_steps

PACED_RUN_SECONDS = 10.0
MAX_PACED_STEP_SECONDS = 0.5  # Otherwise a run with very few steps would appear to hang.


@dataclass(frozen=True)
class JobControls:
    """What the user has asked a job to do."""

    learning_rate: float = 0.0
    paced: bool = False  # whether to spread the run over PACED_RUN_SECONDS
    paused: bool = False
    stopping: bool = False
    requested_steps: int = 0  # how often Step has been pressed


class TrainingJob:
    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        network: NetworkFunctions,
        time_budget_source: TrainingJob | None = None,
        replay_target: tuple[Model, int] | None = None,
    ) -> None:
        """Create a job. Nothing is computed or allocated until the first `advance`.

        With `time_budget_source`, start when that job ends and stop after the same compute time. With
        `replay_target`, first train to that saved model's step, which rebuilds the optimizer's state.
        """
        self.time_budget_source, self.replay_target = time_budget_source, replay_target
        self.progress: Progress | None = None
        self._new_checkpoints: list[Progress] = []
        self.completed_steps = 0  # counts towards `JobControls.requested_steps`
        self.is_done = False
        self.is_started = False  # set by the scheduler, once the job's memory fits in the budget
        self.own_bytes = estimate_run_bytes(dataset, settings, inspect=True)
        self.shared_inputs = dict([estimate_shared_inputs(dataset, settings)])  # bytes by sharing key
        self.is_timed = time_budget_source is not None  # A replay would not take the same time.
        if time_budget_source:
            time_budget_source.is_timed = True
        self._arguments = dataset, settings, network
        self._steering = Steering(settings.learning_rate)
        self._steps = training_steps(dataset, settings, self._steering, network)
        self._training_seconds = 0.0  # excludes the final evaluation
        self._paced_start: tuple[JobControls, float] | None = None

    @property
    def is_blocked(self) -> bool:
        return self.time_budget_source is not None and not self.time_budget_source.is_done

    def advance(self, controls: JobControls, now: float) -> float | None:
        """Take a step if one is due. Return the seconds until the next one, or None if none is pending."""
        if self.is_done:
            return None
        if (progress := self.progress) is None:
            self._take_step()
        elif self.replay_target:
            self._replay_step(progress, *self.replay_target)
        elif (must_stop := controls.stopping or self._is_out_of_time()) or progress.step == progress.steps:
            self._steering.stop = must_stop
            self._take_step()  # the final evaluation
        elif self.is_blocked or (controls.paused and self.completed_steps == controls.requested_steps):
            return None
        elif (delay := self._compute_delay(progress, controls, now)) > 0:
            return delay
        else:
            self._steering.learning_rate, self._steering.inspect = controls.learning_rate, controls.paused
            self._take_step()
            self.completed_steps = self.completed_steps + 1 if controls.paused else controls.requested_steps
        return 0.0

    def create_replay(self, model: Model, step: int) -> TrainingJob:
        """Return a job that holds no memory until it starts, and then continues from `model` at `step`."""
        job = TrainingJob(*self._arguments, replay_target=(model, step))
        job.completed_steps = self.completed_steps
        return job

    def pop_checkpoints(self) -> list[Progress]:
        checkpoints, self._new_checkpoints = self._new_checkpoints, []
        return checkpoints

    def interrupt(self) -> None:
        """Cut the current step short, which matters for large batches. Any thread may call this."""
        self._steering.stop = self.replay_target is None

    def abort(self) -> None:
        """End the job where it is. Its model is then marked as stopped, unless it had ended already."""
        if self.replay_target:
            self.replay_target = replace(self.replay_target[0], outcome="stopped"), self.replay_target[1]
        elif self.progress and self.progress.outcome == "training":
            self.progress = self.progress._replace(outcome="stopped")
            self._new_checkpoints.append(self.progress._replace(last_step=None))
        self.is_done = True
        self._steps.close()

    def _take_step(self) -> None:
        previous, progress = self.progress, next(self._steps)
        self.progress = progress
        if previous is None or progress.curves is not previous.curves:
            self._new_checkpoints.append(progress._replace(last_step=None))
        if progress.outcome == "training":
            self._training_seconds = progress.seconds
        else:
            self.abort()

    def _replay_step(self, progress: Progress, saved_model: Model, saved_step: int) -> None:
        if progress.step < saved_step:
            for change in saved_model.rate_changes:
                if change.epoch <= progress.epoch:
                    self._steering.learning_rate = change.learning_rate
            self._take_step()
        elif np.allclose(progress.parameters.W2, saved_model.parameters.W2, atol=1e-4):
            self.replay_target = None
        else:  # Another release or processor gives other weights, so the run ends with the saved ones.
            self.abort()

    def _is_out_of_time(self) -> bool:
        source = self.time_budget_source
        return source is not None and source.is_done and self._training_seconds >= source._training_seconds

    def _compute_delay(self, progress: Progress, controls: JobControls, now: float) -> float:
        if not controls.paced or controls.paused:
            return 0
        # Any change of controls restarts the schedule at this step, so a resumed run does not race ahead.
        if self._paced_start is None or self._paced_start[0] is not controls:
            self._paced_start = controls, now - _compute_due_time(progress.step, progress.steps)
        return self._paced_start[1] + _compute_due_time(progress.step + 1, progress.steps) - now


def _compute_due_time(step: int, step_count: int) -> float:
    """Return the second at which a paced run takes `step`. Early steps change most, and get most time."""
    fraction = (step / step_count) ** (1 / CURVE_SPACING_EXPONENT)
    return min(PACED_RUN_SECONDS * fraction, MAX_PACED_STEP_SECONDS * step)
