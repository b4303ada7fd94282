"""The exports of chat applications and libraries, each read with no options."""

import io
import json
import zipfile

import pytest
from langchain_core.load import dumpd, dumps
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

from corecall import InputError
from corecall.transfer import import_file
from tests.fakes import corecall
from tests.transfer.samples import FIXTURES, fixture, lines, read, said


def told(entries):
    """Each message as `role: words`, with its calls after the words."""
    return [
        f"{entry.message['role']}: {entry.message['content'] or ''}"
        + "".join(
            "{name}({arguments})".format(**call["function"])
            for call in entry.message.get("tool_calls", ())
        )
        for entry in entries
    ]


EXPECTED = {
    "deepseek.json": [
        "user: Why did the glaze crawl?\n\n[file: log.txt]\n```\nAlways fire to cone 6.\n```",
        "assistant: search({})",
        "tool: Crawling https://example.org/glaze",
        "assistant: The bisque was dusty.",
        "user: How hot for sencha?",
    ],
    "open-webui.json": [
        "user: When is high tide?",
        'assistant: tides({"port": "Leith"})',
        "tool: High at 14:02",
        "assistant: High water is at 14:02.",
    ],
    "librechat.json": ["user: When do I split a hive?", "assistant: In late April."],
    "sharegpt.json": [
        *("user: Hi", "assistant: Hello."),
        *("user: Hi", "assistant: clock({})", "tool: 09:00", "assistant: Good morning."),
    ],
    "langchain.json": ["user: Is the ferry running?", "assistant: Not today."],
    "exchanges.csv": [
        *("user: Is the café open?", "assistant: Yes, until six."),
        *("user: And on Sunday?", "assistant: No."),
        *("user: Where do I park?", "assistant: Behind it."),
    ],
    "newest-first.csv": [
        *("user: How long for eggs?", "assistant: Seven minutes."),
        *("user: Do I cool them?", "assistant: Yes, in cold water."),
        *("user: How long for rice?", "assistant: Twelve minutes."),
    ],
}


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


@pytest.mark.parametrize("name", EXPECTED)
def test_what_was_said_is_stored_once(name, ada):
    assert told(read(FIXTURES / name)[0]) == EXPECTED[name]
    assert import_file(ada, FIXTURES / name).added == len(EXPECTED[name])
    assert import_file(ada, FIXTURES / name).added == 0
    assert not ada.state().preferences


def test_librechats_tree_reads_like_its_list(save):
    listed = json.loads(fixture("librechat.json"))
    root, *children = listed.pop("messages")
    entries, reading = read(save(listed | {"messagesTree": [root | {"children": children}]}))
    assert told(entries) == EXPECTED["librechat.json"]
    assert reading.skipped == {"on an abandoned branch": 1}


def test_a_table_with_the_newest_exchange_first_keeps_questions_before_replies(save):
    header, *rows = fixture("newest-first.csv").splitlines()
    swapped = [rows[number ^ 1] for number in range(len(rows))]
    assert told(read(save("\n".join([header, *swapped])))[0]) == EXPECTED["newest-first.csv"]


@pytest.mark.parametrize(
    "write",
    [
        lambda messages: json.dumps(messages_to_dict(messages)),
        dumps,
        lambda messages: lines(*map(dumpd, messages)),
        lambda messages: json.dumps({"messages": [each.model_dump() for each in messages]}),
    ],
)
def test_what_langchain_writes(write, save):
    picture = {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}
    messages = [
        SystemMessage("Be brief."),
        HumanMessage([{"type": "text", "text": "Which bird?"}, picture]),
        AIMessage("", tool_calls=[{"id": "c1", "name": "guide", "args": {"legs": "long"}}]),
        ToolMessage("Grey heron", tool_call_id="c1"),
        AIMessageChunk("A heron."),
    ]
    assert told(read(save(write(messages)))[0]) == [
        "system: Be brief.",
        "user: Which bird?\n[image]",
        'assistant: guide({"legs": "long"})',
        "tool: Grey heron",
        "assistant: A heron.",
    ]


