"""Grid search: train a network for every combination of setting values, and compare validation accuracy."""

import itertools
import math
import numbers
import statistics
import sys
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from copy import replace
from dataclasses import dataclass
from typing import Any, NamedTuple

lazy from tqdm import tqdm

from mnist_core.dataset import Dataset
from mnist_core.display import NotebookDisplay
from mnist_core.errors import InputError
from mnist_core.parallel import limit_blas_threads
from mnist_core.settings import SETTING_SPECS, Settings, SettingValue
from mnist_core.training.inputs import Inputs, get_shared_inputs
from mnist_core.training.loop import BUILTIN_FUNCTIONS, NetworkFunctions
from mnist_core.training.metrics import evaluate_parameters
from mnist_core.training.trainer import TrainingRun

MAX_SWEEP_NETWORKS = 200  # combinations times seeds
DEFAULT_VALIDATION_FRACTION = 0.1  # the validation fraction that is used if `settings.validation` is 0
TIME_SLICE_SECONDS = 0.02  # between snapshots; shorter slices stop sooner, longer slices have less overhead


class SweepCell(NamedTuple):
    """The validation accuracy of one combination, over its seeds that did not diverge (None if none)."""

    values: dict[str, SettingValue]
    settings: Settings  # with the first seed
    mean: float | None
    lowest: float | None
    highest: float | None
    trained: int  # the number of completed seeds
    diverged: int  # the number of those that diverged


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(NotebookDisplay):
    """An immutable snapshot of a sweep. The last snapshot is its result."""

    settings: Settings  # common to all networks; `validation` is above 0
    vary: dict[str, list[SettingValue]]
    seeds: int
    # One row per completed network: the varied settings, `seed`, `validation_accuracy`, `validation_cost`
    # and `diverged`. The accuracy and cost of a diverged network are None.
    rows: tuple[dict[str, Any], ...] = ()
    fraction_done: float = 0.0

    @property
    def combinations(self) -> list[dict[str, SettingValue]]:
        products = itertools.product(*self.vary.values())
        return [dict(zip(self.vary, values, strict=True)) for values in products]

    @property
    def network_count(self) -> int:
        return math.prod(map(len, self.vary.values())) * self.seeds

    @property
    def cells(self) -> list[SweepCell]:
        """All combinations, completed or not. The last setting in `vary` changes fastest."""
        rows_by_values: dict[tuple[SettingValue, ...], list[dict[str, Any]]] = {}
        for row in self.rows:
            rows_by_values.setdefault(tuple(row[name] for name in self.vary), []).append(row)
        cells = []
        for values in self.combinations:
            rows = rows_by_values.get(tuple(values.values()), [])
            scores = [row["validation_accuracy"] for row in rows if not row["diverged"]]
            mean, low, high = (reduce(scores) if scores else None for reduce in (statistics.fmean, min, max))
            settings = _override_settings(self.settings, values)
            cells.append(SweepCell(values, settings, mean, low, high, len(rows), len(rows) - len(scores)))
        return cells

    @property
    def best(self) -> Settings | None:
        """The combination with the highest mean accuracy, among those for which no seed diverged."""
        candidates = [cell for cell in self.cells if cell.trained and not cell.diverged]
        return max(candidates, key=lambda cell: cell.mean or 0).settings if candidates else None

    def __repr__(self) -> str:
        best = self.best
        table = [[*self.vary, "validation accuracy"]]
        for cell in self.cells:
            marker = "  best" if cell.settings == best else ""
            table.append([*map(str, cell.values.values()), _format_accuracy(cell) + marker])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in table)


def _override_settings(settings: Settings, values: Mapping[str, Any]) -> Settings:
    return replace(settings, **values)


def _format_accuracy(cell: SweepCell) -> str:
    if cell.mean is None:
        return "diverged" if cell.diverged else "not trained"
    range_text = f" ({cell.lowest:.2%} to {cell.highest:.2%})" if cell.trained - cell.diverged > 1 else ""
    diverged_text = f", {cell.diverged} of {cell.trained} diverged" if cell.diverged else ""
    return f"{cell.mean:.2%}{range_text}{diverged_text}"


