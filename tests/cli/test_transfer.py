import json

import pytest
from click.testing import CliRunner

from corecall import Memory, StoreError
from corecall.cli import cli
from tests.fakes import corecall
from tests.transfer.samples import FIXTURES, fixture


@pytest.fixture
def run(tmp_path):
    def run(*arguments, db="memory.db", input=None):
        command = [*map(str, arguments), "--db", str(tmp_path / db)]
        return CliRunner().invoke(cli, command, input=input, catch_exceptions=False).stdout

    return run


def test_import_reports_counts_and_finishes_the_vectors(run):
    assert run("import", FIXTURES / "chatgpt.json", "--user", "ada").splitlines()[:3] == [
        "Added 10 messages in 2 sessions (format: ChatGPT).",
        "Skipped 5:",
        "  on an abandoned branch: 2",
    ]
    assert json.loads(run("stats", "--json"))["pending"] == 0
    assert "train" in run("search", "railway", "--user", "ada", "--by", "vectors", "--limit", 1)


def test_ctrl_c_during_the_vectors_says_how_to_finish(run, tmp_path, monkeypatch):
    def interrupt(memory):
        raise KeyboardInterrupt

    command = ["import", str(FIXTURES / "chat.csv"), "--user", "ada"]
    with monkeypatch.context() as patch:
        patch.setattr(Memory, "flush", interrupt)
        stopped = CliRunner().invoke(cli, [*command, "--db", str(tmp_path / "memory.db")])
    assert stopped.exit_code == 130 and "Run the same command again" in stopped.stderr
    assert json.loads(run("stats", "--json"))["pending"] == 6
    run(*command)
    assert json.loads(run("stats", "--json"))["pending"] == 0


def test_import_takes_standard_input_and_the_options_that_errors_name(run):
    table = "Wer;Was;Datum\nAda;Grüße;03.04.2025\nEve;?;\n".encode("cp1252")
    settled = ["--encoding", "cp1252", "--date-order", "dmy", "--timezone", "Europe/Berlin"]
    settled += ["--column", "role=Wer", "--column", "content=Was", "--column", "time=Datum"]
    settled += ["--role", "Ada=user", "--skip-broken", "--no-wait", "--json"]
    report = json.loads(run("import", "-", "--user", "ada", *settled, input=table))
    assert report["problems"] == ["the input, line 3: 'Eve' is not a known role"]
    [hit] = json.loads(run("search", "Grüße", "--user", "ada", "--by", "keywords", "--json"))
    assert hit["at"] == "2025-04-03T00:00:00+02:00"


def test_a_refused_file_is_one_line_and_leaves_no_store(tmp_path):
    (tmp_path / "cut.json").write_text(fixture("claude.json")[:-200], encoding="utf-8")
    done = corecall("import", tmp_path / "cut.json", "--db", tmp_path / "m.db", "--user", "ada")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "cut short" in done.stderr
    assert not (tmp_path / "m.db").exists()


def test_export_pipes_into_import_and_backup_opens(run, tmp_path):
    run("import", FIXTURES / "chat.csv", "--user", "ada", "--no-wait")
    run("import", "-", "--no-wait", db="piped.db", input=run("export", "--user", "ada"))
    run("export", tmp_path / "ada.md", "--user", "ada")
    assert "> Book Café Müller" in (tmp_path / "ada.md").read_text(encoding="utf-8")
    with Memory(tmp_path / "memory.db") as live:  # Its write is still only in the journal.
        live.user("bob").prefer("editor", "vi")
        run("backup", tmp_path / "backup.db")
    history = run("history", "--user", "ada")
    assert len(history.splitlines()) == 6
    assert run("history", "--user", "ada", db="piped.db") == history
    assert run("history", "--user", "ada", db="backup.db") == history
    assert "bob" in run("users", db="backup.db")


def test_export_and_backup_create_no_store(run, tmp_path):
    for command in (("export", "--user", "ada"), ("backup", tmp_path / "copy.db")):
        with pytest.raises(StoreError, match="no store"):
            run(*command)
    assert list(tmp_path.iterdir()) == []
