import json

import pytest
from click.testing import CliRunner

from corecall import InputError, Memory, StoreError
from corecall.cli import cli
from tests.bench.samples import own, write
from tests.fakes import corecall, replied, said
from tests.model_server import ModelServer

PLUG_IN = """
class Oldest:
    name = "oldest"

    def remember(self, sessions):
        self.first = sessions[0].messages[0]

    def prompt(self, request):
        return [self.first, {"role": "user", "content": request.question}]
"""


def bench(*arguments):
    return CliRunner().invoke(cli, ["bench", "--no-cache", *map(str, arguments)])


@pytest.mark.slow
def test_the_built_in_set_runs_with_the_real_model(tmp_path):
    ran = corecall(
        *("bench", "--budgets", "500", "--no-retention", "--cache", "cache"),
        *("--plot", "recall.svg", "--save", "recall.json"),
        cwd=tmp_path,
        env={"CORECALL_DB": "never-replayed.db"},
    )
    assert ran.returncode == 0, ran.stderr
    assert "Measuring" in ran.stderr and "| full_history |" in ran.stdout
    rows = json.loads((tmp_path / "recall.json").read_text())["rows"]
    recall = {row["system"]: row["all_evidence"]["value"] for row in rows if not row["kind"]}
    assert recall["last_turns"] < recall["keywords"] < recall["hybrid"] <= recall["full_history"]
    assert (tmp_path / "recall.svg").read_text("utf-8").startswith("<svg")


def test_a_plug_in_is_loaded_from_a_file_and_a_model_answers(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    with ModelServer("Locker 4471", "yes") as server:
        ran = bench(
            *(write(tmp_path, own()), "--system", f"{tmp_path / 'mine.py'}:Oldest", "--json"),
            *("--budgets", "50", "--no-retention", "--llm", server.url, "--llm-model", "m"),
        )
    row = json.loads(ran.stdout)["rows"][0]
    assert (row["system"], row["all_evidence"]["value"], row["answers"]["f1"]) == ("oldest", 0.5, 1)


def test_a_replay_leaves_the_file_as_it_was(tmp_path):
    memory = Memory(db := tmp_path / "memory.db")
    memory.user("ada").add([said("I prefer tea."), replied("Noted."), said("What do I drink?")])
    memory.close(wait=False)
    before = db.read_bytes()
    assert json.loads(bench("--db", db, "--budgets", "200", "--json").stdout)["turns"] == 2
    assert db.read_bytes() == before
    assert isinstance(bench("--db", tmp_path / "typo.db").exception, StoreError | InputError)
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--budgets", "1,000"], "whole numbers"),
        (["--plot", "recall.png"], "must end in .svg"),
        (["--save", "no/such/folder.json"], "not a folder"),
        (["a.json", "--save", "a.json"], "would overwrite"),
        (["a.json", "--db", "a.db"], "cannot be used with --db"),
        (["--llm", "URL"], "needs --llm-model"),
        (["--user", "ada"], "needs --db"),
        (["--system", "absent.py:Mine"], "Cannot load"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, problem):
    ran = bench(*arguments)
    assert ran.exit_code and problem in ran.stderr + str(ran.exception)


@pytest.mark.parametrize("link", ["hardlink_to", "symlink_to"])
@pytest.mark.parametrize(("option", "name"), [("--save", "out.json"), ("--plot", "out.svg")])
@pytest.mark.parametrize("read", ["m.db", "m.db-wal", "data.json"])
def test_no_output_overwrites_what_is_read(open_memory, tmp_path, link, option, name, read):
    open_memory(tmp_path / "m.db").user("ada").add([said("Hello?"), replied("Hello.")])
    (data := tmp_path / "data.json").write_text("[]")
    getattr(tmp_path / name, link)(tmp_path / read)
    given = [data] if read == data.name else ["--db", tmp_path / "m.db"]
    assert "would overwrite" in str(bench(*given, option, tmp_path / name).exception)


def test_no_output_overwrites_a_store_that_is_closed(open_memory, tmp_path):
    open_memory(store := tmp_path / "m.db").close()
    (link := tmp_path / "out.json").hardlink_to(store)
    assert "would overwrite" in str(bench("--db", store, "--save", link).exception)
