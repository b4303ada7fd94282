import random
from datetime import timedelta

import pytest

from corecall.compression.levels import BLOCK, FAN
from corecall.compression.summarizer import Summarizer
from corecall.memory.records.base import Message
from corecall.memory.records.summaries import START, Summary, place_of
from tests.compression.sessions import MONDAY, chatter


def assert_complete(session):
    """Each level is an unbroken chain that counts its messages rightly, and nothing is due."""
    live = session.view.read(Message)
    waiting = [place_of(message) for message in live]
    for level in range(5):
        start = START
        for summary in session.summaries(level):
            inside = {m.id for m in live if summary.start < place_of(m) <= summary.end}
            assert (summary.start, summary.size) == (start, len(inside))
            assert set(summary.sources) <= inside
            start = summary.end
        assert sum(end > start for end in waiting) < (FAN if level else BLOCK)
        waiting = [summary.end for summary in session.summaries(level)]


def test_whole_blocks_are_stored_and_merged_in_bounded_steps(session):
    session.add(chatter(275))
    session.step()
    assert 0 < session.view.count(Summary) <= 10
    session.catch_up()
    assert [len(session.summaries(level)) for level in range(4)] == [17, 4, 1, 0]
    assert_complete(session)


def test_reading_the_log_again_stores_nothing(session):
    session.add(chatter(70))
    session.catch_up()
    version, session.cursor = session.view.version, 0
    session.catch_up()
    assert session.view.version == version


@pytest.mark.parametrize("remove", ["retract", "forget"])
def test_a_hole_is_refilled_and_its_neighbours_stay(session, remove):
    messages = session.add(chatter(260), at=MONDAY)
    session.catch_up()
    stored = {summary.version for summary in session.view.read(Summary)}
    getattr(session, remove)([messages[100]])
    session.catch_up()
    rebuilt = [s.level for s in session.view.read(Summary) if s.version not in stored]
    assert sorted(rebuilt) == [0, 1, 2]
    assert_complete(session)


def test_forgetting_a_retracted_message_erases_the_summaries_that_once_quoted_it(session):
    messages = session.add(chatter(70))
    session.catch_up()
    session.retract(messages[3:4])
    session.catch_up()
    session.forget(messages[3:4])
    assert "build 3." not in repr(session.view.written(after=0))
    session.catch_up()
    assert_complete(session)


def test_a_summary_stored_meanwhile_by_another_process_is_not_doubled(session, monkeypatch):
    session.add(chatter(16))
    job, view = session.summarizer._job, session.view
    make = job._summary

    def race(outline, plan):
        Summarizer(session.store).step(view, 0)
        return make(outline, plan)

    monkeypatch.setattr(job, "_summary", race)
    session.catch_up()
    assert len(session.view.all_rows(Summary)) == 1


@pytest.mark.parametrize("seed", range(8))
def test_summaries_heal_after_any_changes(session, seed):
    chance = random.Random(seed)
    live, retracted = session.add(chatter(150)), []
    for _ in range(14):
        action = chance.choice(["append", "late", "retract", "forget", "step", "catch_up"])
        size = chance.choice([1, 3, 40, 90])
        if action in ("append", "late"):
            late = MONDAY + timedelta(minutes=chance.randrange(-20, 150))
            live += session.add(chatter(size), at=late if action == "late" else None)
        elif action in ("retract", "forget"):
            first = chance.randrange(len(live))
            gone, live[first : first + size] = live[first : first + size], []
            getattr(session, action)(gone + (retracted if action == "forget" else []))
            retracted = retracted + gone if action == "retract" else []
            live += session.add(chatter(1))
        else:
            getattr(session, action)()
        assert set(session.digest(150).sources) <= {message.id for message in live}
    session.catch_up()
    assert_complete(session)
