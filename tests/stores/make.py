"""Writes a small store of the current format, with every kind of record, before a release.

    python -m tests.stores.make

Each format's folder has the store as a SQLite file and as a PostgreSQL dump, one user's export, and
what a reader saw in them. A released folder is never changed.
"""

import json
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from corecall import Memory
from corecall.handles.jsonable import jsonable
from corecall.memory.copy import copy
from corecall.memory.databases.location import connect
from corecall.memory.databases.sqlite_schema import MIGRATIONS
from corecall.transfer import export_user
from tests.counting_run import Ask, counting
from tests.fakes import ToyEmbedder, called, count_words, replied, returned, said
from tests.servers import PostgresServer

FORGOTTEN = {"messages": said("The safe's code word is marzipan."), "session": "a", "ids": ["gone"]}


def fill(memory):
    ada = memory.user("ada")
    ada.prefer("language", "Python")
    ada.prefer("language", "TypeScript")
    ada.in_scope("work").prefer("language", "Go")
    ada.correct("Use snake_case.")
    ada.add(said("I can't eat gluten."), session="a", at="2026-03-02T09:30+05:30")
    ada.add(said("東京 café \0 \ud800"), session="a", ids=["odd"], metadata={"app": 1})
    ada.add([called("c1"), returned("c1", "Error ERR_4021 in the kiln.")], session="a")
    ada.forget(*ada.add(**FORGOTTEN))
    ada.sync([said("Name a colour."), replied("Red.")], session="b")
    ada.sync([said("Name a colour."), replied("Teal.")], session="b")
    ada.add([replied(f"Crate {n} left on day {n + 40}.") for n in range(34)], session="long")
    ada.session("a").set("host", {"port": 5433})
    task = ada.add_task("Migrate the database")
    task.plan(["Dump", "Restore"])
    task.subtask("Dump", "complete")
    task.constrain("Never before 18:00.")
    task.result({"rows": 12})
    task.error("The disk was full.")
    run = counting(ada)
    run.start(Ask(words=["one", "two", "three"]))
    run.drive(limit=2)
    memory.world.set("backups", "Backups run nightly.", source="runbook")
    memory.user("bob").add(said("Hello from Bob."))
    memory.flush()


def seen(user):
    return jsonable(
        {
            "log": user.log(),
            "history": user.history(),
            "state": user.state(),
            "state at work": user.in_scope("work").state(),
            "tasks": [user.task(task.id).state() for task in user.tasks()],
            "run": counting(user).state(),
        }
    )


def dump(file):
    with PostgresServer() as server:
        url = server.create()
        with (
            closing(connect(file, create=False)) as source,
            closing(connect(url, create=True)) as target,
        ):
            copy(source, target)
        command = [server.programs / "pg_dump", "--inserts", "--no-owner", url]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # Comments and psql's own commands go, so that any client can run it.
    kept = (line for line in lines.splitlines() if line and not line.startswith(("--", "\\")))
    return "\n".join(kept) + "\n"


def main():
    folder = Path(__file__).parent / f"format-{len(MIGRATIONS)}"
    folder.mkdir()
    options = {"embedder": ToyEmbedder(), "counter": count_words, "background": False}
    with TemporaryDirectory() as scratch, Memory(Path(scratch, "memory.db"), **options) as memory:
        fill(memory)
        memory.backup(folder / "memory.db")
        export_user(memory.user("ada"), folder / "export.jsonl")
        expected = {"ada": seen(memory.user("ada")), "world": jsonable(memory.world.log())}
        (folder / "seen.json").write_text(json.dumps(expected) + "\n")
        (folder / "postgres.sql").write_text(dump(Path(scratch, "memory.db")))


if __name__ == "__main__":
    main()
