import asyncio
import json
import re
import socket
import threading
from contextlib import ExitStack, suppress
from functools import partial

import httpx
import openai
import pytest

from corecall import CorecallWarning, InputError, StoreError
from corecall.handles.options import Options
from corecall.server.access import Access
from corecall.server.proxy import Proxy
from corecall.server.upstream import Upstream
from tests.fakes import count_words, replied, returned, said, undated
from tests.model_server import ModelServer, Reply, tool_call
from tests.serving import serving

TOKEN = "ada-0123456789abcdef"
HALF = b'data: {"choices": [{"index": 0, "delta": {"content": "Half"}}]}\n\n'
both_ways = pytest.mark.parametrize("stream", [False, True])
post = partial(httpx.post, timeout=120)


@pytest.fixture
def start(local_memory):
    """A proxy in front of a scripted model: the official client for it, and that model."""
    with ExitStack() as stack:

        def start(*script, url=None, key=None, access=None, timeout=600, **options):
            model = ModelServer(*script)
            proxy = Proxy(Upstream(url or model.url, key, timeout), **options)
            base = stack.enter_context(serving(local_memory, proxy=proxy, access=access))
            client = openai.OpenAI(
                base_url=f"{base}/v1", api_key="their-key", max_retries=0, timeout=120
            )
            return stack.enter_context(client), stack.enter_context(model)

        yield start


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def ask(client, *messages, stream=False, user="ada", **more):
    answer = client.chat.completions.create(
        model="m", messages=messages, stream=stream, user=user or openai.omit, **more
    )
    if stream:
        return "".join(c.choices[0].delta.content or "" for c in answer if c.choices)
    return answer.choices[0].message.content


def stored(user):
    return [message.text for message in user.history()]


def prompt(request):
    return "\n".join(message.get("content") or "" for message in request.body["messages"])


@both_ways
def test_a_later_conversation_gets_memory_within_the_budget(start, local_memory, ada, stream):
    client, model = start("Very well.", options=Options(budget=300))
    local_memory.user("bo").add([said("My staging database is called owl.")])
    ada.add([said(f"Database note {n} is dull.") for n in range(200)], session="old")
    system = {"role": "system", "content": "Be brief."}
    first = [system, said("Our staging database is called heron.")]
    assert ask(client, *first, stream=stream) == "Very well."
    ask(client, *first, replied("Very well."), said("No, never use camelCase."), stream=stream)
    ask(client, system, said("What is our staging database called?"), stream=stream)

    sent = prompt(model.requests[-1])
    assert sent.startswith("Be brief.") and sent.endswith("called?") and count_words(sent) <= 300
    assert "heron" in sent and "camelCase" in sent and "owl" not in sent
    assert stored(ada)[200::2] == [first[1]["content"], "No, never use camelCase.", sent[-36:]]
    assert stored(ada)[201::2] == ["Very well."] * 3


@both_ways
def test_a_tool_loop_is_stored_once_and_keeps_its_start(start, ada, stream):
    call = tool_call("weather", {"city": "Oslo"})
    client, model = start(Reply(tool_calls=[call]), "Cold.")
    ada.add([said("I am flying to Oslo for the weather.")], session="old")
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
    history = [said("Weather in Oslo?")]
    ask(client, *history, tools=tools, stream=stream)
    history += [{"role": "assistant", "tool_calls": [call]}, returned("call_1", "2 C")]
    ask(client, *history, tools=tools, stream=stream)

    before, after = (request.body["messages"] for request in model.requests)
    assert after[:-2] == before and after[-2]["tool_calls"] == [call] and after[-1] == history[-1]
    assert stored(ada)[1:] == ["Weather in Oslo?", "", "2 C", "Cold."]


def test_unnamed_conversations_stay_apart_even_when_cut_short(start, ada):
    client, _ = start(lambda body: "Re " + body["messages"][-1]["content"])
    one, two = [], []
    for history, text in ((one, "a"), (two, "b"), (one, "c"), (two, "d"), (one, "e"), (one, "f")):
        history.append(said(text))
        history.append(replied(ask(client, *history[-3:])))
    assert stored(ada)[::2] == list("abcdef")
    assert [session.messages for session in ada.sessions()] == [4, 8]


