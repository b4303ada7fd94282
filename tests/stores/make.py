"""Writes a small store of the current format, with every kind of record, before a release.

    python -m tests.stores.make

Each format's folder has the store as a SQLite file and as a PostgreSQL dump, one user's export, and
what a reader saw in them.
Running it again replaces the folder, unless its format is released.
"""

import json
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from corecall import Memory
from corecall.handles.jsonable import jsonable
from corecall.handles.owner import stream_of
from corecall.memory.changes import statements, withholding
from corecall.memory.copy import copy
from corecall.memory.databases.location import connect
from corecall.memory.databases.sqlite_schema import MIGRATIONS
from corecall.memory.records.base import Item, Message
from corecall.memory.records.tasks import Task
from corecall.transfer import export_user
from tests.counting_run import Ask, counting
from tests.fakes import ToyEmbedder, called, count_words, replied, returned, said
from tests.servers import PostgresServer, sql

RELEASED = 2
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
    add_statements(ada)
    run = counting(ada)
    run.start(Ask(words=["one", "two", "three"]))
    run.drive(limit=2)
    memory.world.set("backups", "Backups run nightly.", source="runbook")
    memory.user("bob").add(said("Hello from Bob."))
    memory.flush()


def add_statements(user):
    """Written directly, so that the store has each of these whatever capture finds."""

    def stated(draft, text, model=Item, **fields):
        [message] = stream.messages(said(text), "stated", capture=False)
        [message] = stream.engine.add(draft, [message.changed({"at": draft.now()})])
        words = {"title": text} if model is Task else {"text": text, "type": "fact"}
        return model(at=message.at, origin="captured", sources=(message.id,), **words, **fields)

    stream = stream_of(user)
    with stream.write() as draft:
        oslo = draft.put(stated(draft, "I live in Oslo.", importance="fact", confidence=0.9))
        lima = draft.put(stated(draft, "I have moved to Lima.", said_by="Ada"))
        statements.supersede(draft, oslo, by=lima)
        lima = statements.repeat(draft, lima, stated(draft, "I moved to Lima."))
        pune = draft.put(stated(draft, "I winter there.", sure=False, before="Pune is warm."))
        statements.link(draft, lima, later=pune)
        draft.put(stated(draft, "Renew the visa by 1 May.", Task, due=date(2027, 5, 1)))
        draft.put(
            stated(
                draft,
                "Ring the harbour master at nine, about the mooring.",
                Task,
                due=datetime(2027, 5, 1, 9, tzinfo=UTC),
            )
        )
    talk = [said("My locker is 17."), replied("Locker 17."), said("Forget that."), replied("Done.")]
    ids = user.add(talk, session="withheld", capture=False)
    with stream.write() as draft:
        withholding.withhold_exchange(draft, draft.get(Message, ids[2]))


def install(folder, location):
    """Puts a copy of a format's store at a path, or in an empty database."""
    if location.startswith("postgresql://"):
        sql(location, (folder / "postgres.sql").read_text())
    else:
        shutil.copy(folder / "memory.db", location)


def seen(user):
    return jsonable(
        {
            "log": user.log(),
            "history": user.history(),
            "state": user.state(),
            "state at work": user.in_scope("work").state(),
            "tasks": [user.task(task.id).state() for task in user.tasks()],
            "withheld": user.withheld(),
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
    if len(MIGRATIONS) <= RELEASED:
        sys.exit(f"{folder.name} has been released, and must stay as it is.")
    shutil.rmtree(folder, ignore_errors=True)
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
