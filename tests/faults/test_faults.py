"""Real processes write together while something real breaks. None of them is restarted."""

import multiprocessing
import threading
from collections import Counter
from contextlib import suppress

import pytest

from corecall.memory.store import user_stream
from tests.faults.writer import main
from tests.servers import PASSWORD, until

# Importing costs a writer more than all of its work, so they are forked from one clean process.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.faults.writer", "psycopg"])


class Writer:
    def __init__(self, location, number, vectors):
        self._pipe, theirs = PROCESSES.Pipe()
        self.process = PROCESSES.Process(target=main, args=(theirs, location, number, vectors))
        with theirs:
            self.process.start()
        self.killed = False
        self._reports = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with suppress(EOFError, ConnectionError):
            while True:
                self._reports.append(self._pipe.recv())

    def reported(self, kind):
        return [detail for reported, detail in self._reports if reported == kind]

    def tell(self, order):
        if not self.killed:
            self._pipe.send(order)

    def kill(self):
        self.killed = True
        self.process.kill()
        self.wait()
        self._pipe.close()

    def wait(self):
        until(lambda: not self.process.is_alive())
        self._reader.join()


@pytest.fixture
def start_writers():
    writers = []

    def start(location, count=3, vectors="exact"):
        writers.extend(Writer(location, number, vectors) for number in range(count))
        each_reports(writers, "found")
        return writers

    yield start
    for writer in writers:
        writer.kill()


def each_reports(writers, kind, more=10):
    """Waits for that many new reports from each."""
    goals = {writer: len(writer.reported(kind)) + more for writer in writers}
    for writer, goal in goals.items():
        until(lambda w=writer, g=goal: len(w.reported(kind)) >= g or not w.process.is_alive())
        assert writer.process.is_alive(), "A writer died of an error that was not Corecall's."


def tell(writers, order):
    for writer in writers:
        writer.tell(order)


def everything(writers, kind):
    return [detail for writer in writers for detail in writer.reported(kind)]


def check_store(memory, writers):
    """No acknowledged write is lost, none is doubled or halved, and every index is whole."""
    tell(writers, "stop")
    for writer in writers:
        writer.wait()
        assert writer.killed or writer.process.exitcode == 0
    users = [memory.user(id) for id in memory.users()]
    texts = Counter(message.text for user in users for message in user.history())
    words = {text.split()[1] for text in texts}
    assert texts == {f"{verb} {word}": 1 for word in words for verb in ("Note", "Noted")}
    assert words >= set(everything(writers, "stored"))
    assert not everything(writers, "missed")
    assert memory.verify() == []
    memory.flush()
    assert all(is_embedded(memory, user.id) for user in users)


def is_embedded(memory, id):
    view = memory._engine.store.view(user_stream(id))
    return len(view.vectors()) == len(view.terms()) > 0


def test_background_work_is_done_once(location, start_writers, open_memory):
    writers = start_writers(location)
    each_reports(writers, "stored")
    check_store(open_memory(location, background=False), writers)
    embedded = Counter(text for text in everything(writers, "embedded") if "Note" in text)
    assert set(embedded.values()) == {1}
    assert len(embedded) == 2 * len(everything(writers, "stored"))


def test_workers_are_killed_in_a_write_and_in_background_work(location, start_writers, open_memory):
    *survivors, writing, embedding = writers = start_writers(location, 4)
    memory = open_memory(location, background=False)

    writing.tell("hang in write")
    until(lambda: writing.reported("hung"))
    writing.kill()
    each_reports(survivors, "found")

    embedding.tell("hang in embedder")
    until(lambda: embedding.reported("hung"))
    each_reports([embedding], "stored", 4)
    assert not is_embedded(memory, "own 3")  # Its claim keeps the others off.
    embedding.kill()
    until(lambda: is_embedded(memory, "own 3"))  # By a survivor, which never wrote to that user.

    each_reports(survivors, "found")
    check_store(memory, writers)
    assert not everything(writers, "error")


def test_postgres_restarts_and_then_crashes(postgres_server, start_writers, open_memory):
    url = postgres_server.create()
    writers = start_writers(url)
    for mode in ("fast", "immediate"):
        postgres_server.stop(mode)
        each_reports(writers, "error", 2)
        postgres_server.start()
        each_reports(writers, "found")
    check_store(open_memory(url, background=False), writers)
    for error in everything(writers, "error"):
        assert "PostgreSQL at 127.0.0.1" in error
        assert "\n" not in error and PASSWORD not in error


def test_chroma_stops_and_comes_back_empty(postgres_url, chroma_server, start_writers, open_memory):
    import chromadb

    def in_chroma():
        return sum(collection.count() for collection in client.list_collections())

    def rest():
        """They would otherwise write for as long as a loaded machine takes over the next step."""
        rests = len(everything(writers, "resting")) + len(writers)
        tell(writers, "rest")
        until(lambda: len(everything(writers, "resting")) == rests)

    def catches_up():
        until(lambda: in_chroma() == 2 * len(everything(writers, "stored")), pause=0.2)

    settings = chromadb.Settings(anonymized_telemetry=False)
    with chromadb.HttpClient(chroma_server.url, settings=settings) as client:
        writers = start_writers(postgres_url, 2, chroma_server.url)
        until(in_chroma, pause=0.2)
    chroma_server.stop(lose_data=True)
    each_reports(writers, "found")
    until(lambda: all("Chroma" in "".join(writer.reported("warning")) for writer in writers))

    rest()
    chroma_server.start()
    with chromadb.HttpClient(chroma_server.url, settings=settings) as client:
        catches_up()  # With no call to prompt it.
        tell(writers, "go on")
        each_reports(writers, "found", 4)
        rest()
        catches_up()
    check_store(open_memory(postgres_url, background=False), writers)
    assert not everything(writers, "error")


def test_sqlite_runs_out_of_disk(tmp_path, start_writers, open_memory):
    file = tmp_path / "memory.db"
    writers = start_writers(file)
    tell(writers, "limit 1000000")
    each_reports(writers, "error", 3)
    tell(writers, "limit none")
    each_reports(writers, "found")
    check_store(open_memory(file, background=False), writers)
    assert all("the disk is full" in error for error in everything(writers, "error"))
