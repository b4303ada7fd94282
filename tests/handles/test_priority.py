"""Background work stands aside for a prompt, but not for ever."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from corecall.process import priority
from corecall.process.lazy import Lazy
from tests.fakes import count_words, said


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when it is moved. `waits` has how long `give_way` would have waited."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, waits=[])
    monkeypatch.setattr(priority, "time", clock)
    monkeypatch.setattr(priority, "_callers", Lazy(priority._Callers))
    priority._callers.get().gone.wait = clock.waits.append
    return clock


def elsewhere(work, *arguments):
    with ThreadPoolExecutor() as pool:
        pool.submit(work, *arguments).result()


def test_work_waits_only_while_there_is_a_caller(clock):
    with pytest.raises(KeyError), priority.urgent():
        with priority.urgent():
            priority.give_way()  # A caller never waits for itself.
        elsewhere(priority.give_way)
        raise KeyError
    priority.give_way()
    assert clock.waits == [priority.MOST_CREDIT]


def test_callers_who_never_let_up_cannot_stop_the_work(clock):
    for idle, busy in [(60, 0.75), (0, 5), (0.5, 0.25)]:
        clock.now += idle
        with priority.urgent():
            clock.now += busy
            elsewhere(priority.give_way)
    assert clock.waits == [0.25, 0, 0.25]


def test_indexing_gives_way_to_a_prompt(clock, open_memory, tmp_path):
    writer = open_memory(tmp_path / "other.db", background=False).user("bo")

    def count(text):
        if text == "Be brief.":
            elsewhere(writer.add, said("Written in the middle of a prompt."))
        return count_words(text)

    ada = open_memory(tmp_path / "m.db", counter=count, background=False).user("ada")
    ada.add(said("Hello"))
    assert not clock.waits
    ada.context("Well?", system="Be brief.")
    assert clock.waits
