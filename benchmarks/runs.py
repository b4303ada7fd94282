"""Measures how long a run takes to resume, and to take a step, as its log grows.

    python benchmarks/runs.py [--steps 100 1000 5000] [--db URL]

Each resume is timed on a newly opened store, one step short of a snapshot: the worst case.
"""

import argparse
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from pydantic import BaseModel

from corecall import Memory
from corecall.runs import Run
from corecall.runs.log import SNAPSHOT_STEPS

REPEATS = 21


class Count(BaseModel):
    total: int = 0


class Answered(BaseModel):
    text: str


class Ask(BaseModel):
    number: int


def count(state: Count, event: Answered) -> tuple[Count, list[Ask]]:
    return Count(total=state.total + 1), [Ask(number=state.total)]


def endless(memory: Memory, user: str) -> Run[Count]:
    return Run(
        memory.user(user),
        "endless",
        initial=Count(),
        reducer=count,
        events=[Answered],
        handlers={Ask: lambda effect, key: Answered(text="result " * 30)},
    )


def grow(location: str, user: str, steps: int) -> None:
    with Memory(location) as memory:
        run = endless(memory, user)
        run.start(Answered(text="go"))
        run.drive(limit=steps - 1)


def one_step(run: Run[Count]) -> float:
    began = time.perf_counter()
    run.drive(limit=1)
    return (time.perf_counter() - began) * 1000


def resume(location: str, user: str, steps: int) -> float:
    with Memory(location) as memory:
        began = time.perf_counter()
        state = endless(memory, user).state()
        elapsed = time.perf_counter() - began
    assert state.total == steps
    return elapsed * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 1000, 5000])
    parser.add_argument("--db", help="a store to use in place of a temporary file")
    options = parser.parse_args()
    sizes = sorted({n + -n % SNAPSHOT_STEPS - 1 for n in options.steps})
    users = {steps: f"benchmark-{uuid.uuid4()}" for steps in sizes}
    with tempfile.TemporaryDirectory() as folder:
        location = options.db or str(Path(folder) / "memory.db")
        for steps, user in users.items():
            grow(location, user, steps)
        # The sizes take turns, so that other load on the machine falls on all alike.
        rounds = [[resume(location, users[n], n) for n in sizes] for _ in range(REPEATS)]
        with Memory(location) as memory:
            runs = [endless(memory, user) for user in users.values()]
            turns = [[one_step(run) for run in runs] for _ in range(REPEATS)]
            for user in users.values():
                memory.user(user).erase()
    print("| Steps in the log | Resume, ms | One step, ms |\n| --- | --- | --- |")
    for column, steps in enumerate(sizes):
        resumed, step = (statistics.median(row[column] for row in t) for t in (rounds, turns))
        print(f"| {steps:,} | {resumed:.1f} | {step:.1f} |")


if __name__ == "__main__":
    main()
