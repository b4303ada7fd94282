"""Corecall's speed against its targets, side by side with mem0, MemPalace and plain Chroma.

    pip install mem0ai mempalace sentence-transformers
    python -m benchmarks.speed --keep stores          # every row
    python -m benchmarks.speed --keep stores growth   # some rows
    python -m benchmarks.speed --recall locomo10.json peers

Prints Markdown, and exits with 1 if a target is missed. docs/reference/results.md has the method.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks import talk
from benchmarks.loops import PEERS, CorecallLoop, Loop, PeerLoop, Remote, timed
from benchmarks.peers import MemPalace
from corecall import Memory, bench
from corecall.retrieval.embedders import OnnxEmbedder

# Rounds that one system runs before the next has its turn: enough for background work to start.
BLOCK = 150
INGESTED = 1000
REPEATS = 5
LABELS = {
    "600": "Corecall, about 600 messages",
    "mem0": "mem0, about 600",
    "mempalace": "MemPalace, about 600",
    "chroma": "Chroma and sentence-transformers, about 600",
    "1k": "Corecall, 1,000",
    "crowd": "Corecall, 1,000, with 1,000 other users",
    "10k": "Corecall, 10,000",
    "100k": "Corecall, 100,000",
    "session": "Corecall, one session of 50,000",
}


class Figure(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


class Run:
    """The loops of one run. They take turns, so that a change in the machine's load hits all."""

    def __init__(self, stores: Path, scratch: Path, loops: dict[str, Remote], rounds: int) -> None:
        self.stores, self.scratch, self.loops = stores, scratch, loops
        times = {name: [] for name in loops}
        for _ in range(0, rounds, BLOCK):
            for name, loop in loops.items():
                times[name] += loop.call(Loop.rounds, BLOCK)
        self.add = {name: [add for add, _ in pairs] for name, pairs in times.items()}
        self.ask = {name: [ask for _, ask in pairs] for name, pairs in times.items()}
        self.peak = {name: loop.call(Loop.peak_megabytes) for name, loop in loops.items()}


def spread(times: list[float]) -> str:
    return " / ".join(f"{time:,.1f}" for time in np.percentile(times, [50, 99]))


def ratio(measure: str, times: list[float], against: list[float], most: float) -> Figure:
    value = median(times) / median(against)
    return Figure(measure, f"{value:.2f} times", f"at most {most:g}", value <= most)


def peers(run: Run) -> Iterator[Figure]:
    yield ratio("`context()` against mem0's search", run.ask["600"], run.ask["mem0"], 1 / 4)
    share = median(run.ask["600"]) / median(run.ask["mempalace"])
    yield Figure("`context()` against MemPalace's search", f"{share:.2f} times")
    yield ratio("Durable `add()` against mem0's add", run.add["600"], run.add["mem0"], 1 / 8)
    after = run.loops["600"].call(CorecallLoop.follow_up_work, 100)
    yield Figure("Background work after one `add()`, p50 / p99", f"{spread(after)} ms")


def growth(run: Run) -> Iterator[Figure]:
    yield ratio("`context()` at 10,000 messages against 1,000", run.ask["10k"], run.ask["1k"], 4)
    yield ratio("`context()` at 100,000 against 10,000", run.ask["100k"], run.ask["10k"], 10)


def crowd(run: Run) -> Iterator[Figure]:
    yield ratio("`context()` with 1,000 other users", run.ask["crowd"], run.ask["1k"], 1.3)


def memory(run: Run) -> Iterator[Figure]:
    for name, most in (("10k", 400), ("100k", 1000)):
        peak, size = run.peak[name], talk.STORES[name].messages
        measure = f"Peak memory at {size:,} messages"
        yield Figure(measure, f"{peak:,.0f} MB", f"at most {most:,}", peak <= most)


def large(run: Run) -> Iterator[Figure]:
    times = run.loops["session"].call(CorecallLoop.with_budget, 100_000, 40)
    yield Figure("A 100,000-token budget in the long session, p50 / p99", f"{spread(times)} ms")


def disk(run: Run) -> Iterator[Figure]:
    size = talk.STORES["10k"].messages
    stored = (run.stores / "10k.db").stat().st_size / size
    text = sum(len(message["content"]) for message in islice(talk.pooled(talk.USER), size)) / size
    yield Figure("On disk for each message", f"{stored:,.0f} bytes, for {text:.0f} of text")


