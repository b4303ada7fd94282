"""How long does a coding agent wait for a hook, beside one `corecall search`?

python benchmarks/hooks.py                 # about 2 minutes
python benchmarks/hooks.py --baseline DIR  # against the `search` of the package in DIR

Each figure is the median wall time of a whole process, with 10,000 messages stored. Exits with 1
if a hook takes more than half as long as the search while its resident is running.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from filelock import FileLock

from corecall.coding import client

MESSAGES = 10_000
ROUNDS = 11
COLD_ROUNDS = 3
VERBS = ["fix", "rename", "test", "deploy", "profile", "document", "revert", "migrate"]
PARTS = ["invoice", "login", "cache", "search", "upload", "billing", "export", "queue"]


def run(*arguments: object, event: object = None, package: Path | None = None) -> float:
    environment = os.environ | ({"PYTHONPATH": str(package)} if package else {})
    command, began = [*client.CORECALL, *map(str, arguments)], time.perf_counter()
    data = json.dumps(event).encode()
    subprocess.run(command, input=data, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def stop_resident() -> None:
    client.stop_residents()
    for lock in client.hooks_folder().glob("*.lock"):
        with FileLock(lock):
            pass


def measure(folder: Path, baseline: Path | None) -> dict[str, float]:
    chance = random.Random(0)

    def words() -> str:
        return f"Please {chance.choice(VERBS)} the {chance.choice(PARTS)} {chance.randrange(999)}."

    roles = ("user", "assistant")
    said = [{"role": roles[n % 2], "content": words(), "session": n // 50} for n in range(MESSAGES)]
    (folder / "history.json").write_text(json.dumps(said))
    old, new = (
        ("--db", folder / name, "--user", "ada", "--scope", "shop") for name in ("old.db", "new.db")
    )
    run("import", folder / "history.json", *old, package=baseline)
    shutil.copy(folder / "old.db", folder / "new.db")
    run("reindex", "--pending", *new[:2])

    times = defaultdict(list)
    for number in range(COLD_ROUNDS + ROUNDS):
        if cold := number < COLD_ROUNDS:
            stop_resident()
        times["search"].append(run("search", words(), *old, package=baseline))
        log = folder / f"{number}.jsonl"
        about = {"session_id": f"s{number}", "transcript_path": str(log)}
        for name in ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"):
            event = about | {"hook_event_name": name, "last_assistant_message": words()}
            event |= {"prompt": words()} if name == "UserPromptSubmit" else {}
            times[name + ", just started" * cold].append(run("hook", *new, event=event))
    return {name: median(seconds) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path)
    baseline = parser.parse_args().baseline
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        try:
            figures = measure(Path(folder), baseline)
        finally:
            stop_resident()
    for name, seconds in figures.items():
        print(f"{name:32}{seconds * 1000:7.0f} ms{seconds / figures['search']:6.0%}")
    slowest = max(
        seconds for name, seconds in figures.items() if name.isalpha() and name != "search"
    )
    sys.exit(slowest > figures["search"] / 2)


if __name__ == "__main__":
    main()
