"""The proxy's Messages and Responses routes, through the official clients."""

from contextlib import ExitStack

import anthropic
import openai
import pytest

from corecall.handles.options import Options
from corecall.server.access import Access
from corecall.server.proxy import Proxy
from corecall.server.upstream import Upstream
from tests.fakes import replied, said
from tests.model_server import ModelServer, Reply, tool_call
from tests.serving import serving

TOKEN = "ada-0123456789abcdef"
WEATHER = Reply(tool_calls=[tool_call("weather", {"city": "Oslo"})], thinking="Look it up")
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def start(local_memory):
    """Both official clients for a proxy, and the scripted model behind it."""
    with ExitStack() as stack:

        def start(*script, key=None, access=None):
            model = stack.enter_context(ModelServer(*script))
            proxy = Proxy(Upstream(model.url, key), Options(budget=600))
            url = stack.enter_context(serving(local_memory, proxy=proxy, access=access))
            shared = {"api_key": TOKEN, "max_retries": 0, "timeout": 120}
            claude = stack.enter_context(anthropic.Anthropic(base_url=url, **shared))
            gpt = stack.enter_context(openai.OpenAI(base_url=f"{url}/v1", **shared))
            return claude, gpt, model

        yield start


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def message(claude, *messages, stream=False, **more):
    more = {"model": "m", "max_tokens": 9, "metadata": {"user_id": "ada"}} | more
    if not stream:
        return claude.messages.create(messages=messages, **more)
    with claude.messages.stream(messages=messages, **more) as events:
        return events.get_final_message()


def respond(gpt, input, stream=False, **more):
    answer = gpt.responses.create(
        input=input, stream=stream, **{"model": "m", "user": "ada"} | more
    )
    return list(answer)[-1].response if stream else answer


def stored(user):
    return [message.text for message in user.history() if message.text]


@both_ways
def test_each_api_recalls_what_was_said_through_the_other(start, local_memory, ada, stream):
    claude, gpt, model = start("Very well.")
    local_memory.user("bo").add([said("Our staging database is called owl.")])
    ada.add([said(f"Database note {n} is dull.") for n in range(200)], session="old")
    told = message(claude, said("Our staging database is called heron."), stream=stream)
    asked = respond(gpt, "What is our staging database called?", stream, instructions="Be brief.")
    respond(gpt, "The release train leaves on Thursdays.", stream)
    message(claude, said("When does the release train leave?"), system="Be kind.", stream=stream)

    assert told.content[0].text == asked.output_text == "Very well."
    _, first, _, second = (request.body for request in model.requests)
    assert first["instructions"].startswith("Be brief.") and "heron" in str(first["input"])
    assert "Be kind." in str(second["system"]) and "Thursdays" in str(second["messages"])
    assert "owl" not in repr(model.requests) and str(first).count("is dull") < 100
    assert stored(ada)[201::2] == ["Very well."] * 4


@both_ways
def test_a_messages_tool_loop_keeps_its_thinking_and_is_stored_once(start, ada, stream):
    claude, _, model = start(WEATHER, "Cold.")
    tools = [{"name": "weather", "input_schema": {"type": "object"}}]
    history = [said("Weather in Oslo?")]
    blocks = message(claude, *history, tools=tools, stream=stream).content
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": "2 C"}
    history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    message(claude, *history, tools=tools, stream=stream)

    thinking, call = model.requests[-1].body["messages"][-2]["content"]
    assert (thinking["signature"], call["input"]) == ("signed", {"city": "Oslo"})
    assert stored(ada) == ["Weather in Oslo?", "2 C", "Cold."] and len(ada.sessions()) == 1


