"""Load test: 50 simulated visitors each draw one stroke per second, while 5 of them train.

python -m benchmarks.classroom [--minutes 10] [--visitors 50]

The script starts its own server on loopback. Visitors disconnect and are replaced throughout the test.
"""

import argparse
import asyncio
import contextlib
import math
import random
import time
from collections.abc import AsyncIterator

import numpy as np
import psutil
from websockets.asyncio.client import connect

from benchmarks.simulated_client import ClientMetrics, SimulatedClient
from tests.browser.driver import Server, run_server

VISITORS_PER_TRAINER = 10  # One visitor in this many trains continuously.
MAX_SIMULTANEOUS_STARTS = 10
SESSION_SECONDS_RANGE = (40, 80)
RAMP_UP_SECONDS = 10


@contextlib.asynccontextmanager
async def connect_client(
    server: Server, metrics: ClientMetrics, query: str = ""
) -> AsyncIterator[SimulatedClient]:
    url = server.url.replace("http", "ws")
    async with (
        connect(f"{url}/_stcore/stream", proxy=None) as streamlit_socket,
        connect(f"{url}/api/pen", proxy=None) as pen_socket,
    ):
        client = SimulatedClient(streamlit_socket, pen_socket, metrics)
        await client.load_page(query)
        yield client


async def measure_simultaneous_starts(server: Server, client_count: int) -> None:
    async def train_until_first_step(client: SimulatedClient) -> None:
        await client.request_rerun("Train", button_key="train")
        while not client.view_model["timeline"]["latestStep"]:
            await asyncio.sleep(client.view_model["pollIntervalSeconds"] or 1)
            await client.send_message("progress poll")

    async with contextlib.AsyncExitStack() as stack, asyncio.timeout(60):
        clients = [
            await stack.enter_async_context(connect_client(server, ClientMetrics()))
            for _ in range(client_count)
        ]
        start_time = time.monotonic()
        await asyncio.gather(*map(train_until_first_step, clients))
        seconds = time.monotonic() - start_time
        print(f"{client_count} click Train simultaneously: all have a first step after {seconds:.1f} s")


async def run_load_test(server: Server, visitor_count: int, minutes: int, metrics: ClientMetrics) -> None:
    deadline = time.monotonic() + 60 * minutes
    trainer_count = math.ceil(visitor_count / VISITORS_PER_TRAINER)

    async def run_sessions(visitor_index: int) -> None:
        await asyncio.sleep(random.uniform(0, RAMP_UP_SECONDS))
        while time.monotonic() < deadline:
            end_time = min(deadline, time.monotonic() + random.uniform(*SESSION_SECONDS_RANGE))
            async with connect_client(server, metrics) as client:
                polling = client.poll_server(end_time, should_train=visitor_index < trainer_count)
                await asyncio.gather(client.draw_strokes(end_time), polling)

    await asyncio.gather(print_progress(server, minutes, metrics), *map(run_sessions, range(visitor_count)))


async def print_progress(server: Server, minutes: int, metrics: ClientMetrics) -> None:
    process = psutil.Process(server.pid)
    for minute in range(1, minutes + 1):
        initial_count, peak_bytes = len(metrics.latencies["pen-up"]), 0
        for _ in range(60):
            await asyncio.sleep(1)
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        latencies = metrics.latencies["pen-up"][initial_count:]
        summary = f"{len(latencies)} strokes, p95 {1000 * np.percentile(latencies, 95):.0f} ms"
        print(f"minute {minute}: {summary}, {peak_bytes / 1e6:.0f} MB", flush=True)


def print_summary(metrics: ClientMetrics, server_log: str) -> None:
    all_latencies = np.concatenate(list(metrics.latencies.values()))
    for request_type, latencies in (metrics.latencies | {"all": all_latencies}).items():
        median, p95 = 1000 * np.percentile(latencies, [50, 95])
        print(
            f"{request_type:26} {len(latencies):7,} round trips, median {median:4.0f} ms, p95 {p95:4.0f} ms"
        )
    summary = f"Errors: {len(metrics.errors)} on pages, {server_log.count('Traceback')} in the server's log"
    print(summary, *set(metrics.errors), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, choices=range(1, 31), metavar="1-30")
    parser.add_argument("--visitors", type=int, default=50)
    options, metrics = parser.parse_args(), ClientMetrics()
    with run_server() as server:
        asyncio.run(measure_simultaneous_starts(server, min(options.visitors, MAX_SIMULTANEOUS_STARTS)))
        server_log = server.read_log()
    with run_server() as server:
        asyncio.run(run_load_test(server, options.visitors, options.minutes, metrics))
        server_log += server.read_log()

    print_summary(metrics, server_log)


if __name__ == "__main__":
    main()
