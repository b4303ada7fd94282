"""What holds on every route."""

import asyncio
import re
import threading
from types import SimpleNamespace

import openai
import pytest

from corecall import CorecallWarning, StoreError
from corecall.aio import AsyncMemory
from corecall.integrations import with_memory
from corecall.memory.store import Store
from tests.fakes import replied, said
from tests.integrations.routes import BLOCKING, ROUTES, SYSTEM, WITH_TOOLS, client
from tests.integrations.scripts import calls, check_valid, messages, prompt, stored, tokens
from tests.model_server import Reply

every_route = pytest.mark.parametrize("route", ROUTES)
tool_routes = pytest.mark.parametrize("route", WITH_TOOLS)
async_routes = pytest.mark.parametrize("route", sorted(set(ROUTES) - BLOCKING))
FACT, CORRECTION = "Our staging database is called heron.", "No, use snake_case, never camelCase."
QUESTION = "What is our staging database called?"


@pytest.fixture
def agent(route, model):
    return ROUTES[route](model.url)


@pytest.fixture
def ask(agent, ada, run):
    history = []
    return lambda question, **options: run(agent(ada, history, question, options))


@every_route
def test_a_second_conversation_has_the_first_within_budget(route, agent, model, run, local_memory):
    ada, history = local_memory.user("ada"), []
    local_memory.user("bo").add(said("Our staging database is called owl."))
    ada.add([said(f"The database copy ran for {n} minutes.") for n in range(60)], session="old")
    for question in (FACT, CORRECTION):
        run(agent(ada, history, question, {"session": "monday", "budget": 500}))
    assert stored(ada, "monday") == [FACT, "OK.", CORRECTION, "OK."]

    loop = [calls("Oslo", "Rome"), calls("Bern")] if route in WITH_TOOLS else []
    model.script, model.requests = [*loop, "It is heron."], []
    assert run(agent(ada, [], QUESTION, {"session": "tuesday", "budget": 500})) == "It is heron."
    for request in model.requests:
        sent = prompt(request)
        assert [sent.count(text) for text in (SYSTEM, QUESTION)] == [1, 1]
        assert FACT in sent and CORRECTION in sent and "owl" not in sent
        assert 200 < tokens(request) <= 500
        if route != "process":  # That agent sends a system message of its own.
            check_valid(request)
    first, last = messages(model.requests[0]), messages(model.requests[-1])
    assert last[: len(first)] == first
    steps = ["call_Oslo", "call_Rome", "Sleet in Oslo", "Sleet in Rome", "call_Bern"]
    steps = [*steps, "Sleet in Bern"] if loop else []
    assert stored(ada, "tuesday") == [QUESTION, *steps, "It is heron."]
    assert all(step in prompt(model.requests[-1]) for step in steps if "Sleet" in step)


@pytest.mark.parametrize("route", ["chat", "agents", "langchain", "pydantic", "text", "process"])
def test_a_request_has_its_own_metadata_clock_and_receipt(ask, model, ada):
    for ticket in (1, 2):
        ada.add(
            replied(f"Your parcel is in locker {ticket}00."),
            session="old",
            metadata={"ticket": ticket},
        )
    receipts, wanted = [], {"ticket": 2}
    clock = {"now": "2030-05-01T23:30Z", "timezone": "Asia/Tokyo"}
    ask(
        "Which locker?",
        metadata=wanted,
        recall_metadata=wanted,
        on_receipt=receipts.append,
        budget=600,
        **clock,
    )
    sent = prompt(model.requests[0])
    assert "Today: Thu 2030-05-02" in sent and "locker 200" in sent and "locker 100" not in sent
    assert [receipt.budget for receipt in receipts] == [600]
    times = [m.at.isoformat() for m in ada.history(session="default", metadata=wanted)]
    assert times == ["2030-05-02T08:30:00+09:00"] * 2


@every_route
def test_a_failed_call_stores_no_reply_and_its_retry_no_duplicate(ask, model, ada):
    model.script = [
        "One.",
        Reply(status=400),
        Reply("Half a reply, and no more.", cut=True),
        "Two.",
    ]
    ask("First")
    for failure in ("scripted failure", "(?i)connection"):
        with pytest.raises(Exception, match=failure):
            ask("Second")
        assert stored(ada) == ["First", "One.", "Second"]
    ask("Second")
    assert stored(ada) == ["First", "One.", "Second", "Two."]
    assert prompt(model.requests[-1]).count("Second") == 1


