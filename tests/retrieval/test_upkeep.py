"""Indexes notice what built them, give right answers meanwhile, and rebuild themselves."""

import json
import random
import shutil
import struct
import sys
import zlib

import pytest
import Stemmer
from click.testing import CliRunner

from corecall import CorecallWarning, ModelError, StoreError
from corecall.cli import cli
from corecall.handles.memory import engine_of
from corecall.handles.owner import stream_of
from corecall.memory import indexes
from corecall.memory.records.base import Message
from corecall.retrieval import embedders, format_1, index_format, passages, rules, vector_format
from corecall.text import terms
from tests.fakes import ToyEmbedder, replied, said
from tests.retrieval.streams import START

LONG = " ".join(f"Step {n} is to sand plank{n} smooth." for n in range(80)) + " Use walnut oil."
TALK = [said("I teach at the university."), replied(LONG), said("The kiln is cold.")]


class Counting(ToyEmbedder):
    def __init__(self):
        super().__init__()
        self.texts = []

    def embed(self, texts, *, query=False):
        self.texts += [] if query else [text for text in texts if "roadworks" not in texts[0]]
        return super().embed(texts)


class Versioned(Counting, embedders.LocalEmbedder):
    def __init__(self, files):
        super().__init__()
        self.files = files

    def check(self):
        pass

    def fingerprint(self):
        return self.files


@pytest.fixture
def reopen(open_memory, location):
    """Fills a store. Each call then opens it as a new process would."""

    def reopen(embedder=None):
        terms._of_short_word.cache_clear()
        options = {"background": False, "capture": False}
        return open_memory(location, embedder=embedder or Counting(), **options)

    reopen(Versioned(1)).user("ada").add(TALK)
    yield reopen
    terms._of_short_word.cache_clear()


def embedded(memory):
    return engine_of(memory).retriever.embedder.texts


def stale(memory):
    return engine_of(memory).retriever.upkeep.count_stale(stream_of(memory.user("ada")).view())


def test_another_stemmer_is_noticed_and_costs_no_vector(reopen, monkeypatch):
    real = Stemmer.Stemmer
    monkeypatch.setattr(Stemmer, "Stemmer", lambda language, size: real("german", size))
    memory = reopen()
    ada = memory.user("ada")
    assert "university" in ada.search("university", by="keywords")[0].text
    assert "kiln" in ada.search("kiln", by="vectors")[0].text
    assert stale(memory) == 3
    assert "3 of its keyword entries" in memory.verify()[0]
    memory.flush()
    assert (memory.verify(), stale(memory), embedded(memory)) == ([], 0, [])


@pytest.mark.parametrize("longest", [200, 2000])
def test_a_new_passage_length_embeds_only_the_long_texts_again(reopen, monkeypatch, longest):
    monkeypatch.setattr(passages, "LONGEST", longest)
    memory = reopen()
    assert memory.user("ada").search("walnut")[0].passage.endswith("walnut oil.")
    memory.flush()
    assert memory.verify() == []
    assert {text.partition(":")[0] for text in embedded(memory)} == {"assistant"}
    assert memory.user("ada").search("walnut oil", by="vectors")[0].text == LONG


def test_a_change_that_no_sample_shows_is_found_by_the_source(reopen, monkeypatch):
    before = Message.searchable.func
    changed = property(lambda self: before(self).replace("kiln", "oven").replace(LONG, "Sand."))
    monkeypatch.setattr(Message, "searchable", changed)
    monkeypatch.setattr(rules, "_code", lambda: 1)
    memory = reopen()
    assert memory.user("ada").search("walnut")  # Its old entry names a passage that has gone.
    memory.flush()
    assert memory.user("ada").search("oven", by="keywords")
    assert not memory.user("ada").search("walnut", by="keywords")
    assert sorted(embedded(memory)) == ["assistant: Sand.", "user: The oven is cold."]
    assert memory.verify() == []


