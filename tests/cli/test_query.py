import json
import re
from datetime import UTC, datetime, timedelta

import click
import pytest
from click.testing import CliRunner, _NamedTextIOWrapper

from corecall import InputError, Memory, NotFoundError
from corecall.cli import cli
from corecall.handles.display import like_words
from corecall.transfer import import_file
from tests.fakes import said
from tests.transfer.samples import FIXTURES

HOSTILE = "zebra \x1b]0;title\x07 \x9b2J\r\ud800\tend"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("query") / "memory.db"
    with Memory(path) as memory:
        import_file(memory.user("ada"), FIXTURES / "chatgpt.json")
        memory.user("ada").prefer("seat", "window")
        bob = memory.user("bob")
        bob.add([said("A week ago")], at=datetime.now(UTC) - timedelta(weeks=1))
        bob.add([said(HOSTILE)], session="\x1b[2J")
        memory.user("\x1b[2Jeve").add([said(f"Line {n}") for n in range(60)])
    return path


@pytest.fixture
def run(path):
    def run(*arguments, user="ada"):
        command = [*map(str, arguments), "--db", str(path), *(["--user", user] if user else [])]
        return CliRunner().invoke(cli, command, color=True, catch_exceptions=False).output

    return run


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(_NamedTextIOWrapper, "isatty", lambda self: True, raising=False)


def texts(output):
    return [line.split("\t")[-1] for line in output.splitlines()]


def test_a_pipe_gets_one_plain_line_for_each_message(run):
    lines = run("history").splitlines()
    at, session, speaker, id, text = lines[4].split("\t")
    assert (len(lines), at, session, speaker) == (10, "2025-03-04 09:35Z", "trip", "user")
    assert texts(run("history", "--id", id)) == [text] == ["[image] Is this the right ticket?"]


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        (("--session", "rent"), 4),
        (("--role", "USER"), 4),
        (("--until", "2025-03-04"), 6),
        (("--until", "2025-03-04T09:32"), 2),
        (("--until", "4 March 2025 9am"), 0),
        (("--during", "2025-W11"), 4),
        (("--until", "now"), 10),
        (("--since", "5 March 2025"), 4),
        (("--during", "March 2025"), 10),
        (("--during", "2025"), 10),
        (("--on", "16/03/2025"), 4),
        (("--on", "2025-03-03", "--timezone", "Pacific/Honolulu"), 6),
        (("--match", "SUNDAY"), 2),
        (("--as-of", 3), 3),
    ],
)
def test_history_filters(run, filters, count):
    assert len(json.loads(run("history", *filters, "--json"))) == count


def test_dates_can_be_relative(run):
    assert texts(run("history", "--during", "last week", user="bob")) == ["A week ago"]
    assert texts(run("search", "week", "--until", "last week", user="bob")) == ["A week ago"]
    assert texts(run("history", "--until", "2 hours ago", user="bob")) == ["A week ago"]
    assert len(texts(run("history", "--during", "last 24 hours", user="bob"))) == 1


@pytest.mark.parametrize(
    "filters",
    [
        ("--since", "03/04/2025"),
        ("--since", "whenever"),
        ("--since", "yesterday 2pm"),
        ("--until", "9999-12-31"),
        ("--during", "2025-03-04T09:30"),
        ("--during", "before last week"),
        ("--since", "today", "--until", "2020"),
        ("--since", "today", "--during", "today"),
    ],
)
def test_a_date_that_cannot_be_read_is_refused(run, filters):
    with pytest.raises(InputError, match=filters[0]):
        run("history", *filters)


@pytest.mark.parametrize("command", [("history",), ("search", "train ticket on Sunday")])
def test_pages_follow_one_another(run, command):
    pages = [run(*command, "--limit", 2, "--page", page) for page in (1, 2)]
    assert texts("".join(pages)) == texts(run(*command, "--limit", 4))


