import os
import random
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from corecall import InputError, Memory, StoreError
from corecall.handles.memory import engine_of
from corecall.memory.databases import sqlite, sqlite_schema
from tests.fakes import said
from tests.faults.tools import on_disk, screenshot, traced


def test_a_newer_format_is_refused_untouched(open_memory, tmp_path):
    path = tmp_path / "memory.db"
    open_memory(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"format 99, from a newer release"):
        open_memory(path)
    assert path.read_bytes() == before


def test_a_later_migration_runs_once_and_keeps_the_data(open_memory, tmp_path, monkeypatch):
    path = tmp_path / "memory.db"
    fails_if_repeated = ("CREATE TABLE later (name)",)
    with open_memory(path) as memory:
        memory.user("ada").add(said("hello"))
    monkeypatch.setattr(sqlite_schema, "MIGRATIONS", [*sqlite_schema.MIGRATIONS, fails_if_repeated])
    for _ in range(2):
        assert open_memory(path).user("ada").history()[0].text == "hello"


def test_a_failed_migration_changes_nothing(open_memory, tmp_path, monkeypatch):
    broken = ("DROP TABLE events", "not SQL")
    path = tmp_path / "memory.db"
    with open_memory(path) as memory:
        memory.user("ada").add(said("hello"))
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(sqlite_schema, "MIGRATIONS", [*sqlite_schema.MIGRATIONS, broken])
        open_memory(path)
    assert open_memory(path).verify() == []


def test_other_files_are_refused_untouched(open_memory, tmp_path):
    notes, other = tmp_path / "notes.txt", tmp_path / "other.db"
    notes.write_text("shopping list\n" * 100)
    with closing(sqlite3.connect(other)) as connection:
        connection.execute("CREATE TABLE things (name)")
    for path in (notes, other):
        before = path.read_bytes()
        with pytest.raises(StoreError, match="not a Corecall store"):
            open_memory(path)
        assert path.read_bytes() == before
    assert set(tmp_path.iterdir()) == {notes, other}


def test_a_file_too_short_for_a_header_is_not_overwritten(open_memory, tmp_path):
    (path := tmp_path / "x").write_text("x")
    with pytest.raises(StoreError, match="not a Corecall store"):
        open_memory(path)
    assert path.read_text() == "x"


def test_a_read_only_folder_is_named(open_memory, tmp_path, monkeypatch):
    tmp_path.chmod(0o555)
    if os.access(tmp_path, os.W_OK):  # Root can write anywhere.
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(StoreError, match="is read-only"):
        open_memory(tmp_path / "memory.db")
    tmp_path.chmod(0o755)


def test_opening_without_create_makes_no_file(open_memory, tmp_path):
    with pytest.raises(StoreError, match="no store at"):
        open_memory(tmp_path / "sub" / "memory.db", create=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("place", ["", ":memory:", "mysql://me:secret@host/db", None, "a\0b"])
def test_a_location_that_is_no_store(open_memory, place):
    with pytest.raises(InputError) as error:
        open_memory(place)
    assert "secret" not in str(error.value)


def test_a_path_with_url_characters(open_memory, tmp_path):
    path = tmp_path / "a b?mode=ro#%41.db"
    open_memory(path).user("ada").add(said("hello"))
    assert path.exists()


def test_a_backup_is_a_whole_store(local_memory, open_memory, tmp_path):
    local_memory.user("ada").add(said("hello"))
    local_memory.backup(tmp_path / "copy.db")
    assert open_memory(tmp_path / "copy.db").user("ada").history()[0].text == "hello"
    with pytest.raises(InputError, match="exists"):
        local_memory.backup(tmp_path / "copy.db")


def test_a_closed_memory_says_so(local_memory):
    user = local_memory.user("ada")
    local_memory.close()
    with pytest.raises(StoreError, match="closed"):
        user.state()


@pytest.mark.parametrize("path", [5, "nul\0.db", "\ud800.db", "~nobody-by-this-name/memory.db"])
def test_what_cannot_be_a_path_is_refused(local_memory, path):
    for use in (Memory, local_memory.backup):
        with pytest.raises(InputError, match="path"):
            use(path)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"C:\data\a b.db", "file:///C:/data/a%20b.db"),
        (r"\\server\share\memory.db", "file:////server/share/memory.db"),
    ],
)
def test_a_windows_path_makes_a_uri_without_a_host(path, expected):
    assert sqlite.uri(PureWindowsPath(path)) == expected


def test_sqlite_takes_a_uri_in_the_form_of_a_share(tmp_path):
    sqlite3.connect(sqlite.uri(PurePosixPath(f"/{tmp_path}/memory.db")), uri=True).close()
    assert (tmp_path / "memory.db").exists()


def test_a_commit_reaches_the_platters_on_macos(local_memory):
    assert engine_of(local_memory).store.database.query("PRAGMA fullfsync") == [(1,)]


def test_the_wal_stays_short_and_no_checkpoint_runs_beside_a_writer(
    open_memory, tmp_path, monkeypatch
):
    path, connect, others_could_write = tmp_path / "memory.db", sqlite3.connect, []

    def on_statement(sql):
        if "wal_checkpoint" in sql:
            with closing(connect(path, timeout=0)) as other, suppress(sqlite3.OperationalError):
                others_could_write.append(False)
                other.execute("BEGIN IMMEDIATE")
                others_could_write[-1] = True

    monkeypatch.setattr(sqlite3, "connect", traced(on_statement))
    user = open_memory(path, background=False).user("ada")
    for _ in range(24):
        user.add(screenshot(1_000_000))
    assert set(others_could_write) == {False}
    assert (tmp_path / "memory.db-wal").stat().st_size < 7_000_000


@pytest.mark.parametrize("name", ["records_by_time", "records_by_id", "labels", "cursors", "heads"])
def test_verify_finds_a_damaged_page(open_memory, tmp_path, name):
    path = tmp_path / "memory.db"
    with open_memory(path) as memory:
        memory.user("ada").add(said("hello"), metadata={"app": 1})
    with closing(sqlite3.connect(path)) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name])
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    assert "damaged" in open_memory(path).verify()[0]


def test_erasure_is_whole_after_a_compaction_that_died_before_its_vacuum(
    open_memory, tmp_path, monkeypatch
):
    memory, chance = open_memory(tmp_path / "memory.db", capture=False), random.Random(3)
    for _ in range(300):
        old = [said("x" * chance.randrange(20, 900)) for _ in range(chance.randrange(1, 4))]
        memory.user("old").add(old, at="2020-01-01")
        memory.user("ada").add([said("zeppelin " + "y" * chance.randrange(5, 300))] * 2)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite.SQLite, "_vacuum", lambda _: None)
        memory.compact(retention=timedelta(days=30))
        memory.close()
    assert open_memory(tmp_path / "memory.db").user("ada").erase() is True
    assert b"zeppelin" not in on_disk(tmp_path)
