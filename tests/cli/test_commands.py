import io
import json
import sys

import pytest

from corecall.cli import main
from tests.fakes import corecall, replied, said


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and returns its output. It must succeed, or `fails`."""
    monkeypatch.setenv("CORECALL_DB", str(tmp_path / "memory.db"))
    monkeypatch.setenv("CORECALL_USER", "ada")
    monkeypatch.setattr("warnings.formatwarning", lambda *_: "")

    def run_(*arguments, stdin=b"", fails=False):
        monkeypatch.setattr(sys, "argv", ["corecall", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        assert bool(stopped.value.code) == fails, err
        return err if fails else json.loads(out) if "--json" in arguments else out

    return run_


def test_the_main_job(run):
    run("prefer", "language", "TypeScript")
    run("correct", "Use snake_case.")
    run("add", "We'll retry three times.", "--session", "monday", "--at", "2026-03-02")
    built = run("context", "How many attempts?", "--budget", "200", "--json")
    assert built["tokens"] <= 200 and built["messages"][-1] == said("How many attempts?")
    assert all(words in built["text"] for words in ("TypeScript", "snake_case", "three times"))
    assert "it matches the question" in run("context", "Retries?", "--receipt")
    assert "three times" in run("summarize", "--session", "monday")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_messages(run, encoding):
    lines = "\r\n".join(json.dumps(m, ensure_ascii=False) for m in (said("Zoë"), [replied("Hi")]))
    for expected in (2, 0):
        assert len(run("add", "--sync", "--json", stdin=lines.encode(encoding))) == expected
    assert "Zoë" in run("history")


def test_core_state_and_its_past(run):
    run("prefer", "editor", "vim")
    run("edit", "editor", "emacs")
    assert run("state", "--json")["preferences"][0]["text"] == "emacs"
    assert "vim" in run("state", "--as-of", "1")
    assert run("diff", "1") == "-\tpreference:editor\tvim\n+\tpreference:editor\temacs\n"
    run("remove", "editor")
    assert [event["kind"] for event in run("log", "--json")] == [
        f"item.{verb}" for verb in ("added", "changed", "removed")
    ]
    run("reindex")
    assert run("verify", "--json") == {"problems": []}


def test_a_change_against_an_old_version_conflicts(run):
    run("prefer", "editor", "vim", "--agent", "north")
    run("prefer", "shell", "fish", "--agent", "south", "--base", "0")
    error = run("prefer", "editor", "ed", "--agent", "south", "--base", "0", fails=True)
    assert "'preference:editor' by 'north'" in error


def test_tasks_sessions_and_the_world(run):
    id = run("task", "add", "Ship").strip()
    run("task", "subtask", id, "Pack", "--status", "complete")
    run("task", "plan", id, "Pack", "Post", "--reason", "first go")
    run("task", "constrain", id, "No air mail")
    run("task", "result", id, "Boxed")
    run("task", "error", id, "Out of tape")
    run("session", "set", "box", "large")
    run("session", "note", "Weigh it")
    run("world", "set", "post", "--file", "-", stdin="The post leaves at five.".encode("utf-16"))
    text = run("context", "When does the post leave?")
    parts = (
        "[x] Pack",
        "2. Post",
        "No air mail",
        "Boxed",
        "of tape",
        "box: large",
        "Weigh",
        "five",
    )
    assert [part for part in parts if part not in text] == []
    run("task", "finish", id)
    assert run("task", "show", id).startswith("Ship (done)")
    run("session", "end")
    assert run("session", "show") == ""
    assert "knowledge.added" in run("log", "--world")


def test_forgetting_says_what_else_would_go(run):
    run("prefer", "city", "Leeds\x1b[2J")
    run("prefer", "city", "York")
    planned = run("forget", "city", "--dry-run", "--json")
    assert [loss["cause"] for loss in planned] == ["named", "earlier value"]
    assert "pinned preference\tearlier value\tLeeds\\x1b" in run("forget", "city", "--dry-run")
    assert "pinned preference: Leeds\\x1b" in run("forget", "city", stdin=b"n\n", fails=True)
    assert run("forget", "city", "--yes", "--json") == {"cleared": True}


def test_erasing_asks_first(run):
    [id] = run("add", "secret", "--json")
    assert "Nothing was erased" in run("forget", id, stdin=b"n\n", fails=True)
    assert "Nothing was erased" in run("erase", fails=True)
    assert "secret" in run("history")
    run("forget", id, stdin=b"y\n")
    assert "secret" not in run("log")
    run("erase", "--yes")
    assert run("users") == ""


def test_stored_text_sends_no_control_codes(run):
    run("correct", "red \x1b[31m\x9b\u202e\ud800")
    for command in ("state", "log", "context"):
        assert r"red \x1b[31m\x9b\u202e" in run(command)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "hi", "--role", "wizard"], "Unknown role"),
        (["add", "hi", "--user", ""], "user id"),
        (["add", "hi", "--session", ""], "session"),
        (["add", "hi", "--at", "soon"], "ISO 8601"),
        (["add"], "empty"),
        (["prefer", "key", ""], "empty"),
        (["add", "hi", "--id", "a", "--id", "b"], "one id for each"),
        (["world", "set", "key"], "TEXT or --file"),
        (["state"], "no store"),
        (["context", "hi"], "no store"),
        (["verify"], "no store"),
        (["context", "--budget", "lots"], "not a valid integer"),
        (["nonsense"], "No such command"),
    ],
)
def test_bad_input_is_one_line_and_creates_nothing(run, tmp_path, arguments, cause):
    error = run(*arguments, fails=True)
    assert cause in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_help_lists_every_command(run):
    assert all(f"  {name} " in run("--help") for name in ("add", "demo", "serve", "bench"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "models", [[], ["--vectors", "chroma", "--embedder", "sentence-transformers/all-MiniLM-L6-v2"]]
)
def test_the_demo_keeps_what_a_window_loses(models, tmp_path):
    run = corecall("demo", *models, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert [line.split()[-2:] for line in run.stdout.splitlines()[-6:]] == [["kept", "LOST"]] * 6
    assert "Leeds" not in run.stdout
