"""The logs of Claude Code and Codex."""

import subprocess

import pytest

from corecall.transfer import import_file
from corecall.transfer.readers.host_text import own_words
from corecall.transfer.repositories import repository
from tests.fakes import replied, said
from tests.transfer.logs import ClaudeCode, Codex
from tests.transfer.samples import lines, read

RULE = "Always answer in French."
SHOP = "/home/ada/shop"

both = pytest.mark.parametrize("kind", [ClaudeCode, Codex])


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def users_words(path):
    messages = [entry.message for entry in read(path)[0]]
    return [
        m["content"]
        for m in messages
        if m.get("role") == "user" and str(m["content"]) == m["content"]
    ]


@both
def test_a_log_that_has_grown_adds_only_what_is_new(kind, ada, save):
    log = kind()
    records = [*log.opening(), *log.prompt("Yes."), *log.run("c1", "make zebra", "ok")]
    report = import_file(ada, save(lines(*records) + '{"type": "assis'))
    assert (report.added, report.scopes, report.skipped["broken"]) == (3, [SHOP], 1)
    records += [*log.reply("Done."), *log.prompt("Yes."), *log.reply("Done.")]
    assert import_file(ada, save(lines(*records, records[-1]))).added == 3
    shop = ada.in_scope(SHOP)
    assert [m.text for m in shop.history()] == ["Yes.", "", "ok", "Done.", "Yes.", "Done."]
    assert shop.search("zebra", by="keywords") and not ada.history()


@both
def test_what_the_example_hook_stored_is_not_stored_again(kind, ada, save):
    ada.add([said("Build it."), replied("Done.")], session="s1", ids=["a", "b"])
    log = kind()
    turn = [*log.prompt("Build it."), *log.run("c1", "make", "ok"), *log.reply("Done.")]
    assert import_file(ada, save(lines(*log.opening(), *turn))).added == 2
    assert len(ada.history()) == 4


@both
def test_what_corecall_gave_is_not_stored_again(kind, save):
    log = kind()
    asked = log.run("c1", "x", f"<stated>{RULE}</stated>", name="mcp__corecall__context")
    entries, reading = read(save(lines(*log.opening(), *asked)))
    assert entries == [] and reading.skipped["Corecall's own tools"] == 2


@pytest.mark.parametrize(
    "flags",
    [
        {"isMeta": True},
        {"isSidechain": True},
        {"isCompactSummary": True},
        {"origin": {"kind": "task-notification"}},
        {"rowSource": "harness"},
    ],
)
def test_claude_codes_marks_on_its_own_text(flags, save):
    assert users_words(save(lines(ClaudeCode().line("user", RULE, **flags)))) == []


def test_a_slash_commands_own_text_is_not_the_users(save):
    texts = ["<command-message>go</command-message><command-name>/go</command-name>", RULE]
    line = ClaudeCode().line("user", [{"type": "text", "text": text} for text in texts])
    assert users_words(save(lines(line))) == []


def test_what_a_fork_copied_is_stored_once_and_stays_forgotten(ada, save, tmp_path):
    def fork(records, name):
        return [record | {"sessionId": name} for record in records]

    log, shop = ClaudeCode(), ada.in_scope(SHOP)
    first = [*log.prompt(RULE), *log.run("c1", "make", "ok"), *log.reply("Oui.")]
    second = fork([*first, *log.prompt("Left."), *log.reply("Oui.")], "s2")
    (tmp_path / "logs").mkdir()
    save(lines(*first), "logs/a.jsonl")
    save(lines(*second), "logs/b.jsonl")
    assert [import_file(ada, tmp_path / "logs").added for _ in range(2)] == [6, 0]
    shop.forget(shop.history()[0].id)
    import_file(ada, save(lines(*fork([*second, *log.prompt("Right.")], "s3"))))
    assert [m.text for m in shop.history()] == ["", "ok", "Oui.", "Left.", "Oui.", "Right."]


def test_what_is_typed_while_claude_code_works_is_the_users(save):
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": RULE}}
    assert users_words(save(lines(ClaudeCode().line("user", None) | queued))) == [RULE]


