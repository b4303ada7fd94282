import copy
import inspect
import json
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import pytest
from pydantic import BaseModel

from corecall import CorecallWarning, InputError
from corecall.aio import AsyncUser
from corecall.integrations import export_metadata, export_metadata_async, with_memory
from tests.fakes import called, count_words, replied, returned, said
from tests.integrations.scripts import stored

LOOP = [called("a"), returned("a", "Rain"), replied("Wet.")]


class Input(BaseModel):
    message: str
    metadata: dict | None = None


@dataclass(frozen=True)
class FrozenInput:
    message: str
    metadata: dict | None = None


class Echo:
    name = "echo"

    def process(self, input):
        self.metadata = input["metadata"] if isinstance(input, dict) else input.metadata
        return "Hello."


@pytest.fixture
def ada(ada):
    """With something to recall, so that a prompt has injected text."""
    ada.prefer("units", "metres")
    ada.add(said("The weather station is on the roof."), session="old")
    return ada


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Wet.", ["Wet."]),
        (replied("Wet."), ["Wet."]),
        (("Wet.", {"cost": 3}), ["Wet."]),
        ({"answer": "Wet.", "cost": 3}, ["Wet."]),
        (SimpleNamespace(text="Wet."), ["Wet."]),
        ({"choices": [{"message": replied("Wet.")}]}, ["Wet."]),
        ({"rain": 3}, ['{"rain": 3}']),
        (LOOP, ["a", "Rain", "Wet."]),
        (None, []),
    ],
)
def test_a_reply_is_stored_and_returned_as_it_is(ada, reply, text):
    assert with_memory(lambda prompt: reply, ada)("Weather?") is reply
    assert stored(ada, "default") == ["Weather?", *text]


def appends(messages):
    messages += LOOP
    return "Wet."


def rewrites(messages):
    return [*(copy.deepcopy(message) | {"seen": True} for message in messages), *LOOP]


@pytest.mark.parametrize("agent", [appends, rewrites, lambda messages: messages + LOOP])
def test_a_functions_own_steps_are_stored_but_never_its_prompt(ada, agent):
    with_memory(agent, ada)([said("Hi"), replied("Hello"), said("Weather?")])
    assert stored(ada, "default") == ["Hi", "Hello", "Weather?", "a", "Rain", "Wet."]


def test_a_prompt_that_comes_back_in_the_reply_is_not_stored(ada):
    with_memory(lambda prompt: f"{prompt} Wet.", ada, session="text")("Weather?")
    with_memory(lambda sent: {"messages": sent + LOOP}, ada, session="state")([said("Weather?")])
    with pytest.warns(CorecallWarning, match="holds the prompt"):
        with_memory(lambda prompt: {"asked": prompt}, ada, session="data")("Weather?")
    assert stored(ada, "text") == ["Weather?", "Wet."]
    assert stored(ada, "state") == ["Weather?", "a", "Rain", "Wet."]
    assert stored(ada, "data") == ["Weather?"]


def test_the_caller_gets_back_its_own_history_without_injected_text(ada):
    history = [said("Weather?")]
    assert with_memory(lambda sent: sent + LOOP, ada)(history) == [said("Weather?"), *LOOP]
    with_memory(appends, ada)(history)
    assert history == [said("Weather?"), *LOOP]


def test_the_wrapper_keeps_the_signature_and_passes_other_arguments(ada, run):
    async def agent(prompt, tone, *, end="."):
        assert "metres" in prompt and "roof" in prompt
        return tone + end

    wrapped = with_memory(agent, AsyncUser(ada))
    assert inspect.signature(wrapped) == inspect.signature(agent)
    assert inspect.iscoroutinefunction(with_memory(partial(agent, tone="Dry"), ada))
    assert run(wrapped(tone="Wet", prompt="Weather?", end="!")) == "Wet!"
    assert run(with_memory(lambda text: agent(text, "Dry"), ada, session="b")("Weather?")) == "Dry."
    assert stored(ada, "default") + stored(ada, "b") == ["Weather?", "Wet!", "Weather?", "Dry."]


def test_a_stream_that_is_dropped_is_closed_and_not_stored(ada, run):
    closed = []

    def words(prompt):
        try:
            yield from ("Half ", "a reply")
        finally:
            closed.append(True)

    async def later(prompt):
        try:
            yield "Half "
            yield "a reply"
        finally:
            closed.append(True)

    async def drop():
        stream = with_memory(later, ada)("Hi")
        await anext(stream)
        await stream.aclose()

    next(stream := with_memory(words, ada)("Hi"))
    stream.close()
    run(drop())
    assert closed == [True, True] and stored(ada, "default") == ["Hi"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda ada: with_memory(3, ada), "no openai or anthropic client"),
        (lambda ada: with_memory(Echo, ada), "instance of Echo"),
        (lambda ada: with_memory(len, "ada"), r"memory\.user"),
        (lambda ada: with_memory(len, ada, budget=0), "budget"),
        (lambda ada: with_memory(len, ada)(), "first argument"),
        (lambda ada: with_memory(len, ada)(said("Hi")), "not dict"),
        (lambda ada: with_memory(Echo(), ada).process("Hi"), "`message`"),
        (lambda ada: with_memory(Echo(), ada).process(FrozenInput("Hi", {"user_id": 7})), "bound"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(ada, mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake(ada)
    assert stored(ada, "default") == []


@pytest.mark.parametrize("kind", [Input, FrozenInput, SimpleNamespace, dict])
def test_a_processor_gets_a_copy_of_its_input_with_the_memory(ada, local_memory, kind):
    chat = uuid4()
    given = {"user_id": "ada", "conversation_id": chat, "trace": 1}
    request = kind(message="Where is the weather station?", metadata=dict(given))
    agent = with_memory(Echo(), local_memory)
    assert (agent.process(request), agent.name) == ("Hello.", "echo")
    assert given.items() <= agent.metadata.items()
    assert agent.metadata["preferences"] == {"units": "metres"}
    assert "roof" in json.dumps(agent.metadata["history"])
    assert request == kind(message="Where is the weather station?", metadata=given)
    assert stored(ada, str(chat)) == ["Where is the weather station?", "Hello."]


def test_a_request_that_names_no_user_is_refused_by_a_shared_agent(local_memory):
    with pytest.raises(InputError, match="user_id"):
        with_memory(Echo(), local_memory).process(Input(message="Hi"))
    assert local_memory.users() == []


def test_exported_metadata_is_json_within_the_budget_and_writes_nothing(ada, run, local_memory):
    ada.add([said(f"Weather report {n} was \ud800 late.") for n in range(40)], session="old")
    local_memory.flush()
    version = ada.version
    metadata = export_metadata(ada, "Weather?", session="new", budget=200)
    assert json.loads(json.dumps(metadata, ensure_ascii=False).encode()) == metadata
    assert (metadata["user_id"], metadata["conversation_id"]) == ("ada", "new")
    texts = [json.dumps(metadata["preferences"]), *(m["content"] for m in metadata["history"])]
    assert 100 < sum(map(count_words, [*texts, "Weather?"])) <= 200
    later = run(export_metadata_async(AsyncUser(ada), session="new"))
    assert later["preferences"] == {"units": "metres"} and ada.version == version
