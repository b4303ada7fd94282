"""The `hook` command as a host runs it, and the process that it leaves."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from corecall import Memory
from corecall.coding.client import hooks_folder
from tests.fakes import corecall, python


@pytest.fixture
def hook(tmp_path, repo):
    def hook(name, *options, session="s1", **more):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(repo), **more}
        store = ("--db", "memory.db", "--user", "ada", "--embedder", "none")
        return corecall("hook", *store, *options, input=json.dumps(event), cwd=tmp_path)

    return hook


def wait_for_the_end():
    [lock] = hooks_folder().glob("*.lock")
    with FileLock(lock, timeout=60):
        assert not list(hooks_folder().glob("*.address"))


def test_the_hook_loads_none_of_the_library():
    heavy = "{'numpy', 'pydantic', 'sqlite3', 'corecall.memory'}"
    done = python("-c", f"import sys, corecall.cli.hook; print({heavy} & sys.modules.keys())")
    assert done.stdout == "set()\n"


@pytest.mark.slow
def test_hooks_side_by_side_share_one_resident(hook):
    def submit(number):
        return hook("UserPromptSubmit", session=f"s{number}", prompt=f"Always use port {number}.")

    with ThreadPoolExecutor() as pool:
        assert [done.stderr for done in pool.map(submit, range(2))] == [""] * 2
    given = json.loads(hook("SessionStart", session="new").stdout)["hookSpecificOutput"]
    assert given["hookEventName"] == "SessionStart" and "use port" in given["additionalContext"]
    [card] = hooks_folder().glob("*.address")
    assert card.stat().st_mode & 0o077 == hooks_folder().stat().st_mode & 0o077 == 0
    assert not any(b"Always" in file.read_bytes() for file in hooks_folder().iterdir())


@pytest.mark.slow
def test_a_resident_ends_with_its_store(hook, tmp_path):
    assert hook("SessionStart").returncode == 0
    for file in tmp_path.glob("memory.db*"):
        if file.is_file():
            file.unlink()
    wait_for_the_end()
    assert not list(tmp_path.glob("memory.db"))


@pytest.mark.slow
def test_an_idle_resident_ends(hook, tmp_path, repo):
    assert hook("UserPromptSubmit", "--idle", "1", prompt="Hello.").returncode == 0
    wait_for_the_end()
    with Memory(tmp_path / "memory.db") as memory:
        assert [m.text for m in memory.user("ada", scope=str(repo)).history()] == ["Hello."]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--budgte", "9"], "--budgte"),
        (["--db", "."], "folder"),
        (["--db"], "requires an argument"),
        (["--words-only", "--budget", "9"], "--budget"),
    ],
)
def test_a_failure_names_its_cause_and_never_blocks_the_prompt(hook, options, cause):
    done = hook("UserPromptSubmit", *options, prompt="Hello.")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
