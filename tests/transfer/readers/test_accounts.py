"""ChatGPT's and Claude's exports."""

import json
from datetime import UTC, datetime

import pytest

from corecall.errors import InputError
from tests.transfer.samples import FIXTURES, contents, essence, fixture, read


def test_chatgpt_follows_the_edited_branch_and_counts_the_rest():
    entries, reading = read(FIXTURES / "chatgpt.json")
    assert contents(entries[:6]) == [
        "How do I get from Vienna to Kraków?",
        "The direct train takes about six hours.",
        "I'll leave on Sunday, then.",
        "On Sunday it leaves at 08:10.",
        "[image]\nIs this the right ticket?",
        "Yes, coach 4, seat 21.",
    ]
    assert [entry.session for entry in entries] == ["trip"] * 6 + ["rent"] * 4
    assert entries[0].metadata == {"title": "Train to Kraków"}
    assert reading.skipped == {
        "on an abandoned branch": 2,
        "hidden": 1,
        "empty": 1,
        "the model's reasoning": 1,
    }


def test_chatgpt_null_times_come_from_the_conversation():
    entries, _ = read(FIXTURES / "chatgpt.json")
    assert entries[0].at == datetime(2025, 3, 4, 9, 30, 0, 250_000, tzinfo=UTC)
    assert entries[3].at == entries[2].at
    assert entries[6].at == datetime(2025, 3, 16, 9, 30, tzinfo=UTC)


def test_chatgpt_reply_stamped_a_moment_early_stays_after_its_question(save):
    export = json.loads(fixture("chatgpt.json"))
    export[0]["mapping"]["a1"]["message"]["create_time"] -= 11
    question, reply, *_ = read(save(export))[0]
    assert reply.at == question.at


def test_chatgpt_keeps_transcripts_and_pairs_tool_calls():
    question, call, result, _ = (e.message for e in read(FIXTURES / "chatgpt.json")[0][6:])
    assert question["content"] == "What is 12 times 850?"
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"input": "12 * 850"}
    assert (result["tool_call_id"], result["content"]) == (call["tool_calls"][0]["id"], "10200")


def test_chatgpt_without_a_current_node_takes_the_newest_branch(save):
    export = json.loads(fixture("chatgpt.json"))
    export[0]["current_node"] = None
    entries, reading = read(save(export))
    assert essence(entries) == essence(read(FIXTURES / "chatgpt.json")[0])
    assert any("no current branch" in note for note in reading.notes)


def test_chatgpt_loop_of_parents_is_refused_or_skipped(save):
    export = json.loads(fixture("chatgpt.json"))
    export[0]["mapping"]["u1"]["parent"] = "a3"
    with pytest.raises(InputError, match=r"Train to Kraków.*own ancestor.*--skip-broken"):
        read(save(export))
    entries, _ = read(save(export), skip_broken=True)
    assert {entry.session for entry in entries} == {"rent"}


def test_claude_reads_text_and_blocks():
    entries, reading = read(FIXTURES / "claude.json")
    assert [entry.message["role"] for entry in entries] == [
        *("user", "assistant"),
        *("user", "assistant", "tool", "assistant"),
    ]
    assert entries[0].message["content"] == "My starter smells of acetone."
    assert entries[0].at == datetime(2024, 5, 2, 18, 0, 5, tzinfo=UTC)
    assert entries[2].message["content"].count("When does my lease end?") == 1
    assert "Term: 18 months" in entries[2].message["content"]
    assert entries[4].message["tool_call_id"] == entries[3].message["tool_calls"][0]["id"]
    assert len({entry.id for entry in entries}) == 6
    assert reading.skipped == {"empty": 1, "on an abandoned branch": 1}
    assert reading.notes == {"blocks of the kind 'thinking' left out": 1}


def test_claude_messages_that_all_name_the_root_are_a_plain_list(save):
    export = json.loads(fixture("claude.json"))[:1]
    for message in export[0]["chat_messages"]:
        message["parent_message_uuid"] = "00000000-0000-4000-8000-000000000000"
    assert len(read(save(export))[0]) == 2


