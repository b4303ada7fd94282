import json

from tests.cli.test_commands import run  # noqa: F401
from tests.fakes import replied, said

# ruff: noqa: F811


def test_a_changed_rule_is_marked_threaded_and_pinned(run):
    run("add", "Always answer in French.", "--at", "2026-03-01")
    run("add", "From now on, reply in German.", "--at", "2026-03-21")
    assert "French. [since changed: From now on, reply in German.]" in run("history")
    assert "since changed" in run("search", "French", "--by", "keywords")
    [rule] = run("state", "--json")["preferences"]
    rows = [row.split("\t") for row in run("thread", rule["id"]).splitlines()]
    assert [row[2] for row in rows] == ["superseded", "captured"]
    for command, origin in (("pin", "pinned"), ("unpin", "captured"), ("confirm", "captured")):
        run(command, rule["id"])
        assert run("state", "--json")["preferences"][0]["origin"] == origin
    assert run("state", "--possible", "--json") == []


def test_a_tasks_date_is_set_shown_and_taken_away(run):
    id = run("task", "add", "Renew it", "--due", "2020-07-30").strip()
    assert "Renew it (overdue: it was due 2020-07-30)" in run("state")
    run("task", "update", id, "--due", "")
    assert "due" not in run("task", "list")
    assert "ISO 8601" in run("task", "update", id, "--due", "Friday", fails=True)


def test_what_is_withheld_is_listed_restored_or_erased_at_once(run):
    def confide(word):
        talk = [said(f"Tom is in {word}."), replied("Oh."), said("Forget that."), replied("Done.")]
        run("add", "--session", word, stdin=json.dumps(talk).encode())

    confide("hospital")
    assert run("history") == ""
    assert "Tom is in hospital." in run("withheld")
    run("restore", run("withheld", "--json")[0]["id"])
    assert "hospital" in run("history")
    assert (run("on-forget"), run("on-forget", "erase")) == ("withhold\n", "erase\n")
    confide("prison")
    assert run("withheld") == ""
    assert "prison" not in json.dumps(run("log", "--json"))
