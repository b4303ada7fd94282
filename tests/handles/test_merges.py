"""Forgetting knowledge that compaction has merged."""

import pytest

TEXT = "The zeppelin leaves at nine"


@pytest.fixture
def world(memory):
    """The keys "a" and "b" have been merged into "c"."""
    for key, source in {"a": "memo", "b": "wiki", "c": "handbook"}.items():
        memory.world.set(key, TEXT, source=source)
    memory.compact()
    return memory.world


def logged(world):
    return repr([event.payload for event in world.log()])


@pytest.mark.parametrize("since", ["nothing", "changed", "removed", "merged again"])
def test_an_entry_takes_those_that_were_merged_into_it(memory, world, since):
    key = "c"
    if since == "changed":
        world.set(key, "It is cancelled")
    elif since == "removed":
        world.remove(key)
    elif since == "merged again":
        world.set(key := "a", f"{TEXT}.")
        memory.compact()
    assert world.forget(key)
    assert not [word for word in ("zeppelin", "memo", "wiki") if word in logged(world)]


def test_a_merged_key_that_was_set_again_keeps_its_new_value(world):
    world.set("a", "The tram is free")
    world.forget("c")
    assert [entry.text for entry in world.entries()] == ["The tram is free"]
    assert "zeppelin" not in logged(world)


def test_a_merged_entry_takes_its_source_from_the_one_that_was_kept(world):
    world.forget("a")
    assert "memo" not in logged(world)
    assert [(e.text, e.source) for e in world.entries()] == [(TEXT, "handbook; wiki")]
    world.forget("c")
    assert "zeppelin" not in logged(world)


def test_a_source_that_another_entry_also_gave_stays(memory):
    world = memory.world
    for key, source in {"a": "wiki", "b": "wiki", "c": "handbook"}.items():
        world.set(key, TEXT, source=source)
    memory.compact()
    before = world.version
    world.forget("a")
    assert world.as_of(before).get("c").source == "handbook; wiki"


def test_the_same_words_under_a_key_that_was_never_merged_stay(world):
    world.set("d", TEXT)
    world.forget("c")
    assert [entry.key for entry in world.entries()] == ["d"]