def test_what_an_older_process_writes_meanwhile_is_not_trusted(reopen, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(index_format, "terms", lambda text: [7])
        older = reopen()
        patch.undo()
        newer = reopen()
        newer.flush()
        patch.setattr(index_format, "terms", lambda text: [7])
        older.user("ada").add(said("Glaze arrives on Friday."))
    assert newer.user("ada").search("glaze", by="keywords")
    newer.flush()
    assert newer.verify() == []


def test_other_model_files_are_never_compared_and_the_rebuild_resumes(reopen):
    broken = Versioned(2)
    broken.embed = lambda texts, query: 1 / 0
    memory = reopen(broken)
    assert memory.user("ada").search("kiln")[0].similarity is None
    assert stale(memory) > 0
    with pytest.warns(CorecallWarning):
        memory.flush()
    memory = reopen(Versioned(2))
    memory.flush()
    assert memory.user("ada").search("kiln")[0].similarity > 0
    assert (memory.verify(), stale(memory)) == ([], 0)


def test_a_rebuild_that_was_stopped_makes_no_vector_twice(reopen):
    reopen(Versioned(1)).user("ada").add([said(f"Note {n}.") for n in range(250)])
    stopping = Versioned(2)
    embed = stopping.embed
    stopping.embed = lambda texts, query: 1 / 0 if stopping.texts else embed(texts)
    with pytest.warns(CorecallWarning):
        reopen(stopping).flush()
    memory = reopen(Versioned(2))
    assert 0 < stale(memory) < 250
    memory.flush()
    assert set(stopping.texts).isdisjoint(embedded(memory))
    assert len(memory.user("ada").search("note", by="vectors", limit=300)) == 253


def test_format_1_vectors_are_used_at_once_and_kept(reopen):
    memory = reopen()
    store, ada = engine_of(memory).store, memory.user("ada")
    store.database.query("DELETE FROM vectors")
    rows = []
    for message in ada.history():
        texts = [f"{message.speaker}: {each.strip()}" for each in format_1._passages(message.text)]
        checksum = zlib.crc32(f"{message.speaker}:{message.text}".encode())
        data = vector_format.to_bytes(ToyEmbedder().embed(texts)).tobytes()
        rows.append((message.version, struct.pack("<I", checksum + ("teach" in texts[0])), data))
    indexes.put_vectors(store, stream_of(ada).view(), rows)
    indexes.rewind(store)
    assert ada.search("walnut oil", by="vectors")[0].passage.endswith("walnut oil.")
    memory.flush()
    assert embedded(memory) == ["user: I teach at the university."]  # Its text was another.
    assert memory.verify() == []


def test_the_users_words_and_the_openings_are_embedded_first(open_memory, tmp_path):
    memory = open_memory(tmp_path / "m.db", embedder=Counting(), capture=False)
    long = replied(f"{'We begin here. ' * 50}Deep down is an axolotl.")
    memory.user("ada").add([each for n in range(150) for each in (said(f"Ask {n}"), long)])
    memory.flush()
    deep = ["axolotl" in text for text in embedded(memory)]
    assert (deep.index(True), sum(deep)) == (300, 150)


def test_a_later_passage_of_a_reply_or_of_code_is_embedded_by_its_new_words():
    def texts(role, text):
        message = Message(session="s", at=START, body={"role": role, "content": text})
        return list(vector_format.texts_to_embed(message).values())[1:]

    prose = f"{'The roses need pruning. ' * 40}Prune the rose before the frost."
    assert texts("assistant", prose) == ["assistant: frost"]
    assert texts("user", prose)[0].endswith("Prune the rose before the frost.")
    assert texts("user", "total = add(a, b);\n" * 50 + "Why the overflow?") == ["user: overflow"]


def test_a_fact_deep_in_a_long_reply_is_found_in_other_words(real):
    advice = "Sand the deck along the grain, sweep it, and brush on a thin coat of stain. " * 15
    fact = "The landlord is allergic to cats, so the kitten must stay elsewhere. "
    real.chat()
    real.say(advice + fact + advice, role="assistant")
    real.embed()
    [best, *_] = real.matches("Who reacts badly to pets?", by="vectors")
    assert "allergic" in best.text[slice(*best.spans[0])]


def test_a_snapshot_gives_the_same_answers_and_goes_with_an_erasure(reopen, monkeypatch):
    chance, words = random.Random(1), LONG.split()
    ada = reopen().user("ada")
    ids = ada.add([said(" ".join(chance.choices(words, k=9))) for _ in range(520)])
    stream_of(ada).engine.flush()
    ada.add(said("A late plank3."))

    def answers():
        return [(hit.id, hit.score) for hit in reopen().user("ada").search("sand plank3")]

    with monkeypatch.context() as patch:
        read, entries = [], indexes.entries
        patch.setattr(
            indexes, "entries", lambda *a, **k: read.append(k["after"]) or entries(*a, **k)
        )
        saved = answers()
    assert len(read) == 1
    assert read[0] >= 523
    ada._stream.engine.store.database.query(
        "UPDATE snapshots SET data = ? WHERE name = 'rest'", [b"{"]
    )
    assert answers() == saved
    ada.forget(ids[0])
    assert indexes.snapshot(stream_of(ada).view()) == {}


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


def test_commands_work_on_a_store_whose_embedder_is_not_to_hand(open_memory, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with open_memory(path := tmp_path / "m.db") as memory:
        memory.user("ada").add(said("green tea"))
    with pytest.raises(StoreError, match="from toy"):
        open_memory(path, embedder=None)
    with pytest.raises(ModelError, match="left as they were"):
        open_memory(path, embedder="none", reindex=True)
    assert json.loads(run("stats", "--db", path, "--json").stdout)["embedder"] == "toy"
    assert "green tea" in run("search", "tea", "--db", path, "--user", "ada").stdout
    shutil.copy(path, missing := tmp_path / "missing.db")
    with open_memory(missing) as memory:
        engine_of(memory).store.set_setting("embedder_by_name", "toy")
    for command in (["verify"], ["backup", tmp_path / "copy.db"], ["erase", "--user=ada", "--yes"]):
        assert run(*command, "--db", missing, "--offline").exit_code == 0, command
