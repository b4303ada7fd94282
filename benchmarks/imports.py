"""Does import time grow linearly, and does memory stay flat?

python benchmarks/imports.py                  # 10,000 to 100,000 messages: about 2 minutes
python benchmarks/imports.py --megabytes 500  # one large ChatGPT export: about 6 minutes

Each import is the real command in its own process, timed until keyword search works. The large one
then goes on to embed for a minute, so its peak includes the model. Exits with 1 if time or memory
is past its bar. Needs Linux or macOS.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from itertools import accumulate, count, pairwise, takewhile
from math import inf
from pathlib import Path
from typing import NamedTuple

import psutil

TURNS = 20
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
OPENINGS = ["How do I", "Can you explain", "Yesterday I tried", "What about", "Please fix"]


class Result(NamedTuple):
    messages: int
    megabytes: float
    wall: float
    cpu: float
    peak_megabytes: float


def conversations(reply_words: int) -> Iterator[dict[str, object]]:
    """ChatGPT conversations of made-up words, whose frequencies fall off as English ones do."""
    chance = random.Random(0)
    words = ["".join(chance.choices(SYLLABLES, k=chance.randint(1, 4))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def prose(length: int) -> str:
        drawn = chance.choices(words, cum_weights=weights, k=length)
        return " ".join(" ".join(drawn[at : at + 12]) + "." for at in range(0, length, 12))

    for number in count():
        start, mapping, parent = 1_680_000_000 + number * 3600, {}, None
        for turn in range(TURNS):
            id = str(uuid.UUID(int=chance.getrandbits(128)))
            text = prose(reply_words) if turn % 2 else f"{chance.choice(OPENINGS)} {prose(20)}"
            if turn == 0 and number % 10 == 0:  # Capture's work must not grow with what it holds.
                text += f" I prefer {prose(3)}"
            message = {
                "id": id,
                "author": {"role": "assistant" if turn % 2 else "user"},
                "create_time": start + turn * 30,
                "content": {"content_type": "text", "parts": [text]},
            }
            mapping[id], parent = {"id": id, "parent": parent, "message": message}, id
        yield {"id": f"c{number}", "title": prose(3), "mapping": mapping, "current_node": parent}


def write_export(path: Path, *, messages: float, size: float, reply_words: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, conversation in enumerate(conversations(reply_words)):
            if number * TURNS >= messages or file.tell() >= size:
                break
            file.write(("," if number else "[") + json.dumps(conversation))
        file.write("]")


def measure(
    *, messages: float = inf, size: float = inf, words: int, embedding_seconds: int = 0
) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "conversations.json")
        write_export(export, messages=messages, size=size, reply_words=words)
        command = [sys.executable, "-m", "corecall", "import", str(export), "--json"]
        command += ["--db", str(Path(folder, "memory.db")), "--user", "ada"]
        command += [] if embedding_seconds else ["--no-wait"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            report = "".join(takewhile(lambda line: line != "}\n", process.stdout))
            if not report:
                sys.exit("The import failed.")
            wall, cpu = time.perf_counter() - started, psutil.Process(process.pid).cpu_times()
            time.sleep(embedding_seconds)
            os.kill(process.pid, signal.SIGKILL)
            usage = os.wait4(process.pid, 0)[2]
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        added, megabytes = json.loads(report + "}")["added"], export.stat().st_size / 1e6
    result = Result(added, megabytes, wall, cpu.user + cpu.system, peak)
    print(
        f"{result.messages:>9,} messages {result.megabytes:6.0f} MB {wall:7.1f} s wall "
        f"{result.cpu:7.1f} s CPU {result.cpu / added * 1e6:6.0f} µs each {peak:5.0f} MB peak",
        flush=True,
    )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, help="import one export of this size")
    if megabytes := parser.parse_args().megabytes:
        large = measure(size=megabytes * 1e6, words=500, embedding_seconds=60)
        sys.exit("Memory is past 500 MB." if large.peak_megabytes >= 500 else 0)
    runs = [measure(messages=n, words=100) for n in (10_000, 50_000, 100_000)]
    # Differences leave out the cost of starting up, which would flatter the larger runs.
    early, late = ((b.cpu - a.cpu) / (b.messages - a.messages) for a, b in pairwise(runs))
    print(f"Each further message took {early * 1e6:.0f} µs of CPU, then {late * 1e6:.0f} µs.")
    if late > 1.3 * early:
        sys.exit("Time grew faster than the number of messages.")
    if runs[-1].peak_megabytes > 1.3 * runs[0].peak_megabytes:
        sys.exit("Memory grew with the number of messages.")


if __name__ == "__main__":
    main()