def test_conversations_that_begin_alike_stay_apart(start, ada):
    client, _ = start(lambda body: "Re " + body["messages"][-1]["content"])
    talks = [[] for _ in range(6)]

    def go_on(history, text):
        history.append(said(text))
        history.append(replied(ask(client, *history)))

    for n, history in enumerate(talks):
        go_on(history, "Hi")
        go_on(history, f"Fact {n}")
    ada.session(ada.sessions()[1].name).forget()
    for n, history in enumerate(talks):
        go_on(history, f"More {n}")
    asked = [ada.history(session=session.name, role="user") for session in ada.sessions()]
    expected = [["Hi", f"Fact {n}", f"More {n}"] for n in range(6)]
    expected[1] = ["More 1"]
    assert [[message.text for message in each] for each in asked] == expected


@pytest.mark.parametrize("thoughts", [5, 150])
def test_a_vendors_own_fields_go_back_within_the_turn_and_the_budget(start, ada, thoughts):
    call = tool_call("weather", {"city": "Oslo"})
    client, model = start(Reply(tool_calls=[call]), "Cold.", options=Options(budget=400))
    ada.add([said(f"The weather in Oslo on day {n} was grey.") for n in range(99)], session="old")
    tools = [{"type": "function", "function": {"name": "weather"}}]
    history = [said("Weather in Oslo?")]
    ask(client, *history, tools=tools, stream=True)
    signed = replied(None) | {"tool_calls": [call | {"extra_content": {"signature": "x"}}]}
    history += [signed | {"reasoning_content": "hmm " * thoughts}, returned("call_1", "2 C")]
    ask(client, *history, tools=tools)

    before, after = (request.body["messages"] for request in model.requests)
    assert after[-3:] == history and (after[:-2] == before) == (thoughts == 5)
    assert count_words(prompt(model.requests[-1])) + thoughts <= 400
    assert stored(ada)[99:] == ["Weather in Oslo?", "", "2 C", "Cold."]


def test_the_user_session_scope_and_budget_come_from_headers_or_fields(start, local_memory):
    client, model = start()
    headers = {
        "X-Corecall-User": "é/1".encode(),
        "X-Corecall-Session": "s",
        "X-Corecall-Scope": "w",
    }
    body = {"model": "m", "messages": [said("One")], "user": "ignored"}
    post(f"{client.base_url}chat/completions", json=body, headers=headers).raise_for_status()
    ask(client, said("Two"), extra_body={"corecall": {"user": "é/1", "session": "s", "scope": "w"}})
    assert local_memory.users() == ["é/1"]
    history = local_memory.user("é/1", scope="w").history(session="s")
    assert [m.text for m in history] == ["One", "OK.", "Two", "OK."]
    assert "corecall" not in repr(model.requests)
    with pytest.raises(openai.UnprocessableEntityError, match="budget is 3"):
        ask(client, said("Three"), extra_headers={"X-Corecall-Budget": "3"})


@both_ways
def test_unknown_fields_headers_and_bytes_pass_both_ways(start, stream):
    raw = HALF + b": odd\r\n\r\ndata: [DONE]\n\n" if stream else b'{"choices": [],  "vendor": 1}'
    client, model = start(Reply(raw=raw, headers={"x-request-id": "r1", "Set-Cookie": "a=b"}))
    body = {"model": "m", "messages": [said("Hi")], "user": "ada", "stream": stream, "top_k": [1.5]}
    for _ in range(2):
        url = f"{client.base_url}chat/completions?api-version=1"
        response = post(url, json=body, headers={"OpenAI-Project": "p"})
    assert (response.content, response.headers["x-request-id"]) == (raw, "r1")
    sent = model.requests[-1]
    assert sent.body | {"messages": undated(sent.body["messages"])} == body
    assert sent.path.endswith("?api-version=1")
    assert sent.headers["openai-project"] == "p" and "cookie" not in sent.headers
    assert [listed.id for listed in client.models.list()] == ["scripted"]