def sweep(
    data: Dataset,
    settings: Settings,
    *,
    seeds: int = 1,
    network: NetworkFunctions = BUILTIN_FUNCTIONS,
    **vary: Iterable[SettingValue],
) -> Sweep:
    """Train every combination, as in `sweep(data, settings, hidden_units=[16, 64], epochs=[1, 2])`."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_interactive = is_notebook or (sys.stderr and sys.stderr.isatty())  # a log file gets no progress bar
    bar_format = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
    with limit_blas_threads(), closing(iter_sweep_progress(data, settings, vary, seeds, network)) as states:
        state = next(states)
        with tqdm(total=1, bar_format=bar_format, leave=False, disable=not is_interactive) as bar:
            for state in states:
                bar.set_description_str(f"{len(state.rows)} of {state.network_count} networks", refresh=False)
                bar.update(state.fraction_done - bar.n)
    return state


def plan_sweep(settings: Settings, vary: Mapping[str, Iterable[SettingValue]], seeds: int = 1) -> Sweep:
    """Return a Sweep with no rows, or raise an InputError if the arguments are invalid."""
    if not isinstance(seeds, numbers.Integral) or isinstance(seeds, bool) or seeds < 1:
        raise InputError(f"seeds must be a whole number from 1 to {MAX_SWEEP_NETWORKS}, not {seeds!r:.40}")
    if not vary:
        raise InputError("a sweep needs a setting to vary, such as hidden_units")
    settings = replace(settings, validation=settings.validation or DEFAULT_VALIDATION_FRACTION)
    plan = Sweep(settings, {name: _validate_values(settings, name, vary[name]) for name in vary}, int(seeds))
    if (count := plan.network_count) > MAX_SWEEP_NETWORKS:
        raise InputError(f"the sweep has {count:,} networks, but may train at most {MAX_SWEEP_NETWORKS}")
    return plan


def _validate_values(settings: Settings, name: str, values: Iterable[SettingValue]) -> list[SettingValue]:
    """Return the distinct `values`, converted to the type of the setting `name`."""
    if name == "seed":
        raise InputError("seed cannot be varied: set the number of seeds instead")
    if name == "validation":
        raise InputError("validation cannot be varied: every network must be scored on the same images")
    if name not in SETTING_SPECS:
        raise InputError(f"there is no setting called {name[:40]!r}")
    is_iterable = isinstance(values, Iterable) and not isinstance(values, str)
    candidates = list(itertools.islice(values, MAX_SWEEP_NETWORKS + 1)) if is_iterable else []
    if not candidates:
        raise InputError(f"{name} needs a list of values to try, not {values!r:.40}")
    if len(candidates) > MAX_SWEEP_NETWORKS:
        raise InputError(f"{name} has too many values: a sweep trains at most {MAX_SWEEP_NETWORKS} networks")
    converted = (getattr(_override_settings(settings, {name: value}), name) for value in candidates)
    return list(dict.fromkeys(converted))


def iter_sweep_progress(
    data: Dataset,
    settings: Settings,
    vary: Mapping[str, Iterable[SettingValue]],
    seeds: int = 1,
    network: NetworkFunctions = BUILTIN_FUNCTIONS,
) -> Generator[Sweep]:
    """Yield the sweep before any training, and after every time slice. The last has `fraction_done` 1."""
    state = plan_sweep(settings, vary, seeds)
    yield state
    for group in _group_by_inputs(state):
        with limit_blas_threads():
            inputs = get_shared_inputs(data, _override_settings(state.settings, group[0]))
            inputs.evaluation_set.cache_whitened()
        for values in group:
            with limit_blas_threads():
                run = TrainingRun(inputs, _override_settings(state.settings, values), network)
            with closing(run):
                while _run_time_slice(run):
                    run_fraction = run.progress.step / (run.progress.steps + 1)
                    yield replace(state, fraction_done=(len(state.rows) + run_fraction) / state.network_count)
            rows = (*state.rows, values | _evaluate_run(run, inputs))
            state = replace(state, rows=rows, fraction_done=len(rows) / state.network_count)
            yield state


def _group_by_inputs(plan: Sweep) -> Iterable[list[dict[str, SettingValue]]]:
    """Return the varied settings and seed of every network, in groups that can share one `Inputs`."""
    groups: dict[tuple[SettingValue | None, ...], list[dict[str, SettingValue]]] = {}
    for offset, values in itertools.product(range(plan.seeds), plan.combinations):
        key = tuple(map(values.get, Inputs.SETTING_NAMES))
        groups.setdefault(key, []).append(values | {"seed": (plan.settings.seed + offset) % 2**32})
    return groups.values()


def _run_time_slice(run: TrainingRun) -> bool:
    """Advance `run` for TIME_SLICE_SECONDS, and return whether it is still training."""
    deadline = time.perf_counter() + TIME_SLICE_SECONDS
    with limit_blas_threads():
        while run.progress.outcome == "training":
            run.advance()
            if time.perf_counter() > deadline:
                break
    return run.progress.outcome == "training"


def _evaluate_run(run: TrainingRun, inputs: Inputs) -> dict[str, Any]:
    if run.progress.outcome == "diverged":
        return {"validation_accuracy": None, "validation_cost": None, "diverged": True}
    result = evaluate_parameters(
        inputs.evaluation_set, run.progress.parameters, run.progress.settings.activation
    )
    return {"validation_accuracy": result.accuracy, "validation_cost": result.cost, "diverged": False}
