"""Real processes write together while something real breaks. None of them is restarted."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter

import pytest

from corecall.memory.store import user_stream
from tests.fakes import ROOT
from tests.servers import PASSWORD, until


class Writer:
    def __init__(self, location, number, vectors):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.faults.writer", str(location), str(number), vectors],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        self.killed = False
        self._reports = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._reports.append(json.loads(line))

    def reported(self, kind):
        return [detail for reported, detail in self._reports if reported == kind]

    def tell(self, order):
        print(order, file=self.process.stdin, flush=True)

    def kill(self):
        self.killed = True
        self.process.kill()
        self.stop()

    def stop(self):
        self.process.stdin.close()
        self.process.wait(timeout=120)
        self._reader.join()
        self.process.stdout.close()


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
        until(lambda w=writer, g=goal: len(w.reported(kind)) >= g or w.process.poll() is not None)
        assert writer.process.poll() is None, "A writer died of an error that was not Corecall's."


def everything(writers, kind):
    return [detail for writer in writers for detail in writer.reported(kind)]


def check_store(memory, writers):
    """No acknowledged write is lost, none is doubled or halved, and every index is whole."""
    for writer in writers:
        writer.stop()
        assert writer.killed or writer.process.returncode == 0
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
    each_reports(writers, "stored", 20)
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
    embedding.kill()
    until(lambda: is_embedded(memory, "own 3"))  # By a survivor, which never wrote to that user.

    each_reports(survivors, "found")
    check_store(memory, writers)
    assert not everything(writers, "error")


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_postgres_restarts(postgres_server, start_writers, open_memory, mode):
    url = postgres_server.create()
    writers = start_writers(url)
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
        settings = chromadb.Settings(anonymized_telemetry=False)
        with chromadb.HttpClient(chroma_server.url, settings=settings) as client:
            return sum(collection.count() for collection in client.list_collections())

    writers = start_writers(postgres_url, 2, chroma_server.url)
    until(in_chroma)
    chroma_server.stop(lose_data=True)
    each_reports(writers, "found")
    assert all("Chroma" in "".join(writer.reported("warning")) for writer in writers)

    chroma_server.start()
    for writer in writers:
        writer.tell("rest")
    until(lambda: all(writer.reported("resting") for writer in writers))
    until(lambda: in_chroma() == 2 * len(everything(writers, "stored")), pause=0.5)
    check_store(open_memory(postgres_url, background=False), writers)
    assert not everything(writers, "error")


def test_sqlite_runs_out_of_disk(tmp_path, start_writers, open_memory):
    file = tmp_path / "memory.db"
    writers = start_writers(file)
    for writer in writers:
        writer.tell("limit 1000000")
    each_reports(writers, "error", 3)
    for writer in writers:
        writer.tell("limit none")
    each_reports(writers, "found")
    check_store(open_memory(file, background=False), writers)
    assert all("the disk is full" in error for error in everything(writers, "error"))
