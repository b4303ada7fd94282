"""How often a coding agent's command is recalled from a description of what it did.

    python -m benchmarks.commands

Run it in the repository. It runs the read-only commands of `commands.tsv` there, and stores them
with their output among many reads of files. Some hosts send a description with each command and
some do not, so it tries both. It takes about a minute.
"""

import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from corecall import Memory

BUDGETS = (1000, 2000)
READS = 3  # Of files, before each command.
IN_A_SESSION = 5

lines = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
CASES = [line.split("\t") for line in lines[1:]]


def step(id: str, name: str, arguments: dict[str, str], output: str) -> list[dict[str, object]]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": output},
    ]


def work(*, described: bool) -> Iterator[list[dict[str, object]]]:
    """The messages around each command."""
    chance, files = random.Random(0), sorted(Path("corecall").rglob("*.py"))
    for n, (command, description, _) in enumerate(CASES):
        messages: list[dict[str, object]] = [{"role": "user", "content": "Go on with the review."}]
        for k, file in enumerate(chance.sample(files, READS)):
            text = file.read_text(encoding="utf-8")
            messages += step(f"r{n}-{k}", "Read", {"file_path": str(file)}, text)
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
        arguments = {"command": command} | ({"description": description} if described else {})
        messages += step(f"c{n}", "Bash", arguments, done.stdout + done.stderr)
        yield [*messages, {"role": "assistant", "content": "That part looks fine."}]


def measure(*, described: bool) -> None:
    with TemporaryDirectory() as folder, Memory(f"{folder}/memory.db") as memory:
        user = memory.user("agent")
        for n, messages in enumerate(work(described=described)):
            day = n // IN_A_SESSION + 1
            user.add(messages, session=f"s{day}", at=f"2026-03-{day:02}")
        memory.flush()
        for column, asked in enumerate(("its description", "a question in other words"), 1):
            shares = [
                fmean(c[0] in user.context(c[column], budget=b, session="new").text for c in CASES)
                for b in BUDGETS
            ]
            figures = ", ".join(f"{s:.0%} at {b}" for s, b in zip(shares, BUDGETS, strict=True))
            print(
                f"stored {'with' if described else 'without'} descriptions, from {asked}: {figures}"
            )


if __name__ == "__main__":
    measure(described=True)
    measure(described=False)
