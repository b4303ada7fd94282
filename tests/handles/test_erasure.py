import gc
import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from corecall import CorecallWarning, InputError
from corecall.handles.owner import stream_of
from corecall.memory import indexes
from corecall.retrieval import snapshots
from tests.fakes import replied, said
from tests.faults.tools import on_disk


def chatter(user, session, word, messages=80):
    lines = [f"On day {n} I took the {word} to Harbour {n} with Maria." for n in range(messages)]
    return user.add([said(line) for line in lines], session=session, capture=False)


def test_erasing_a_user_leaves_no_word_of_theirs_and_spares_the_others(local_memory, tmp_path):
    gone, kept = local_memory.user("zanzibar@example.com"), local_memory.user("bob")
    for _ in range(3):
        chatter(gone, "quixotic", "zeppelin")
        chatter(kept, "s", "tram")
    gone.add(said("I can't eat marzipan."), ids=["fandango"], metadata={"a": "gargoyle"})
    gone.in_scope("xylophone").prefer("kumquat", "persimmon")
    gone.add_task("narwhal").result("obsidian")
    gone.session().set("pangolin", "quasar")
    local_memory.flush()
    words = "zanzibar quixotic zeppelin marzipan fandango gargoyle xylophone kumquat persimmon"
    words = f"{words} narwhal obsidian pangolin quasar".encode().split()
    assert all(word in on_disk(tmp_path) for word in words)
    before = kept.log()

    assert gone.erase() is True
    assert [word for word in words if word in on_disk(tmp_path)] == []
    assert local_memory.users() == ["bob"]
    assert kept.log() == before and local_memory.verify() == []


def test_many_interleaved_erasures_leave_no_copy_in_a_moved_page(open_memory, tmp_path):
    memory, chance = open_memory(tmp_path / "memory.db", capture=False), random.Random(1)
    names = [f"owner{n}x" for n in range(20)]
    for _ in range(400):
        name = chance.choice(names)
        memory.user(name).add(replied(f"{name} " * chance.choice([1, 20, 150, 900])))
    chance.shuffle(names)
    for name in names:
        memory.user(name).erase()
        assert name.encode() not in on_disk(tmp_path)


def test_forgetting_a_message_takes_what_was_derived_from_it(local_memory, tmp_path):
    user = local_memory.user("ada")
    [id] = user.add(said("I can't eat marzipan, since Zanzibar in 1999."), session="s")
    chatter(user, "s", "tram", 300)
    local_memory.flush()
    derived = {e.kind.split(".")[0] for e in user.log() if "marzipan" in repr(e.payload)}
    assert derived == {"message", "item", "summary"}
    version = user.version

    user.forget(id)
    local_memory.flush()
    assert b"marzipan" not in on_disk(tmp_path)
    assert user.as_of(version).state().preferences == []
    assert len(user.history()) == 300 and "tram" in user.summarize("s", budget=100)
    assert local_memory.verify() == []


def test_forgetting_a_session_takes_its_retracted_messages_and_notes(local_memory, tmp_path):
    user = local_memory.user("ada")
    user.sync([said("hello"), replied("zeppelin")], session="quixotic")
    user.sync([said("hello"), replied("gargoyle")], session="quixotic")
    user.session("quixotic").note("pangolin")
    user.session("quixotic").end()
    user.add(said("kept"), session="other")
    user.session("quixotic").forget()
    assert not [w for w in b"zeppelin gargoyle pangolin quixotic".split() if w in on_disk(tmp_path)]
    assert [message.text for message in user.history()] == ["kept"]


def test_forgetting_core_state_and_knowledge_takes_their_past_values(local_memory, tmp_path):
    user, world = local_memory.user("ada"), local_memory.world
    for value in ("kumquat", "persimmon"):
        user.prefer("fruit", value)
        world.set("stock", value)
    task = user.add_task("narwhal")
    task.constrain("obsidian")
    task.lift("obsidian")
    user.forget("fruit", task.id)
    world.forget("stock")
    assert not [w for w in b"kumquat persimmon narwhal obsidian".split() if w in on_disk(tmp_path)]
    user.prefer("fruit", "apple")
    assert [item.text for item in user.state().preferences] == ["apple"]


def test_a_forgotten_message_does_not_come_back_with_a_retry(user):
    [id] = user.add(said("secret"), ids=["m1"])
    user.forget(id)
    assert user.add(said("secret"), ids=["m1"]) == [id]
    assert user.history() == []