def test_search_shows_the_turns_around_a_hit_whatever_the_filters(run):
    arguments = ("search", "leaving Sunday", "--role", "user", "--limit", 1, "-C", 1)
    assert [line.split("\t")[0] for line in run(*arguments).splitlines()] == [
        "context",
        "match",
        "context",
    ]
    [hit] = json.loads(run(*arguments, "--json"))
    assert [turn["text"] for turn in (*hit["before"], hit, *hit["after"])] == [
        "The direct train takes about six hours.",
        "I'll leave on Sunday, then.",
        "On Sunday it leaves at 08:10.",
    ]


def test_a_terminal_gets_highlights_and_pages(run, terminal):
    assert click.style("leaves", fg="yellow", bold=True) in run("search", "leaving")
    assert click.style("Sun", fg="yellow", bold=True) in run("history", "--match", "sun")
    first = run("history", user="\x1b[2Jeve")
    assert ("Line 49" in first, "Line 50" in first, "--page 2" in first) == (True, False, True)


def test_highlights_ignore_accents_and_need_no_spaces():
    line = "The café in 東京都 is open"
    assert [line[a:z] for a, z in like_words("the cafe 東京")(line)] == ["café", "東京"]


@pytest.mark.parametrize("in_terminal", [False, True])
def test_stored_text_sends_no_control_sequences(run, in_terminal, request):
    if in_terminal:
        request.getfixturevalue("terminal")
    output = run("users", user=None) + run("sessions", user="bob") + run("history", user="bob")
    output += run("search", "zebra", "-C", 1, user="bob") + run("history", "--json", user="bob")
    assert "\\x1b]0;title\\x07" in output
    assert re.sub(r"\x1b\[\d+m|[\n\t]", "", output).isprintable()


def test_sessions_users_and_stats(run):
    assert [(s["name"], s["title"]) for s in json.loads(run("sessions", "--json"))] == [
        ("trip", "Train to Kraków"),
        ("rent", "Rent"),
    ]
    assert run("users", user=None).splitlines()[0] == "ada\t10\t2\t2025-03-16 09:30Z"
    ada = json.loads(run("stats", "--json"))
    assert (ada["messages"], ada["sessions"], ada["preferences"], ada["pending"]) == (10, 2, 1, 0)
    assert run("stats", user=None).splitlines()[:2] == ["users\t3", "messages\t72"]


def test_sessions_fit_a_narrow_terminal(run, terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    assert "trip     6         2025-03-04 09:35Z  Train to ..." in run("sessions")


def test_an_unknown_user_is_pointed_out(run):
    assert "no user 'zoe'" in run("history", user="zoe")
    with pytest.raises(NotFoundError):
        run("stats", user="zoe")


def test_search_gives_an_overview_in_time_order(run):
    hits = json.loads(run("search", "", "--overview", "timeline", "--json"))
    assert len(hits) > 1 and all("coverage" in hit["signals"] for hit in hits)
    assert hits == sorted(hits, key=lambda hit: datetime.fromisoformat(hit["at"]))


def test_context_explains_any_message(run):
    user = "\x1b[2Jeve"
    id = json.loads(run("history", "--json", user=user))[30]["id"]
    output = run("context", "line", "--session", "new", "--budget", 90, "--explain", id, user=user)
    assert f"{id} is not in the prompt: the budget left recall" in output
    assert re.search(r"Rank \d+, from meaning", output)


def test_another_path_into_a_repository_is_told_the_stored_scope(tmp_path, monkeypatch):
    shop = tmp_path.resolve() / "shop"
    for folder in (".git", "src"):
        (shop / folder).mkdir(parents=True)
    monkeypatch.chdir(shop)
    with Memory(tmp_path / "memory.db") as memory:
        memory.user("ada", scope=str(shop)).add([said("We use pnpm.")])

    def search(scope):
        store = ["--db", str(tmp_path / "memory.db"), "--user", "ada"]
        return CliRunner().invoke(cli, ["search", "pnpm", *store, "--scope", scope]).stderr

    for scope in (f"{shop}/", f"{shop}/src", "."):
        assert search(scope).startswith("Nothing found.")
        assert f"--scope {shop}" in search(scope)
    assert search(str(shop)) == ""
    assert search("acme") == "Nothing found.\n"
