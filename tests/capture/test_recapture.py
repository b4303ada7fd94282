"""Reading a history again, in a store that an earlier reader filled."""

import json

import pytest
from click.testing import CliRunner

from corecall import Memory
from corecall.capture.findings import statement_id
from corecall.cli.recapture import recapture
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Item, Message
from corecall.memory.records.tasks import Task

HOME = "I live in Leeds, so which airport should I fly from tomorrow morning?"


def said_long_ago(user, text, *, kept=None, model=Item):
    """Stores a message that today's reader never saw, and the statement made of it back then."""
    stream = stream_of(user)
    with stream.write() as draft:
        body = {"role": "user", "content": text}
        message = draft.put(Message(body=body, session="old", at=draft.now()))
        id = None
        if kept:
            id = statement_id(message, text.index(kept), text.index(kept) + len(kept))
            words = {"title": kept} if model is Task else {"text": kept, "type": "preference"}
            old = {"origin": "captured", "extractor": "classifier/1", "sources": (message.id,)}
            draft.put(model(id=id, at=message.at, **words, **old), "captured")
    return id


@pytest.fixture
def user(open_memory, location, monkeypatch):
    monkeypatch.setattr(
        "corecall.capture.capturer.Capturer.step", lambda _, view, after: view.version
    )
    return open_memory(location, background=False).user("ada")


def texts(statements):
    return [statement.text for statement in statements]


def test_a_dry_run_reports_what_a_real_run_then_does(user):
    said_long_ago(user, HOME)
    said_long_ago(
        user, "Make the second paragraph shorter.", kept="Make the second paragraph shorter."
    )
    said_long_ago(
        user, "Remind me to vote on 7 May.", kept="Remind me to vote on 7 May.", model=Task
    )
    version, calls = user.version, []
    planned = user.recapture(dry_run=True, progress=lambda *call: calls.append(call))
    assert (user.version, calls) == (version, [("reading", version, version)])
    for report in (planned, user.recapture()):
        assert texts(report.added) == ["I live in Leeds"]
        assert texts(report.doubted) == ["Make the second paragraph shorter."]
        assert [(task.due.month, task.due.day) for task in report.changed] == [(5, 7)]
    assert (texts(user.state().facts), user.state().preferences) == (["I live in Leeds"], [])


def test_a_second_run_writes_nothing(user):
    for text in (
        HOME,
        "We moved to York last week.",
        "Remind me to buy stamps.",
        "Got the stamps.",
    ):
        said_long_ago(user, text)
    user.recapture()
    assert (texts(user.state().facts), user.state().tasks) == (["We moved to York last week."], [])
    version = user.version
    user.recapture()
    assert user.version == version


@pytest.mark.parametrize(
    ("act", "left"),
    [
        (lambda user, id: user.pin(id), [HOME]),
        (lambda user, id: user.edit(id, "Lives in Otley."), ["Lives in Otley."]),
        (lambda user, id: user.remove(id), []),
        (lambda user, id: user.forget(id), []),
    ],
    ids=["pinned", "edited", "rejected", "forgotten"],
)
def test_the_applications_decision_stands_though_the_reader_now_picks_other_words(user, act, left):
    act(user, said_long_ago(user, HOME, kept=HOME))
    user.recapture()
    state = user.state()
    assert texts([*state.preferences, *state.facts, *user.possible()]) == left


def test_an_old_statement_keeps_its_id_and_takes_todays_reading(user):
    id = said_long_ago(user, HOME, kept=HOME)
    user.recapture()
    assert [(fact.id, fact.text) for fact in user.state().facts] == [(id, "I live in Leeds")]


def test_a_clause_outlives_the_old_statement_that_it_was_part_of(user):
    both = "I live in Leeds and I work as a vet nurse."
    said_long_ago(user, both, kept=both)
    said_long_ago(user, "We moved to York last week.")
    for _ in range(2):
        user.recapture()
        assert texts(user.state().facts) == [
            "I work as a vet nurse.",
            "We moved to York last week.",
        ]


def test_the_command_reports_for_each_user(tmp_path):
    db = ["--db", str(tmp_path / "memory.db")]
    with Memory(db[1], background=False) as memory:
        memory.user("ada").prefer("units", "metric")
    done = CliRunner().invoke(recapture, [*db, "--dry-run", "--json"])
    assert json.loads(done.stdout)["ada"]["dry_run"] is True
    assert "ada: 0 added" in CliRunner().invoke(recapture, db).stdout
    assert "no user 'bo'" in str(CliRunner().invoke(recapture, [*db, "--user", "bo"]).exception)


def test_a_report_that_closed_its_task_does_not_become_a_statement(user):
    said = ("I have a dog called Max.", "Remind me to book the vet for Max.")
    for text in (*said, "Booked the vet for Max."):
        user.add({"role": "user", "content": text})
    user.recapture()
    before = user.version
    user.recapture()
    assert user.version == before
    assert [fact.text for fact in user.state().facts] == [said[0]]
