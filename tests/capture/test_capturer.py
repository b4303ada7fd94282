import json
from contextlib import contextmanager, suppress

import pytest

from corecall.capture import network
from corecall.capture.capturer import Capturer
from corecall.memory import view
from corecall.memory.changes import forgetting, statements
from corecall.memory.records.base import Item
from corecall.memory.records.tasks import Task
from corecall.memory.store import StaleError
from corecall.models.llm import LLM

NEEDS_A_MODEL = "I find crowded museums exhausting and stay away from them."


def test_rules_capture_inside_the_write(chat):
    message = chat.say("Morning! I can't eat gluten. What's for lunch?")
    [item] = chat.items
    assert (item.type, item.text, item.origin) == ("preference", "I can't eat gluten.", "captured")
    assert (item.at, item.sources, item.extractor) == (message.at, (message.id,), "rules/2")


def test_the_reader_follows_in_the_background(chat):
    chat.say(NEEDS_A_MODEL)
    assert chat.items == []
    chat.catch_up()
    assert [(i.text, i.extractor) for i in chat.items] == [(NEEDS_A_MODEL, "reader/1")]


def test_doing_the_work_again_writes_nothing(chat):
    chat.say(NEEDS_A_MODEL, NEEDS_A_MODEL, "Remind me to buy stamps.", "I bought the stamps.")
    chat.catch_up()
    version = chat.view.version
    chat.catch_up()
    assert chat.view.version == version


def test_a_backlog_is_read_in_bounded_steps(chat):
    chat.say(*["That sounds great."] * 450, NEEDS_A_MODEL)
    assert chat.capturer.step(chat.view, 0) == 200
    chat.catch_up()
    assert chat.texts == [NEEDS_A_MODEL]


def test_only_the_user_changes_core_state(chat):
    text = f"Always use tabs. {NEEDS_A_MODEL}"
    result = {"type": "tool_result", "tool_use_id": "a", "content": text}
    chat.say(text, role="assistant")
    chat.say(text, role="system")
    chat.say([result], [result, {"type": "text", "text": "Go on."}], f"Tool result: {text}")
    chat.say(text, capture="none")
    chat.catch_up()
    assert chat.items == []


def test_a_repeat_adds_its_date_and_source_but_no_item(chat):
    first = chat.say("Always use snake_case.")
    again = chat.say("I told you last time, always use snake_case!")
    [item] = chat.items
    assert (item.text, item.type) == ("Always use snake_case.", "correction")
    assert (item.at, item.sources) == (again.at, (first.id, again.id))


@pytest.mark.parametrize("days", [(1, 2), (2, 1)])
def test_the_statement_said_last_holds_whichever_was_stored_last(chat, days):
    said = {1: "Always answer in French.", 2: "From now on, reply in German."}
    for day in days:
        chat.tell(said[day], day=day)
    old, new = chat.view.read(Item)
    assert (old.text, old.superseded_by, new.superseded_by) == (said[1], new.id, None)
    assert "item.superseded" in [event.kind for event in chat.view.events()]


def test_a_late_arrival_does_not_beat_a_later_repeat(chat):
    chat.say("Call me Bob.", day=1)
    chat.say("Call me Bob.", day=3)
    chat.say("Call me Rob.", day=2)
    assert chat.texts == ["Call me Bob."]


def test_a_user_can_change_their_mind_back(chat):
    chat.say("Call me Bob.", "Call me Rob.", "Call me Bob.")
    assert chat.texts == ["Call me Bob."]


def test_a_slow_finding_does_not_beat_a_later_quick_one(chat):
    chat.say("These days I live in Bergen.", "Remember that I have moved to Oslo.")
    chat.catch_up()
    assert len(chat.view.read(Item)) == 2
    assert chat.texts == ["Remember that I have moved to Oslo."]


def test_scopes_do_not_supersede_each_other(chat):
    chat.say("Always use tabs.")
    chat.tell("Always use spaces.", scope="website")
    assert [item.scope for item in chat.items] == [None, "website"]


def test_what_is_pinned_is_neither_replaced_nor_repeated(chat):
    with chat.write() as draft:
        pinned = draft.put(Item(type="correction", text="Always use tabs.", at=draft.now()))
        draft.put(Task(title="Renew the domain", at=draft.now()))
    chat.say("Always use tabs!", "Always use spaces.", "I renewed the domain.", day=9000)
    chat.catch_up()
    assert chat.texts == ["Always use tabs.", "Always use spaces."]
    assert chat.items[0].at == pinned.at
    assert chat.tasks == {"Renew the domain": "active"}


@pytest.mark.parametrize(
    "take_out", [lambda d, i: d.remove(i), lambda d, i: forgetting.forget(d, [i])]
)
def test_what_was_taken_out_does_not_come_back(chat, take_out):
    chat.say(NEEDS_A_MODEL, NEEDS_A_MODEL)
    chat.catch_up()
    with chat.write() as draft:
        take_out(draft, *chat.items)
    chat.catch_up()
    assert chat.items == []


