"""Real processes on one SQLite file."""

import multiprocessing
import os
import random
import signal
import threading
import time

import pytest

from corecall import ConflictError, Memory
from tests.fakes import ToyEmbedder, count_words, python, said

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def start(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


def exit_codes(processes):
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def opened(path):
    return Memory(path, embedder=ToyEmbedder(), counter=count_words)


def test_eight_writers_start_together_on_a_new_file(open_memory, tmp_path):
    path, barrier = tmp_path / "memory.db", multiprocessing.get_context("fork").Barrier(8)

    def write(writer):
        barrier.wait()
        with opened(path) as memory:
            for n in range(25):
                memory.user("ada").add(said(f"{writer} {n}"))

    assert exit_codes([start(write, writer) for writer in range(8)]) == [0] * 8
    memory = open_memory(path)
    texts = sorted(message.text for message in memory.user("ada").history())
    assert texts == sorted(f"{writer} {n}" for writer in range(8) for n in range(25))
    assert memory.verify() == []


def test_every_acknowledged_write_survives_kill_9(open_memory, tmp_path):
    path, acknowledged, chance = tmp_path / "memory.db", [], random.Random(3)

    def write(round, pipe):
        user = opened(path).user("ada")
        for n in range(10**6):
            user.add([said(f"r{round}n{n}"), said("twin")])
            os.write(pipe, f"r{round}n{n}\n".encode())

    for round in range(6):
        reading, writing = os.pipe()
        process = start(write, round, writing)
        os.close(writing)
        with os.fdopen(reading) as lines:
            acknowledged.append(lines.readline().strip())
            time.sleep(chance.uniform(0, 0.15))
            os.kill(process.pid, signal.SIGKILL)
            acknowledged += lines.read().split()
        process.join()
    memory = open_memory(path)
    texts = [message.text for message in memory.user("ada").history()]
    assert set(acknowledged) <= set(texts)
    assert texts.count("twin") * 2 == len(texts)
    assert memory.verify() == []
    memory.flush()  # Finishes what the dead left pending.
    assert memory.user("ada").search(acknowledged[-1])[0].similarity is not None


def test_batches_from_several_processes_lose_no_update(open_memory, location):
    def count_up(agent):
        with opened(location) as memory:
            user, done = memory.user("ada"), 0
            while done < 10:
                state = user.state()
                try:
                    with user.batch(state.version, agent=agent) as batch:
                        batch.prefer("count", int(state.preferences[0].text) + 1)
                    done += 1
                except ConflictError:
                    pass

    user = open_memory(location).user("ada")
    user.prefer("count", 0)
    assert exit_codes([start(count_up, agent) for agent in "abc"]) == [0] * 3
    assert user.state().preferences[0].text == "30"


def test_a_memory_opened_before_a_fork_works_in_the_child(tmp_path):
    memory, closed = Memory(tmp_path / "memory.db"), multiprocessing.get_context("fork").Event()
    user = memory.user("ada")
    user.add(said("My dog is called Biscuit."))
    memory.flush()

    def child():
        user.add(said("I cycle to work."))
        closed.wait()  # The parent closing must not take the child's log from under it.
        user.add(said("My violin needs new strings."))
        memory.flush()
        assert "violin" in user.search("musical instrument", by="vectors")[0].text
        assert "Biscuit" in user.context("What is my pet's name?", session="new").text

    process = start(child)
    memory.close()
    closed.set()
    assert exit_codes([process]) == [0]
    with Memory(tmp_path / "memory.db") as reopened:
        assert len(reopened.user("ada").history()) == 3


def test_threads_share_a_memory_and_find_each_write_at_once(memory):
    missed = []

    def write(thread):
        for n in range(15):
            user, word = memory.user(f"u{n % 2}"), f"w{thread}x{n}"
            user.add(said(word))
            if user.search(word, by="keywords")[0].text != word:
                missed.append(word)

    threads = [threading.Thread(target=write, args=(n,)) for n in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not missed
    assert sum(len(memory.user(id).history()) for id in memory.users()) == 90


def test_importing_loads_nothing_heavy():
    heavy = "{'torch', 'chromadb', 'onnxruntime', 'psycopg', 'fastapi', 'sentence_transformers'}"
    assert (
        python("-c", f"import corecall, sys; print({heavy} & set(sys.modules))").stdout == "set()\n"
    )
