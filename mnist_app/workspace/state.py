"""Everything that one browser tab owns, and the values derived from it."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from mnist_app.workspace.canvas import Canvas
from mnist_app.workspace.labeled_drawings import LabeledDrawings
from mnist_app.workspace.room import Room
from mnist_app.workspace.run import Run
from mnist_app.workspace.sweep_job import SweepForm, SweepJob, SweepRun
from mnist_app.workspace.training_job import JobControls, TrainingJob
from mnist_core import PRESETS, Dataset, InputError, Model, Reading, Settings, load_mnist
from mnist_core.analysis.attribution import ablate_units
from mnist_core.dataset import MNIST_NAME
from mnist_core.recognition.glyph import Ink
from mnist_core.recognition.normalization import skip_normalization
from mnist_core.recognition.reading import read_ink
from mnist_core.recognition.strokes.ink import Stroke
from mnist_core.training.experiments import Experiment
from mnist_core.training.loop import BUILTIN_FUNCTIONS, NetworkFunctions
from mnist_core.training.presets import DEFAULT_PRESET
lazy from mnist_core.student import StudentCode

QUOTA_BYTES = 300_000_000  # for one workspace's models, datasets and room
GUARANTEED_BYTES = 20_000_000  # A workspace may hold this much even if others have used up the budget.

type Job = TrainingJob | SweepJob


def count_dataset_bytes(dataset: Dataset) -> int:
    return 0 if dataset.name == MNIST_NAME else dataset.train_images.nbytes + dataset.test_images.nbytes


class Tab(StrEnum):
    LAB = "Lab"
    INSIDE = "Inside"
    MISTAKES = "Mistakes"
    RUNS = "Runs"
    DATA = "Data"
    ROOM = "Room"


class InsideView(StrEnum):
    UNITS = "Hidden units"
    ATTRIBUTION = "Why this digit?"
    GRADIENT_STEP = "One learning step"


class RunsView(StrEnum):
    COMPARE = "Compare"
    SWEEP = "Sweep"
    EXPERIMENTS = "Experiments"


@dataclass(frozen=True)
class WorkspaceConfig:
    """What all workspaces on a server have in common."""

    builtin_runs: tuple[Run, ...]  # The pretrained model comes first.
    initial_run_id: int
    code: StudentCode | None  # from `serve --code`
    check_memory: Callable[[int], None]  # Raises InputError if that many more bytes exceed the budget.
    reservations: dict[object, int] = field(default_factory=dict)  # bytes for uploads that are being parsed

    @contextlib.contextmanager
    def reserve_memory(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that sets how many bytes the `with` block holds, or raises InputError."""
        token = object()

        def reserve(byte_count: int) -> None:
            self.reservations[token] = byte_count  # before the check, so that concurrent uploads see it
            if byte_count > GUARANTEED_BYTES:
                self.check_memory(0)

        try:
            yield reserve
        finally:
            self.reservations.pop(token, None)

    @property
    def pretrained_run(self) -> Run:
        return self.builtin_runs[0]

    @property
    def network(self) -> NetworkFunctions:
        return self.code.network if self.code else BUILTIN_FUNCTIONS

    @property
    def fixed_settings(self) -> dict[str, Any]:
        return dict(self.code.fixed_settings) if self.code else {}


@dataclass(frozen=True)
class Kiosk:
    idle_deadline: float | None = None  # when the next example starts; None restarts the idle timer
    is_demo: bool = False
    example: tuple[Stroke, ...] = ()  # strokes for the page to draw