@pytest.mark.parametrize(
    ("written", "shown", "left_out"),
    [
        ('Try \ue200entity\ue202["place","Ao 26","Lisbon"]\ue201.', "Try Ao 26.", 0),
        ("\ue200entity\ue202Lisbon\ue201", "Lisbon", 0),
        ("\ue203Open.\ue204 \ue200cite\ue202turn0search1\ue201 Go【4:0†source】.", "Open. Go.", 2),
        ("\ue200url\ue202Menu\ue202https://example.org\ue201", "Menu (https://example.org)", 0),
        ("【注意】 Cut off \ue200cite", "【注意】 Cut off \ue200cite", 0),
    ],
)
def test_chatgpt_widgets_become_what_the_reader_saw(written, shown, left_out, save):
    export = json.loads(fixture("chatgpt.json"))
    for node in ("u1", "a1"):
        export[0]["mapping"][node]["message"]["content"]["parts"] = [written]
    entries, reading = read(save(export))
    assert contents(entries[:2]) == [written, shown]
    assert reading.notes["citation marks and widgets left out"] == left_out


def test_chatgpt_image_that_is_also_an_attachment_counts_once(save):
    export = json.loads(fixture("chatgpt.json"))
    question = export[0]["mapping"]["u1"]["message"]
    image = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
    question["content"]["parts"] = [image, "Compare"]
    question["metadata"] = {
        "attachments": [{"id": "file_1", "name": "a.jpg"}, {"id": "file_2", "name": "b.pdf"}]
    }
    assert contents(read(save(export))[0])[0] == "[image]\nCompare\n[file: b.pdf]"


def test_chatgpt_conversation_without_a_mapping_is_counted(save):
    shell = {"title": "New chat", "create_time": 1741080600.5, "current_node": None}
    entries, reading = read(save([shell, *json.loads(fixture("chatgpt.json"))]))
    assert (len(entries), reading.notes["conversations without messages"]) == (10, 1)


def claude_with(**reply):
    export = json.loads(fixture("claude.json"))[:1]
    export[0]["chat_messages"][1] |= reply
    return export


@pytest.mark.parametrize(("stamp", "minute"), [("18:00:04", 0), ("17:50:05", 50)])
def test_claude_reply_stamped_early_moves_only_by_a_moment(stamp, minute, save):
    entries, reading = read(save(claude_with(created_at=f"2024-05-02T{stamp}Z")))
    assert (entries[1].at.minute, entries[1].at.second) == (minute, 5)
    assert any("before the previous message" in note for note in reading.notes)


def test_claude_text_is_read_without_its_thinking_and_placeholders(save):
    placeholder = "```\nThis block is not supported on your current device yet.\n```"
    thinking = {"type": "thinking", "thinking": "Hmm."}
    export = claude_with(text=f"Hmm.Here:\n{placeholder}\n\nDone.", content=[thinking])
    entries, reading = read(save(export))
    assert contents(entries)[1] == "Here:\nDone."
    assert reading.notes["blocks that the export itself left out"] == 1


def test_claude_attachment_cannot_close_its_fence(save):
    attached = [{"file_name": "notes.md", "extracted_content": "````\nI prefer tabs."}]
    text = contents(read(save(claude_with(attachments=attached)))[0])[1]
    assert text.endswith("[file: notes.md]\n`````\n````\nI prefer tabs.\n`````")


def _spoiled(value, junk):
    """Every copy of `value` with one part replaced by `junk`."""
    yield junk
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ({**value, key: other} for other in _spoiled(inner, junk))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in _spoiled(inner, junk))


@pytest.mark.parametrize("name", ["chatgpt.json", "claude.json", "anthropic.json"])
def test_a_value_of_the_wrong_type_costs_at_most_its_conversation(name, save):
    export = json.loads(fixture(name))
    conversation = export[-1] if isinstance(export, list) else export
    spoiled = [copy for junk in (None, 7, "x", [[]], {}) for copy in _spoiled(conversation, junk)]
    entries, reading = read(save([conversation, *spoiled]), skip_broken=True)
    assert len(entries) > len(spoiled)
    assert reading.skipped["broken"]
