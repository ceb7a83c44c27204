"""Compare a sweep of 25 networks with scikit-learn's grid search, and with one JAX run to 98% accuracy.

python -m benchmarks.grid_search [--seeds 3]
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
lazy from joblib.externals.loky import get_reusable_executor
lazy from sklearn.model_selection import GridSearchCV, PredefinedSplit
lazy from sklearn.neural_network import MLPClassifier

from benchmarks.training import (
    FAST,
    RAW_PIXELS,
    Measurement,
    compare_benchmarks,
    get_peak_megabytes,
    measure_training,
)
from mnist_core import load_mnist, sweep
from mnist_core.parallel import WORKER_COUNT
from mnist_core.training.inputs import Inputs
from mnist_core.training.sweeps import DEFAULT_VALIDATION_FRACTION

HIDDEN_UNITS = [16, 32, 64, 128, 256]
LEARNING_RATES = [0.03, 0.1, 0.3, 0.5, 1.0]


def measure_sweep(seed: int) -> Measurement:
    data = load_mnist()
    start_time = time.perf_counter()
    result = sweep(data, replace(FAST, seed=seed), hidden_units=HIDDEN_UNITS, learning_rate=LEARNING_RATES)
    seconds = time.perf_counter() - start_time
    return Measurement(seconds, max(cell.mean or 0 for cell in result.cells), get_peak_megabytes())


def measure_grid_search(whitening: int, seed: int) -> Measurement:
    """Use the same grid, split, batch size, epochs and cores, but no rate schedule or label smoothing."""
    warnings.simplefilter("ignore")
    data = load_mnist()
    search = GridSearchCV(  # resolves the lazy imports before the timer starts
        MLPClassifier(
            solver="sgd", alpha=0, batch_size=FAST.batch_size, max_iter=FAST.epochs, random_state=seed
        ),
        {"hidden_layer_sizes": HIDDEN_UNITS, "learning_rate_init": LEARNING_RATES},
        n_jobs=WORKER_COUNT,
        refit=False,
    )
    start_time = time.perf_counter()
    inputs = Inputs(data, replace(FAST, validation=DEFAULT_VALIDATION_FRACTION, whitening=whitening))
    image_sets = inputs.train, inputs.evaluation_set
    search.cv = PredefinedSplit(np.repeat([-1, 0], list(map(len, image_sets))))
    X = np.vstack([image_set.get_inputs(slice(None)) for image_set in image_sets])
    search.fit(X, np.concatenate([image_set.labels for image_set in image_sets]))
    seconds = time.perf_counter() - start_time
    get_reusable_executor().shutdown(kill_workers=True)  # Idle workers would delay the exit by five minutes.
    return Measurement(seconds, search.best_score_, get_peak_megabytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    benchmarks = {
        "Digit Lab": measure_sweep,
        "JAX, one run to 98%": partial(measure_training, "JAX", RAW_PIXELS),
        "scikit-learn, whitened": partial(measure_grid_search, FAST.whitening),
        "scikit-learn, raw pixels": partial(measure_grid_search, 0),
    }
    title = "25 networks. A search reports its best validation accuracy, and JAX reports its test accuracy"
    compare_benchmarks(title, benchmarks, parser.parse_args().seeds)


if __name__ == "__main__":
    main()
