"""Throughput, latency and memory of several workers on SQLite and PostgreSQL.

    python -m benchmarks.scale FOLDER

The first run fills FOLDER with both stores. Later runs only measure, on copies of them, which takes
a few minutes. PostgreSQL runs as "nobody" under root, and must be able to reach the folder.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import talk
from corecall import Memory
from corecall.memory.copy import copy
from corecall.memory.databases.location import connect
from tests.servers import PostgresServer, sql

SPAWN = multiprocessing.get_context("spawn")
MILLION = 1_000_000
TURNS_A_DAY = 10  # For each user, in the sizing.
PEAK = 3  # The busiest hour, over the day's average.


def ask(user, rng):
    question = talk.text("question", rng)
    start = time.perf_counter()
    context = user.context(question, budget=2000, session="today")
    elapsed = time.perf_counter() - start
    assert context.tokens > 500, "Nothing was recalled."
    return elapsed


def fill(file, users, messages):
    """Users take turns, a session at a time."""
    said = talk.pooled("many users")
    with talk.building(file) as memory:
        for day in range(messages // talk.SESSION):
            at = talk.START + timedelta(days=day)
            for number in range(users):
                session = list(islice(said, talk.SESSION))
                memory.user(f"user-{number}").add(session, session=f"day-{day}", at=at)
            print(f"Wrote {(day + 1) * talk.SESSION} messages for each user", flush=True)


def transfer(file, server):
    sql(server.url(), "DROP DATABASE IF EXISTS partial")
    sql(server.url(), "CREATE DATABASE partial")
    start = time.perf_counter()
    with (
        closing(connect(file, create=False)) as source,
        closing(connect(server.url("partial"), create=True)) as target,
    ):
        rows = copy(source, target)
    print(f"Copied and verified {rows['events']:,} events in {time.perf_counter() - start:.0f} s")
    sql(server.url("partial"), "VACUUM ANALYZE")
    sql(server.url(), "ALTER DATABASE partial RENAME TO filled")


@contextmanager
def fresh_copies(file, server):
    folder = file.parent / "run"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with Path(shutil.copy(file, folder)).open("rb") as copied:
        os.fsync(copied.fileno())  # Or the first timed write would wait for it.
    sql(server.url(), "DROP DATABASE IF EXISTS run")
    sql(server.url(), "CREATE DATABASE run TEMPLATE filled")
    sql(server.url(), "CHECKPOINT")
    yield {"SQLite": str(folder / file.name), "PostgreSQL": server.url("run")}
    shutil.rmtree(folder)
    sql(server.url(), "DROP DATABASE run")


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def cpu_seconds(server):
    """Of all its processes. Those that have ended count as the first one's children."""
    first = psutil.Process(int((server.data / "postmaster.pid").read_text().split()[0]))
    total = sum(first.cpu_times()[:4])
    for child in first.children():
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def percentiles(seconds):
    return " / ".join(f"{ms:.1f}" for ms in np.percentile(seconds, (50, 99)) * 1000)


def warm(stores, users):
    """The stores alternate, with the same users and questions, so that noise falls on both."""
    times = {name: [] for name in stores}
    with Memory(stores["SQLite"]) as sqlite, Memory(stores["PostgreSQL"]) as postgres:
        for turn in range(11):
            for number in range(min(users, 50)):
                pair = list(zip(stores, (sqlite, postgres), strict=True))
                # They share the counter's cache, so neither may always go second.
                for name, memory in pair if number % 2 else reversed(pair):
                    rng = random.Random(f"{turn} {number}")
                    elapsed = ask(memory.user(f"user-{number}"), rng)
                    times[name] += [elapsed] if turn else []
    for name, seconds in times.items():
        print(f"Warm context() on {name}, p50 / p99: {percentiles(seconds)} ms")
    print(f"Ratio of medians: {np.median(times['PostgreSQL']) / np.median(times['SQLite']):.2f}")


