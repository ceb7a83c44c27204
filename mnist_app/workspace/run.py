"""An entry in the model list: a built-in, uploaded, fine-tuned or trained model."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from mnist_app.workspace.labeled_drawings import LabeledDrawings
from mnist_app.workspace.training_job import JobControls, TrainingJob
from mnist_core import Dataset, Model
from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT
from mnist_core.training.trainer import Progress


class RunStatus(StrEnum):
    TRAINING = "Training"
    PAUSED = "Paused"
    FINISHED = "Finished"
    STOPPED = "Stopped"
    DIVERGED = "Diverged"


class FineTuneRecord(NamedTuple):
    parent_id: int
    drawings: LabeledDrawings  # includes those of earlier fine-tunings of the parent
    accuracy_before: float
    accuracy_after: float
    parent_model: Model | None = None  # for Undo, since the parent may change or be deleted
    previous_label: int | None = None  # what the newest drawing was labeled before, if it was


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    source: Model | Progress  # A `Progress` during training, since converting one takes a matrix product.
    step: int
    id: int = 0  # negative for a built-in run, and 0 until the run is added to a workspace
    color: str = ""
    is_plotted: bool = True
    from_experiment: bool = False
    custom_dataset: Dataset | None = None  # None for MNIST, or if the dataset is no longer loaded
    fine_tuning: FineTuneRecord | None = None
    revealed_accuracy: float | None = None  # test accuracy of a run with validation, once requested
    step_count: int = 0  # planned steps, if it was trained in this process
    checkpoints: tuple[Progress, ...] = ()
    job: TrainingJob | None = None  # None once training has ended
    controls: JobControls = field(default_factory=JobControls)
    completed_steps: int = 0  # counts towards `controls.requested_steps`
    queue_position: int = 0  # from 1, while the job waits for memory
    is_suspended: bool = False  # paused with its memory released, until it is resumed

    @classmethod
    def from_model(cls, name: str, model: Model) -> Run:
        """Create a run that has ended. A model that was saved during training counts as stopped."""
        model = replace(model, outcome="stopped") if model.outcome == "training" else model
        return cls(name, model, model.curves[-1].step if model.curves else 0)

    @cached_property
    def model(self) -> Model:
        return self.source if isinstance(self.source, Model) else self.source.model()

    @property
    def is_builtin(self) -> bool:
        return self.id < 0

    @property
    def is_initializing(self) -> bool:
        """Whether `source` is still a placeholder, because the job has not computed its first weights."""
        return self.job is not None and not self.source.curves

    @property
    def is_active(self) -> bool:
        """False as soon as Stop is pressed, although the job still has to run the final evaluation."""
        return self.job is not None and not self.controls.stopping

    @property
    def is_runnable(self) -> bool:
        if self.job is None:
            return False
        must_catch_up = isinstance(self.source, Model) and not self.is_suspended
        if self.controls.stopping or must_catch_up or self.step == self.step_count > 0:
            return True
        has_pending_step = self.completed_steps < self.controls.requested_steps
        return not self.job.is_blocked and (has_pending_step or not self.controls.paused)

    @property
    def status(self) -> RunStatus:
        if self.is_active:
            return RunStatus.PAUSED if self.controls.paused else RunStatus.TRAINING
        return RunStatus.STOPPED if self.job else RunStatus(self.source.outcome.capitalize())

    @property
    def base_bytes(self) -> int:
        """Memory held, excluding the dataset, the checkpoints and the job."""
        parameter_count = (PIXEL_COUNT + 1 + DIGIT_COUNT) * self.source.parameters.b1.size + DIGIT_COUNT
        return 4 * parameter_count * (2 if self.fine_tuning else 1)  # A fine-tuned run keeps its parent too.

    @property
    def bytes_per_checkpoint(self) -> int:
        return sum(array.nbytes for array in self.checkpoints[0].parameters) if self.checkpoints else 0

    @property
    def total_bytes(self) -> int:
        return self.base_bytes + len(self.checkpoints) * self.bytes_per_checkpoint

    def find_checkpoint(self, step: int) -> Progress:
        return min(self.checkpoints, key=lambda checkpoint: abs(checkpoint.step - step))
