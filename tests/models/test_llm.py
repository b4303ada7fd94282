import json
import threading

import pytest
from pydantic import BaseModel

from corecall.errors import InputError, ModelError
from corecall.models import llm as module
from corecall.models.llm import LLM
from tests.model_server import ModelServer, Reply, tool_call

HELLO = [{"role": "user", "content": "Hello"}]


class City(BaseModel):
    city: str


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    class Clock:
        def __init__(self):
            self.now, self.pauses = 0.0, []

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.pauses.append(seconds)

    monkeypatch.setattr(module, "time", Clock())
    return module.time


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions", "?api-version=1"])
def test_a_request_carries_the_model_key_and_schema(ending):
    with ModelServer({"city": "Oslo"}) as server:
        llm = LLM(server.url + ending, model="m", api_key="secret\n")
        assert llm.ask("Find the city.", "In Oslo \ud800", City) == City(city="Oslo")
    [request] = server.requests
    assert request.headers["authorization"] == "Bearer secret"
    assert request.body["model"] == "m"
    assert request.body["response_format"]["json_schema"]["schema"] == City.model_json_schema()
    assert request.body["messages"][1] == {"role": "user", "content": "In Oslo ?"}


def test_a_key_in_the_environment_is_never_sent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another host")
    with ModelServer("Hi") as server:
        assert LLM(server.url, model="m").complete(HELLO) == "Hi"
    assert "authorization" not in server.requests[0].headers


def test_functions_may_be_plain_or_async():
    async def shout(messages):
        return messages[0]["content"].upper()

    assert LLM(shout).complete(HELLO) == "HELLO"
    assert LLM(lambda messages: messages[0]["role"]).complete(HELLO) == "user"


@pytest.mark.parametrize(
    "reply", ['```json\n{"city": "Oslo"}\n```', '<think>{"city": 1}?</think> So: {"city": "Oslo"}']
)
def test_json_is_found_inside_wrapping(reply):
    assert LLM(lambda _: reply).ask("Find it.", "text", City).city == "Oslo"


def test_passing_failures_are_retried_with_bounded_pauses(clock):
    busy = Reply(status=429, headers={"Retry-After": "9999"})
    script = [Reply(status=503), Reply(raw=b"<html>"), busy, {"town": "x"}, {"city": "Oslo"}]
    with ModelServer(*script) as server:
        assert LLM(server.url, model="m", retries=4).ask("Find it.", "text", City).city == "Oslo"
    assert clock.pauses == [0.5, 1, 20, 0]


@pytest.mark.parametrize(
    ("step", "tries", "message"),
    [
        (Reply(status=500), 3, "HTTP 500"),
        (Reply("bad key sesame", status=401), 1, r"HTTP 401.*bad key \[key\]"),
        (Reply(None), 3, "NoneType, not text"),
        ("my private words", 3, "not the JSON asked for"),
    ],
)
def test_a_lasting_failure_names_its_cause_and_nothing_private(step, tries, message):
    with ModelServer(step) as server, pytest.raises(ModelError, match=message) as raised:
        LLM(server.url, model="m", api_key="sesame").ask("Find it.", "text", City)
    assert len(server.requests) == tries
    assert "private" not in str(raised.value)


def test_a_server_that_refuses_options_gets_plain_requests_from_then_on():
    def picky(body):
        return Reply(status=400) if body.keys() != {"model", "messages"} else {"city": "Oslo"}

    with ModelServer(picky) as server:
        llm = LLM(server.url, model="m", retries=0)
        assert [llm.ask("Find it.", "text", City).city for _ in range(2)] == ["Oslo", "Oslo"]
    assert len(server.requests) == 3


def completion(content, finish_reason="stop", **fields):
    choice = {"message": {"content": content, **fields}, "finish_reason": finish_reason}
    return Reply(raw=json.dumps({"choices": [choice]}).encode())


OSLO = '{"city": "Oslo"}'


@pytest.mark.parametrize(
    "content",
    [
        f"Is it {{Bergen}}?</think>\n{OSLO}",
        f"Is it {{Bergen}}?</think>{OSLO}",
        [{"type": "thinking", "thinking": []}, {"type": "text", "text": OSLO}],
    ],
)
def test_thinking_is_passed_over_however_it_comes(content):
    with ModelServer(completion(content)) as server:
        assert LLM(server.url, model="m", retries=0).ask("Find it.", "text", City).city == "Oslo"


@pytest.mark.parametrize(
    "cut",
    [
        completion(None, "length"),
        completion("<think>Hm", "length"),
        completion('{"ci', "length", reasoning_content="Hm"),
    ],
)
def test_a_model_that_thinks_is_given_more_room_from_then_on(cut):
    with ModelServer(cut, OSLO) as server:
        llm = LLM(server.url, model="m", retries=0)
        assert [llm.ask("Find it.", "text", City).city for _ in range(2)] == ["Oslo", "Oslo"]
    assert [request.body["max_tokens"] for request in server.requests] == [1024, 9216, 9216]


