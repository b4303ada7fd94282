import json

import anthropic
import openai
import pytest
from pydantic import BaseModel

from corecall import InputError
from corecall.integrations import with_memory
from tests.fakes import said, undated
from tests.integrations.routes import WEATHER, WITH_TOOLS, client, weather
from tests.integrations.scripts import calls, check_valid, prompt, stored
from tests.model_server import Reply

HI = {"model": "scripted", "messages": [said("Hi")]}


class City(BaseModel):
    name: str


@pytest.fixture
def gpt(model, ada):
    return with_memory(client(openai.OpenAI, model.url), ada)


@pytest.fixture
def claude(model, ada):
    return with_memory(client(anthropic.Anthropic, model.url), ada)


def test_the_copy_has_the_clients_type_and_the_original_no_memory(model, ada):
    original = client(openai.OpenAI, model.url)
    wrapped = with_memory(original, ada)
    assert type(wrapped) is openai.OpenAI
    assert [listed.id for listed in wrapped.models.list()] == ["scripted"]
    original.chat.completions.create(**HI)
    assert stored(ada) == []
    wrapped.with_options(timeout=60).chat.completions.create(**HI, temperature=0.5)
    assert stored(ada) == ["Hi", "OK."]
    body = model.requests[-1].body
    assert body | {"messages": undated(body["messages"])} == HI | {"temperature": 0.5}


def test_a_client_that_is_wrapped_again_has_only_the_second_user(gpt, model, ada, local_memory):
    ada.correct("Call me Countess.")
    bo = local_memory.user("bo")
    with_memory(gpt, bo).chat.completions.create(**HI)
    assert (stored(ada), stored(bo)) == ([], ["Hi", "OK."])
    assert "Countess" not in prompt(model.requests[0])


def test_the_clients_own_retries_store_nothing_twice(gpt, model, ada):
    model.script = [Reply(status=500, headers={"retry-after-ms": 1}), "Hello."]
    gpt.with_options(max_retries=1).chat.completions.create(**HI)
    assert len(model.requests) == 2 and stored(ada) == ["Hi", "Hello."]


def test_parsed_and_raw_responses_are_stored(gpt, model, ada):
    model.script = [{"name": "Oslo"}, "Raw.", "Unread."]
    completions, ask = gpt.chat.completions, lambda text: HI | {"messages": [said(text)]}
    parsed = completions.parse(**ask("One"), response_format=City).choices[0].message.parsed
    assert parsed == City(name="Oslo")
    completions.with_raw_response.create(**ask("Two")).parse()
    with completions.with_streaming_response.create(**ask("Three")) as response:
        response.parse()
    assert stored(ada) == ["One", '{"name": "Oslo"}', "Two", "Raw.", "Three", "Unread."]
    assert "parsed" not in ada.history()[1].body


def test_a_stream_that_is_dropped_or_ends_unfinished_stores_no_reply(gpt, model, ada, claude):
    half = {"choices": [{"index": 0, "delta": {"content": "Half"}}]}
    model.script = [Reply(raw=f"data: {json.dumps(half)}\n\n".encode()), "A long reply."]
    assert len(list(gpt.chat.completions.create(**HI, stream=True))) == 1
    with gpt.chat.completions.create(**HI, stream=True) as stream:
        next(stream)
    with claude.messages.stream(**HI, max_tokens=9) as stream:
        next(iter(stream.text_stream))
    assert stored(ada) == ["Hi"]


@pytest.mark.parametrize("route", ["responses", "responses-stream", "anthropic-stream", "agents"])
def test_reasoning_goes_back_within_its_turn_alone(route, model, ada, run):
    model.script = [calls("Oslo", thinking="Pondering"), "Sleet."]
    ask, history = WITH_TOOLS[route](model.url), []
    for question in ("Weather?", "Thanks"):
        run(ask(ada, history, question, {}))
    assert ["Pondering" in prompt(request) for request in model.requests] == [False, True, False]
    assert stored(ada) == ["Weather?", "call_Oslo", "Sleet in Oslo", "Sleet.", "Thanks", "Sleet."]


def test_the_session_stands_in_for_a_previous_response(gpt, model, ada):
    model.script = [calls("Oslo"), "Sleet."]
    shared = {"model": "scripted", "tools": [{"type": "function", **WEATHER}]}
    first = gpt.responses.create(input="Weather?", **shared)
    output = {"type": "function_call_output", "call_id": "call_Oslo", "output": "Cold"}
    gpt.responses.create(input=[output], previous_response_id=first.id, **shared)
    check_valid(last := model.requests[-1])
    assert "previous_response_id" not in last.body and "Weather?" in prompt(last)
    assert stored(ada) == ["Weather?", "call_Oslo", "Cold", "Sleet."]
    with pytest.raises(InputError, match="conversation"):
        gpt.responses.create(input="Hi", conversation="conv_1", **shared)


def test_a_cached_system_prompt_stays_cached(claude, model, ada):
    ada.correct("Use metres.")
    mark = {"type": "ephemeral", "ttl": "1h"}
    system = [{"type": "text", "text": "Be brief.", "cache_control": mark}]
    claude.messages.create(**HI, max_tokens=9, system=system)
    own, pinned = model.requests[0].body["system"]
    assert [own] == system and "Use metres." in pinned["text"] and "brief" not in pinned["text"]


def test_anthropics_tool_runner_has_memory(claude, model, ada):
    ada.correct("Use metres.")
    model.script = [calls("Oslo"), "Sleet."]
    tools = [anthropic.beta_tool(weather)]
    claude.beta.messages.tool_runner(**HI, max_tokens=9, tools=tools).until_done()
    assert "Use metres." in prompt(model.requests[-1])
    assert stored(ada) == ["Hi", "call_Oslo", "Sleet in Oslo", "Sleet."]
