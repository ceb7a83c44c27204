"""Time `load_dataset` on MNIST's training CSV against the original script's `np.loadtxt`.

python -m benchmarks.loading [--rounds 3]

Every load runs in a separate process, so that its peak memory can be measured. Requires Linux or macOS.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
WRITE_CSV_CODE = """
from mnist_core.export import dataset_csv
data = mnist_core.load_mnist()
with open(path, "w", newline="") as file:
    file.write(dataset_csv(data.train_images[:{rows}], data.train_labels[:{rows}]))
"""
LOAD_DATASET_CODE = "load_dataset(path)"
LOADTXT_CODE = "np.loadtxt(path, delimiter=',', skiprows=1)"
HARNESS = """
import resource, sys, time
import numpy as np, mnist_core
from mnist_core.data.loading import load_dataset  # not lazy, so the import is not timed
path = sys.argv[1]
wall, cpu = time.perf_counter(), time.process_time()
{}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - wall, time.process_time() - cpu, peak / 1e6)
"""


def measure_code(code: str, path: Path) -> list[float]:
    """Run `code` in a subprocess, and return its wall seconds, CPU seconds and peak memory in MB."""
    output = subprocess.check_output([sys.executable, "-c", HARNESS.format(code), path], cwd=ROOT)
    return [float(value) for value in output.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as directory:
        full_path, small_path = Path(directory, "full.csv"), Path(directory, "tenth.csv")
        measure_code(WRITE_CSV_CODE.format(rows=60_000), full_path)
        measure_code(WRITE_CSV_CODE.format(rows=6_000), small_path)
        print(f"The full file has {full_path.stat().st_size / 1e6:.0f} MB. Medians of {rounds}:")
        cases = {
            "np.loadtxt, 60,000 rows": (LOADTXT_CODE, full_path),
            "load_dataset, 60,000 rows": (LOAD_DATASET_CODE, full_path),
            "load_dataset, 6,000 rows": (LOAD_DATASET_CODE, small_path),
        }
        results = [[measure_code(*case) for case in cases.values()] for _ in range(rounds)]

    medians = [list(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*results, strict=True)]
    for name, (wall, cpu, peak) in zip(cases, medians, strict=True):
        print(f"{name:26} {wall:5.2f} s {cpu:5.2f} CPU s {peak:5.0f} MB")
    loadtxt_seconds, full_seconds, small_seconds = (wall for wall, _, _ in medians)
    speedup, scaling = loadtxt_seconds / full_seconds, full_seconds / small_seconds
    print(f"{speedup:.1f} times as fast; ten times the rows take {scaling:.1f} times as long.")


if __name__ == "__main__":
    main()
