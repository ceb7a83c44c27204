"""A complete training run: set up the loop in `loop.py`, advance it, and record its curves and duration."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from mnist_core.dataset import Dataset
from mnist_core.errors import InputError
from mnist_core.model import MetricsRecord, Model, Outcome, RateChange
from mnist_core.network import PIXEL_COUNT, Parameters
from mnist_core.parallel import limit_blas_threads, prefetch_results
from mnist_core.settings import Settings
from mnist_core.training.batches import BatchLoader
from mnist_core.training.guards import wrap_user_functions
from mnist_core.training.inputs import Inputs, get_shared_inputs
from mnist_core.training.loop import (
    BUILTIN_FUNCTIONS,
    NetworkFunctions,
    Steering,
    TrainingInterruptedError,
    run_gradient_descent,
)
from mnist_core.training.metrics import CurveEvaluator, append_record, get_measured_steps
from mnist_core.training.step_report import StepReport, create_step_report
from mnist_core.training.whitening import Whitening


class Progress(NamedTuple):
    """An immutable snapshot of a run, which can be stored as a checkpoint."""

    settings: Settings
    trained_on: str
    whitening: Whitening | None
    steps: int
    parameters: Parameters  # for whitened inputs, if `whitening` is set
    step: int = 0
    curves: tuple[MetricsRecord, ...] = ()
    rate_changes: tuple[RateChange, ...] = ()
    seconds: float = 0.0
    outcome: Outcome = "training"
    last_step: StepReport | None = None
    dataset_name: str = ""
    code_name: str = ""

    def __repr__(self) -> str:
        return f"<Progress: step {self.step:,} of {self.steps:,}, epoch {self.epoch:.2f}, {self.outcome}>"

    @property
    def epoch(self) -> float:
        return self.step / (self.steps // self.settings.epochs)

    def model(self) -> Model:
        with limit_blas_threads():  # more threads would round differently
            parameters = self.whitening.fold(self.parameters) if self.whitening else self.parameters
        return Model(
            parameters,
            self.settings.activation,
            self.settings,
            self.curves,
            self.outcome,
            self.seconds,
            self.trained_on,
            self.rate_changes,
            dataset_name=self.dataset_name,
            code_name=self.code_name,
        )


class TrainingRun:
    """One run of the loop, without curves or timing. Use it under `limit_blas_threads`, and close it."""

    def __init__(
        self, inputs: Inputs, settings: Settings, network: NetworkFunctions, steering: Steering | None = None
    ) -> None:
        is_builtin = network == BUILTIN_FUNCTIONS
        network = network if is_builtin else wrap_user_functions(network)
        input_size = settings.whitening or PIXEL_COUNT
        rng = np.random.RandomState(settings.seed)  # the generator that the original script uses
        try:
            parameters = network.init_weights(input_size, settings.hidden_units, settings.init_scale, rng)
        except TrainingInterruptedError:
            raise InputError("init_weights returned weights that are NaN, infinite or too large") from None
        self._steering = steering or Steering(settings.learning_rate)
        self._base_rate = settings.learning_rate
        self._batches = BatchLoader(inputs, settings, allow_sparse=is_builtin)
        self._loop = run_gradient_descent(network, parameters, self._batches, settings, self._steering)
        progress = Progress(settings, inputs.description, inputs.whitening, len(self._batches), parameters)
        self.progress = progress._replace(dataset_name=inputs.name, code_name=network.author)

    def advance(self) -> None:
        """Update `progress` by one step, or set its `outcome` if the run has ended."""
        previous = self.progress
        if previous.step == previous.steps or self._steering.stop:
            outcome: Outcome = "finished" if previous.step == previous.steps else "stopped"
            self.progress = previous._replace(outcome=outcome)
            return
        try:
            parameters, batch, base_rate, rate = next(self._loop)
        except TrainingInterruptedError as error:
            self.progress = previous._replace(outcome=error.outcome)
            return
        rate_changes, report = previous.rate_changes, None
        if base_rate != self._base_rate:
            self._base_rate = base_rate
            rate_changes += (RateChange(previous.epoch, base_rate),)
        if self._steering.inspect:
            report = create_step_report(batch, previous.parameters, parameters, rate)
        self.progress = previous._replace(
            step=previous.step + 1, parameters=parameters, rate_changes=rate_changes, last_step=report
        )

    def close(self) -> None:
        self._batches.close()


def train(data: Dataset, settings: Settings, network: NetworkFunctions = BUILTIN_FUNCTIONS) -> Model:
    """Train to completion. If the run diverges, the model's `outcome` is "diverged"."""
    return deque(iter_measured_steps(data, settings, network), maxlen=1)[0].model()


def training_steps(
    data: Dataset,
    settings: Settings,
    steering: Steering | None = None,
    network: NetworkFunctions = BUILTIN_FUNCTIONS,
) -> Generator[Progress]:
    """Yield a Progress before the first step, after every step, and finally with the whole sets' metrics."""
    start_time, seconds = time.perf_counter(), 0.0
    with limit_blas_threads():  # never held across a yield, where it would affect the caller's code
        inputs = get_shared_inputs(data, settings)
        evaluator = CurveEvaluator(inputs, settings.activation)
        run = TrainingRun(inputs, settings, network, steering)
    curves: tuple[MetricsRecord, ...] = ()
    with closing(run):
        while True:
            progress = run.progress
            if _is_measured(progress):
                curves = append_record(curves, _measure(evaluator, progress))
            seconds += time.perf_counter() - start_time
            yield progress._replace(curves=curves, seconds=seconds)
            if progress.outcome != "training":
                return
            start_time = time.perf_counter()
            with limit_blas_threads():
                run.advance()


def iter_measured_steps(data: Dataset, settings: Settings, network: NetworkFunctions) -> Generator[Progress]:
    """Like `training_steps`, but yield only the steps that add a curve point, and allow no steering.

    It is faster, because the loop continues while other threads prepare batches and measure the curves.
    """

    def iter_snapshots() -> Iterator[Progress]:
        yield run.progress
        while run.progress.outcome == "training":
            with limit_blas_threads():
                run.advance()
            if _is_measured(run.progress):
                yield run.progress

    start_time = time.perf_counter()
    with limit_blas_threads():
        inputs = get_shared_inputs(data, settings)
        evaluator = CurveEvaluator(inputs, settings.activation)
        run = TrainingRun(inputs, settings, network)
        results = prefetch_results(
            lambda snapshot: (snapshot, _measure(evaluator, snapshot)), iter_snapshots()
        )
        curves: tuple[MetricsRecord, ...] = ()
        with closing(run), closing(results):
            for progress, record in results:
                curves = append_record(curves, record)
                yield progress._replace(curves=curves, seconds=time.perf_counter() - start_time)


def _is_measured(progress: Progress) -> bool:
    measured_steps = get_measured_steps(progress.steps, progress.settings.epochs)
    return progress.outcome != "training" or progress.step in measured_steps


def _measure(evaluator: CurveEvaluator, progress: Progress) -> MetricsRecord:
    return evaluator.measure(
        progress.parameters, progress.step, progress.epoch, progress.outcome == "training"
    )
