"""Several `Memory` objects share no state but their store, as on separate machines."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from corecall import InputError
from tests.fakes import called, corecall, replied, returned, said
from tests.servers import PASSWORD

NOW = datetime(2026, 3, 20, tzinfo=UTC)
WORDS = "otter ledger kiln harbour violin quartz meadow piston saffron glacier Zoë 東京"
QUESTIONS = ("Where was the otter?", "kiln and ledger last week", "What did Zoë say of 東京?")


def live(memory):
    """A history with ties in time and in score, late arrivals, edits, scopes and erasures."""
    rng, ada = random.Random(0), memory.user("ada")

    def line():
        return f"The {' '.join(rng.sample(WORDS.split(), 4))} was seen {rng.randrange(9)} times."

    memory.user("bob").add(said("The otter is Bob's."))
    ada.prefer("language", "TypeScript")
    ada.correct("Use snake_case, never camelCase.")
    ada.add_task("Ship the importer")
    for day in rng.sample(range(1, 16), 15):
        messages = [speaker(line()) for _ in range(6) for speaker in (said, replied)]
        ids = ada.add(messages, session=f"week {day // 7}", at=NOW - timedelta(days=day))
    ada.add([said("I prefer short answers. \0\ud800 otter"), replied("Noted.")], at=NOW)
    ada.add([said("otter?"), called("a"), returned("a", line())], session="week 0", at=NOW)
    ada.in_scope("work").add(said("The otter is confidential."), at=NOW)
    ada.forget(ids[3])
    memory.flush()


def prompts(memory):
    ada = memory.user("ada")
    return [
        ada.context(question, budget=budget, session=session, now=NOW).messages
        for question in QUESTIONS
        for budget in (400, 1500)
        for session in ("new", "week 0")
    ]


def test_the_same_history_gives_the_same_prompts(tmp_path, postgres_url, open_memory):
    sqlite, postgres = (
        open_memory(location, background=False) for location in (tmp_path / "m.db", postgres_url)
    )
    live(sqlite)
    live(postgres)
    expected = prompts(sqlite)
    assert all("was seen" in str(prompt) and "snake_case" in str(prompt) for prompt in expected)
    assert prompts(postgres) == expected


def test_a_worker_sees_anothers_writes_and_erasures_at_once(location, open_memory):
    one, other = (open_memory(location).user("ada") for _ in range(2))

    def prompt():
        return other.context("Where is the otter?", session="new").text

    for _ in range(2):  # The second time, the user is one that was erased and has come back.
        [river] = one.add(said("The otter is in the river."))
        assert "river" in prompt()
        one.add(said("The otter moved to the lake."))
        one.prefer("tone", "dry")
        assert all(word in prompt() for word in ("river", "lake", "dry"))
        one.forget(river)
        assert "river" not in prompt() and "lake" in prompt()
        one.erase()
        assert "lake" not in prompt() and "dry" not in prompt()
        assert other.search("otter") == other.history() == []


def test_no_index_skips_a_write_that_commits_late(postgres_url, open_memory):
    slow, quick = (open_memory(postgres_url, background=False) for _ in range(2))
    ada = quick.user("ada")
    ada.add(said("Good morning."))
    store = slow._engine.store
    store.on_commit = lambda *_: None  # As if it died just after its commit.
    with store.database.transaction():
        slow.user("ada").add(said("The otter is late."))
        quick.user("bob").add(said("This began later, and was indexed first."))
        assert "otter" not in str([hit.text for hit in ada.search("otter")])
    assert ada.search("otter", by="keywords")[0].text == "The otter is late."
    quick.flush()
    assert ada.search("otter late", by="vectors")[0].text == "The otter is late."


def test_the_copy_command_goes_there_and_back(tmp_path, postgres_url, open_memory):
    first, last = tmp_path / "first.db", tmp_path / "last.db"
    original = open_memory(first, background=False)
    live(original)
    events = sum(original.user(id).version for id in original.users())
    assert "Copied and verified" in corecall("copy", first, postgres_url).stdout
    back = corecall("copy", postgres_url, last, "--json")
    assert json.loads(back.stdout) == {"users": 2, "events": events}
    for location in (postgres_url, last):
        copied = open_memory(location, background=False)
        assert copied.user("ada").log() == original.user("ada").log()
        assert prompts(copied) == prompts(original)
    again = corecall("copy", first, postgres_url)
    assert again.returncode == 1 and "holds data" in again.stderr


def test_copying_a_missing_store_creates_nothing(tmp_path):
    done = corecall("copy", tmp_path / "typo.db", tmp_path / "new.db")
    assert done.returncode == 1 and "no store" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("scheme", ["postgresql://", "postgresql+psycopg://"])
def test_a_wrong_url_is_one_line_without_the_password(postgres_url, scheme):
    url = postgres_url.replace(PASSWORD, "shut-sesame").replace("postgresql://", scheme)
    done = corecall("state", "--db", url, "--user", "ada")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and line.startswith("Error: Cannot") and "sesame" not in line


@pytest.mark.parametrize(
    "url", ["postgresql://me:shut@sesame@127.0.0.1/db", "postgresql://127.0.0.1/?password=sesame"]
)
def test_a_url_in_the_wrong_place_is_quoted_without_its_password(url):
    done = corecall("copy", "from.db", "to.db", url)
    assert "***" in done.stderr and "127.0.0.1" in done.stderr and "sesame" not in done.stderr


@pytest.mark.parametrize(
    "address",
    [
        " postgresql://me:sesame@127.0.0.1/db",
        '"postgresql://me:sesame@127.0.0.1/db"',
        "jdbc:postgresql://127.0.0.1/db?password=sesame",
        "host=127.0.0.1 password=sesame",
        "me:sesame@127.0.0.1/db",
    ],
)
def test_nearly_a_url_does_not_become_a_file(address, open_memory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Write it as postgresql://") as caught:
        open_memory(address)
    assert "sesame" not in str(caught.value)
    assert not list(tmp_path.iterdir())
