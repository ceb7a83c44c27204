"""A hyperparameter sweep in the app: its form, its job and its published result."""

from dataclasses import dataclass, field

from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.training_job import JobControls
from mnist_core import Dataset, Settings
from mnist_core.settings import SETTING_SPECS, SettingValue
from mnist_core.training.loop import NetworkFunctions
from mnist_core.training.memory_estimate import estimate_run_bytes, estimate_shared_inputs
from mnist_core.training.sweeps import Sweep, iter_sweep_progress

FROM_SLIDERS = "sliders"  # a value of `SweepForm.base`
DEFAULT_RANGE_LENGTH = 5  # slider positions, centered on the setting's current value


@dataclass(frozen=True)
class SweepForm:
    first_setting: str = "hidden_units"
    second_setting: str = ""
    seeds: int = 1
    base: str = ""  # source of the other settings: a preset's name, FROM_SLIDERS, or "" for the default
    ranges: frozendict[str, tuple[SettingValue, SettingValue]] = frozendict(hidden_units=(16, 256))

    def get_values(self, name: str, base_settings: Settings) -> list[SettingValue]:
        """Return every slider position in the range of the setting `name`."""
        values = list(SETTING_SPECS[name].slider_values)
        if SETTING_SPECS[name].value_type is str:
            return values
        if name in self.ranges:
            return [value for value in values if self.ranges[name][0] <= value <= self.ranges[name][1]]
        start = sum(value < getattr(base_settings, name) for value in values) - DEFAULT_RANGE_LENGTH // 2
        start = max(0, min(start, len(values) - DEFAULT_RANGE_LENGTH))
        return values[start : start + DEFAULT_RANGE_LENGTH]


class SweepJob:
    """Has the same interface for the scheduler as `TrainingJob`."""

    def __init__(self, plan: Sweep, dataset: Dataset, network: NetworkFunctions) -> None:
        self.progress, self.dataset, self.is_done, self.is_started = plan, dataset, False, False
        self._steps = iter_sweep_progress(dataset, plan.settings, plan.vary, plan.seeds, network)
        all_settings = [cell.settings for cell in plan.cells]  # It trains one network at a time.
        self.own_bytes = max(estimate_run_bytes(dataset, settings) for settings in all_settings)
        inputs = [estimate_shared_inputs(dataset, settings) for settings in all_settings]
        self.shared_inputs = dict([max(inputs, key=lambda entry: entry[1])])

    def advance(self, controls: JobControls, now: float) -> float | None:
        if controls.stopping or len(self.progress.rows) == self.progress.network_count:
            self.abort()
            return None
        self.progress = next(self._steps)
        return 0.0

    def interrupt(self) -> None:
        """Do nothing: `advance` returns within a few steps anyway."""

    def abort(self) -> None:
        self.is_done = True
        self._steps.close()


@dataclass(frozen=True, eq=False)
class SweepRun:
    result: Sweep
    dataset_name: str
    code_name: str
    job: SweepJob | None = None  # None once the sweep has ended
    controls: JobControls = field(default_factory=JobControls)
    queue_position: int = 0

    @property
    def is_runnable(self) -> bool:
        return self.job is not None

    @property
    def status(self) -> RunStatus:
        if len(self.result.rows) == self.result.network_count:
            return RunStatus.FINISHED
        return RunStatus.TRAINING if self.job and not self.controls.stopping else RunStatus.STOPPED
