"""Batches and time travel."""

from datetime import UTC, datetime, timedelta

import pytest

from corecall import ConflictError, InputError
from tests.fakes import said


def test_changes_to_different_keys_both_succeed(user):
    id = user.add_task("Ship").id
    version = user.version
    for agent in ("writer", "tester"):
        with user.batch(version, agent=agent) as batch:
            batch.prefer(f"{agent} style", "plain")
            batch.task(id).subtask(agent, "complete")
    assert len(user.state().preferences) == len(user.task(id).state().subtasks) == 2
    assert [event.actor for event in user.log(after=version)] == ["writer"] * 2 + ["tester"] * 2


def test_a_conflict_names_the_keys_and_who_changed_them_and_applies_nothing(user):
    id = user.add_task("Ship").id
    user.prefer("tone", "dry")
    version = user.version
    with user.batch(version, agent="first") as batch:
        batch.task(id).plan("One way")
    user.remove("tone")
    with pytest.raises(ConflictError, match=r"'plan:.*' by 'first'") as conflict:  # noqa: SIM117
        with user.batch(version, agent="second") as batch:
            batch.prefer("tone", "warm")
            batch.task(id).plan("Another way")
            batch.correct("Unrelated")
    assert conflict.value.keys == {f"plan:{id}": "first", "preference:tone": "app"}
    assert user.version == version + 2


def test_the_world_has_batches_too(memory, open_memory, location):
    with pytest.raises(ConflictError) as conflict, memory.world.batch(0, agent="a") as batch:
        batch.set("hours", "9 to 5")
        with open_memory(location).world.batch(0, agent="b") as other:
            other.set("hours", "8 to 4")
    assert conflict.value.keys == {"knowledge:hours": "b"}
    assert memory.world.get("hours").text == "8 to 4"


def test_a_batch_reads_its_own_changes_and_an_error_discards_them(user):
    with pytest.raises(ZeroDivisionError), user.batch(0, agent="a") as batch:
        batch.add_task("Ship").subtask("Pack")
        assert [task.title for task in batch.state().tasks] == ["Ship"]
        assert user.state().tasks == []
        raise ZeroDivisionError
    assert user.version == 0
    with pytest.raises(InputError, match="cannot write"):
        batch.prefer("late", "write")


@pytest.mark.parametrize("whole", [True, False])
def test_a_batch_cannot_bring_back_what_was_erased_meanwhile(user, whole):
    task = user.add_task("Secret")
    with pytest.raises(ConflictError), user.batch(user.version, agent="a") as batch:
        batch.task(task.id).finish()
        user.erase() if whole else user.forget(task.id)
    assert user.tasks() == []


def test_state_and_context_as_of_a_version_or_a_time(memory, user):
    user.prefer("editor", "vim")
    memory.world.set("wifi", "The wifi network is Alpha.")
    user.add(said("The wifi drops in room 12."), session="old", at="2020-01-01")
    version, time = user.version, user.log()[-1].recorded_at
    user.prefer("editor", "emacs")
    user.add(said("The wifi drops in room 99."), session="old", at="2019-01-01")
    memory.world.set("wifi", "The wifi network is Beta.")
    for past in (user.as_of(version), user.as_of(time)):
        text = past.context("Which wifi network drops, in which room?").text
        assert all(word in text for word in ("vim", "room 12", "Alpha"))
        assert not any(word in text for word in ("emacs", "room 99", "Beta"))
    assert user.as_of("2020-06-01").version == 0


def test_a_diff_has_only_what_differs(user):
    user.prefer("editor", "vim")
    user.prefer("tone", "dry")
    gone = user.correct("Use tabs.")
    start = user.version
    user.prefer("editor", "emacs")
    user.prefer("tone", "warm")
    user.prefer("tone", "dry")
    user.remove(gone)
    user.prefer("units", "metric")
    assert [
        (d.key, d.before and d.before.text, d.after and d.after.text) for d in user.diff(start)
    ] == [
        ("preference:editor", "vim", "emacs"),
        (f"correction:{gone}", "Use tabs.", None),
        ("preference:units", None, "metric"),
    ]


def test_messages_in_batches_never_conflict(user):
    user.add(said("I can't eat gluten."))
    version = user.version
    with user.batch(version, agent="a") as first, user.batch(version, agent="b") as second:
        for batch in (first, second):
            batch.add(said("I can't eat gluten."))
            batch.add(said("Sent twice"), ids=["1"])
    assert len(user.history()) == 4
    [item] = user.state().preferences
    assert len(item.sources) == 3


def test_a_batch_cannot_put_a_second_scope_in_a_session(user):
    with pytest.raises(InputError, match="belongs to scope"), user.batch(0, agent="a") as batch:
        batch.prefer("tone", "dry")
        batch.add(said("Mine"), session="s")
        user.in_scope("work").add(said("Work's"), session="s")
    assert user.history() == user.state().preferences == []


def test_a_task_from_a_batch_can_be_read_afterwards(user):
    with user.batch(0, agent="a") as batch:
        task = batch.add_task("Ship")
    assert task.state().title == "Ship"
    with pytest.raises(InputError, match="batch that has ended"):
        task.finish()


def test_the_past_at_a_time_is_that_time_and_not_the_last_write(memory, user):
    user.session().set("host", "standby", ttl=timedelta(microseconds=1))
    memory.world.set("wifi", "The wifi network is Alpha.")
    then = datetime.now(UTC)
    memory.world.set("wifi", "The wifi network is Beta.")
    text = user.as_of(then).context("Which wifi network?").text
    assert "Alpha" in text and "standby" not in text


def test_a_scopes_log_has_nothing_of_another_scope(memory):
    for scope in (None, "acme", "globex"):
        memory.world.in_scope(scope).set("plan", f"The plan of {scope}")
    seen = [event.payload and event.payload.text for event in memory.world.in_scope("acme").log()]
    assert seen == ["The plan of None", "The plan of acme", None]
    assert all(event.payload for event in memory.world.log())


def test_revisions_by_key(memory, user):
    for value in ("vim", "emacs"):
        user.prefer("editor", value)
        memory.world.set("editor", value)
    for owner in (user, memory.world):
        assert [record.text for record in owner.revisions("editor")] == ["vim", "emacs"]
