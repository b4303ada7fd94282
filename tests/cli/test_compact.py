import json

import pytest
from click.testing import CliRunner

from corecall import InputError, Memory
from corecall.cli import cli


@pytest.fixture
def compact(tmp_path):
    """Calls `corecall compact` on a store with one old message and one duplicate."""
    path = str(tmp_path / "memory.db")
    with Memory(path) as memory:
        memory.user("ada").add([{"role": "user", "content": "Old news."}], at="2020-01-01")
        for key in ("first\x1b[2J", "second"):
            memory.world.set(key, "Refunds take 14 days.")

    def call(*arguments, typed=None):
        command = ["compact", *arguments, "--db", path]
        return CliRunner().invoke(cli, command, input=typed, catch_exceptions=False)

    return call


def test_it_reports_what_it_did(compact):
    assert "nothing was changed" in compact("--dry-run").stdout
    assert "Duplicates merged: 1\n  'first\\x1b[2J' into 'second'\n" in compact().stdout
    assert json.loads(compact("--json").stdout)["merged"] == []


def test_retention_asks_first(compact):
    with pytest.raises(InputError, match="Nothing was erased"):
        compact("--retention", "30d", typed="n\n")
    for age in ("30", "2 weeks", "12H"):
        report = compact("--retention", age, "--dry-run", "--json").stdout
        assert json.loads(report)["messages_erased"] == 1
    result = compact("--retention", "30d", typed="y\n")
    assert "Erase 1 message, 0 finished tasks" in result.stderr
    assert "Erased: 1 message," in result.stdout
    assert "Erased: 0 messages" in compact("--retention", "30d", "--yes").stdout


@pytest.mark.parametrize("age", ["0", "-3d", "3m", "soon", ""])
def test_an_unclear_age_is_refused(compact, age):
    with pytest.raises(InputError, match="30d"):
        compact(f"--retention={age}", "--yes")