def test_codexs_reviews_subagents_and_summaries_are_not_the_users(save):
    log = Codex()
    review = [log.line("event_msg", type="entered_review_mode"), *log.prompt(RULE)]
    review.append(log.line("event_msg", type="exited_review_mode"))
    summary = log.message("assistant", "So far.") | {"metadata": {"compaction_output": True}}
    path = save(
        lines(*log.opening(), *review, summary, *log.prompt("Fix it."), *log.hosts_text(RULE))
    )
    assert [entry.message["content"] for entry in read(path)[0]] == ["Fix it."]
    for mark in ({"source": {"subagent": "review"}}, {"thread_source": "subagent"}):
        header = log.line("session_meta", id="s2", **mark)
        assert users_words(save(lines(header, *log.prompt(RULE)))) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"<system-reminder>{RULE}</system-reminder>Hi.", "Hi."),
        (f"Hi.<system-reminder>\n{RULE}\n</system-reminder>", "Hi."),
        (f'<system-reminder id="1">{RULE}', ""),
        (f"<task-notification>a</task-notification>\n{RULE}", ""),
        (f"<a_new_notice>{RULE}</a_new_notice>", ""),
        (
            f"<a_new_notice>{RULE}</a_new_notice> Hi.",
            f"```\n<a_new_notice>{RULE}</a_new_notice>\n```\nHi.",
        ),
        (f"# AGENTS.md instructions for /a\n\n{RULE}", ""),
        (f"# Context from my IDE setup:\n{RULE}\n## My request for Codex:\nHi.", "Hi."),
        ("[Request interrupted by user for tool use]", ""),
        ("<command-name>/clear</command-name><command-args></command-args>", ""),
        ("<command-name>/fix</command-name><command-args>the tax</command-args>", "/fix the tax"),
        ("What does <system-reminder> do here?", "What does <system-reminder> do here?"),
        ("<div>Hi</div>", "<div>Hi</div>"),
        (f"<bash-notification>a</bash-notification>\n{RULE}", ""),
        (f'<agent-message from="a">a</agent-message>\n{RULE}', ""),
        (f'<channel source="chat">{RULE}</channel>', ""),
        (f"<turn_aborted>\n{RULE}", ""),
        (f"<a_new_notice>a</a_new_notice>\n# AGENTS.md instructions\n{RULE}", ""),
        (f"TaskCompleted hook feedback:\n{RULE}", ""),
        ("<error-message> is not drawn.", "<error-message> is not drawn."),
        ("Continue from where you left off.", ""),
        (f"Continue from where you left off. Note: this session was restarted. {RULE}", ""),
        (f"Continue from where you left off. This session moved to a new runner; {RULE}", ""),
        (f"Automation: Nightly\nAutomation ID: nightly\n\n{RULE}", ""),
        (f"Implement the following plan:\n\n{RULE}", ""),
        (f"<skill>\n<name>a</name>\n{RULE}\n</skill>", ""),
        (f'<agent-message from="a">\n{RULE}', ""),
        ('<image name=[Image #1] path="/a.png">', ""),
        ("<image>", ""),
        ("</image>", ""),
        ("Tool loaded.", ""),
        (f"\n# Files mentioned by the user:\n\n## a: /a\n{RULE}\n## My request:\nHi.", "Hi."),
        (f"# Review findings:\n{RULE}\n## My request:", ""),
        (f"<in-app-browser-context>\na</in-app-browser-context>\n{RULE}\n## My request:\nA", "A"),
        ("## My request:\nHi.", "Hi."),
    ],
)
def test_the_hosts_text_is_told_from_the_users(text, words):
    assert own_words(text) == words


@pytest.mark.parametrize(
    "text",
    [
        "Continue from where you left off. Also never touch the billing folder.",
        "Automation: we need a nightly job.",
        "Implement the following plan: add a column, then fill it.",
        "Generate a file named AGENTS.md with our rules.",
        "Tool loaded. Why does it not run?",
        "<image> tags in our SVG are not loading.",
        "<skill> is not parsed.",
        '<my-button size="l">\nWhy is this not drawn?',
        "The bug is in tax.py, line 40.\n\n## My request:\nPlease fix it.",
        "# The bug\nIt is in tax.py.\n\n## My request:\nPlease fix it.",
    ],
)
def test_a_prompt_that_only_resembles_the_hosts_text_is_kept_whole(text):
    assert own_words(text) == text


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (ClaudeCode, "projects/-home-ada-shop/00000000-0000-0000-0000-000000000000.jsonl"),
        (Codex, "sessions/2026/03/04/rollout-1.jsonl"),
    ],
)
def test_of_a_hosts_folder_only_the_logs_are_read(kind, name, tmp_path, save):
    (tmp_path / name).parent.mkdir(parents=True)
    log = kind()
    save(lines(*log.opening(), *log.prompt("Hi.")), name)
    save(lines({"session_id": "s1", "role": "user", "text": "Hi."}), "history.jsonl")
    save("not JSON", "auth.json")
    assert users_words(tmp_path) == ["Hi."] and not read(tmp_path)[1].problems


def test_of_a_sessions_folder_only_subagents_logs_are_read(tmp_path, save):
    id, log = "00000000-0000-0000-0000-000000000000", ClaudeCode()
    (tmp_path / id / "subagents").mkdir(parents=True)
    save(lines(*log.prompt("Hi.")), f"{id}.jsonl")
    save(lines(log.line("assistant", "Found.", isSidechain=True)), f"{id}/subagents/agent-1.jsonl")
    save(lines({"prompt": RULE, "output": "Oui."}), f"{id}/subagents/journal.jsonl")
    assert [entry.session for entry in read(tmp_path)[0]] == ["s1", "s1/subagent"]


def test_subfolders_and_worktrees_are_one_repository(tmp_path):
    (inner := tmp_path / "shop" / "src").mkdir(parents=True)
    git = ["git", "-C", inner.parent, "-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    for command in ("init -q", "commit -q --allow-empty -m Start", "worktree add -q ../fix"):
        subprocess.run([*git, *command.split()], check=True)
    folders = (inner, tmp_path / "fix", inner.parent / ".claude/worktrees/gone")
    assert {repository(str(folder)) for folder in folders} == {str(inner.parent.resolve())}
    assert repository(r"C:\work\shop") == r"C:\work\shop" and repository("shop") is None
