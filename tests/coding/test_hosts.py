"""`corecall connect`, and then the real host."""

import json

import pytest

from corecall import Memory
from corecall.transfer import import_file
from tests.coding.hosts import ClaudeCode, Codex
from tests.fakes import corecall
from tests.model_server import ModelServer, Reply

pytestmark = pytest.mark.slow

FIRST = "Always use snake_case for column names. Now run the zebra migration."


@pytest.fixture(params=[ClaudeCode, Codex], ids=lambda host: host.name)
def host(request, home, repo, tmp_path):
    with ModelServer() as model:
        host = request.param(home, model)
        done = corecall("connect", host.name, "--db", tmp_path / "memory.db", "--user", "ada")
        assert done.returncode == 0, done.stderr
        host.trust_hooks(repo)
        yield host


def test_a_host_remembers_across_sessions_and_compaction(host, repo, tmp_path):
    call = host.shell("echo migrated tenant=zebra")
    host.say(repo, FIRST, Reply("Running it.", [call]), "The migration is done.")
    script = Reply(None, [host.search("zebra")]), "It is now called Billing."
    before, after = map(json.dumps, host.say(repo, "Rename the invoices page.", *script))
    assert after.count("tenant=zebra") > before.count("tenant=zebra"), "The server has the scope."

    (inner := repo / "src").mkdir()
    [asked] = map(json.dumps, host.say(inner, "Which command ran the zebra migration?", "An echo."))
    assert "snake_case" in asked and "It is now called Billing." in asked
    assert "echo migrated tenant=zebra" in asked

    [again] = map(json.dumps, host.say(inner, "The zebra migration again?", "Yes.", resume=True))
    assert again.count("echo migrated tenant=zebra") == 1

    compacted = json.dumps(host.say_after_compacting(inner, "Go on.", "Going on."))
    assert "snake_case" in compacted and "before it was compacted" in compacted

    with Memory(tmp_path / "memory.db") as memory:
        ada = memory.user("ada", scope=str(repo))
        history = ada.history()
        assert [m.text for m in history if m.role == "user"] == [
            FIRST,
            "Rename the invoices page.",
            "Which command ran the zebra migration?",
            "The zebra migration again?",
            "Go on.",
        ]
        assert [m.role for m in history[:5]] == ["user", *["assistant"] * 2, "tool", "assistant"]
        assert sum(m.role == "tool" for m in history) == 1
        assert not any("From Corecall" in m.text or "A summary." in m.text for m in history)
        assert memory.user("ada").history() == []
        assert import_file(memory.user("ada"), host.home / host.logs).added == 0


def test_a_broken_store_does_not_stop_the_host(host, repo, tmp_path):
    (tmp_path / "memory.db").write_bytes(b"not a store" * 1000)
    assert "Say hello." in json.dumps(host.say(repo, "Say hello.", "Hello.", needs_server=False))