def serve_everyone(location, users):
    """One worker's memory after each quarter of the users."""
    rng, sizes = random.Random(1), []
    with Memory(location) as memory:
        for number in range(users):
            ask(memory.user(f"user-{number}"), rng)
            sizes.append(megabytes())
    return [round(max(sizes[: users * quarter // 4])) for quarter in (1, 2, 3, 4)]


def work(location, users, seconds, seed, together):
    """Turns for random users: a prompt, then a write of two messages that are embedded for real."""
    rng, contexts, adds, peak = random.Random(seed), [], [], 0
    messages = talk.fresh(seed)
    with Memory(location) as memory:
        ask(memory.user("user-0"), rng)  # Loads the model.
        together.wait()
        start, cpu = time.perf_counter(), time.process_time()
        while time.perf_counter() < start + seconds:
            user, said = memory.user(f"user-{rng.randrange(users)}"), list(islice(messages, 2))
            contexts.append(ask(user, rng))
            before = time.perf_counter()
            user.add(said, session="today")
            adds.append(time.perf_counter() - before)
            peak = max(peak, megabytes())
    # Closing finished the embedding, so both times include it.
    return contexts, adds, time.perf_counter() - start, time.process_time() - cpu, peak


def mix(name, location, workers, users, seconds):
    """Prints a row. Returns the number of turns, and the workers' CPU time for them."""
    with SPAWN.Manager() as shared, ProcessPoolExecutor(workers, SPAWN) as processes:
        together = shared.Barrier(workers, timeout=300)
        started = [
            processes.submit(work, location, users, seconds, f"{workers} {number}", together)
            for number in range(workers)
        ]
        contexts, adds, elapsed, cpu, peaks = zip(*(job.result() for job in started), strict=True)
    contexts, adds = np.concatenate(contexts), np.concatenate(adds)
    rate = (len(contexts) + len(adds)) / max(elapsed)
    cells = (name, workers, f"{rate:.0f}", percentiles(adds), percentiles(contexts))
    print("|", " | ".join(map(str, cells)), f"| {max(peaks):.0f} |", flush=True)
    return len(adds), sum(cpu)


def print_sizing(user_bytes, worker_seconds, server_seconds):
    """From the costs of one user and one turn on PostgreSQL."""
    turns = MILLION * TURNS_A_DAY * PEAK / 86_400
    print(f"Sizing for {MILLION:,} users, at a peak of {turns:.0f} turns a second:")
    print(f"Disk: {user_bytes / 1e3:.0f} kB a user, {user_bytes * MILLION / 1e9:.0f} GB")
    for name, seconds in (("Workers'", worker_seconds), ("PostgreSQL's", server_seconds)):
        print(f"{name} CPU: {seconds * 1000:.1f} ms a turn, {seconds * turns:.1f} cores")


def measure(file, server, seconds):
    with Memory(file, background=False) as memory:
        users, each = len(memory.users()), len(memory.user("user-0").history())
    [(size,)] = sql(server.url(), "SELECT pg_database_size('filled')")
    print(f"{users:,} users, {users * each:,} messages, {psutil.cpu_count()} cores")
    print(f"On disk: SQLite {file.stat().st_size / 1e6:.0f} MB, PostgreSQL {size / 1e6:.0f} MB")
    with fresh_copies(file, server) as stores:
        warm(stores, users)
        for name, location in stores.items():
            with ProcessPoolExecutor(1, SPAWN) as process:
                sizes = process.submit(serve_everyone, location, users).result()
            print(f"A worker's peak on {name} after each quarter of the users: {sizes} MB")
        print("| Store | Workers | Calls/s | add p50 / p99 ms | context p50 / p99 ms | MB each |")
        for workers in (1, 2, 4):
            mix("SQLite", stores["SQLite"], workers, users, seconds)
        before = cpu_seconds(server)
        rows = [mix("PostgreSQL", stores["PostgreSQL"], n, users, seconds) for n in (1, 2, 4)]
        turns, cpu = np.sum(rows, axis=0)
        print_sizing(size / users, cpu / turns, (cpu_seconds(server) - before) / turns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=200, help="for each user")
    parser.add_argument("--seconds", type=float, default=12, help="for each row of the table")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if not (file := folder / "filled.db").exists():
        fill(file, options.users, options.messages)
    with PostgresServer(folder / "postgres", settings=()) as server:  # Its defaults: fsync is on.
        if not sql(server.url(), "SELECT 1 FROM pg_database WHERE datname = 'filled'"):
            transfer(file, server)
        if options.seconds:
            measure(file, server, options.seconds)


if __name__ == "__main__":
    main()
