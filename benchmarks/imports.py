"""Does import time grow linearly, and does memory stay flat?

python benchmarks/imports.py                  # 10,000 to 100,000 messages
python benchmarks/imports.py --megabytes 500  # one large ChatGPT export

Each import is the real command in its own process, timed until keyword search works. Exits with 1
if time or memory is past its bar. Needs Linux or macOS.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from itertools import accumulate, count
from pathlib import Path
from typing import NamedTuple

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


def measure(*, messages: float = float("inf"), size: float = float("inf"), words: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "conversations.json")
        write_export(export, messages=messages, size=size, reply_words=words)
        command = [sys.executable, "-m", "corecall", "import", str(export), "--no-wait", "--json"]
        command += ["--db", str(Path(folder, "memory.db")), "--user", "ada"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            report = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            sys.exit("The import failed.")
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        cpu = usage.ru_utime + usage.ru_stime
        result = Result(json.loads(report)["added"], export.stat().st_size / 1e6, wall, cpu, peak)
    print(
        f"{result.messages:>9,} messages {result.megabytes:6.0f} MB {wall:7.1f} s wall "
        f"{cpu:7.1f} s CPU {cpu / result.messages * 1e6:6.0f} µs each {peak:5.0f} MB peak",
        flush=True,
    )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, help="import one export of this size")
    if megabytes := parser.parse_args().megabytes:
        large = measure(size=megabytes * 1e6, words=500)
        sys.exit("Memory is past 500 MB." if large.peak_megabytes >= 500 else 0)
    first, *_, last = (measure(messages=n, words=100) for n in (10_000, 30_000, 100_000))
    if last.cpu / last.messages > 1.3 * first.cpu / first.messages:
        sys.exit("Time grew faster than the number of messages.")
    if last.peak_megabytes > 1.3 * first.peak_megabytes:
        sys.exit("Memory grew with the number of messages.")


if __name__ == "__main__":
    main()