@both_ways
def test_an_upstream_error_passes_through_and_the_retry_adds_nothing(start, ada, stream):
    client, _ = start(Reply("Slow down", status=429, headers={"Retry-After": "7"}), "Done.")
    with pytest.raises(openai.RateLimitError, match="Slow down") as error:
        ask(client, said("Hi"), stream=stream)
    assert error.value.response.headers["retry-after"] == "7" and stored(ada) == ["Hi"]
    for _ in range(2):
        ask(client, said("Hi"), stream=stream)
        assert stored(ada) == ["Hi", "Done."]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(raw=HALF + b"data: [DONE]\n\n"),
        Reply(raw=HALF + b'data: {"error": {"message": "overloaded"}}\n\n'),
        Reply(raw=HALF + b'data: {"choices": [7]}\n\ndata: [DONE]'),
    ],
)
def test_half_a_reply_is_passed_on_and_not_stored(start, ada, reply):
    client, _ = start(reply)
    body = {"messages": [said("Hi")], "user": "ada", "stream": True}
    assert post(f"{client.base_url}chat/completions", json=body).content == reply.raw
    assert stored(ada) == ["Hi"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(raw=HALF, headers={"Content-Length": 9999}),
        Reply(raw=HALF),
        Reply(raw=HALF + HALF[:20]),
    ],
)
def test_a_stream_that_breaks_off_ends_in_an_error(start, ada, reply):
    client, _ = start(reply)
    with pytest.raises(openai.APIError, match="upstream"):
        ask(client, said("Hi"), stream=True)
    assert stored(ada) == ["Hi"]
    assert "memory_failures_total 1.0" in httpx.get(str(client.base_url.join("/metrics"))).text


@both_ways
def test_user_is_left_out_for_a_model_that_refuses_it(start, ada, stream):
    problem = {"detail": [{"type": "extra_forbidden", "loc": ["body", "user"]}]}
    refusal = Reply(status=422, raw=json.dumps(problem).encode())
    client, model = start(lambda body: refusal if "user" in body else "Yes.")
    assert [ask(client, said(text), stream=stream) for text in "ab"] == ["Yes."] * 2
    assert ["user" in request.body for request in model.requests] == [True, False, False]
    assert stored(ada) == ["a", "Yes.", "b", "Yes."]


def test_another_refusal_that_speaks_of_a_user_changes_nothing(start):
    client, model = start(*[Reply("No user turn", status=400)] * 2, "Yes.")
    with pytest.raises(openai.BadRequestError, match="No user turn"):
        ask(client, said("a"))
    ask(client, said("b"))
    assert model.requests[-1].body["user"] == "ada"


@both_ways
def test_a_caller_who_leaves_cancels_the_upstream_call(start, ada, stream):
    with socket.create_server(("127.0.0.1", 0)) as model:
        client, _ = start(url=f"http://127.0.0.1:{model.getsockname()[1]}/v1")
        body = json.dumps({"messages": [said("Hi")], "user": "ada", "stream": stream})
        head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as caller:
            caller.sendall((head + body).encode())
            upstream, _ = model.accept()
            if stream:  # The first event must arrive while the rest is still to come.
                upstream.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + HALF
                )
                with caller.makefile("rb") as lines:
                    assert any(b"Half" in line for line in lines)
        upstream.settimeout(60)
        with upstream, suppress(ConnectionResetError):
            while upstream.recv(65536):
                pass
    assert stored(ada) == ["Hi"]


def test_a_dead_upstream_is_502_and_a_silent_one_504(start, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead, _ = start(url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1?key=hush")
        silent, _ = start(Reply(wait=threading.Event()), timeout=0.2)
        for client, status in ((dead, 502), (silent, 504)):
            with pytest.raises(openai.InternalServerError) as error:
                ask(client, said("Hi"))
            assert (
                error.value.status_code == status and "hush" not in str(error.value) + caplog.text
            )


def test_nothing_is_stored_after_an_erasure_during_the_call(start, local_memory, ada):
    client, _ = start(lambda body: ada.erase() and "Late.")
    with pytest.warns(CorecallWarning, match="erased"):
        assert ask(client, said("Hi")) == "Late."
    assert local_memory.users() == []


def test_a_request_with_no_user_is_refused_or_passed_through(start, local_memory):
    client, model = start()
    with pytest.raises(openai.BadRequestError, match="X-Corecall-User"):
        ask(client, said("Hi"), user=None)
    assert model.requests == []
    client, model = start(anonymous=True)
    assert ask(client, said("Hi"), user=None, stream=True) == "OK."
    assert model.requests[0].body["messages"] == [said("Hi")] and local_memory.users() == []


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user"}]}, "messages"),
        ({"messages": [returned("a", "Rain")]}, "messages"),
        ({"messages": [said("Hi")] * 10_001}, "messages"),
        ({"corecall": {"timezone": "Mars/Olympus"}}, "corecall"),
        ({"user": 7}, "user"),
        ({"user": " "}, "user"),
        ({"tools": "x"}, "tools"),
        ({"corecall": {"sesion": "s"}}, "corecall.sesion"),
        ({"temperature": float("nan")}, "body"),
    ],
)
def test_a_malformed_request_names_its_field(local_memory, client_for, change, field):
    with ModelServer() as model:
        client = client_for(local_memory, proxy=Proxy(Upstream(model.url)))
        body = json.dumps({"messages": [said("Hi")], "user": "ada"} | change)
        headers = {"Content-Type": "application/json"}
        response = client.post("/v1/chat/completions", content=body, headers=headers)
    assert (response.status_code, response.json()["error"]["param"]) == (422, field)
    assert model.requests == local_memory.users() == []


