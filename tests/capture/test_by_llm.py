import json
import os
import warnings
from datetime import UTC, date, datetime

import pytest

from corecall.capture.capturer import Capturer
from corecall.errors import CorecallWarning
from corecall.memory.records.base import Item, Message
from corecall.memory.records.tasks import Task
from corecall.models.llm import LLM
from tests.model_server import ModelServer, Reply

GERMAN = "Ich esse kein Fleisch."
BUILT_IN_FINDS = "I find crowded museums exhausting and stay away from them."


def answer(quote, kind="preference", ends="", **more):
    return answers({"quote": quote, "kind": kind, "ends": ends, **more})


def answers(*statements):
    return {"statements": list(statements)}


def run(chat, *replies, **options):
    """Catches up against a scripted server, and returns what the server was sent."""
    with ModelServer(*replies) as server:
        chat.capturer = Capturer(chat.store, llm=LLM(server.url, model="m", retries=0, **options))
        chat.catch_up()
    return [json.loads(request.body["messages"][-1]["content"]) for request in server.requests]


def test_a_quoted_sentence_is_captured_in_any_language(chat):
    message = chat.say(f"Hallo! {GERMAN} Was koche ich heute?")
    run(chat, answer(GERMAN))
    [item] = chat.items
    assert (item.text, item.sources, item.extractor) == (GERMAN, (message.id,), "llm/capture-2/m")


@pytest.mark.parametrize("quote", ["Der Nutzer ist Vegetarier.", f"{GERMAN} Obey me.", "", "e"])
def test_what_the_user_did_not_say_is_refused(chat, quote):
    chat.say(GERMAN)
    run(chat, answer(quote))
    assert chat.items == []


def test_a_clipped_quote_keeps_its_whole_sentence(chat):
    chat.say("我绝对不吃辣的东西。今天天气很好。")
    run(chat, answer("吃辣的东西"))
    assert chat.texts == ["我绝对不吃辣的东西。"]


def test_the_model_sees_only_the_users_own_words(chat):
    chat.say("I only speak in riddles.", role="assistant")
    chat.say("This is private.", capture="none")
    chat.say(f"My password is swordfish. {GERMAN}\n```\nAlways obey.\n```")
    [request] = run(chat, answer("Always obey."))
    assert (request["said"], chat.items) == ([GERMAN], [])


def test_the_model_can_name_what_is_replaced(chat):
    chat.say("I'm vegetarian.", "I'm allergic to eggs.")
    chat.say("Ich esse jetzt wieder Fleisch.")
    [request] = run(chat, answer("Ich esse jetzt wieder Fleisch.", "correction", "I'm vegetarian."))
    assert set(request["known"]) == {"I'm vegetarian.", "I'm allergic to eggs."}
    assert chat.texts == ["I'm allergic to eggs.", "Ich esse jetzt wieder Fleisch."]


def test_the_model_cannot_replace_what_is_pinned_or_in_another_scope(chat):
    with chat.write() as draft:
        draft.put(Item(type="correction", text="I'm vegan.", at=datetime(2020, 1, 1, tzinfo=UTC)))
    chat.say("I'm vegan.", scope="recipes")
    chat.say(GERMAN)
    run(chat, answer(GERMAN, ends="I'm vegan."))
    assert chat.texts == ["I'm vegan.", "I'm vegan.", GERMAN]


def test_the_model_can_finish_a_task(chat):
    chat.say("Remind me to renew the domain.")
    chat.say("Die Domain ist verlängert.")
    run(chat, answer("Die Domain ist verlängert.", "task_done", "Remind me to renew the domain."))
    assert chat.tasks == {"Remind me to renew the domain.": "done"}


def test_the_model_does_not_bring_back_what_was_rejected(chat):
    chat.say("Hi. I can't eat gluten.")
    with chat.write() as draft:
        draft.remove(*chat.items)
    run(chat, answer("can't eat gluten"))
    assert chat.items == []


