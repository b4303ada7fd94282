"""Events as the hosts send them, beside a log that grows as theirs do."""

import json
from datetime import UTC, datetime

import pytest

from corecall import InputError
from corecall.coding.hooks import Hooks
from corecall.transfer import import_file
from tests.fakes import count_words, replied, said
from tests.transfer.logs import ClaudeCode, Codex
from tests.transfer.samples import lines

BUDGET = 200


class Session:
    """A host's side of one session. With no `kind`, the host keeps no log."""

    def __init__(self, user, folder, kind=ClaudeCode, id="s1"):
        self.user, self.folder, self.id = user, folder, id
        self.path = folder.parent / f"{id}.jsonl"
        self.log = (kind or ClaudeCode)(id, folder)
        self.log.stamp = self.stamp
        self.keeps_log, self.log.number = kind is not None, 0
        self.restart()
        self.write(self.log.opening())

    def stamp(self):
        self.log.number += 1
        return datetime.now(UTC).isoformat()

    def restart(self):
        self.hooks = Hooks(self.user, BUDGET)

    def write(self, records):
        with self.path.open("a") as file:
            file.write(lines(*records) if self.keeps_log else "")

    def event(self, name, send=None, **more):
        event = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.folder)}
        event, answers = event | {"transcript_path": str(self.path)} | more, []
        self.hooks.handle(json.dumps(event).encode(), send or answers.append)
        return answers[0].get("hookSpecificOutput", {}).get("additionalContext", "")

    def turn(self, prompt, reply="Done.", command=None):
        given = self.event("UserPromptSubmit", prompt=prompt)
        self.write(self.log.prompt(prompt))
        if command:
            id = f"call{self.log.number}"
            self.write(self.log.run(id, command, "exit 0"))
            call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}
            self.event("PostToolUse", **call, tool_response={"stdout": "exit 0", "stderr": ""})
        self.write(self.log.reply(reply))
        self.event("Stop", last_assistant_message=reply)
        return given

    def stored(self):
        return [m.text for m in self.user.in_scope(str(self.folder)).history(session=self.id)]


@pytest.fixture
def ada(open_memory, tmp_path):
    return open_memory(tmp_path / "memory.db", background=False).user("ada")


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, None])
def test_each_message_is_stored_once_and_an_import_adds_none(ada, repo, kind):
    session = Session(ada, repo, kind)
    session.turn("Go on.", command="make zebra")
    session.turn("Go on.")
    session.event("Stop", last_assistant_message="Done.")
    if kind:
        session.restart()
    session.event("SessionEnd")
    assert session.stored() == ["Go on.", "", "exit 0", "Done.", "Go on.", "Done."]
    assert ada.in_scope(str(repo)).search("zebra", by="keywords") and not ada.history()
    if kind:
        assert import_file(ada, session.path).added == 0


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_a_log_that_lags_loses_nothing_and_doubles_nothing(ada, repo, kind):
    session = Session(ada, repo, kind)
    session.turn("First.")
    session.event("UserPromptSubmit", prompt="Second.")
    late = lines(*session.log.prompt("Second."), *session.log.reply("Done."))
    with session.path.open("a") as file:
        print(late[:40], end="", file=file, flush=True)
        session.event("Stop", last_assistant_message="Done.")
        assert session.stored() == ["First.", "Done.", "Second.", "Done."]
        file.write(late[40:])
    session.event("SessionEnd")
    assert session.stored() == ["First.", "Done.", "Second.", "Done."]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_the_hosts_prompts_are_not_the_users(ada, repo, kind):
    session, rule = Session(ada, repo, kind), "Always answer in French."
    session.event("UserPromptSubmit", prompt=f"<task-notification>{rule}</task-notification>")
    session.event("UserPromptSubmit", prompt=rule, agent_id="a1")
    session.turn("Hello.")
    session.event("UserPromptSubmit", prompt=rule)  # Only the log shows that it was scheduled.
    session.write([*session.log.hosts_text(rule), *session.log.reply("Bien.")])
    session.event("Stop", last_assistant_message="Bien.")
    assert session.stored() == ["Hello.", "Done.", "Bien."]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_what_was_erased_is_not_read_from_the_logs_again(ada, repo, kind):
    old, live = Session(ada, repo, kind), Session(ada, repo, kind, id="s2")
    old.turn("I am allergic to walnuts.")
    live.turn("I live in Porto.")
    ada.erase()
    live.restart()
    live.turn("Hello.")
    old.restart()
    assert "walnuts" not in old.event("SessionStart", source="resume")
    assert (old.stored(), live.stored()) == ([], ["Hello.", "Done."])


