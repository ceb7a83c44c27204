"""Load test: 60 visitors all click Train within a minute while they draw, and 10 more pages run a sweep.

python -m benchmarks.class_training [--minutes 10] [--visitors 60]

The script starts its own server on loopback, and compares it with the same runs made in sequence from Python.
"""

import argparse
import asyncio
import random
import statistics
import time

from benchmarks.classroom import connect_client, print_progress, print_summary
from benchmarks.simulated_client import ClientMetrics, SimulatedClient
from mnist_app.workspace.sweep_job import SweepForm
from mnist_core import PRESETS, load_mnist, sweep, train
from mnist_core.training.presets import DEFAULT_PRESET
from tests.browser.driver import Server, run_server

VISITORS_PER_SWEEP = 6
STROKE_INTERVAL_SECONDS = 3
ARRIVAL_SECONDS, CLICK_WINDOW_SECONDS = 10, 60
REFERENCE_ROUNDS = 5


def measure_sequential_seconds(run_count: int, sweep_count: int) -> float:
    """All runs are identical, and so are all sweeps, so multiply the median durations by their counts."""
    dataset, run_seconds, sweep_seconds = load_mnist(), [], []
    for _ in range(REFERENCE_ROUNDS):
        run_seconds.append(train(dataset, PRESETS[DEFAULT_PRESET]).seconds)
        start_time = time.perf_counter()
        sweep(dataset, PRESETS["fast"], hidden_units=SweepForm().get_values("hidden_units", PRESETS["fast"]))
        sweep_seconds.append(time.perf_counter() - start_time)
    return run_count * statistics.median(run_seconds) + sweep_count * statistics.median(sweep_seconds)


async def run_class(
    server: Server, run_count: int, sweep_count: int, minutes: int, metrics: ClientMetrics
) -> list[float]:
    """Return the seconds from the start of the click window to the end of each run or sweep that finished."""
    start_time = time.monotonic() + ARRIVAL_SECONDS
    deadline, finish_seconds = start_time + 60 * minutes, []

    async def click_and_wait(client: SimulatedClient, request_type: str, button_key: str, part: str) -> None:
        await asyncio.sleep(start_time + random.uniform(0, CLICK_WINDOW_SECONDS) - time.monotonic())
        await client.request_rerun(request_type, button_key=button_key)
        if client.view_model["pollIntervalSeconds"] is None:
            metrics.errors.append(f"{request_type} was refused")
        while time.monotonic() < deadline:
            if client.view_model[part] and client.view_model[part]["status"].startswith("Finished"):
                return finish_seconds.append(time.monotonic() - start_time)
            await asyncio.sleep(0.5)

    async def simulate_visitor(is_sweep: bool) -> None:
        await asyncio.sleep(random.uniform(0, ARRIVAL_SECONDS))
        async with connect_client(server, metrics, "tab=runs" if is_sweep else "") as client:
            if is_sweep:
                await client.select_view("Sweep")
                tasks = [click_and_wait(client, "start a sweep", "start_sweep", "sweepChart")]
            else:
                tasks = [click_and_wait(client, "Train", "train", "timeline")]
                tasks.append(client.draw_strokes(deadline, STROKE_INTERVAL_SECONDS))
            await asyncio.gather(client.poll_server(deadline, should_train=False), *tasks)

    visitors = map(simulate_visitor, [False] * run_count + [True] * sweep_count)
    await asyncio.gather(print_progress(server, minutes, metrics), *visitors)
    return finish_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, choices=range(1, 31), metavar="1-30")
    parser.add_argument("--visitors", type=int, default=60)
    options, metrics = parser.parse_args(), ClientMetrics()
    run_count, sweep_count = options.visitors, options.visitors // VISITORS_PER_SWEEP
    sequential_seconds = measure_sequential_seconds(run_count, sweep_count)
    print(f"{run_count} runs and {sweep_count} sweeps in sequence: {sequential_seconds:.0f} s", flush=True)
    with run_server() as server:
        finish_seconds = asyncio.run(run_class(server, run_count, sweep_count, options.minutes, metrics))
        print_summary(metrics, server.read_log())
    last_seconds = max(finish_seconds, default=float("nan"))
    print(f"{len(finish_seconds)} of {run_count + sweep_count} finished, the last after {last_seconds:.0f} s")
    print(f"That is {last_seconds / sequential_seconds:.2f} times as long as in sequence")


if __name__ == "__main__":
    main()
