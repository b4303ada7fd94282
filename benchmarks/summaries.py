"""Times summaries of one long session: python benchmarks/summaries.py [MESSAGES ...]

The messages are generated, about 35 tokens each. Times are of this thread's CPU, in milliseconds.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from corecall.compression.summarizer import Summarizer
from corecall.compression.tokens import load_counter
from corecall.memory.databases.sqlite import SQLite
from corecall.memory.records.base import Message
from corecall.memory.store import Store

BUDGET = 500
STREAM = "user:bench"


def message(number: int) -> Message:
    chance = random.Random(number)
    tool, place = ("".join(chance.choices("abdeiklmnorstu", k=6)) for _ in range(2))
    text = (
        f"Thanks, that makes sense to me. We moved the {tool} service to {place.title()} "
        f"after {chance.randrange(90)} failed runs. What do you think we should try next?"
    )
    body = {"role": ("user", "assistant")[number % 2], "content": text}
    return Message(session="s", at=datetime.now(UTC), body=body)


def cost(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return 1000 * (time.thread_time() - start)


def measure(store: Store, size: int) -> list[float]:
    count, summarizer, cursor = load_counter(), Summarizer(store), 0
    count("Loads the vocabulary.")

    def add(numbers: range) -> None:
        with store.write(STREAM) as draft:
            for number in numbers:
                draft.put(message(number))

    def catch_up() -> None:
        nonlocal cursor
        while cursor < (view := store.view(STREAM)).version:
            cursor = summarizer.step(view, cursor)

    def summary(using: Summarizer) -> float:
        view = store.view(STREAM)
        return cost(lambda: using.summarize(view, "s", budget=BUDGET, count=count, before=before))

    add(range(size))
    before = store.view(STREAM).read(Message, newest_first=True, limit=10)[-1]
    behind = statistics.median(summary(Summarizer(store)) for _ in range(5))
    job = cost(catch_up) / size
    first = statistics.median(summary(Summarizer(store)) for _ in range(5))
    turns = []
    for number in range(size, size + 50):
        add(range(number, number + 1))
        catch_up()
        turns.append(summary(summarizer))
    return [statistics.median(turns), first, behind, job]


def main() -> None:
    print("| Messages | Next turn | Window moved | Job not started | Job, per message |")
    for size in map(int, sys.argv[1:] or ["500", "5000", "50000"]):
        with TemporaryDirectory() as folder:
            store = Store(SQLite(Path(folder) / "memory.db", create=True))
            print(f"| {size:,} |", " | ".join(f"{ms:.2f}" for ms in measure(store, size)), "|")
            store.database.close()


if __name__ == "__main__":
    main()
