"""Compare training time with JAX, PyTorch and scikit-learn.

python -m benchmarks.training [--seeds 10]

Every run has a new process, and the runs of the implementations are interleaved. Requires Linux or macOS.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import threadpoolctl  # noqa: F401 (mnist_core imports it lazily, which would be timed)

from benchmarks.frameworks import TRAINER_FACTORIES, run_trainer
from mnist_core import PRESETS, Model, Settings, evaluate, load_mnist, network, train

FAST = PRESETS["fast"]
# The fastest known settings that average 98% validation accuracy without whitening.
RAW_PIXELS = replace(
    FAST, whitening=0, hidden_units=128, epochs=4, batch_size=128, learning_rate=0.2, init_scale=0.03
)
TO_99_PERCENT = replace(FAST, hidden_units=512, whitening=96, distortion=0.75, epochs=10, learning_rate=0.5)
ORIGINAL_EPOCHS = 20
MAX_SECONDARY_SEEDS = 5  # for every comparison after the first


class Measurement(NamedTuple):
    seconds: float
    accuracy: float
    peak_megabytes: float


type Benchmark = Callable[[int], Measurement]  # takes the seed


def get_peak_megabytes() -> float:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6


def measure_training(implementation: str, settings: Settings, seed: int) -> Measurement:
    """Digit Lab's time includes its curves and its final evaluation of both sets. The others only train."""
    data, settings = load_mnist(), replace(settings, seed=seed)
    trainer = None if implementation == "Digit Lab" else TRAINER_FACTORIES[implementation]()
    start_time = time.perf_counter()
    model = Model(run_trainer(trainer, data, settings)) if trainer else train(data, settings)
    seconds = time.perf_counter() - start_time
    accuracy = evaluate(model, data.test_images, data.test_labels).accuracy
    return Measurement(seconds, accuracy, get_peak_megabytes())


def measure_float64_training(seed: int) -> Measurement:
    """Train as the original script does: full-batch, with both sets and their scaled copies in float64."""
    data = load_mnist()
    unscaled_sets = [images.astype(float) for images in (data.train_images, data.test_images)]
    X, X_test = (images / 255 for images in unscaled_sets)
    Y = np.eye(10)[data.train_labels]
    initial = network.init_weights(784, 64, 0.01, np.random.RandomState(seed))
    parameters = network.Parameters(*(array.astype(float) for array in initial))
    start_time = time.perf_counter()
    for _ in range(ORIGINAL_EPOCHS):
        cache = network.forward_propagation(X, parameters)
        network.compute_cost(cache.A2, Y)
        gradients = network.backward_propagation(X, Y, cache, parameters.W2)
        parameters = network.update_parameters(parameters, gradients, 0.1)
    seconds = time.perf_counter() - start_time
    accuracy = float(np.mean(network.predict(X_test, parameters) == data.test_labels))
    return Measurement(seconds, accuracy, get_peak_megabytes())


def compare_benchmarks(title: str, benchmarks: dict[str, Benchmark], seed_count: int) -> None:
    """Print each benchmark's median time, also relative to the first benchmark's, accuracy and memory."""
    results: dict[str, list[Measurement]] = {name: [] for name in benchmarks}
    for seed in range(seed_count):
        for name, benchmark in benchmarks.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                results[name].append(executor.submit(benchmark, seed).result())
    print(f"\n{title}")
    reference_seconds = statistics.median(result.seconds for result in next(iter(results.values())))
    for name, measurements in results.items():
        durations, accuracies, peaks = zip(*measurements, strict=True)
        seconds = statistics.median(durations)
        timing = f"{seconds:6.2f} s {seconds / reference_seconds:5.1f}x"
        accuracy = f"mean {statistics.mean(accuracies):.2%}, worst {min(accuracies):.2%}"
        print(f"  {name:26} {timing}  {accuracy}  {max(peaks):6.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seed_count = parser.parse_args().seeds
    names, measure_digit_lab = ["Digit Lab", *TRAINER_FACTORIES], partial(measure_training, "Digit Lab")

    benchmarks = {"Digit Lab, fast": partial(measure_digit_lab, FAST)}
    benchmarks |= {f"{name}, raw pixels": partial(measure_training, name, RAW_PIXELS) for name in names}
    compare_benchmarks("To 98%", benchmarks, seed_count)

    seed_count = min(seed_count, MAX_SECONDARY_SEEDS)
    for title, settings in (
        ("The fast preset", FAST),
        ("The same without whitening", replace(FAST, whitening=0, learning_rate=0.3)),
    ):
        benchmarks = {name: partial(measure_training, name, settings) for name in names}
        compare_benchmarks(title, benchmarks, seed_count)
    for title, settings in (
        ("To 99%", TO_99_PERCENT),
        ("demo", PRESETS["demo"]),
        ("textbook", PRESETS["textbook"]),
    ):
        compare_benchmarks(title, {"Digit Lab": partial(measure_digit_lab, settings)}, seed_count)
    original = replace(PRESETS["original"], epochs=ORIGINAL_EPOCHS)
    benchmarks = {"Digit Lab": partial(measure_digit_lab, original), "float64": measure_float64_training}
    compare_benchmarks(f"{ORIGINAL_EPOCHS} epochs of the original", benchmarks, seed_count)


if __name__ == "__main__":
    main()