def ingest(run: Run) -> Iterator[Figure]:
    def store(memory: Memory, messages: list[dict[str, str]]) -> None:
        for start in range(0, len(messages), talk.SESSION):
            memory.user(talk.USER).add(messages[start : start + talk.SESSION], session=f"s{start}")
        memory.flush()

    embedder, bare, whole = OnnxEmbedder(), [], []
    for repeat in range(REPEATS):
        messages = list(islice(talk.fresh(f"ingest {repeat}"), INGESTED))
        with Memory(run.scratch / f"ingest-{repeat}.db") as opened:
            opened.user("warm-up").add(messages[:2])
            opened.flush()
            bare.append(timed(embedder.embed, [message["content"] for message in messages]))
            whole.append(timed(store, opened, messages))
    share = median(alone / stored for alone, stored in zip(bare, whole, strict=True))
    result = f"{share:.1%} ({INGESTED / median(whole) * 1000:.0f} messages a second)"
    measure = "Bulk ingest to fully indexed, against the bare embedder"
    yield Figure(measure, result, "at least 75%", share >= 0.75)


def start(run: Run) -> Iterator[Figure]:
    def python(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)

    store = shutil.copy(run.stores / "10k.db", run.scratch / "search.db")
    search = ("-m", "corecall", "search", "the cost of the roof", f"--db={store}", "--user=ada")
    searches, imports = [], []
    for _ in range(REPEATS):
        searches.append(timed(python, *search))
        imports.append(timed(python, "-c", "import sentence_transformers"))
    measure = "`corecall search`, whole process, against importing sentence_transformers"
    figure = ratio(measure, searches, imports, 1 / 4)
    yield figure._replace(result=f"{figure.result} ({median(searches):,.0f} ms)")


# Each row, the loops that it needs, and the stores that it needs besides.
ROWS = {
    peers: (["600", *PEERS], []),
    growth: (["1k", "10k", "100k"], []),
    crowd: (["1k", "crowd"], []),
    ingest: ([], []),
    memory: (["10k", "100k"], []),
    start: ([], ["10k"]),
    large: (["session"], []),
    disk: ([], ["10k"]),
}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_loops(run: Run) -> None:
    rows = []
    for name, loop in run.loops.items():
        first = "" if name in PEERS else f"{loop.call(CorecallLoop.first_call):,.0f}"
        times = [spread(run.ask[name]), spread(run.add[name]), first]
        rows.append([LABELS[name], *times, f"{run.peak[name]:,.0f}"])
    header = ["`context()` or search, p50 / p99 ms", "Add, p50 / p99 ms", "First call, ms"]
    print_table(["History", *header, "Peak MB"], rows)


def print_recall(data: Path) -> None:
    budgets = (500, 1000, 2000, 4000)
    systems = ["hybrid", MemPalace(), *(peer() for peer in PEERS.values())]
    report = bench.run(data, systems=systems, budgets=budgets, retention=False)
    recall = {}
    for row in report.rows:
        if row.kind is None:
            recall.setdefault(row.system, []).append(str(row.all_evidence))
    header = [f"All evidence, {data.name} (95% interval)", *(f"{budget:,}" for budget in budgets)]
    print_table(header, [[system, *values] for system, values in recall.items()])


def measure(rows: list, stores: Path, scratch: Path, rounds: int) -> list[Figure]:
    names = [name for name in LABELS if any(name in ROWS[row][0] for row in rows)]
    wanted = [*names, *(name for row in rows for name in ROWS[row][1])]
    talk.build(stores, [name for name in wanted if name not in PEERS])
    with ExitStack() as stack:
        loops = {}
        for name in names:
            print(f"Opening {LABELS[name]}", file=sys.stderr, flush=True)
            ours = (CorecallLoop, stores / f"{name}.db", scratch)
            remote = Remote(PeerLoop, name) if name in PEERS else Remote(*ours)
            loops[name] = stack.enter_context(closing(remote))
        run = Run(stores, scratch, loops, rounds)
        if loops:
            print_loops(run)
        return [figure for row in rows for figure in row(run)]


def main() -> None:
    named = {row.__name__: row for row in ROWS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(named)}; all by default")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build stores here, or reuse them")
    parser.add_argument("--rounds", type=int, default=300, help="adds and questions in each loop")
    parser.add_argument("--recall", type=Path, metavar="DATA", help="compare recall on this too")
    given = parser.parse_args()
    if unknown := set(given.rows) - named.keys():
        parser.error(f"there is no row {', '.join(sorted(unknown))}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        stores = given.keep or Path(scratch, "stores")
        stores.mkdir(parents=True, exist_ok=True)
        rows = [named[name] for name in given.rows or named]
        figures = measure(rows, stores, Path(scratch), given.rounds)
    verdicts = {True: "yes", False: "**no**", None: ""}
    print_table(
        ["Measure", "Result", "Target", "Met"], [[*f[:3], verdicts[f.met]] for f in figures]
    )
    if given.recall:
        print_recall(given.recall)
    sys.exit(any(figure.met is not None and not figure.met for figure in figures))


if __name__ == "__main__":
    main()
