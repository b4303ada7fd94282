"""The `hook` command as a host runs it, and the process that it leaves."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from corecall import Memory
from corecall.coding import resident
from corecall.coding.client import BUSY, Address, hooks_folder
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


@pytest.fixture
def running(open_memory, tmp_path):
    """A resident on a thread. It answers nothing until `free` is set."""
    address = Address("test")
    seen = SimpleNamespace(address=address, busy=threading.Event(), free=threading.Event())

    def handle(event, send):
        seen.busy.set()
        seen.free.wait(60)
        send({"echo": event.decode()})

    def hooks(memory):
        return SimpleNamespace(handle=handle)

    with ThreadPoolExecutor() as pool:
        memory = open_memory(tmp_path / "memory.db", background=False)
        seen.ended = pool.submit(resident.serve, address, lambda: memory, hooks, 60)
        while not (seen.ended.done() or address.connect()):
            time.sleep(0.01)
        yield seen
        seen.free.set()
        address.card.unlink(missing_ok=True)


def test_a_resident_ends_when_its_socket_is_cleared_away(running):
    Path(json.loads(running.address.card.read_bytes())[0]).unlink()
    running.ended.result(30)
    assert not running.address.card.exists()


def test_a_resident_ends_when_the_library_is_upgraded(running, monkeypatch):
    monkeypatch.setattr(resident, "installation", lambda: "newer")
    running.ended.result(30)
    assert not running.address.card.exists()


def test_a_resident_that_is_stuck_keeps_only_one_hook_waiting(running, monkeypatch):
    with running.address.connect() as first, running.address.connect() as second:
        first.send_bytes(b"first")
        running.busy.wait(30)
        monkeypatch.setattr(resident, "PATIENCE_SECONDS", 0)
        second.send_bytes(b"second")
        assert json.loads(second.recv_bytes()) == {"error": BUSY}
        running.free.set()
        assert json.loads(first.recv_bytes()) == {"echo": "first"}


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
