import os
import sqlite3
from contextlib import closing

import pytest

from corecall import InputError, Memory, StoreError
from corecall.memory.databases import sqlite_schema
from tests.fakes import said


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
