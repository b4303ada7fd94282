"""Streams are put together rightly for each provider's habits, and never break the caller's."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corecall import CorecallError, CorecallWarning
from corecall.integrations import with_memory
from corecall.integrations.streams import STREAMED, ChatReply
from corecall.memory.changes.conversation import checked
from tests.fakes import called


def chunks(*deltas):
    last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return [*({"choices": [{"index": 0, "delta": delta}]} for delta in deltas), last]


def assembled(events, kind=ChatReply):
    reply = kind()
    for event in events:
        reply.feed(event)
    return reply.messages()


def piece(index, arguments, **fields):
    name = {"name": fields.pop("name")} if "name" in fields else {}
    return {
        "tool_calls": [{"index": index, "function": {**name, "arguments": arguments}, **fields}]
    }


def test_openai_interleaves_numbered_calls():
    starts = [piece(n, "{", id=id, name="lookup") for n, id in enumerate("ab")]
    assert assembled(chunks(*starts, piece(0, "}"), piece(1, "}"))) == [called("a", "b")]


@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
def test_gemini_sends_each_call_whole_at_index_0(ids):
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    first, second = (
        piece(0, "{}", id=ids[0], name="lookup", **signed),
        piece(0, "{}", id=ids[1], name="lookup"),
    )
    expected = called(*ids)
    expected["tool_calls"][0] |= signed
    assert assembled(chunks(first, second)) == [expected]


def test_mistral_streams_thinking_as_lists():
    def thought(words):
        return {"type": "thinking", "thinking": [{"type": "text", "text": words}]}

    [reply] = assembled(
        chunks(
            {"content": [thought("Le")]},
            {"content": [thought("t me")]},
            {"content": "Ye"},
            {"content": "s"},
        )
    )
    assert reply["content"] == [thought("Let me"), {"type": "text", "text": "Yes"}]


def test_reasoning_is_joined_as_deepseek_and_openrouter_send_it():
    detail = {"type": "reasoning.text", "index": 0, "format": "x"}
    delta = {
        "role": "assistant",
        "reasoning_content": "ha",
        "reasoning_details": [detail | {"text": "ha"}],
    }
    [reply] = assembled(chunks(delta, delta, {"reasoning_details": [detail | {"signature": "s"}]}))
    assert reply["reasoning_content"] == "haha"
    assert reply["reasoning_details"] == [detail | {"text": "haha", "signature": "s"}]


def test_anthropic_blocks_keep_their_unknown_fields():
    use = {"type": "tool_use", "id": "t", "name": "f", "input": {}, "toolset_name": "web"}
    events = [{"type": "content_block_start", "index": 0, "content_block": use}]
    for part in ('{"q"', ": 1}"):
        delta = {"type": "input_json_delta", "partial_json": part}
        events.append({"type": "content_block_delta", "index": 0, "delta": delta})
    [reply] = assembled([*events, {"type": "message_stop"}], STREAMED["anthropic"])
    assert reply["content"] == [use | {"input": {"q": 1}}]


KEYS = ["index", "id", "type", "name", "function", "custom", "arguments", "content", "text"]
KEYS += ["thinking", "input", "partial_json", "citation", "output", "tool_calls", "role"]
scalars = st.sampled_from(
    [None, True, 0, 1, -1.5, "", "a", "{}", "{", "text", "thinking", "function"]
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
    max_leaves=8,
)
KINDS = ["message_start", "content_block_start", "content_block_delta", "response.output_item.done"]


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(KINDS), values), max_size=6))
def test_any_events_give_messages_or_our_own_error(drawn):
    events = []
    for kind, value in drawn:
        fields = dict.fromkeys(("delta", "content_block", "message", "item", "response"), value)
        choices = [{"delta": value}, {"delta": {"tool_calls": [value], "content": value}}, value]
        events.append({"type": kind, "index": 0, "choices": choices, **fields})
    ends = [*chunks(), {"type": "message_stop"}, {"type": "response.completed"}]
    for kind in STREAMED.values():
        messages = assembled([*events, *ends], kind)
        try:
            assert checked(messages) == messages
        except CorecallError as error:
            assert "Message" in str(error)


def test_a_reply_that_cannot_be_read_still_reaches_the_caller_under_warn(ada):
    class Odd:
        @property
        def content(self):
            raise RuntimeError("not yet")

    for stream in (["a", Odd(), "b"], chunks({"content": 7})):
        agent = with_memory(lambda _, stream=stream: iter(stream), ada, on_error="warn")
        with pytest.warns(CorecallWarning, match="without memory"):
            assert list(agent("Hi")) == stream
    assert [message.text for message in ada.history()] == ["Hi"]