def test_another_open_store_stops_returning_it_at_once(user, open_memory, location):
    other = open_memory(location).user("ada")
    ids = user.add([said("zeppelin one"), said("zeppelin two")])
    assert len(other.search("zeppelin")) == 2
    user.forget(ids[0])
    assert [hit.text for hit in other.search("zeppelin")] == ["zeppelin two"]
    user.erase()
    user.add(said("tram"))
    assert "zeppelin" not in other.context("Anything about an airship?").text


def test_a_reader_delays_the_clean_up_which_then_finishes(local_memory, tmp_path):
    user = local_memory.user("ada")
    user.add(said("zeppelin"))
    with closing(sqlite3.connect(tmp_path / "memory.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM payloads").fetchall()
        with pytest.warns(CorecallWarning, match="a reader has the store open"):
            assert user.erase() is False
        assert user.history() == []
    local_memory.flush()
    assert b"zeppelin" not in on_disk(tmp_path)


@pytest.mark.parametrize("whole", [True, False])
def test_forgetting_reaches_a_statement_that_retention_spared(local_memory, tmp_path, whole):
    user = local_memory.user("ada")
    [id] = user.add(said("I can't eat marzipan."), session="s", at="2020-01-01")
    local_memory.compact(retention=timedelta(days=30))
    assert user.history() == [] and user.state().preferences
    assert user.session("s").forget() if whole else user.forget(id)
    assert b"marzipan" not in on_disk(tmp_path)


def test_forgetting_a_repeat_spares_the_statement_that_another_session_made(user):
    [first] = user.add(said("I can't eat gluten."), session="a")
    user.add(said("I can't eat gluten."), session="b")
    user.session("b").forget()
    assert [item.sources for item in user.state().preferences] == [(first,)]
    user.forget(first)
    assert "gluten" not in repr(user.log())


def test_forgetting_a_statement_takes_the_repeats_that_were_merged_into_it(local_memory, tmp_path):
    user = local_memory.user("ada")
    for session in "ab":
        user.add(said("I can't eat marzipan."), session=session, at="2020-01-01")
    local_memory.compact(retention=timedelta(days=30))
    [item] = user.state().preferences
    user.forget(item.id)
    assert b"marzipan" not in on_disk(tmp_path)


def test_a_scope_cannot_erase_the_whole_user(local_memory):
    local_memory.user("ada").prefer("city", "Leeds")
    with pytest.raises(InputError, match="every scope"):
        local_memory.user("ada", scope="work").erase()
    assert local_memory.users() == ["ada"]


@pytest.mark.parametrize("opened_again", [False, True])
def test_erased_words_stay_in_none_of_the_process_s_caches(open_memory, tmp_path, opened_again):
    memory = open_memory(tmp_path / "memory.db", background=False)
    word = "".join(reversed("nilotohpmar"))  # So that this file's own constants do not hold it.
    user = memory.user("ada", scope=f"{word} project")
    chatter(user, "s", word)
    user.add(said(f"I can't eat {word}. Remind me to return the {word}."), session="s")
    user.search(word)
    with user.turn(f"Where is my {word}?", session="s", budget=400) as turn:
        turn.add(replied("In the shed."))
    user.summarize("s", budget=100)
    del user, turn

    eraser = open_memory(tmp_path / "memory.db") if opened_again else memory
    eraser.user("ada").erase()
    gc.collect()
    assert [text for text in strings_in_memory() if word in text and text is not word] == []


def strings_in_memory():
    """The collector lists neither strings nor the tuples and dicts that hold only strings."""
    pending = gc.get_objects()
    while pending:
        pending = [held for held in gc.get_referents(*pending) if not gc.is_tracked(held)]
        yield from (held for held in pending if type(held) is str)
        yield from (k for held in pending if type(held) is dict for k in held if type(k) is str)


def test_a_snapshot_of_the_index_goes_with_what_it_held(open_memory, location, monkeypatch):
    monkeypatch.setattr(snapshots, "SMALLEST", 10)
    with open_memory(location) as memory:
        [id] = memory.user("ada").add(said("The zeppelin is blue."))
        chatter(memory.user("ada"), "s", "tram", 210)
        memory.user("ada").search("zeppelin")
    user = open_memory(location, background=False).user("ada")
    before = indexes.snapshot(stream_of(user).view())
    user.forget(id)
    assert before and indexes.snapshot(stream_of(user).view()) != before
    assert open_memory(location).user("ada").search("zeppelin", by="keywords") == []
