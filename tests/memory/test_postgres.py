"""What is particular to PostgreSQL. The rest of the suite runs on it through `location`."""

import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from corecall.errors import StoreError
from corecall.memory.records.base import Message
from corecall.memory.store import Store
from corecall.memory.verify import verify
from tests.servers import PASSWORD, free_port, shared_postgres, sql, until

SESSIONS = (
    "FROM pg_stat_activity WHERE application_name = 'corecall' AND datname = current_database()"
)


@pytest.fixture
def connect(postgres_url):
    """Each call is like another machine."""
    from corecall.memory.databases.postgres import Postgres

    with ExitStack() as stack:
        yield lambda url=postgres_url, create=True: Store(
            stack.enter_context(closing(Postgres(url, create=create)))
        )


def message(text, session="s"):
    return Message(session=session, at=datetime.now(UTC), body={"role": "user", "content": text})


def say(store, stream, text):
    with store.write(stream) as draft:
        draft.put(message(text))


def said(store, stream):
    return [message.text for message in store.view(stream).read(Message)]


def drop_connections(url):
    sql(url, f"SELECT pg_terminate_backend(pid) {SESSIONS}")
    until(lambda: sql(url, f"SELECT COUNT(*) {SESSIONS}") == [(0,)])


def is_free(store, name):
    with store.database.claim(name) as won:
        return won


def refusal(connect, url):
    with pytest.raises(StoreError) as caught:
        connect(url)
    assert "sesame" not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_wrong_address_gives_its_cause_without_the_password(connect, postgres_url):
    wrong = postgres_url.replace(PASSWORD, "shut-sesame")
    assert "password authentication failed" in refusal(connect, wrong)
    assert "createdb" in refusal(connect, postgres_url + "x")
    nobody = f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/db"
    assert "server is running" in refusal(connect, nobody)


def test_libpqs_variables_fill_in_the_url(connect, postgres_url, monkeypatch):
    address = urlsplit(postgres_url)
    variables = {"HOST": address.hostname, "PORT": str(address.port), "APPNAME": "mine"}
    for name, value in (variables | {"USER": address.username, "PASSWORD": PASSWORD}).items():
        monkeypatch.setenv(f"PG{name}", value)
    database = connect(f"postgresql://{address.path}").database
    assert database.query("SELECT current_setting('application_name')") == [("mine",)]
    assert f"at 127.0.0.1:{address.port}/typo:" in refusal(connect, "postgresql:///typo")


