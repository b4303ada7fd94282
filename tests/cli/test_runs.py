import json

import pytest
from click.testing import CliRunner

from corecall import Memory, NotFoundError
from corecall.cli import cli
from tests.counting_run import Ask, counting


@pytest.fixture
def runs(tmp_path):
    """Calls `corecall runs` on a store where a user's run is half done and the world's paused."""
    path = str(tmp_path / "memory.db")
    with Memory(path) as memory:
        run = counting(memory.user("ada"))
        run.start(Ask(words=["one", "two\x9b"]))
        run.drive(limit=1)
        shared = counting(memory.world, "night\x1b[2J")
        shared.start(Ask())
        shared.pause()

    def call(*arguments):
        command = ["runs", *arguments, "--db", path]
        return CliRunner().invoke(cli, command, catch_exceptions=False).stdout

    return call


def test_list_gives_each_owners_runs(runs):
    assert runs("list", "--user", "ada").split("\t")[1:] == ["working", "2", "1", "count\n"]
    assert runs("list", "--world").split("\t")[1:] == ["paused", "1", "0", "night\\x1b[2J\n"]
    assert json.loads(runs("list", "--user", "bob", "--json")) == []


def test_show_gives_the_steps_and_the_pending_effects(runs):
    run = json.loads(runs("show", "count", "--user", "ada", "--json"))
    first, second = run["steps"]
    assert second["event"] == {"type": "Heard", "data": {"word": "one"}}
    assert second["finishes"] == first["effects"][0]["key"]
    assert run["pending"] == first["effects"][1:]

    text = runs("show", "count", "--user", "ada", "--limit", "1")
    assert text.startswith("count: working at step 2\n2\t")
    assert text.endswith(f'Pending\n{run["pending"][0]["key"]}\tSay {{"word":"two\\x9b"}}\n')


def test_another_users_run_is_not_found(runs):
    with pytest.raises(NotFoundError, match="no run named 'count'"):
        runs("show", "count", "--user", "bob")
