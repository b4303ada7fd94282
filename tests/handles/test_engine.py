"""Background work, and the store's record of its embedder."""

import asyncio
import threading

import pytest

from corecall import CorecallError, CorecallWarning, ModelError, StoreError
from corecall.handles.owner import stream_of
from tests.fakes import ToyEmbedder, said


class Broken(ToyEmbedder):
    error = None

    def embed(self, texts, *, query=False):
        if self.error:
            raise self.error
        return super().embed(texts, query=query)


def embedded(user, query):
    return user.search(query)[0].similarity is not None


@pytest.mark.filterwarnings("ignore::corecall.CorecallWarning")
def test_another_embedder_is_refused_until_the_store_is_reindexed(memory, open_memory, location):
    memory.user("ada").add(said("green tea"))
    memory.flush()
    other = ToyEmbedder("other", 32)
    with pytest.raises(StoreError, match=r"from toy, not other.*corecall reindex"):
        open_memory(location, embedder=other)
    assert embedded(open_memory(location, embedder=other, reindex=True).user("ada"), "tea")
    with pytest.raises(StoreError, match="corecall reindex"):
        memory.user("ada").search("tea")  # It was open all along.


def test_a_reindex_with_a_missing_model_changes_nothing(memory, open_memory, location):
    memory.user("ada").add(said("green tea"))
    memory.flush()
    missing = Broken("missing")
    missing.error = ModelError("No model.")
    with pytest.raises(ModelError, match="left as they were"):
        open_memory(location, embedder=missing, reindex=True)
    assert embedded(memory.user("ada"), "tea")


def test_with_no_model_keywords_work_and_vectors_catch_up_later(open_memory, location):
    embedder = Broken()
    embedder.error = ModelError("No model.")
    with (
        pytest.warns(CorecallWarning) as warned,
        open_memory(location, embedder=embedder) as memory,
    ):
        for text in ("green tea", "black coffee"):
            memory.user("ada").add(said(text))
            memory.flush()
        assert memory.user("ada").search("tea")[0].text == "green tea"
    assert len(warned) == 1
    later = open_memory(location)
    later.flush()
    assert embedded(later.user("ada"), "tea")


@pytest.mark.parametrize(
    "error", [TimeoutError(), RuntimeError("out of memory"), KeyError(3), asyncio.CancelledError()]
)
def test_whatever_an_embedder_raises_is_one_warning(open_memory, tmp_path, error):
    memory = open_memory(tmp_path / "memory.db", embedder=(embedder := Broken()))
    ada = memory.user("ada")
    ada.add(said("green tea"))
    memory.flush()
    embedder.error = error
    with pytest.warns(CorecallWarning, match="toy failed") as warned:
        ada.add(said("black coffee"))
        memory.flush()
        assert ada.search("coffee")[0].text == "black coffee"
        assert "black coffee" in ada.context("Which coffee?", session="new").text
    assert len(warned) == 1
    embedder.error = None
    memory.flush()
    assert embedded(ada, "black")


@pytest.mark.filterwarnings("ignore::corecall.CorecallWarning")
def test_flush_raises_a_failure_and_the_work_is_not_lost(open_memory, location):
    memory = open_memory(location, embedder=(embedder := ToyEmbedder()))
    embedder.embed = lambda texts, query: [1.0]
    memory.user("ada").add(said("green tea"))
    with pytest.raises(CorecallError, match="one row for each text"):
        memory.flush()
    del embedder.embed
    memory.flush()
    assert embedded(memory.user("ada"), "tea")


def test_work_can_run_inline(open_memory, location):
    threads = set(threading.enumerate())
    user = open_memory(location, background=False).user("ada")
    user.add(said("green tea"))
    assert embedded(user, "tea")
    assert "corecall" not in {thread.name for thread in set(threading.enumerate()) - threads}


def test_closing_finishes_this_processs_work(open_memory, location):
    with open_memory(location) as memory:
        memory.user("ada").add(said("green tea"))
    assert embedded(open_memory(location, background=False).user("ada"), "tea")


def test_one_users_backlog_does_not_hold_up_another(open_memory, tmp_path):
    order, queued, done = [], threading.Event(), threading.Event()

    class Recording(ToyEmbedder):
        def embed(self, texts, *, query=False):
            queued.wait()
            order.extend(texts)
            if len(order) > 1000:
                done.set()
            return super().embed(texts)

    memory = open_memory(tmp_path / "memory.db", embedder=Recording(), capture=False)
    memory.user("bulk").add([said(f"old {n}") for n in range(1000)])
    memory.user("ada").add(said("urgent"))
    queued.set()
    assert done.wait(120)
    assert next(n for n, text in enumerate(order) if "urgent" in text) < 500


def test_an_inline_write_does_not_wait_for_an_earlier_backlog(open_memory, tmp_path):
    memory = open_memory(tmp_path / "memory.db", background=False, capture=False)
    user, store = memory.user("ada"), memory._engine.store
    follow, store.on_commit = store.on_commit, lambda *_: None
    user.add([said(f"old {n}") for n in range(1100)])
    store.on_commit = follow
    user.add(said("green tea"))
    assert user.search("tea", by="keywords")[0].text == "green tea"
    assert len(stream_of(user).view().vectors()) < 500
    memory.flush()
    assert len(stream_of(user).view().vectors()) == 1101