@pytest.mark.parametrize(
    ("step", "tries", "message"),
    [
        (completion('{"city": "Osl', "length"), 1, "token limit"),
        (completion("<think>Hm", "length"), 2, "token limit"),
        (completion(None, refusal="No."), 1, "declined"),
        (completion("", "content_filter"), 1, "declined"),
        (Reply("insufficient_quota", status=429), 1, "HTTP 429"),
    ],
)
def test_a_retry_that_cannot_succeed_is_not_made(step, tries, message):
    with ModelServer(step) as server, pytest.raises(ModelError, match=message):
        LLM(server.url, model="m").ask("Find it.", "text", City)
    assert len(server.requests) == tries


def test_only_the_options_that_a_server_names_are_changed():
    def reasoner(body):
        if "max_tokens" in body:
            return Reply("Use 'max_completion_tokens' instead.", status=400)
        return (
            Reply("'temperature' is not supported.", status=400) if "temperature" in body else OSLO
        )

    with ModelServer(reasoner) as server:
        llm = LLM(server.url, model="m", retries=0)
        assert [llm.ask("Find it.", "text", City).city for _ in range(2)] == ["Oslo", "Oslo"]
    assert len(server.requests) == 4
    assert {"max_completion_tokens", "response_format"} < server.requests[-1].body.keys()


def test_pauses_may_be_fractions_of_a_second(clock):
    headers = [{"retry-after-ms": "250"}, {"Retry-After": "1.5"}]
    with ModelServer(*(Reply(status=429, headers=each) for each in headers), "Hi") as server:
        assert LLM(server.url, model="m").complete(HELLO) == "Hi"
    assert clock.pauses == [0.25, 1.5]


def test_a_silent_server_and_a_hung_function_time_out():
    never = threading.Event()
    with ModelServer(Reply("late", wait=never)) as server:
        for source in (server.url, lambda _: never.wait()):
            with pytest.raises(ModelError, match=r"no reply within|Timeout"):
                LLM(source, model="m", timeout=0.05, retries=0).complete(HELLO)
        never.set()


def test_calls_are_capped_by_the_hour(clock):
    llm = LLM(lambda _: "ok", calls_per_hour=2)
    assert [llm.complete(HELLO), llm.complete(HELLO)] == ["ok", "ok"]
    with pytest.raises(ModelError, match="calls_per_hour"):
        llm.complete(HELLO)
    clock.now += 3601
    assert llm.complete(HELLO) == "ok"
    with pytest.raises(ModelError, match="calls_per_hour"):
        LLM(lambda _: "ok", calls_per_hour=0).complete(HELLO)


def test_a_failing_model_is_rested_and_then_tried_again(clock):
    with ModelServer(*[Reply(status=500)] * 3, {"city": "Oslo"}) as server:
        llm = LLM(server.url, model="m", retries=0)
        for _ in range(10):
            with pytest.raises(ModelError):
                llm.ask("Find it.", "text", City)
        assert len(server.requests) == 3
        clock.now += 61
        assert llm.ask("Find it.", "text", City).city == "Oslo"


@pytest.mark.parametrize("text", ["One line.\n" * 99, "漢字" * 999, "x" * 999, "🙂 \ud800" * 300])
def test_chunks_lose_nothing_and_fit(text):
    llm = LLM(lambda _: '{"city": ""}', max_input=200)
    chunks = list(llm.chunks(text))
    assert "".join(chunks) == text
    assert all(llm.ask("Find it.", chunk, City) for chunk in chunks)
    assert "\n" not in text or all(chunk.endswith("\n") for chunk in chunks)
    with pytest.raises(ModelError, match="max_input"):
        llm.ask("Find it.", text, City)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("gpt-4o", {}, "function, or a URL"),
        (None, {}, "function, or a URL"),
        ("http://localhost/v1", {}, "model="),
        (str, {"timeout": float("nan")}, "timeout"),
        (str, {"retries": 1.5}, "retries"),
        (str, {"max_input": 5}, "max_input"),
        (str, {"calls_per_hour": -1}, "calls_per_hour"),
    ],
)
def test_bad_settings_are_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        LLM(source, **options)


def test_the_scripted_server_satisfies_the_real_client():
    openai = pytest.importorskip("openai")
    with ModelServer(Reply("Let me  look.", [tool_call("find", {"q": "Oslo"})])) as server:
        completions = openai.OpenAI(base_url=server.url, api_key="none").chat.completions
        whole = completions.create(model="m", messages=HELLO)
        with completions.stream(model="m", messages=HELLO) as stream:
            streamed = stream.get_final_completion()
    for message in (whole.choices[0].message, streamed.choices[0].message):
        assert message.content == "Let me  look."
        assert json.loads(message.tool_calls[0].function.arguments) == {"q": "Oslo"}
