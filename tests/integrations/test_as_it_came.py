"""In the format that it came in, a message goes out as it came."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from pydantic_ai import Agent
from pydantic_ai import messages as ai
from pydantic_ai.models.function import FunctionModel

from corecall import CorecallWarning
from corecall.handles.options import Options
from corecall.integrations import with_memory
from corecall.integrations.calls import ModelCall, messages_of
from corecall.integrations.langchain import MemoryMiddleware
from corecall.integrations.pydantic_ai import MemoryCapability
from corecall.memory.records.values import new_id
from tests.fakes import called, replied, returned, said, undated
from tests.prompt.rules import CHECKS

HOUR, MINUTES = {"type": "ephemeral", "ttl": "1h"}, {"type": "ephemeral"}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def chat_turn(n, new, results):
    video = {"type": "video_url", "video_url": {"url": f"https://example.com/{n}"}}
    yield said([text(f"Question {n}", **new), video]) | new
    for id, result in results:
        [call] = called(id)["tool_calls"]
        yield {
            "role": "assistant",
            "content": None,
            "tool_calls": [call | new],
            "reasoning_content": "Hm.",
            **new,
        }
        yield returned(id, result) | new
    yield replied(f"Answer {n}") | new


def responses_turn(n, new, results):
    yield said([{"type": "input_text", "text": f"Question {n}", **new}]) | new
    for id, result in results:
        yield {"type": "custom_tool_call", "call_id": id, "name": "py", "input": "1", **new}
        yield {"type": "future_call", "id": f"f{id}", **new}
        yield {"type": "custom_tool_call_output", "call_id": id, "output": result, **new}
    yield replied([{"type": "output_text", "text": f"Answer {n}", **new}]) | new


def anthropic_turn(n, new, results):
    yield said([text(f"Question {n}", **new), {"type": "container_upload", "file_id": "f"}]) | new
    for id, result in results:
        use = {"type": "tool_use", "id": id, "name": "f", "input": {}, **new}
        yield replied([{"type": "future_block", **new}, use]) | new
        yield said([{"type": "tool_result", "tool_use_id": id, "content": result, **new}]) | new
    yield replied([text(f"Answer {n}", **new)]) | new


TURNS = {"chat": chat_turn, "responses": responses_turn, "anthropic": anthropic_turn}


def send(user, messages, format, body=None, **options):
    body = {"input" if format == "responses" else "messages": messages, **(body or {})}
    return ModelCall(user, body, format, Options(**options))


def unmarked(messages):
    def bare(holder):
        return {key: value for key, value in holder.items() if key != "cache_control"}

    return json.loads(json.dumps(messages), object_hook=bare)


@pytest.mark.parametrize("format", TURNS)
def test_an_unknown_field_survives_every_path(open_memory, tmp_path, format):
    workers = [open_memory(tmp_path / "m.db", image_tokens=20, background=False) for _ in range(2)]

    @settings(max_examples=15)
    @given(
        value=st.text("ab", min_size=1) | st.integers(1) | st.just({"deep": [True]}),
        turns=st.lists(st.lists(st.sampled_from([1, 30, 900]), max_size=4), min_size=1, max_size=3),
        budget=st.sampled_from([500, 1200, 30_000]),
        resends=st.booleans(),
    )
    def check(value, turns, budget, resends):
        id, new, history, known = new_id(), {"x_new": value}, [], 0
        for n, sizes in enumerate(turns):
            results = [(f"c{n}_{k}", "row " * size) for k, size in enumerate(sizes)]
            history += TURNS[format](n, new, results)
        for end, last in enumerate(history, 1):
            if last.get("role") not in ("user", "tool") and "output" not in last:
                continue
            user = workers[end % 2].user(id)
            call = send(user, history[0 if resends else known : end], format, budget=budget)
            sent, known = unmarked(messages_of(call.request, format)), end
            CHECKS[format](sent)
            if budget == 30_000:
                assert undated(sent) == history[:end]
            for message in sent:
                is_ours = "x_new" not in message
                assert message in history or is_ours or "[shortened]" in str(message)
            assert sent[-1]["x_new"] == value
            assert not any("without" in entry.reason for entry in call.receipt.included)

    check()


def test_the_receipt_names_what_another_format_cannot_carry(ada):
    ada.add(list(chat_turn(0, {"x_new": 1}, [("a", "Rain")]))[:-1])
    context = ada.context(format="anthropic")
    reasons = " ".join(entry.reason for entry in context.receipt.included)
    assert all(lost in reasons for lost in ("video_url", "reasoning_content", "x_new"))
    assert "[attachment not shown]" in str(context.messages)


def test_gemini_calls_without_ids_keep_their_signatures_and_results(ada):
    step = called("", "")
    step["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "abc"}}
    sent = [said("Both?"), step, returned("", "One"), returned("", "Two")]
    assert "abc" in str(prompt := send(ada, sent, "chat").request["messages"])
    assert [m["content"] for m in prompt[-2:]] == ["One", "Two"]
    assert [m["tool_call_id"] for m in prompt[-2:]] == [c["id"] for c in prompt[-3]["tool_calls"]]


def test_the_system_message_and_added_tools_go_as_they_came(ada):
    rules = {"role": "developer", "name": "ops", "content": [text("Be brief.", cache_control=HOUR)]}
    assert send(ada, [rules, said("Hi")], "chat").request["messages"][0] == rules
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"name": "look"}]}
    call = send(ada, [tools, said("Hi")], "responses", {"instructions": "Be brief."})
    assert call.request["input"][0] == tools and call.receipt.tokens["reserve"] > 10


def test_a_later_system_messages_fields_go_with_the_joined_one(ada):
    first = {"role": "system", "content": "Be brief."}
    later = {"role": "developer", "name": "ops", "content": "Be kind.", "cache_control": HOUR}
    joined = send(ada, [first, later, said("Hi")], "chat").request["messages"][0]
    assert joined == first | {"content": "Be brief.\n\nBe kind.", "cache_control": HOUR}


def test_a_developer_messages_file_is_sent_and_counted(ada):
    file = {"type": "input_file", "file_id": "f"}
    rules = {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}, file]}
    call = send(ada, [rules, said("Hi")], "responses")
    assert call.request["instructions"] == "Be brief."
    assert call.request["input"][0] == rules | {"content": [file]}
    assert call.receipt.tokens["reserve"] >= 1000


@pytest.mark.parametrize("content", ["{", [text("{")], []])
def test_the_start_of_a_reply_goes_to_anthropic_as_it_came(ada, content):
    sent = [said("Three colours, as JSON"), replied(content)]
    assert undated(send(ada, sent, "anthropic").request["messages"]) == sent


def test_generated_images_and_audio_stay_in_the_history(ada):
    drawn = {"type": "image_generation_call", "id": "ig", "status": "completed", "result": "AAAA"}
    ada.add([said("Draw"), drawn], session="a")
    assert drawn in ada.context("Bluer", session="a", format="responses").messages
    ada.add([said("Sing"), replied(None) | {"audio": {"id": "au", "transcript": "La la"}}])
    assert replied("La la") in ada.context("Again").messages


def test_an_audio_reply_goes_back_as_its_id_and_keeps_its_transcript(ada):
    ada.add([said("Sing"), replied(None) | {"audio": {"id": "au", "transcript": "La la"}}])
    sent = [said("Sing"), {"role": "assistant", "audio": {"id": "au"}}, said("Again")]
    assert undated(send(ada, sent, "chat").request["messages"]) == sent
    assert [message.text for message in ada.history()] == ["Sing", "La la", "Again"]


def test_a_string_for_anthropic_stays_one_unless_it_takes_the_cache_mark(ada):
    sent = send(ada, [said("Hi"), replied("Hello"), said("Tea?")], "anthropic").request["messages"]
    marked = replied([text("Hello", cache_control=MINUTES)])
    assert undated(sent) == [said("Hi"), marked, said("Tea?")]


@pytest.mark.parametrize(
    ("marks", "body", "expected"),
    [
        ([], {}, [MINUTES]),
        ([HOUR], {}, [HOUR, HOUR]),
        ([], {"cache_control": HOUR}, [HOUR]),
        (
            [HOUR, MINUTES, MINUTES],
            {"system": [text("Rules", cache_control=HOUR)]},
            [HOUR, MINUTES, MINUTES],
        ),
    ],
)
def test_cache_marks_are_kept_and_ours_never_conflicts(ada, marks, body, expected):
    question = [text("Which?"), *(text(f"Page {n}", cache_control=m) for n, m in enumerate(marks))]
    sent = send(ada, [said("Hi"), replied("Hello"), said(question)], "anthropic", body).request
    blocks = [block for message in sent["messages"] for block in message["content"]]
    assert [block["cache_control"] for block in blocks if "cache_control" in block] == expected
    assert sent["messages"][-1] == said(question) and sent.get("system") == body.get("system")


def test_a_function_gets_its_messages_as_they_came(ada):
    rules = {"role": "developer", "content": [text("Be brief.", cache_control=HOUR)]}
    sent, got = [rules, *chat_turn(0, {"x_new": 1}, [("a", "Rain")])][:-1], []
    del sent[2]["content"]
    with_memory(got.extend, ada)(sent)
    assert undated(got) == sent


@pytest.mark.parametrize(
    "block",
    [
        {"type": "video", "url": "https://example.com/a.mp4"},
        {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
        {"type": "media", "mime_type": "audio/mp3", "data": b"\xff"},
        {"type": "document", "source": {"type": "text", "data": "Terms"}},
    ],
)
def test_langchain_gets_its_own_messages_back(ada, block):
    call = {"id": "a", "name": "look", "args": {}}
    sent = [
        SystemMessage([text("Be brief.", cache_control=HOUR)], name="ops"),
        HumanMessage([text("What is this?"), block]),
        AIMessage("", tool_calls=[call], additional_kwargs={"reasoning_content": "Hm."}),
        ToolMessage("A cat", tool_call_id="a", status="error", additional_kwargs={"x_new": 1}),
        AIMessage("A cat.", additional_kwargs={"x_new": 1}),
        HumanMessage([text("And this?"), block]),
    ]
    got = []
    model = RunnableLambda(lambda messages: got.extend(messages) or AIMessage("A dog."))
    MemoryMiddleware(ada, budget=9000).around(model).invoke(sent)
    assert [*got[:5], got[-1]] == sent
    assert "unstored" not in str([message.body for message in ada.history()])


def test_a_langchain_run_names_its_own_scope_metadata_and_clock(local_memory):
    receipts, got = [], []
    model = RunnableLambda(lambda messages: got.extend(messages) or AIMessage("Hello"))
    run = {"user_id": "ada", "scope": "acme", "thread_id": "t", "metadata": {"ticket": 7}}
    run |= {"now": "2026-05-01T23:30Z", "timezone": "Asia/Tokyo", "on_receipt": receipts.append}
    MemoryMiddleware(local_memory).around(model).invoke("Hi", {"configurable": run})
    stored = local_memory.user("ada", scope="acme").history(session="t", metadata={"ticket": 7})
    assert [(m.text, m.scope) for m in stored] == [("Hi", "acme"), ("Hello", "acme")]
    assert got[0].text == "Today: Sat 2026-05-02" and receipts[0].tokens["date"]


@pytest.mark.parametrize("own", [{"timezone": "UTC+2"}, {"now": True}, {"metadata": "v2"}])
def test_a_key_that_the_application_uses_otherwise_does_not_fail_the_run(ada, own):
    model = MemoryMiddleware(ada).around(RunnableLambda(lambda _: AIMessage("Hello")))
    with pytest.warns(CorecallWarning, match="is ignored"):
        assert model.invoke("Hi", {"configurable": own}).text == "Hello"


def test_pydantic_ai_gets_an_earlier_turns_result_as_it_came(ada):
    result = ai.ToolReturnPart("look", {"rows": 3}, "a", metadata={"x_new": 1})
    history = [
        ai.ModelRequest([ai.UserPromptPart("Look")]),
        ai.ModelResponse([ai.ToolCallPart("look", {}, "a")]),
        ai.ModelRequest([result]),
        ai.ModelResponse([ai.TextPart("Three.")]),
    ]
    got = []
    model = FunctionModel(lambda sent, _: got.extend(sent) or history[-1])
    agent = Agent(model, capabilities=[MemoryCapability(ada)])
    asyncio.run(agent.run("And now?", message_history=history))
    assert got[2].parts == [result]