def test_a_retracted_message_is_not_read(chat):
    message = chat.say(NEEDS_A_MODEL)
    with chat.write() as draft:
        forgetting.retract(draft, [message])
    chat.catch_up()
    assert chat.items == []


def test_a_message_forgotten_meanwhile_leaves_nothing(chat):
    message = chat.say(NEEDS_A_MODEL)

    def forget_meanwhile(messages):
        with chat.write() as draft:
            forgetting.forget(draft, [message])
        return json.dumps({"statements": [{"quote": NEEDS_A_MODEL, "kind": "preference"}]})

    chat.capturer = Capturer(chat.store, llm=LLM(forget_meanwhile))
    with suppress(StaleError):
        chat.catch_up()
    assert chat.items == []


def test_a_task_is_opened_once_and_closed_by_a_report(chat):
    asked = chat.say("Remind me to renew the domain.")
    again = chat.say("Don't let me forget to renew the domain!")
    assert chat.tasks == {"Remind me to renew the domain.": "active"}
    told = chat.say("I renewed the domain.")
    [task] = chat.view.read(Task)
    assert (task.status, task.at) == ("done", told.at)
    assert task.sources == (asked.id, again.id, told.id)


def test_a_report_closes_a_task_that_the_reader_finds_later(chat):
    chat.say("Make a note that I need to return the ladder.", "I returned the ladder.")
    chat.catch_up()
    assert list(chat.tasks.values()) == ["done"]


def test_a_report_does_not_close_a_task_set_after_it(chat):
    chat.say("I renewed the domain.", "Remind me to renew the domain.")
    chat.catch_up()
    assert list(chat.tasks.values()) == ["active"]


def test_an_import_captures_no_tasks(chat):
    chat.say("Remind me to renew the domain. I'm allergic to eggs.", capture="no_tasks")
    chat.catch_up()
    assert (chat.tasks, chat.texts) == ({}, ["I'm allergic to eggs."])


def test_any_string_can_be_said(chat):
    chat.say("Always use \x00 and \ud800 as marks.", "\ud800 \x00 <|endoftext|>", "", "a" * 2**21)
    chat.catch_up()
    assert chat.texts == ["Always use \x00 and \ud800 as marks."]


@pytest.mark.parametrize("at_once", [True, False])
def test_a_role_play_is_left_out_until_it_ends(chat, at_once):
    turns = ["Let's role-play a tavern scene.", "I hate elves.", NEEDS_A_MODEL]
    turns += ["OK, end of the role-play.", "I'm allergic to eggs."]
    for batch in [turns] if at_once else [[turn] for turn in turns]:
        chat.say(*batch)
    chat.catch_up()
    assert chat.texts == ["I'm allergic to eggs."]


def test_a_quick_statement_keeps_its_id_when_the_reader_parts_it(chat):
    chat.say("Remind me to call the bank, buy stamps and book the dentist.")
    [quick] = chat.view.read(Task)
    chat.catch_up()
    assert len(chat.tasks) == 3
    assert "call the bank" in chat.view.get(Task, quick.id).title


def test_words_rejected_before_the_reader_came_stay_out(chat):
    chat.say("Remind me to call the bank, buy stamps and book the dentist.")
    with chat.write() as draft:
        draft.remove(*chat.view.read(Task), "rejected")
    chat.catch_up()
    assert chat.tasks == {}


def test_the_model_never_runs_inside_the_write_lock(chat, monkeypatch):
    locked, run, derive = [], network.Network._run, chat.store.derive

    @contextmanager
    def watched(*args, **options):
        with derive(*args, **options) as draft, monkeypatch.context() as inside:
            inside.setattr(network.Network, "_run", lambda *a: locked.append(a) or run(*a))
            yield draft

    monkeypatch.setattr(chat.store, "derive", watched)
    chat.say("I live in Leeds.", "We moved to York last week.")
    earlier = chat.view
    chat.say("Remind me to buy stamps.")  # So the changes are worked out a second time.
    chat.capturer.step(earlier, 0)
    assert (chat.texts, locked) == (["We moved to York last week."], [])


def test_add_reads_a_bounded_number_of_statements(chat, monkeypatch):
    with chat.write() as draft:
        for n in range(500):
            draft.put(Item(type="fact", text=f"Note {n}", at=draft.now(), origin="captured"))
    decoded, decode = [], view.decode
    monkeypatch.setattr(view, "decode", lambda *row: decoded.append(row) or decode(*row))
    chat.say("I hate olives.")
    assert len(decoded) < 50
    assert "I hate olives." in chat.texts


def test_a_rule_said_in_every_message_stays_one_small_record(chat):
    chat.say(*[f"Always answer in French. What is {n} squared?" for n in range(40)])
    chat.catch_up()
    [item] = chat.items
    assert len(item.sources) == statements.MAX_SOURCES
