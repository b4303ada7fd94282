"""The upgrade from format 1 is whole or absent, and stops what still runs the old release."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from corecall.memory.databases.location import connect
from tests.faults.kills import run_and_kill
from tests.faults.tools import on_disk
from tests.stores.make import install, seen
from tests.stores.test_released import expected, narrowed

FORMAT_1 = Path(__file__).parent / "format-1"
# Release 1 begins each of its reads and writes with one of these.
FIRST_QUERIES = [
    "SELECT id, version, epoch, recorded_at FROM streams WHERE digest = 'abc'",
    "SELECT id, version, epoch, recorded_at FROM streams WHERE id = 1",
    "SELECT p.body, s.id FROM streams s JOIN payloads p ON p.id = s.name ORDER BY s.id",
]


def connect_as_release_1(location):
    if location.startswith("postgresql://"):
        settings = {"autocommit": True, "prepare_threshold": 0}
        return psycopg.connect(location, options="-c search_path=corecall", **settings)
    return sqlite3.connect(location, isolation_level=None)


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_store_whole(location, open_memory):
    install(FORMAT_1, location)
    for step in itertools.count():
        run_and_kill(lambda: connect(location, create=False), at=step)
        with closing(connect_as_release_1(location)) as old:
            try:
                assert old.execute("SELECT COUNT(*) FROM streams").fetchall() == [(3,)]
                assert old.execute("SELECT stream, version, data FROM vectors").fetchall()
            except (sqlite3.Error, psycopg.Error) as error:
                assert "upgraded" in str(error)
                break
    assert step > 10
    memory, old = open_memory(location), expected(FORMAT_1)["ada"]
    assert narrowed(seen(memory.user("ada")), old) == old
    memory.flush()
    assert memory.verify() == []


def test_a_process_of_the_old_release_is_told_why_it_cannot_go_on(location, open_memory):
    install(FORMAT_1, location)
    with closing(connect_as_release_1(location)) as old:
        for query in FIRST_QUERIES:
            old.execute(query).fetchall()
        open_memory(location)
        for query in FIRST_QUERIES:
            with pytest.raises((sqlite3.Error, psycopg.Error), match="Upgrade Corecall here too"):
                old.execute(query).fetchall()


def test_erasure_clears_what_an_unfinished_compaction_of_release_1_left(open_memory, tmp_path):
    install(FORMAT_1, path := str(tmp_path / "memory.db"))
    with closing(connect_as_release_1(path)) as old:
        old.execute("PRAGMA secure_delete = OFF")
        old.execute("INSERT INTO payloads (body) VALUES (?)", ["a stray zeppelin " * 999])
        old.execute("INSERT INTO payloads (body) VALUES ('')")
        old.execute("DELETE FROM payloads WHERE body LIKE 'a stray%'")
    assert b"zeppelin" in on_disk(tmp_path)
    assert open_memory(path).user("bob").erase() is True
    assert b"zeppelin" not in on_disk(tmp_path)