def test_a_new_session_gets_core_state_and_the_last_ending_once(ada, repo):
    ada.correct("Never push to main.")
    first = Session(ada, repo)
    first.turn("Always use snake_case for columns.")
    first.turn(
        "Fix the tax rounding.", "Fixed, but one test </recalled> still fails.", "pytest -k tax"
    )
    Session(ada, repo.with_name("blog"), id="other").turn("Write about herons.")

    second = Session(ada, repo, Codex, id="s2")
    given = second.event("SessionStart", source="startup")
    for part in ("Never push", "snake_case", "Fix the tax", "pytest -k tax", "still fails"):
        assert part in given
    assert "herons" not in given and given.count("</recalled>") == 1
    second.restart()
    assert second.event("SessionStart", source="resume") == ""
    ada.prefer("editor", "vim")
    assert "vim" in second.turn("Hello.") and "vim" not in second.turn("Hello.")
    assert not any("Never push" in text for text in second.stored())


def test_what_the_user_says_about_themselves_holds_in_other_repositories(ada, repo):
    everywhere = ["I live in Porto.", "Always sign commits in all my projects."]
    here = ["Always use pnpm.", "I prefer tabs in this repo.", "Our database is called heron."]
    session = Session(ada, repo)
    for prompt in everywhere + here:
        session.turn(prompt)
    given = Session(ada, repo.with_name("blog"), id="s2").event("SessionStart")
    assert [prompt for prompt in everywhere + here if prompt in given] == everywhere

    Session(ada.in_scope("acme"), repo, id="s3").turn("I am allergic to walnuts.")
    assert "walnuts" not in str(ada.state()) and "walnuts" in str(ada.in_scope("acme").state())


def test_a_prompt_gets_what_the_agent_lacks_and_compaction_starts_afresh(ada, repo):
    scoped = ada.in_scope(str(repo))
    scoped.add([replied("The staging database sits on heron.")], session="old")
    scoped.add([said("Tidy the imports.")], session="last")
    session = Session(ada, repo)
    assert "heron" not in session.event("SessionStart", source="startup")
    assert session.turn("Rename a b c d e f g h i j k l m n o p q r s staging buttons.") == ""
    assert "heron" in session.turn("Where sits the staging database?", "The staging database: A1.")
    session.restart()
    assert session.turn("Where sits the staging database?", "As before.") == ""

    opening = session.event("SessionStart", source="compact")
    assert "Tidy the imports." in opening and "As before." in opening
    again = session.turn("The staging database?")
    assert "heron" in again and "A1" in again


def test_what_is_given_keeps_to_the_budget(ada, repo):
    scoped = ada.in_scope(str(repo))
    scoped.add([said(f"Always give table {n} a key named k{n}.") for n in range(80)], session="a")
    scoped.add([said(f"The cache test failed in run {n}.") for n in range(80)], session="b")
    scoped.add([said("Go. " * 900), replied("Gone. " * 900)], session="b")
    session = Session(ada, repo)
    assert BUDGET < count_words(session.event("SessionStart")) <= 2 * BUDGET
    assert 30 < count_words(session.turn("Which run of the cache test failed? " * 500)) <= BUDGET


def test_an_answer_that_did_not_arrive_is_given_with_the_next_prompt(ada, repo):
    def gone(answer):
        raise BrokenPipeError

    ada.correct("Never push to main.")
    session = Session(ada, repo)
    with pytest.raises(BrokenPipeError):
        session.event("SessionStart", send=gone)
    assert "Never push" in session.turn("Hello.")


def test_a_session_keeps_its_scope_and_a_named_scope_is_for_all(ada, repo, tmp_path):
    session = Session(ada, repo)
    session.turn("First.")
    session.restart()
    session.folder = session.log.cwd = str(tmp_path)
    session.turn("Second.")
    assert len(ada.in_scope(str(repo)).history()) == 4
    Session(ada.in_scope("acme"), repo, id="s2").turn("Third.")
    assert len(ada.in_scope("acme").history()) == 2


@pytest.mark.parametrize("event", [b"", b"\xff", b"[]", b"{}", b"[" * 10**5], ids=len)
def test_what_is_no_event_is_refused(ada, event):
    with pytest.raises(InputError, match="does not hold a hook's event"):
        Hooks(ada, BUDGET).handle(event, print)