def test_a_server_that_never_answers_times_out(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://me:sesame@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=2"
        assert "timeout" in refusal(connect, url)


@pytest.mark.parametrize(
    "url",
    [
        "me:open@sesame@{place}/db",
        "me:open/sesame@{place}/db",
        "me:sesame%zz@{place}/db",
        "me:open sesame%00@{place}/db",
        "me:sesame\ud800@{place}/db",
        "127.0.0.1:sesame/db",
        "me:sesame@[{place}/db",
        "{place}/db?password=open&sesame",
        "me:sesame@{place}/db?pool_size=0",
    ],
)
def test_a_malformed_url_is_not_quoted(connect, url):
    url = "postgresql://" + url.format(place=f"127.0.0.1:{free_port()}")
    assert "PostgreSQL URL" in refusal(connect, url)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['psycopg'] = None; import corecall.memory.databases.postgres"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ".[postgres]" in done.stderr.splitlines()[-1]


def test_opening_without_create_leaves_the_database_empty(connect, postgres_url):
    with pytest.raises(StoreError, match="no store"):
        connect(create=False)
    assert not sql(postgres_url, "SELECT 1 FROM pg_namespace WHERE nspname = 'corecall'")


def test_the_applications_own_tables_are_left_alone(connect, postgres_url):
    sql(postgres_url, "CREATE TABLE events AS SELECT 'party' AS name")
    say(connect(), "ada", "hello")
    assert sql(postgres_url, "SELECT * FROM public.events") == [("party",)]


def test_a_foreign_schema_is_refused(connect, postgres_url):
    sql(postgres_url, "CREATE SCHEMA corecall; CREATE TABLE corecall.calls (id int)")
    assert "not a store" in refusal(connect, postgres_url)


def test_a_role_that_owns_only_the_schema_is_enough(connect, postgres_url):
    role = postgres_url.rpartition("/")[2]
    url = postgres_url.replace("//corecall:", f"//{role}:")
    sql(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    assert "permission denied" in refusal(connect, url)
    sql(postgres_url, f"CREATE SCHEMA corecall AUTHORIZATION {role}")
    say(connect(url), "ada", "hello")
    assert said(connect(), "ada") == ["hello"]


def test_a_narrow_encoding_is_refused(connect, request):
    url = shared_postgres(request.config).create("ENCODING 'LATIN1' TEMPLATE template0")
    assert "LATIN1" in refusal(connect, url)


def test_a_newer_format_is_refused_untouched(connect, postgres_url):
    connect()
    sql(postgres_url, "UPDATE corecall.format SET version = 99")
    assert "Upgrade Corecall" in refusal(connect, postgres_url)
    assert sql(postgres_url, "SELECT * FROM corecall.format") == [(99,)]


def test_a_migration_runs_once_when_workers_start_together(connect, postgres_url, monkeypatch):
    from corecall.memory.databases import postgres

    def start_together():
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda _: connect(), range(4)))

    start_together()
    step = "INSERT INTO payloads (body) VALUES ('migrated'); SELECT pg_sleep(0.1)"
    monkeypatch.setattr(postgres, "MIGRATIONS", [*postgres.MIGRATIONS, step])
    start_together()
    assert sql(postgres_url, "SELECT body FROM corecall.payloads") == [("migrated",)]


def test_an_open_write_holds_up_only_its_own_user(connect):
    one, other = connect(), connect()
    for name in ("ada", "bob", "eve"):
        say(one, name, "first")
    with ThreadPoolExecutor(2) as threads:
        with one.database.transaction():
            say(one, "ada", "slow")
            one.erase("eve")
            queued = threads.submit(say, other, "ada", "queued")
            threads.submit(say, other, "new", "hello").result(timeout=30)
            threads.submit(other.erase, "bob").result(timeout=30)
            assert not queued.done()
        queued.result()
    assert said(other, "ada") == ["first", "slow", "queued"]


def test_one_users_queue_of_writers_does_not_take_the_pool(connect, postgres_url):
    holder, store = connect(), connect(postgres_url + "?pool_size=2")
    say(store, "ada", "first")
    waiting = f"SELECT COUNT(*) {SESSIONS} AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor(7) as threads:
        with holder.locked("ada"):
            queued = [threads.submit(say, store, "ada", "queued") for _ in range(6)]
            until(lambda: sql(postgres_url, waiting) != [(0,)])
            threads.submit(say, store, "bob", "hello").result(timeout=30)
            assert sql(postgres_url, waiting) == [(1,)]
        for write in queued:
            write.result()
    assert said(store, "ada") == ["first"] + ["queued"] * 6


def test_machines_that_race_to_write_and_erase_leave_a_sound_log(connect, postgres_url):
    def work(store):
        for number in range(25):
            say(store, "kept", "hello")
            say(store, "erased", "hello")
            if number % 2 == 0:
                store.erase("erased")

    stores = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, stores))
    view = stores[0].view("kept")
    assert (view.version, verify(stores[0], view.stream)) == (100, [])
    counts = "SELECT (SELECT COUNT(*) FROM corecall.events), COUNT(*) FROM corecall.payloads"
    assert sql(postgres_url, counts) == [(100, 101)]


