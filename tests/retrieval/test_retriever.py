import os
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

from corecall.errors import CorecallWarning, InputError, ModelError, StoreError
from corecall.memory.changes import forgetting
from corecall.memory.records.base import Message
from corecall.retrieval import arrays, index, index_cache
from tests.retrieval.streams import SMALL_TALK, START, Letters

FILLER = "Nothing much happens in this sentence at all. "


def test_a_write_is_found_by_keyword_before_it_has_a_vector(streams):
    streams.chat()
    streams.embed()
    assert streams.find("ferns")[0] == "Remember to water the ferns."
    streams.say("The deploy failed with ERR_4021.")
    [best, *_] = streams.matches("ERR_4021")
    assert (best.record.text, best.similarity) == ("The deploy failed with ERR_4021.", None)


def test_vectors_that_arrive_later_are_used(streams):
    streams.chat()
    assert streams.find("glaciars") == []
    streams.embed()
    assert streams.find("glaciars")[0].startswith("Glaciers")
    assert streams.find("glaciars", by="keywords") == []


def test_nothing_is_found_for_an_unknown_user_or_a_blank_query(streams):
    assert streams.find("ferns") == []
    streams.say("Be brief.", role="system")
    assert streams.find("brief") == []
    streams.chat()
    assert streams.find(" \n") == []


@pytest.mark.parametrize("sentences", [100, 45_000])
def test_a_fact_at_the_end_of_a_long_message_is_found_in_its_passage(streams, sentences):
    streams.chat()
    streams.say(FILLER * sentences + "The vault code is zanzibar.", role="assistant")
    streams.embed()
    for query, by in (("zanzibar", "keywords"), ("vault code zanzibaar", "vectors")):
        [best, *_] = streams.matches(query, by=by)
        assert best.record.text[slice(*best.spans[0])].endswith("is zanzibar.")


def test_filters(streams):
    streams.say("plum one", day=1)
    streams.say("plum two", day=2, role="assistant")
    streams.say("plum three", day=3)
    streams.embed()
    second = START + timedelta(days=2)
    assert streams.find("plum", session="day 3") == ["plum three"]
    assert streams.find("plum", session="never") == []
    assert streams.find("plum", role="assistant") == ["plum two"]
    assert streams.find("plum", until=second) == ["plum one"]
    assert sorted(streams.find("plum", since=second)) == ["plum three", "plum two"]
    assert streams.find("plum", exclude={1, 3, 99}) == ["plum two"]
    assert streams.find("plum", kinds=["item"]) == []
    assert streams.find("plum two", min_similarity=0.9) == ["plum two"]
    assert len(streams.find("plum", limit=2)) == 2


def test_no_score_depends_on_another_user_or_scope(streams):
    streams.chat()
    streams.embed()
    before = streams.scores("late bus", view=streams.view().within(None))
    streams.say(*["The bus, the late bus."] * 20, user="bob")
    streams.say(*["A late bus at work."] * 20, scope="work", session="work")
    streams.embed()
    assert streams.scores("late bus", view=streams.view().within(None)) == before
    assert streams.find("late bus at work", view=streams.view().within("work"))[0].endswith("work.")


def test_a_past_version_scores_as_it_did_and_a_retraction_hides(streams):
    streams.chat()
    streams.embed()
    then, before = streams.view(), streams.scores("ferns")
    with streams.store.write("ada") as draft:
        forgetting.retract(draft, [m for m in then.read(Message) if "ferns" in m.text])
    streams.say("The ferns died.")
    streams.embed()
    assert [text for text in streams.find("ferns") if "ferns" in text] == ["The ferns died."]
    assert streams.scores("ferns", view=then) == before


def test_what_another_process_forgets_is_gone_at_once(open_streams):
    reader, writer = open_streams(), open_streams()
    writer.say("The password is zanzibar.", "Zanzibar is an island.")
    assert len(reader.find("zanzibar")) == 2
    pinned = reader.view()
    with writer.store.write("ada") as draft:
        forgetting.forget(draft, writer.view().read(Message)[:1])
    assert reader.find("zanzibar", view=pinned) == ["Zanzibar is an island."]
    assert reader.find("zanzibar password", limit=1) == ["Zanzibar is an island."]


