from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest

from corecall.errors import InputError, StoreError
from corecall.memory import indexes
from corecall.memory.changes import forgetting
from corecall.memory.copy import TABLES, backup, copy
from corecall.memory.databases.location import connect
from corecall.memory.records.base import Message
from corecall.memory.store import Store
from corecall.memory.verify import verify
from tests.servers import sql, until

AWKWARD = "nul \0, lone \ud800, 日本語, 'quote' \\ ? $1"


@pytest.fixture
def open_store():
    with ExitStack() as stack:

        def opened(location):
            store = Store(stack.enter_context(closing(connect(location, create=True))))
            store.terms = lambda record: b"\0terms"
            return store

        yield opened


@pytest.fixture(params=["to postgres", "to sqlite"])
def stores(request, open_store, tmp_path, postgres_url):
    pair = [open_store(tmp_path / "memory.db"), open_store(postgres_url)]
    source, target = pair if request.param == "to postgres" else reversed(pair)
    say(source, "user:gone", "erased")
    say(source, "user:ada", *(f"note {number}" for number in range(450)), "forgotten")
    say(source, "user:" + AWKWARD, AWKWARD)
    source.erase("user:gone")
    with source.write("user:ada") as draft:
        first, *_, last = draft.view.read(Message)
        forgetting.retract(draft, [first])
        forgetting.forget(draft, [last])
    indexes.put_vectors(source, source.view("user:ada"), [(2, b"", b"\0\xff"), (3, b"", b"\1")])
    source.advance(source.view("user:ada"), {"vectors": 3, "capture": 7})
    source.set_setting("embedder", "toy")
    return source, target


def say(store, stream, *texts):
    with store.write(stream) as draft:
        for text in texts:
            body = {"role": "user", "content": text}
            draft.put(Message(session="s", at=datetime.now(UTC), body=body))


def contents(store):
    views = {name: store.view(name) for name in store.streams()}
    return store.setting("embedder"), {
        name: (list(v.events()), v.all_rows(), v.terms(), v.vectors(), store.positions(v.stream))
        for name, v in views.items()
    }


def test_every_table_is_copied_and_is_alike_on_both(open_store, tmp_path, postgres_url):
    sqlite = open_store(tmp_path / "memory.db").database.query(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name <> 'sqlite_sequence' ORDER BY t.name, c.cid"
    )
    postgres = open_store(postgres_url).database.query(
        "SELECT table_name, column_name FROM information_schema.columns "
        "WHERE table_schema = 'corecall' AND table_name NOT IN ('format', 'leases') "
        "ORDER BY 1, ordinal_position"
    )
    assert postgres == sqlite
    assert {table for table, _ in sqlite} == TABLES.keys()


def test_the_copy_is_equal_and_takes_new_writes(stores):
    source, target = stores
    source.set_setting("chroma_server", "prefix")
    assert copy(source.database, target.database)["heads"] == 2
    assert contents(target) == contents(source)
    assert target.setting("chroma_server") is None
    for name in ("user:new", "user:newer", "user:ada"):
        say(target, name, "later")
        assert verify(target, target.view(name).stream) == []


def test_writes_during_a_copy_are_left_out_whole(stores, open_store, request, monkeypatch):
    source, target = stores
    before, insert = contents(source), target.database.execute_many
    writer = open_store(source.database.path or request.getfixturevalue("postgres_url"))

    def interrupted(statement, rows):
        say(writer, "user:ada", "meanwhile")
        insert(statement, rows)

    monkeypatch.setattr(target.database, "execute_many", interrupted)
    copy(source.database, target.database)
    assert contents(target) == before != contents(source)


def test_a_target_with_data_is_refused_untouched(stores):
    source, target = stores
    say(target, "user:bob", "mine")
    before = contents(target)
    with pytest.raises(InputError, match="holds data"):
        copy(source.database, target.database)
    assert contents(target) == before


def test_a_write_to_the_target_waits_for_the_copy(open_store, tmp_path, postgres_url, monkeypatch):
    source, target, other = map(open_store, (tmp_path / "memory.db", postgres_url, postgres_url))
    say(source, "user:ada", "copied")
    query, writes = target.database.query, []
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
    waiting += "AND wait_event_type = 'Lock'"

    def write_after_the_check(statement, parameters=()):
        if statement.startswith("DELETE") and not writes:
            writes.append(thread.submit(say, other, "user:bob", "acknowledged"))
            until(lambda: writes[0].done() or sql(postgres_url, waiting))
        return query(statement, parameters)

    monkeypatch.setattr(target.database, "query", write_after_the_check)
    with ThreadPoolExecutor(1) as thread:
        copy(source.database, target.database)
        writes[0].result()
    assert list(target.streams()) == ["user:ada", "user:bob"]


def test_a_row_that_does_not_arrive_fails_the_copy(stores, monkeypatch):
    source, target = stores
    insert = target.database.execute_many

    def lossy(statement, rows):
        insert(statement, rows[1:] if "vectors" in statement else rows)

    monkeypatch.setattr(target.database, "execute_many", lossy)
    with pytest.raises(StoreError, match="vectors differs"):
        copy(source.database, target.database)
    assert contents(target) == (None, {})


def test_a_damaged_source_fails_the_copy(stores):
    source, target = stores
    source.database.query("DELETE FROM records WHERE version = 9")
    with pytest.raises(StoreError, match="damaged at 'user:ada'"):
        copy(source.database, target.database)
    assert target.streams() == {}


def test_a_backup_of_postgres_is_one_sqlite_file(open_store, postgres_url, tmp_path):
    source, file = open_store(postgres_url), tmp_path / "backup.db"
    say(source, "user:ada", AWKWARD)
    backup(source.database, file)
    assert list(tmp_path.iterdir()) == [file]
    assert contents(open_store(file)) == contents(source)
    with pytest.raises(InputError, match="exists already"):
        backup(source.database, file)


def test_a_backup_may_have_any_name_that_the_system_allows(open_store, tmp_path):
    source = open_store(tmp_path / "m.db")
    backup(source.database, longest := tmp_path / ("x" * 255))
    assert longest.is_file()
    with pytest.raises(InputError, match="Cannot write"):
        backup(source.database, tmp_path / ("x" * 256))
