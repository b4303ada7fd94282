from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from corecall.handles.owner import stream_of
from corecall.memory.records.base import Item, Message
from corecall.memory.records.tasks import Task
from corecall.memory.records.values import new_id
from corecall.memory.reducer import reduce
from corecall.memory.store import StaleError
from tests.fakes import replied, said


def test_each_stream_has_its_own_gapless_version(memory):
    for name in ("ada", "bob", "ada"):
        memory.user(name).add([replied("one"), replied("two")])
    assert [event.version for event in memory.user("ada").log()] == [1, 2, 3, 4]
    assert (memory.user("bob").version, memory.world.version) == (2, 0)


def test_an_event_keeps_its_offset_and_when_it_was_recorded(user):
    at = datetime(2020, 5, 1, 9, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    user.add(said("hello"), at=at)
    [event] = user.log()
    assert (event.kind, event.actor) == ("message.added", "app")
    assert event.at.isoformat() == event.payload.at.isoformat() == "2020-05-01T09:00:00+05:30"
    assert datetime.now(UTC) - event.recorded_at < timedelta(hours=1)


def test_verify_finds_a_damaged_view_and_reindex_mends_it(memory, open_memory, location):
    memory.user("ada").add([said("one"), replied("two")])
    memory.flush()
    memory._engine.store.database.query("DELETE FROM records WHERE version = 2")
    assert "user:ada: The view differs from the log at version 2." in memory.verify()
    mended = open_memory(location, reindex=True)
    assert mended.verify() == []
    assert mended.user("ada").search("two")[0].text == "two"


def test_verify_finds_a_gap_in_the_log(memory):
    memory.user("ada").add([said("one"), replied("two")])
    memory._engine.store.database.query("DELETE FROM events WHERE version = 1")
    assert "user:ada: The log is missing version 1." in memory.verify()


@pytest.mark.parametrize("event", ["forget", "erase", "retract"])
def test_work_in_flight_cannot_commit_once_its_source_is_gone(memory, user, event):
    [_, id] = user.sync([said("hello"), replied("secret")])
    store, basis = memory._engine.store, stream_of(user).view()
    acts = {
        "forget": lambda: user.forget(id),
        "erase": user.erase,
        "retract": lambda: user.sync([said("hello"), replied("other")]),
    }
    acts[event]()
    with pytest.raises(StaleError), store.derive(basis, actor="test") as draft:
        draft.put(Item(at=draft.now(), type="preference", text="secret", sources=(id,)))
    assert user.state().preferences == []


def test_replay_equals_the_live_state(memory):
    words = st.sampled_from(["tea", "I can't eat gluten.", "nul\0", "\ud800", "日本語"])
    sessions, places = st.sampled_from("ab"), st.integers(0, 99)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.user, self.said, self.preferred, self.past = memory.user(new_id()), {}, {}, {}

        @rule(text=words, session=sessions, days=st.integers(0, 3))
        def add(self, text, session, days):
            at = datetime(2026, 1, 1 + days, tzinfo=UTC)
            self.said[self.user.add(said(text), session=session, at=at)[0]] = text

        @rule(key=sessions, value=words)
        def prefer(self, key, value):
            self.user.prefer(key, value)
            self.preferred[key] = value
            self.past[self.user.version] = dict(self.preferred)

        @rule(key=sessions)
        def remove(self, key):
            if self.preferred.pop(key, None):
                self.user.remove(key)

        @rule(title=words, finish=st.booleans())
        def task(self, title, finish):
            task = self.user.add_task(title)
            task.subtask(title, "in_progress")
            task.plan([title])
            if finish:
                task.finish()

        @precondition(lambda self: self.said)
        @rule(place=places)
        def forget(self, place):
            id = list(self.said)[place % len(self.said)]
            self.user.forget(id)
            del self.said[id]

        @rule()
        def erase(self):
            self.user.erase()
            self.said, self.preferred, self.past = {}, {}, {}

        def teardown(self):
            memory.flush()
            events = self.user.log()
            rows = reduce({}, events).values()
            live = [events[row.version - 1].payload for row in rows if row.until is None]
            state = self.user.state()
            assert {r.id: r.text for r in live if isinstance(r, Message)} == self.said
            assert {message.id: message.text for message in self.user.history()} == self.said
            assert [r for r in live if isinstance(r, Item) and not r.superseded_by] == sorted(
                state.preferences + state.corrections, key=lambda item: item.version
            )
            assert [r for r in live if isinstance(r, Task) and r.status == "active"] == state.tasks
            for version, preferred in (self.past | {self.user.version: self.preferred}).items():
                then = self.user.as_of(version).state().preferences
                assert {item.key: item.text for item in then if item.key} == preferred
            assert memory.verify() == []
            self.user.erase()

    run_state_machine_as_test(Machine, settings=settings(max_examples=15, stateful_step_count=25))