class KeyedCache:
    """Keeps the latest derived value under each name. Successive states share one cache."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[object, Any]] = {}

    def get_or_compute[T](self, name: str, key: object, compute: Callable[[], T]) -> T:
        entry = self._entries.get(name)
        if entry is None or entry[0] != key:
            entry = self._entries[name] = key, compute()
        return entry[1]


@dataclass(frozen=True, eq=False, repr=False)
class WorkspaceState:
    config: WorkspaceConfig
    runs: tuple[Run, ...]  # built-in runs, then the user's, oldest first
    selected_run_id: int
    rewind_step: int | None = None
    disabled_units: frozenset[int] = frozenset()
    deleted_runs: tuple[Run, ...] = ()  # most recent last
    last_run_id: int = 0
    trained_count: int = 0  # numbers the default run names

    preset: str = DEFAULT_PRESET
    settings: Settings = PRESETS[DEFAULT_PRESET]  # the sliders' values
    full_speed: bool = False
    custom_dataset: Dataset | None = None
    labeled_drawings: LabeledDrawings = field(default_factory=LabeledDrawings)
    canvas: Canvas = field(default_factory=Canvas)

    experiment: Experiment | None = None
    experiment_run_ids: tuple[int, ...] = ()  # empty until the experiment starts
    last_experiment: Experiment | None = None  # where Next and Previous continue from
    sweep_form: SweepForm = field(default_factory=SweepForm)
    sweep: SweepRun | None = None
    room: Room | None = None
    kiosk: Kiosk | None = None

    tab: Tab = Tab.LAB
    inside_view: InsideView = InsideView.UNITS
    runs_view: RunsView = RunsView.COMPARE
    is_presenting: bool = False
    notification: str = ""
    save_error: str = ""  # why the last save failed
    selections: frozendict[type, tuple[Hashable, Any]] = field(default_factory=frozendict)

    client_id: str = ""  # identifies one load of the page
    acked_sequence: int = 0  # sequence number of that client's last applied command
    revision: int = 0
    cache: KeyedCache = field(default_factory=KeyedCache)

    @classmethod
    def create(cls, config: WorkspaceConfig) -> Self:
        notes = " ".join(config.code.notes) if config.code else ""
        return cls(config, config.builtin_runs, config.initial_run_id, notification=notes)

    def add_notification(self, message: str) -> Self:
        if message in self.notification:
            return self
        return replace(self, notification=f"{self.notification} {message}".strip())

    def dismiss_notification(self) -> Self:
        return replace(self, notification="") if self.notification else self

    def get_selection[T](self, selection_type: type[T], scope: Hashable) -> T:
        """Return a view's choices, such as a pair of digits. They reset to defaults when `scope` changes."""
        stored = self.selections.get(selection_type)
        return stored[1] if stored and stored[0] == scope else selection_type()

    def update_selection(self, selection_type: type[Any], scope: Hashable, **changes: Any) -> Self:
        selection = replace(self.get_selection(selection_type, scope), **changes)
        return replace(self, selections=self.selections | {selection_type: (scope, selection)})

    @property
    def tabs(self) -> list[Tab]:
        return [tab for tab in Tab if tab != Tab.ROOM or self.room]

    @property
    def has_work(self) -> bool:
        return bool(self.user_runs or self.labeled_drawings or self.sweep or self.room)

    @property
    def job_owners(self) -> list[Run | SweepRun]:
        return [*self.runs, *filter(None, [self.sweep])]

    @cached_property
    def jobs(self) -> dict[Job, JobControls]:
        """The jobs that have work for the scheduler."""
        return {owner.job: owner.controls for owner in self.job_owners if owner.job and owner.is_runnable}

    # Memory

    def count_bytes(self, include_reclaimable: bool = False) -> int:
        """Count the models, datasets and room. Checkpoints and deleted runs are reclaimable."""
        runs = self.retained_runs if include_reclaimable else self.user_runs
        datasets = {self.custom_dataset, *(run.custom_dataset for run in runs)}
        datasets.add(self.sweep.job.dataset if self.sweep and self.sweep.job else None)
        byte_count = sum(run.total_bytes if include_reclaimable else run.base_bytes for run in runs)
        byte_count += sum(count_dataset_bytes(dataset) for dataset in datasets if dataset)
        return byte_count + (self.room.rows.nbytes if self.room else 0)

    def check_memory(self, required_bytes: int) -> None:
        """Raise InputError unless this workspace may hold `required_bytes` more."""
        if (byte_count := self.count_bytes() + required_bytes) > QUOTA_BYTES:
            limit = f"{byte_count / 1e6:,.0f} MB, over the limit of {QUOTA_BYTES / 1e6:,.0f} MB"
            raise InputError(f"Your runs and data would take {limit}. Delete some runs first.")
        if byte_count > GUARANTEED_BYTES:
            self.config.check_memory(required_bytes)

    # Runs

    def find_run(self, run_id: int) -> Run | None:
        return next((run for run in self.runs if run.id == run_id), None)

    @property
    def user_runs(self) -> tuple[Run, ...]:
        return self.runs[len(self.config.builtin_runs) :]

    @property
    def retained_runs(self) -> tuple[Run, ...]:
        """The user's runs that are in memory, including those that can be undeleted."""
        return self.user_runs + self.deleted_runs

    @cached_property
    def run(self) -> Run:
        """The selected run."""
        return next(run for run in self.runs if run.id == self.selected_run_id)

    @property
    def experiment_runs(self) -> list[Run]:
        return [run for run in self.runs if run.id in self.experiment_run_ids]

    @property
    def displayed_runs(self) -> list[Run]:
        """The runs whose curves the Lab shows."""
        return self.experiment_runs or [self.run]

    @property
    def controlled_runs(self) -> list[Run]:
        """The runs that Pause, Step and Stop act on."""
        return [run for run in self.displayed_runs if run.is_active]

    @property
    def displayed_step(self) -> int:
        return self.run.step if self.rewind_step is None else self.run.find_checkpoint(self.rewind_step).step

    @property
    def full_model(self) -> Model:
        """The selected run's model at the displayed step, with all its units."""
        if self.rewind_step is None:
            return self.run.model
        checkpoint = self.run.find_checkpoint(self.rewind_step)
        return self.cache.get_or_compute("checkpoint", (self.run.id, checkpoint.step), checkpoint.model)

    @property
    def model(self) -> Model:
        """`full_model` without the disabled units. This is the model that reads the canvas."""
        key = self.full_model, self.disabled_units
        return self.cache.get_or_compute("model", key, lambda: ablate_units(*key))

    # Data and settings

    @property
    def dataset(self) -> Dataset:
        """The dataset for the next run."""
        return self.custom_dataset or load_mnist()

    def find_dataset(self, run: Run) -> Dataset | None:
        """Return the dataset that `run` was trained on, if it is loaded. An unnamed one counts as MNIST."""
        if run.custom_dataset or run.source.dataset_name in (MNIST_NAME, ""):
            return run.custom_dataset or load_mnist()
        return self.dataset if self.dataset.name == run.source.dataset_name else None

    @property
    def next_settings(self) -> Settings:
        """The sliders' values, overridden by those that the student's code fixes."""
        return replace(self.settings, **self.config.fixed_settings)

    # The canvas

    def detect_ink(self) -> tuple[Ink, str]:
        """Return the canvas's normalized ink, and an error message if it is unreadable."""
        content = self.canvas.visible_content
        return self.cache.get_or_compute("ink", content, content.detect_ink)

    def read_canvas(self, model: Model | None = None) -> Reading:
        ink, _ = self.detect_ink()
        return read_ink(model or self.model, ink if self.canvas.normalize else skip_normalization(ink))
