"""One wrong clock, stopped process, dropped handle or failing function spoils nothing else."""

import gc
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from corecall import CorecallError, CorecallWarning, Memory, ModelError
from corecall.handles import worker
from corecall.handles.memory import engine_of
from corecall.memory import draft
from corecall.transfer import export_user, import_file
from tests.fakes import ToyEmbedder, count_words, replied, said
from tests.servers import until


@pytest.fixture
def shift_clock(monkeypatch):
    def shift(by):
        class Shifted(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + by

        monkeypatch.setattr(draft, "datetime", Shifted)

    return shift


def test_one_write_by_a_wrong_clock_dates_nothing_after_it(memory, user, shift_clock, tmp_path):
    shift_clock(timedelta(days=365))
    user.prefer("units", "metric")
    shift_clock(timedelta())
    user.add(said("Today."))
    user.session().cache("balance", 81, ttl=timedelta(hours=1))
    now = datetime.now(UTC)
    assert user.history()[0].at <= now
    assert user.session().entries()[0].expires_at <= now + timedelta(hours=1)
    memory.flush()
    export_user(user, tmp_path / "ada.jsonl")
    import_file(memory.user("copy"), tmp_path / "ada.jsonl")
    for name in ("ada", "copy"):
        assert [m.text for m in memory.user(name).as_of(now).history()] == ["Today."]


@pytest.mark.parametrize("ahead", [timedelta(seconds=20), timedelta(days=365)])
def test_a_session_keeps_its_order_when_the_clock_goes_back(user, shift_clock, ahead):
    shift_clock(ahead)
    user.add(said("one"))
    shift_clock(timedelta())
    user.add(replied("two"))
    user.add(said("three"))
    assert [message.text for message in user.history()] == ["one", "two", "three"]


@pytest.mark.parametrize("resent", [False, True])
def test_messages_that_a_clock_dated_far_ahead_move_to_the_present(
    memory, user, shift_clock, resent
):
    talk = [(replied if n % 2 else said)(f"Crate {n} left.") for n in range(81)]
    user.add(talk[:10])
    shift_clock(timedelta(days=365))
    user.add(talk[10:80])
    memory.flush()
    shift_clock(timedelta())
    user.sync(talk) if resent else user.add(talk[80])
    assert [message.body for message in user.history(until=datetime.now(UTC))] == talk
    memory.flush()
    assert memory.verify() == [] and len(user.search("42", by="keywords")) == 1
    assert memory.compact(retention=timedelta(microseconds=1)).messages_erased == len(talk)
    assert "Crate" not in repr([event.payload for event in user.log()])


@pytest.mark.parametrize("behind", [timedelta(days=30), timedelta(days=20_000)])
def test_a_clock_that_is_behind_moves_no_message(memory, user, shift_clock, behind):
    user.add(said("one"))
    before = user.history()
    shift_clock(-behind)
    user.add(replied("two"))
    user.add(said("three"))
    assert user.history()[:1] == before
    assert memory.compact(retention=timedelta(days=7)).messages_erased == 0


def test_a_clock_that_was_reset_gives_retention_nothing(memory, user, shift_clock):
    user.add(said("one"))
    shift_clock(-timedelta(days=20_000))
    user.add(said("two"), session="new")
    assert memory.compact(retention=timedelta(days=7)).messages_erased == 0


def test_a_statement_that_a_wrong_clock_dated_can_be_replaced(memory, user, shift_clock):
    shift_clock(timedelta(days=365))
    user.add(said("I live in Leeds."), session="first")
    shift_clock(timedelta())
    user.add(said("I live in York now."), session="second")
    memory.flush()
    assert [fact.text for fact in user.state().facts] == ["I live in York now."]


def test_a_stopped_process_holds_up_one_users_background_work_and_no_write(
    location, open_memory, monkeypatch
):
    monkeypatch.setattr(worker, "_STALL_SECONDS", 0.1)
    monkeypatch.setattr(worker, "_FLUSH_STALL_SECONDS", 0.1)
    stopped, resumed = threading.Event(), threading.Event()

    class Stops(ToyEmbedder):
        def embed(self, texts, *, query=False):
            stopped.set()
            resumed.wait()
            return super().embed(texts)

    open_memory(location, embedder=Stops()).user("ada").add(said("hello"))
    stopped.wait()
    memory = open_memory(location, background=False)
    try:
        with pytest.warns(CorecallWarning, match="no progress"):
            memory.user("ada").add(said("zeppelin"))
        assert memory.user("ada").search("zeppelin", by="keywords")
        memory.user("bob").add(said("tram"))
        assert memory.user("bob").search("tram", by="vectors")
        with pytest.raises(CorecallError, match="no progress"):
            memory.flush()
    finally:
        resumed.set()


@pytest.mark.parametrize("background", [True, False])
def test_a_dropped_memory_finishes_its_work_and_frees_its_threads_and_files(
    location, open_memory, background
):
    def in_use():
        return threading.active_count(), len(list(Path("/dev/fd").iterdir()))

    def request(number):
        options = {"embedder": ToyEmbedder(), "counter": count_words, "background": background}
        user = Memory(location, **options).user(f"user {number}")
        with user.turn("Where is the tram?") as turn:
            assert turn.messages
            turn.add(replied("In the shed."))

    gc.collect()
    threads, files = in_use()
    gc.disable()  # A busy server may go a long time between full collections.
    try:
        for number in range(5):
            request(number)
        until(lambda: in_use()[0] <= threads and in_use()[1] <= files)
    finally:
        gc.enable()
    engine = engine_of(open_memory(location, background=False))
    assert engine.store.behind(engine.jobs) == []


def test_a_handle_keeps_its_memory_at_work(tmp_path):
    user = Memory(tmp_path / "memory.db", embedder=ToyEmbedder(), counter=count_words).user("ada")
    gc.collect()
    user.add(said("zeppelin"))
    until(lambda: user.search("zeppelin", by="vectors"))
    engine_of(user).close(wait=False)


RAISED = [TimeoutError, StopIteration, MemoryError, CorecallError]


@pytest.mark.parametrize("error", RAISED)
def test_a_failing_counter_fails_the_prompt_and_no_write(open_memory, tmp_path, error):
    def count(text):
        raise error("No count.")

    memory = open_memory(tmp_path / "memory.db", counter=count, background=False)
    user = memory.user("ada")
    user.add([said(f"Crate {n} left on day {n}.") for n in range(40)])
    memory.flush()
    assert user.search("crate")
    for call in (user.context, lambda: user.turn("Hello"), lambda: user.summarize(budget=50)):
        with pytest.raises(ModelError, match="token counter failed"):
            call()
    assert len(user.history()) == 40


@pytest.mark.parametrize("error", RAISED)
def test_with_a_failing_embedder_search_is_by_keyword(open_memory, tmp_path, error):
    class Fails(ToyEmbedder):
        def embed(self, texts, *, query=False):
            raise error("No vectors.")

    user = open_memory(tmp_path / "memory.db", embedder=Fails(), background=False).user("ada")
    with pytest.warns(CorecallWarning, match="keyword"):
        user.add(said("The zeppelin is blue."), session="old")
    assert "blue" in user.context("What colour is the zeppelin?").text


@pytest.mark.parametrize("error", [*RAISED, None])
def test_with_a_failing_reranker_search_goes_on(open_memory, tmp_path, monkeypatch, error):
    class Fails:
        def predict(self, pairs, **options):
            if error:
                raise error("No opinion.")
            return np.full(len(pairs), np.nan)

    monkeypatch.setattr("importlib.util.find_spec", lambda name: True)
    monkeypatch.setattr("corecall.models.hub.Source.sentence_transformer", lambda *_: Fails())
    user = open_memory(tmp_path / "memory.db", reranker="mine").user("ada")
    user.add(said("The zeppelin is blue."))
    with pytest.warns(CorecallWarning, match="not reranked"):
        assert user.search("zeppelin")[0].score > 0