def test_the_right_key_goes_upstream_and_never_the_token(start, ada):
    access = Access(tokens={TOKEN: "ada"})
    for options, api_key, headers, expected in [
        ({}, "their-key", {}, "Bearer their-key"),
        ({"access": access}, "their-key", {"X-Corecall-Token": TOKEN}, "Bearer their-key"),
        ({"access": access}, TOKEN, {}, None),
        ({"access": access, "key": "our-key"}, TOKEN, {}, "Bearer our-key"),
    ]:
        client, model = start(**options)
        client = client.with_options(api_key=api_key, default_headers=headers)
        ask(client, said("Hi"))
        assert model.requests[0].headers.get("authorization") == expected
        assert TOKEN not in repr(model.requests)
    with pytest.raises(openai.PermissionDeniedError):
        ask(client, said("Hi"), user="bo")
    ask(client, said("Implied"), user=None)
    assert "Implied" in stored(ada)


def test_a_failed_store_is_503_or_a_warning(start, local_memory, monkeypatch):
    def down(*_, **__):
        raise StoreError("The store is down.")

    monkeypatch.setattr(local_memory._engine.store, "_head", down)
    client, model = start()
    with pytest.raises(openai.InternalServerError, match="down"):
        ask(client, said("Hi"))
    client, model = start(options=Options(on_error="warn"))
    history = [said("Hi"), replied("Yes?"), said("Well")]
    with pytest.warns(CorecallWarning, match="down"):
        raw = client.chat.completions.with_raw_response.create(
            model="m", messages=history, user="ada"
        )
    assert (
        raw.headers["x-corecall-memory"] == "off" and model.requests[0].body["messages"] == history
    )


@both_ways
def test_a_reply_that_cannot_be_stored_is_an_error(start, local_memory, monkeypatch, stream):
    def down(*_, **__):
        raise StoreError("The disk is full.")

    client, _ = start(lambda body: monkeypatch.setattr(local_memory._engine, "add", down) or "Lost")
    with pytest.raises(openai.APIError, match="disk is full"):
        ask(client, said("Hi"), stream=stream)


def test_200_concurrent_requests_for_50_users_do_not_mix(start, local_memory):
    client, model = start(lambda body: f"Answer for {body['user']}x.")
    for n in range(50):
        local_memory.user(f"u{n}").correct(f"Call me u{n}x.")

    async def crowd():
        async with openai.AsyncOpenAI(base_url=client.base_url, api_key="k", timeout=120) as many:
            create = many.chat.completions.create
            asked = [(f"u{n % 50}", [said(f"Question {n} of u{n % 50}x")]) for n in range(200)]
            return await asyncio.gather(*(create(model="m", user=u, messages=m) for u, m in asked))

    for n, answer in enumerate(asyncio.run(crowd())):
        assert answer.choices[0].message.content == f"Answer for u{n % 50}x."
    assert len(model.requests) == 200
    for request in model.requests:
        assert set(re.findall(r"(u\d+)x", prompt(request))) == {request.body["user"]}
        assert "Call me" in prompt(request)
    for id in local_memory.users():
        assert re.findall(r"(u\d+)x", " ".join(stored(local_memory.user(id)))) == [id] * 8


@pytest.mark.parametrize("url", ["", "api.test/v1", "ftp://api.test", "http://", "http://a:b:c"])
def test_a_bad_upstream_is_refused(url):
    with pytest.raises(InputError, match="must be a URL"):
        Upstream(url)