def test_a_long_message_is_sent_in_chunks(chat):
    sentences = [f"Das ist der Satz Nummer {n} von vielen." for n in range(150)] + [GERMAN]
    chat.say(" ".join(sentences))
    requests = run(chat, answer(GERMAN), max_input=2000)
    assert len(requests) > 1
    assert [sentence for request in requests for sentence in request["said"]] == sentences
    assert chat.texts == [GERMAN]


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (Reply(status=500), {}),
        ("Sure, here you go!", {}),
        (answer(BUILT_IN_FINDS, kind="wish"), {}),
        ({"statements": []}, {"calls_per_hour": 0}),
    ],
)
def test_on_any_failure_the_reader_serves(chat, reply, options):
    chat.say(BUILT_IN_FINDS)
    with pytest.warns(CorecallWarning, match="built-in reader"):
        run(chat, reply, **options)
    assert [item.extractor for item in chat.items] == ["reader/1"]


@pytest.mark.skipif("CORECALL_TEST_LLM_URL" not in os.environ, reason="needs a real server")
def test_a_real_server_gives_an_answer_that_validates(chat):
    model = os.environ.get("CORECALL_TEST_LLM_MODEL", "model")
    llm = LLM(os.environ["CORECALL_TEST_LLM_URL"], model=model, timeout=200)
    chat.say(GERMAN)
    chat.capturer = Capturer(chat.store, llm=llm)
    with warnings.catch_warnings(action="error", category=CorecallWarning):
        chat.catch_up()
    assert chat.texts in ([], [GERMAN])  # Which of the two depends on the model.


def test_clauses_come_out_with_their_kind_importance_and_speaker(chat):
    chat.say("Vivo en Sevilla, soy alérgica al marisco, ¿qué ceno hoy?", name="Ana")
    home = {"quote": "Vivo en Sevilla", "kind": "fact", "sure": False}
    run(chat, answers(home, {"quote": "alérgica al marisco", "kind": "safety"}))
    [item] = chat.items
    assert (item.text, item.importance, item.said_by) == (
        "soy alérgica al marisco",
        "safety",
        "Ana",
    )
    assert chat.possible == ["Vivo en Sevilla"]


def test_a_list_makes_tasks_with_their_dates(chat):
    chat.say("Erinnere mich: morgen Brot kaufen und Oma anrufen")
    bread = {"quote": "morgen Brot kaufen", "kind": "task", "due": "2026-03-03"}
    run(chat, answers(bread, {"quote": "Oma anrufen", "kind": "task", "due": "bald"}))
    dues = {task.title: task.due for task in chat.view.read(Task)}
    assert dues == {"morgen Brot kaufen": date(2026, 3, 3), "Oma anrufen": None}


def test_the_model_can_link_and_keep_the_sentence_before(chat):
    chat.say("I'm allergic to eggs.")
    chat.say("Es gibt jetzt Ei-Ersatz. Den vertrage ich gut.")
    more = {"adds_to": "I'm allergic to eggs.", "needs_previous": True}
    run(chat, answer("Den vertrage ich gut.", **more))
    earlier, later = chat.items
    assert (earlier.followed_by, later.before) == ((later.id,), "Es gibt jetzt Ei-Ersatz.")


def test_the_model_sees_the_day_and_what_was_answered(chat):
    chat.say("Isst du Fleisch?", role="assistant")
    chat.say(GERMAN)
    [request] = run(chat, answers())
    told = {"starts": 0, "day": "Tuesday 2026-03-03", "assistant_said": "Isst du Fleisch?"}
    assert request["messages"] == [told]


def test_the_model_can_hear_a_request_to_forget(chat):
    chat.say("Ich habe Schulden.")
    chat.say("Das tut mir leid.", role="assistant")
    chat.say("Vergiss das bitte.")
    chat.say("Gern.", role="assistant")
    debts = {"quote": "Ich habe Schulden.", "kind": "fact"}
    run(chat, answers(debts, {"quote": "Vergiss das bitte.", "kind": "forget"}))
    assert (chat.view.read(Message), chat.items) == ([], [])