def test_mem0s_memories_are_statements_that_follow_edits_and_stay_forgotten(local_memory, save):
    report = import_file(local_memory, FIXTURES / "mem0.json")
    ada = local_memory.user("ada")
    assert (report.added, report.statements, sum(report.skipped.values())) == (0, 2, 1)
    [fact], [taste] = ada.state().facts, ada.state().preferences
    assert (fact.text, taste.text) == ("Is allergic to walnuts", "Prefers aisle seats")

    assert fact.importance == "safety"

    ada.forget(fact.id)
    memories = json.loads(fixture("mem0.json"))["results"]
    memories[1] |= {"memory": "Prefers window seats", "updated_at": "2026-03-01T00:00:00Z"}
    assert import_file(ada, save(memories)).statements == 1
    state = ada.state()
    assert [item.text for item in (*state.facts, *state.preferences)] == ["Prefers window seats"]


def test_canvases_and_research_reports_keep_their_text(ada, save):
    def node(parent, role, text, **more):
        content = {"content_type": "text", "parts": [text]}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}

    canvas = json.dumps({"name": "Letter", "type": "document", "content": "The gutter leaks."})
    report = {"report_message": {"content": {"parts": ["Slate lasts longest."]}}}
    widget = {"chatgpt_sdk": {"widget_state": json.dumps(report)}}
    nodes = {
        "a": node(None, "assistant", canvas, recipient="canmore.create_textdoc"),
        "b": node("a", "tool", "", metadata=widget),
    }
    export = [{"id": "c", "mapping": nodes, "current_node": "b"}, {"title": "", "create_time": 1e9}]
    assert import_file(ada, save(export)).notes["conversations without messages"] == 1
    texts = [message.text for message in ada.history()]
    assert texts == ["[document: Letter]\nThe gutter leaks.", "Slate lasts longest."]


def zipped(name, text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return data.getvalue()


def test_claudes_folder_of_zips(tmp_path, save):
    manifest = save({"data_files": [{"filename": "conversations-000.zip"}]}, "manifest-1.json")
    with pytest.raises(InputError, match="only lists the parts"):
        read(manifest)
    save(zipped("conversations.json", fixture("claude.json")), "conversations-000.zip")
    save(zipped("users.json", "[]"), "light_metadata-000.zip")
    entries, reading = read(tmp_path)
    assert told(entries) == told(read(FIXTURES / "claude.json")[0])
    assert reading.notes["other files, not read"] == 2


def test_a_folder_is_read_at_any_depth_and_what_is_no_history_is_counted(tmp_path, save):
    (tmp_path / "a" / "b").mkdir(parents=True)
    save([said("Deep down.")], "a/b/chat.json")
    save({"theme": "dark"}, "a/settings.json")
    save("item,price\ntea,3\n", "prices.csv")
    entries, reading = read(tmp_path)
    assert told(entries) == ["user: Deep down."]
    assert reading.skipped == {"files that hold no history": 2} and len(reading.problems) == 2


def test_an_import_that_finds_nothing_says_why_and_fails(tmp_path, save):
    log = save(lines({"type": "summary", "summary": "Build fix", "leafUuid": "u2"}))
    done = corecall("import", log, "--db", tmp_path / "memory.db", "--user", "ada")
    assert done.returncode == 1 and "the host's bookkeeping: 1" in done.stderr
    assert not (tmp_path / "memory.db").exists()


@pytest.mark.parametrize(
    ("empty", "full"),
    [
        ({"uuid": "a", "name": ""}, {"chat_messages": [{"sender": "human", "text": "Hi."}]}),
        (
            {"title": "New", "chat": {}},
            {"chat": {"messages": [{"role": "user", "content": "Hi."}]}},
        ),
        (
            {"id": "a", "conversations": None},
            {"conversations": [{"from": "human", "value": "Hi."}]},
        ),
    ],
)
def test_a_conversation_with_no_list_of_messages_is_counted(empty, full, save, tmp_path):
    save(json.dumps([empty, full]), "a.json")
    save("{}", "b.json")
    entries, reading = read(tmp_path)
    assert (len(entries), reading.notes["conversations without messages"]) == (1, 1)
