"""PostgreSQL behind a pooler in transaction mode, whose one session all clients share."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from corecall.memory.databases import postgres_leases
from corecall.memory.databases.location import connect
from tests.counting_run import Ask, counting
from tests.fakes import said
from tests.servers import PgBouncer, sql, until

pytestmark = pytest.mark.slow

SESSION = """SELECT name, setting FROM pg_settings WHERE name <> 'application_name'
    UNION SELECT name, statement FROM pg_prepared_statements
    UNION SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION SELECT 'pid', pg_backend_pid()::text ORDER BY 1"""


@pytest.fixture
def pooled(postgres_url):
    with PgBouncer(postgres_url) as bouncer:
        yield bouncer.url


def is_free(database):
    with database.claim("job") as won:
        return won


def test_everything_works_and_the_shared_session_is_left_as_it_was(pooled, open_memory, tmp_path):
    sql(pooled, "CREATE TABLE outings AS SELECT 'party' AS name")
    before = sql(pooled, SESSION)
    memories = [open_memory(pooled) for _ in range(2)]

    def work(number):
        user = memories[number % 2].user("ada")
        user.add([said(f"Crate {number} left on day {day}.") for day in range(20)], at="2020-01-01")
        user.prefer(f"key {number}", "kept")
        assert f"Crate {number}" in user.context(f"When did crate {number} leave?").text

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))
    memory, ada = memories[0], memories[0].user("ada")
    run = counting(ada)
    run.start(Ask(words=["one", "two"]))
    assert run.drive().seen == ["one", "two"]
    memory.flush()
    assert ada.search("crate", by="vectors") and ada.forget("key 0", dry_run=True)
    memory.backup(tmp_path / "copy.db")
    assert memory.compact(retention=timedelta(days=30)).messages_erased == 160
    assert memory.verify() == [] and len(ada.state().preferences) == 8

    assert sql(pooled, SESSION) == before
    assert sql(pooled, "SELECT * FROM outings") == [("party",)]


def test_a_claim_excludes_pooled_and_direct_clients_alike(pooled, postgres_url):
    with (
        closing(connect(pooled, create=True)) as one,
        closing(connect(pooled, create=True)) as other,
        closing(connect(postgres_url, create=True)) as direct,
    ):
        for holder in (one, direct):
            with holder.claim("job") as won:
                assert won and not any(map(is_free, (one, other, direct)))
            assert all(map(is_free, (one, other, direct)))


def test_a_lease_lasts_while_its_holder_does(pooled, monkeypatch):
    monkeypatch.setattr(postgres_leases, "LEASE_SECONDS", 0.3)
    with closing(connect(pooled, create=True)) as other:
        holder = connect(pooled, create=True)
        with holder.claim("job"):
            [(first,)] = other.query("SELECT until FROM leases")
            until(lambda: other.query("SELECT until FROM leases")[0][0] > first)
            holder.close()  # It can renew no more, as if it had died.
            until(lambda: is_free(other))