@tool_routes
def test_a_loop_that_fails_half_way_keeps_its_steps_until_it_is_run_again(ask, model, ada):
    model.script = [calls("Oslo"), Reply(status=400), calls("Rome"), "Sleet.", "Bye."]
    with pytest.raises(Exception, match="scripted failure"):
        ask("Weather?")
    assert stored(ada) == ["Weather?", "call_Oslo", "Sleet in Oslo"]
    ask("Weather?")
    ask("Thanks")
    assert stored(ada) == ["Weather?", "call_Rome", "Sleet in Rome", "Sleet.", "Thanks", "Bye."]
    check_valid(model.requests[-1])


@async_routes
def test_a_cancelled_call_stores_no_reply(agent, ask, model, ada, run):
    asked, late = threading.Event(), Reply("Too late.", wait=threading.Event())
    model.script = ["One.", lambda body: asked.set() or late, "Two."]
    ask("First")

    async def cancel():
        task = asyncio.create_task(agent(ada, [], "Second", {}))
        assert await asyncio.to_thread(asked.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    run(cancel())
    late.wait.set()
    assert stored(ada) == ["First", "One.", "Second"]
    ask("Second")
    assert stored(ada) == ["First", "One.", "Second", "Two."]


@every_route
def test_a_failed_store_raises_unless_told_to_warn(route, ask, model, local_memory):
    model.script = [calls("Oslo"), "Sleet."] if route in WITH_TOOLS else ["Sleet."]
    local_memory.close()
    with pytest.raises(StoreError):
        ask("Weather?")
    assert model.requests == []
    with pytest.warns(CorecallWarning, match="without memory"):
        assert ask("Weather?", on_error="warn") == "Sleet."
    assert SYSTEM in prompt(model.requests[-1]) and "Weather?" in prompt(model.requests[-1])


@every_route
def test_an_erasure_during_a_turn_is_not_undone_by_it(route, ask, model, ada, local_memory):
    steps = [calls("Oslo"), calls("Rome"), "Done."] if route in WITH_TOOLS else ["Done."]
    model.script = [lambda body: ada.erase() and steps[0], *steps[1:]]
    with pytest.warns(CorecallWarning, match="erased"):
        assert ask("A secret") == "Done."
    assert local_memory.users() == []


@async_routes
def test_the_store_is_never_used_on_the_event_loop(route, ask, model, monkeypatch):
    threads = set()
    for name in ("view", "write"):

        def spy(*args, original=getattr(Store, name), **options):  # noqa: B008
            threads.add(threading.current_thread())
            return original(*args, **options)

        monkeypatch.setattr(Store, name, spy)
    model.script = [calls("Oslo"), "Sleet."] if route in WITH_TOOLS else ["Sleet."]
    ask("Weather?")
    assert threads and threading.current_thread() not in threads


@pytest.mark.slow
def test_200_requests_at_once_for_50_users_through_one_agent_do_not_mix(local_memory, model, run):
    memory, shared = AsyncMemory(local_memory), client(openai.AsyncOpenAI, model.url)
    everyone = asyncio.Barrier(200)
    model.script = [lambda body: f"Reply to {body['messages'][-1]['content']}"]

    class Agent:
        async def process(self, input):
            await everyone.wait()
            sent = [*input.metadata["history"], said(input.message)]
            return await shared.chat.completions.create(model="scripted", messages=sent)

    agent = with_memory(Agent(), memory)

    async def ask(user, number):
        question = f"Which locker is mine? ({user}, {number})"
        metadata = {"user_id": user, "conversation_id": f"chat {number % 2}"}
        reply = await agent.process(SimpleNamespace(message=question, metadata=metadata))
        assert reply.choices[0].message.content == f"Reply to {question}"
        return question

    async def ask_all():
        return await asyncio.gather(*(ask(user, n) for n in range(4) for user in users))

    users = [f"user_{number}" for number in range(50)]
    for user in users:
        local_memory.user(user).correct(f"Call me {user}.")
        local_memory.user(user).add(said(f"My locker is marked {user}."), session="old")
    questions = run(ask_all())

    assert len(model.requests) == 200
    for sent in map(prompt, model.requests):
        [user] = set(re.findall(r"user_\d+", sent))
        assert f"Call me {user}." in sent and f"marked {user}." in sent
    for user in users:
        own = [question for question in questions if f"({user}," in question]
        expected = [f"My locker is marked {user}.", *own, *(f"Reply to {q}" for q in own)]
        assert sorted(stored(local_memory.user(user))) == sorted(expected)
