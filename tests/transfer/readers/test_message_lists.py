import json
from datetime import UTC, datetime

import pytest

from corecall.errors import InputError
from tests.transfer.samples import FIXTURES, contents, essence, fixture, lines, read, said


def ids(path):
    return [(entry.session, entry.id) for entry in read(path)[0]]


def test_openai_messages_keep_everything_but_their_time_and_session():
    entries, _ = read(FIXTURES / "openai.jsonl")
    originals = [json.loads(line) for line in fixture("openai.jsonl").splitlines()]
    for entry, original in zip(entries, originals, strict=True):
        assert entry.at.isoformat() == original.pop("timestamp")
        assert entry.session == original.pop("session")
        assert entry.message == original


def test_an_anthropic_request_keeps_its_system_prompt_and_blocks():
    entries, reading = read(FIXTURES / "anthropic.json")
    assert reading.notes == {"values of the key 'model' left out": 1}
    assert [entry.message for entry in entries] == [
        {"role": "system", "content": "You are a gardener."},
        *json.loads(fixture("anthropic.json"))["messages"],
    ]
    assert len({entry.session for entry in entries}) == 1


def test_every_wrapping_gives_the_same_messages(save):
    messages = [json.loads(line) for line in fixture("openai.jsonl").splitlines()]
    expected = essence(read(FIXTURES / "openai.jsonl")[0])
    logged = [{"sessionId": m.pop("session"), "ts": m.pop("timestamp"), "message": m} for m in
              json.loads(json.dumps(messages))]  # fmt: skip
    for wrapped in (
        messages,
        [messages],
        {"messages": messages},
        {"conversations": [{"messages": messages}]},
        logged,
        f"```json\n{json.dumps(messages, indent=2)}\n```\n",
        [{key.upper() if key != "tool_calls" and key != "tool_call_id" else key: value
          for key, value in message.items()} for message in messages],
    ):  # fmt: skip
        assert essence(read(save(wrapped))[0]) == expected


def test_responses_items_and_completions(save):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    reply = {"role": "assistant", "content": "Done."}
    entries, _ = read(save(lines(call, {"created": 1741080600, "choices": [{"message": reply}]})))
    assert [entry.message for entry in entries] == [call, reply]
    assert entries[1].at == datetime(2025, 3, 4, 9, 30, tzinfo=UTC)


def test_a_conversation_lends_its_session_user_and_time(save):
    conversation = {"id": 7, "user_id": "ada", "created_at": "2025-03-04", "messages": [said("a")]}
    (entry,), _ = read(save([conversation]))
    assert (entry.session, entry.user, entry.at.day) == ("7", "ada", 4)


@pytest.mark.parametrize("wrap", [lambda messages: {"messages": messages}, lambda given: given])
def test_each_line_of_conversations_is_its_own_session(wrap, save):
    system = {"role": "system", "content": "Be brief."}
    talks = [wrap([system, said(opening), said("yes")]) for opening in ("hi", "hi", "other")]
    found = ids(save(lines(*talks)))
    assert len(set(found)) == 9
    assert len({session for session, _ in found}) == 3


def test_a_longer_copy_under_another_name_keeps_its_ids(save):
    short = ids(save([said("hi"), said("yes")], "a.json"))
    longer = ids(save(lines(said("hi"), said("yes"), said("yes")), "b.jsonl"))
    assert longer[:2] == short
    assert len(set(longer)) == 3


def test_the_same_word_in_another_untimed_conversation_is_another_message(save):
    first = ids(save([said("hi"), said("tea?"), said("yes")]))
    second = ids(save([said("hi"), said("coffee?"), said("yes")]))
    assert first[2] != second[2]


def test_timed_messages_keep_their_ids_when_others_come_and_go(save):
    messages = [said("yes", time=f"2025-03-0{day}") for day in (1, 2, 3)]
    assert ids(save(messages))[1:] == ids(save(messages[1:]))


def test_empty_messages_are_counted_but_an_empty_result_is_kept(save):
    result = {"role": "tool", "tool_call_id": "c", "content": ""}
    entries, reading = read(save([said(" "), said(None), result]))
    assert (contents(entries), reading.skipped) == ([""], {"empty": 2})


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ({"who": "user", "said": "x"}, "not a message.*--column role="),
        ({"role": "user", "said": "x"}, "no content.*--column content="),
        ({"role": "Ada", "content": "x"}, "--role 'Ada=user'"),
        (said("x", time="soon"), "'soon' is not a full date"),
        (42, "42 is not a message"),
    ],
)
def test_a_bad_record_names_its_line_and_the_option(record, problem, save):
    with pytest.raises(InputError, match=f"line 2: .*{problem}"):
        read(save(lines(said("fine"), record)))