def test_dropped_connections_are_replaced_unnoticed(connect, postgres_url):
    store = connect()
    for use in (lambda: said(store, "ada"), lambda: say(store, "ada", "hi")):
        assert is_free(store, "job")
        drop_connections(postgres_url)
        use()
    assert said(store, "ada") == ["hi"]


def test_a_connection_lost_in_a_write_is_an_error_and_keeps_nothing(connect, postgres_url):
    store = connect()
    with pytest.raises(StoreError, match="PostgreSQL at"), store.write("ada") as draft:
        draft.put(message("lost"))
        drop_connections(postgres_url)
    say(store, "ada", "kept")
    assert said(store, "ada") == ["kept"]


def test_a_swallowed_failure_is_not_acknowledged(connect):
    store = connect()
    with pytest.raises(StoreError, match="kept none"), store.database.transaction():
        say(store, "ada", "lost")
        with suppress(StoreError):
            store.database.query("SELECT 1 / 0")
    assert said(store, "ada") == []


def test_threads_share_the_pool_and_claims_take_none_of_it(connect, postgres_url):
    store = connect(postgres_url + "?pool_size=1&sslmode=disable")
    together = threading.Barrier(12, timeout=60)

    def work(number):
        with store.database.claim(f"job {number}") as won:
            together.wait()
            say(store, "ada", str(won))

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(work, range(12)))
    assert said(store, "ada") == ["True"] * 12
    assert sql(postgres_url, f"SELECT COUNT(*) {SESSIONS}") == [(2,)]
    store.database.close()
    until(lambda: sql(postgres_url, f"SELECT COUNT(*) {SESSIONS}") == [(0,)])
    with pytest.raises(StoreError, match="closed"):
        said(store, "ada")


def test_a_claim_excludes_this_process_and_others(connect):
    one, other = connect(), connect()
    with one.database.claim("job") as won:
        assert won
        assert not is_free(one, "job")
        assert not is_free(other, "job")
        assert is_free(other, "another job")
    assert is_free(other, "job")


FORKING = """
import os, sys
from corecall.memory.databases.postgres import Postgres

database = Postgres(sys.argv[1], create=True)
session = lambda: database.query("SELECT pg_backend_pid()")
with database.claim("job"):
    before = session()
    if not os.fork():
        print("child", session() != before, flush=True)
        database.close()
        os._exit(0)
    os.wait()
    if not os.fork():
        sys.stdin.read()
        os._exit(0)
    print("parent", session() == before, flush=True)
    sys.stdin.read()
"""


def test_a_forked_child_neither_uses_nor_prolongs_its_parents_sessions(connect, postgres_url):
    command = [sys.executable, "-c", FORKING, postgres_url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"child True\n", b"parent True\n"]
        store = connect()
        assert not is_free(store, "job")
        os.kill(parent.pid, signal.SIGKILL)
        until(lambda: is_free(store, "job"))


def test_the_planner_keeps_no_sample_of_users_text(connect, postgres_url):
    store = connect()
    for number in range(5):
        say(store, "ada", f"zebra {number}")
    sql(postgres_url, "ANALYZE")
    samples = str(sql(postgres_url, "SELECT s::text FROM pg_stats s WHERE schemaname = 'corecall'"))
    assert "message.added" in samples
    assert "zebra" not in samples


def test_a_new_stores_first_import_does_not_keep_the_empty_tables_plans(connect):
    store = connect()
    store.terms = lambda record: b"terms"

    def plan():
        for _ in range(2):  # A statement is prepared on its second use.
            store.view("ada").terms()
        prepared = store.database.query("SELECT name, statement FROM pg_prepared_statements")
        [name] = [name for name, statement in prepared if "FROM terms" in statement]
        return str(store.database.query(f"EXPLAIN EXECUTE {name} (1, 0, 9, 9)"))

    say(store, "ada", "first")
    plan()
    with store.write("ada") as draft:
        for number in range(300):
            draft.put(message(f"note {number}"))
    assert "Join Filter" not in plan()
