"""Capture as an application sees it, through `Memory`."""

import itertools
import json
import re

from corecall import LLM
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Item
from tests.fakes import count_words


def say(user, *texts, session="s", **options):
    return user.add([{"role": "user", "content": t} for t in texts], session=session, **options)


def test_what_the_rules_find_is_in_the_very_next_prompt(user):
    say(user, "no, my name is spelled Zoë", "Remind me to renew the domain.")
    messages = user.context("Hello", budget=500, session="new", system="Be kind.").messages
    assert messages[0] == {"role": "system", "content": "Be kind."}
    assert "Zoë" in json.dumps(messages[1:], ensure_ascii=False)
    state = user.state()
    assert [item.text for item in state.corrections] == ["no, my name is spelled Zoë"]
    assert len(state.tasks) == 1


def test_a_correction_outlives_2000_messages_in_a_500_token_prompt(local_memory):
    user = local_memory.user("ada")
    correction = "I told you last time, always use snake_case."
    say(user, correction, session="first")
    for day in range(50):
        turns = [
            {"role": role, "content": f"Train {day}-{n} reached platform {n % 9} on time."}
            for n, role in zip(range(40), itertools.cycle(["user", "assistant"]))
        ]
        user.add(turns, session=f"day {day}")
    local_memory.flush()
    context = user.context("Which platform did the train reach?", budget=500, session="day 49")
    assert correction in context.text
    assert context.tokens <= 500


def test_of_300_statements_the_one_needed_is_in_a_1000_token_prompt(local_memory):
    user = local_memory.user("ada")
    needed = "I'm allergic to shellfish."
    colours = "red blue green grey pink black white brown gold teal".split()  # noqa: SIM905
    things = itertools.product(colours, ["striped", "dotted", "plain"], range(10))
    others = [f"I dislike {a} {b} wallpaper from catalogue{n}." for a, b, n in things][:299]
    say(user, needed)
    with stream_of(user).write() as draft:
        for text in others:
            draft.put(Item(type="preference", text=text, at=draft.now(), origin="captured"))
    local_memory.flush()
    assert len(user.state().preferences) == 300
    question = "Can I order the shellfish platter?"
    context = user.context(question, budget=1000, session="new")
    assert needed in context.text
    assert sum(count_words(m["content"]) for m in context.messages) <= context.tokens <= 1000
    assert context.messages[-1]["role"] == "user"
    assert context.messages[-1]["content"].endswith(question)


def test_capture_can_be_turned_off_for_one_add_or_a_store(open_memory, tmp_path):
    said = ("Always use tabs.", "I have never enjoyed long bus journeys.")
    for name, store_option, add_option in (("a", True, False), ("b", False, True)):
        memory = open_memory(tmp_path / f"{name}.db", capture=store_option)
        say(memory.user("ada"), *said, capture=add_option)
        memory.flush()
        assert not memory.user("ada").state().preferences


def test_rejecting_a_change_of_mind_restores_what_it_replaced(memory, user):
    say(user, "Call me Bob.", "Call me Rob.")
    [newer] = user.state().preferences
    user.remove(newer.id)
    memory.flush()
    assert [item.text for item in user.state().preferences] == ["Call me Bob."]


def test_rebuilding_a_store_calls_no_model(open_memory, tmp_path):
    calls = []

    def model(messages):
        calls.append(messages)
        return json.dumps({"statements": [{"quote": "Je déteste le café.", "kind": "preference"}]})

    memory = open_memory(tmp_path / "memory.db", llm=LLM(model))
    say(memory.user("ada"), "Je déteste le café.")
    memory.flush()
    made = len(calls)
    memory.close()
    memory = open_memory(tmp_path / "memory.db", llm=LLM(model), reindex=True)
    memory.flush()
    assert [item.text for item in memory.user("ada").state().preferences] == ["Je déteste le café."]
    assert len(calls) == made


def test_a_new_session_opens_with_summaries_that_omit_what_has_changed(memory, user):
    say(user, "Always answer in French. The launch is on 3 May.", session="monday")
    say(user, "From now on, reply in German.", session="tuesday")
    memory.flush()
    text = user.context("Hello", budget=8000, session="new").text
    summaries = " ".join(re.findall(r"<summary>(.*?)</summary>", text, re.DOTALL))
    assert "The launch is on 3 May." in summaries
    assert "French" not in summaries