def test_what_the_store_keeps_for_search_holds_no_text(streams):
    streams.say("zanzibar", name="zanzibar")
    streams.embed()
    [(_, terms)], [(_, vectors)] = streams.view().terms(), streams.view().vectors()
    assert b"zanz" not in terms + vectors


@pytest.mark.parametrize("seed", range(3))
def test_catching_up_in_steps_gives_the_same_as_loading_afresh(open_streams, monkeypatch, seed):
    monkeypatch.setattr(arrays, "_RECENT_PAIRS", 50)
    monkeypatch.setattr(index, "_PAGE", 7)
    chance, words = random.Random(seed), " ".join(SMALL_TALK).split()
    warm = open_streams()
    for step in range(40):
        text = " ".join(chance.choices(words, k=chance.choice([3, 20, 300])))
        warm.say(text, day=chance.randrange(3), session=chance.choice("ab"))
        if step % 7 == 0:
            warm.embed()
        warm.find("bus")
    for options in ({}, {"budget": 500}):
        expected = open_streams().scores("late ferns", **options)
        assert expected
        assert warm.scores("late ferns", **options) == expected


def test_the_cache_stays_within_its_bytes(streams, monkeypatch):
    monkeypatch.setattr(index_cache, "CACHE_BYTES", 100_000)
    cache = index_cache.IndexCache(streams.retriever.rules)
    for user in map(str, range(30)):
        streams.say("plum", user=user)
        with cache.open(streams.view(user), 0) as opened:
            assert len(opened) == 1
    assert 50_000 < cache.nbytes <= 100_000


def test_threads_each_find_their_own_writes(streams):
    def write_and_find(number):
        streams.say(f"ticket T{number}X")
        return streams.find(f"T{number}X", limit=1) == [f"ticket T{number}X"]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_find, range(40)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_searches_with_the_real_model(real):
    real.chat()
    real.embed()
    real.find("ice")
    if (child := os.fork()) == 0:
        found = []
        try:
            found = real.find("cooking pulses")
        finally:
            os._exit(found[:1] != ["Simmer the lentils until they are soft."])
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "text",
    ['"a" OR NEAR(*', "<|endoftext|>", "nul\0here", "lone \ud800", "!!!", "x" * 2_000_000],
    ids=range(6),
)
def test_any_string_is_safe_as_content_and_as_a_query(real, text):
    real.say(text[:2000], name=text[:20])
    real.embed()
    assert real.find(text) == [text[:2000]]


class Absent(Letters):
    present = False

    def embed(self, texts, *, query=False):
        if not self.present:
            raise ModelError("No model.")
        return super().embed(texts, query=query)


def test_with_no_model_keywords_work_after_one_warning_and_vectors_catch_up(open_streams):
    streams = open_streams(embedder=(embedder := Absent()))
    streams.chat()
    with pytest.warns(CorecallWarning, match="by keyword alone") as warned:
        assert [streams.retriever.upkeep.openings(streams.view(), 0) for _ in range(2)] == [0, 0]
        assert streams.find("ferns") == ["Remember to water the ferns."]
    assert len(warned) == 1
    embedder.present = True
    streams.embed()
    assert streams.find("glaciars")[0].startswith("Glaciers")


@pytest.mark.parametrize(
    ("embed", "cause"),
    [
        (lambda texts: np.ones(3), "one row for each text"),
        (lambda texts: np.full((len(texts), 3), np.nan), "NaN"),
    ],
)
def test_a_broken_embedder_is_named_and_stores_nothing(open_streams, embed, cause):
    embedder = Letters()
    embedder.embed = lambda texts, query: embed(texts)
    streams = open_streams(embedder=embedder)
    streams.chat()
    with pytest.raises(ModelError, match=f"letters.*{cause}"):
        streams.embed()
    assert streams.view().vectors() == []


def test_vectors_of_another_size_name_the_remedy(streams, real):
    streams.chat()
    streams.embed()
    with pytest.raises(StoreError, match="corecall reindex"):
        real.find("ferns")


@pytest.mark.parametrize(
    "settings",
    [
        {"vectors": "faiss"},
        {"vectors": "http://"},
        {"vectors": "http://ada:secret@127.0.0.1:1"},
        {"embedder": 3},
        {"reranker": 3},
    ],
)
def test_a_bad_setting_is_refused(open_streams, settings):
    with pytest.raises(InputError) as refused:
        open_streams(**settings)
    assert "secret" not in str(refused.value)