@both_ways
def test_a_previous_response_is_continued_from_the_store(start, ada, stream):
    _, gpt, model = start(WEATHER, "Cold.", "Other.", Reply(status=429), "Bergen?", "Wet.")
    tools = [{"type": "function", "name": "weather", "parameters": {}}]
    first = respond(gpt, "Weather in Oslo?", stream, tools=tools)
    result = [{"type": "function_call_output", "call_id": "call_1", "output": "2 C"}]
    last = respond(gpt, result, stream, tools=tools, previous_response_id=first.id)
    respond(gpt, "Another conversation", stream)
    with pytest.raises(openai.RateLimitError):
        respond(gpt, "Yes", stream, previous_response_id=last.id)
    for _ in range(2):
        last = respond(gpt, "Yes", stream, previous_response_id=last.id)

    assert not any("previous_response_id" in request.body for request in model.requests)
    assert "Weather in Oslo?" in str(model.requests[-1].body["input"])
    texts = [m.text for m in ada.history(session=ada.sessions()[-1].name) if m.text]
    assert texts == ["Weather in Oslo?", "2 C", "Cold.", "Yes", "Bergen?", "Yes", "Wet."]


def test_a_response_of_another_user_or_scope_cannot_be_continued(start, local_memory):
    _, gpt, model = start()
    first = respond(gpt, "Private")
    for other in ({"user": "bo"}, {"extra_headers": {"X-Corecall-Scope": "acme"}}):
        with pytest.raises(openai.BadRequestError) as error:
            respond(gpt, "Go on", previous_response_id=first.id, **other)
        assert error.value.param == "previous_response_id"
    assert len(model.requests) == 1 and local_memory.users() == ["ada"]
    named = {"extra_headers": {"X-Corecall-Session": "s"}}
    respond(gpt, "Go on", previous_response_id=first.id, user="bo", **named)
    assert first.id not in str(model.requests[-1]) and "Private" not in str(model.requests[-1])


@pytest.mark.parametrize("field", [{"conversation": "conv_1"}, {"background": True}])
def test_what_the_provider_would_keep_out_of_sight_is_refused(start, local_memory, field):
    _, gpt, model = start()
    with pytest.raises(openai.UnprocessableEntityError, match=next(iter(field))):
        respond(gpt, "Hi", **field)
    assert model.requests == local_memory.users() == []


@pytest.mark.parametrize("reply", [Reply("One two three", cut=True), Reply(raw=b": ping\n\n")])
def test_a_stream_that_stops_early_is_an_error_in_both_clients(start, ada, reply):
    claude, gpt, _ = start(reply)
    with pytest.raises(anthropic.APIStatusError, match="upstream"):
        message(claude, said("Hi"), stream=True)
    with pytest.raises(openai.APIError, match="upstream"):
        respond(gpt, "Hello", stream=True)
    assert stored(ada) == ["Hi", "Hello"]


def test_anthropics_client_takes_the_token_as_its_key(start, ada):
    claude, _, model = start(key="our-key", access=Access(tokens={TOKEN: "ada"}))
    wishes = {"corecall": {"metadata": {"ticket": 8}, "timezone": "Asia/Tokyo"}}
    message(claude, said("Hi"), replied("Yes?"), said("Well"), metadata={}, extra_body=wishes)
    [sent] = model.requests
    assert sent.headers["x-api-key"] == "our-key" and TOKEN not in repr(sent)
    assert len(ada.history(metadata={"ticket": 8})) == 4
    with pytest.raises(anthropic.PermissionDeniedError, match="another user"):
        message(claude, said("Hi"), metadata={"user_id": "bo"})


def test_recall_can_be_limited_by_metadata(start, ada):
    _, gpt, model = start()
    for ticket, fault in ((7, "jams"), (8, "smokes")):
        ada.add(said(f"The printer {fault}."), session=fault, metadata={"ticket": ticket})
    wishes = {"corecall": {"recall_metadata": {"ticket": 8}}}
    respond(gpt, "What is wrong with the printer?", extra_body=wishes)
    assert "smokes" in str(model.requests[0].body) and "jams" not in str(model.requests[0].body)
