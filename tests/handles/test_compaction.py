from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from corecall import CorecallWarning, InputError, NotFoundError
from corecall.handles import compaction
from corecall.handles.compaction import CompactionReport, Merge, compact
from tests.compression.sessions import chatter
from tests.fakes import ToyEmbedder

MONTH = timedelta(days=30)


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def test_nothing_is_erased_unless_asked(memory, user):
    user.add(said("The vault is in Zanzibar."), at=ago(900))
    assert memory.compact() == CompactionReport(dry_run=False)
    assert len(user.history()) == 1


def test_summaries_left_by_a_dead_process_are_written(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db", background=False)
    memory._engine.store.on_commit = lambda *_: None
    for name in ("ada", "bob"):
        memory.user(name).add(said(*chatter(70)))
    assert memory.compact(dry_run=True).summaries_written == 10
    assert memory.compact(user="ada").summaries_written == 5
    assert memory.compact().summaries_written == 5
    assert memory.compact(dry_run=True).summaries_written == 0


def test_duplicate_knowledge_is_merged_with_its_sources(memory):
    world = memory.world
    world.set("refunds", "Refunds take 14 days.", source="wiki")
    world.set("express", "Refunds take 4 days.")
    world.set("policy", "refunds take 14 days", source="handbook")
    before = world.version
    assert memory.compact().merged == [Merge("policy", ("refunds",), None)]
    assert [entry.key for entry in world.entries()] == ["express", "policy"]
    assert world.get("policy").source == "handbook; wiki"
    assert len(world.search("refunds")) == 2
    assert world.as_of(before).get("refunds").source == "wiki"


def test_an_entry_changed_during_the_merge_is_left_alone(local_memory, monkeypatch):
    world, find = local_memory.world, compaction.duplicates
    for key in ("first", "second"):
        world.set(key, "Refunds take 14 days.")

    def find_then_change(entries):
        groups = find(entries)
        world.set("second", "Refunds take 7 days.")
        return groups

    monkeypatch.setattr(compaction, "duplicates", find_then_change)
    assert local_memory.compact().merged == []
    assert len(world.entries()) == 2


def test_only_expired_session_state_is_pruned(memory, user):
    user.session("s").set("cart", [1])
    user.session("s").set("plan", "keep", ttl=timedelta(days=1))
    assert memory.compact().entries_pruned == 0
    later = datetime.now(UTC) + timedelta(hours=2)
    assert compact(memory._engine, now=later).entries_pruned == 1
    assert [note.key for note in user.session("s").entries()] == ["plan"]


def test_retention_spares_core_state_recent_messages_and_other_users(memory, user, monkeypatch):
    monkeypatch.setattr(compaction, "_BATCH", 30)
    user.add(said("I can't eat gluten.", "No, my name is spelled Zoë."), session="s", at=ago(40))
    user.add(said(*chatter(68)), session="s", at=ago(40), capture=False)
    user.add(said(*chatter(100, 500)), session="s", at=ago(2), capture=False)
    user.prefer("seat", "aisle")
    user.correct("Never book a red-eye.")
    memory.user("bob").add(said("An old remark."), at=ago(40))
    memory.flush()
    state = user.state()
    assert len(state.preferences) + len(state.corrections) == 4

    assert memory.compact(user="ada", retention=MONTH).messages_erased == 70
    assert (user.state().preferences, user.state().corrections) == (
        state.preferences,
        state.corrections,
    )
    assert [message.text for message in user.history()] == chatter(100, 500)
    summary = user.summarize("s", budget=5000)
    assert all(f"build {number}." in summary for number in range(500, 600))
    assert not any(f"build {number}." in summary for number in range(68))
    assert len(memory.user("bob").history()) == 1
    assert memory.verify() == []


def test_retention_drops_finished_tasks_and_keeps_open_ones(memory, user):
    done, reopened, _ = (user.add_task(title) for title in ("Done", "Reopened", "Open"))
    done.finish()
    reopened.finish()
    reopened.update(status="active")
    user.session("s").set("lasting", 1, ttl=timedelta(days=90))
    assert memory.compact(retention=MONTH).erased == 0
    report = compact(memory._engine, retention=MONTH, now=ago(-31))
    assert (report.tasks_erased, report.erased) == (1, 1)
    assert sorted(task.title for task in user.tasks()) == ["Open", "Reopened"]


def test_what_retention_drops_leaves_the_files(local_memory, tmp_path):
    user = local_memory.user("ada")
    opening = [*said("Where shall we meet?"), {"role": "assistant", "content": "You choose."}]
    user.sync([*opening, *said("In Xylophonia.")], session="edited")
    user.sync([*opening, *said("In Quagmirestan.")], session="edited")
    assert len(user.history()) == 3
    user.add(
        said(*[f"Meet in Zanzibar, room {n}." for n in range(48)]), session="Krakatoa", at=ago(9)
    )
    user.add(said(*chatter(40)), session="Krakatoa")
    user.session("s").set("otp", "Wolpertinger")
    task = user.add_task("Visit Timbuktu")
    task.result("Saw Ouagadougou")
    task.finish()
    local_memory.compact(retention=timedelta(days=5))
    report = compact(local_memory._engine, retention=MONTH, now=ago(-31))
    assert (report.tasks_erased, report.entries_erased, report.cleared) == (1, 1, True)
    held = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    words = "Xylophonia Quagmirestan Zanzibar Krakatoa Wolpertinger Timbuktu Ouagadougou"
    assert [word for word in words.split() if word.encode() in held] == []


def test_a_dry_run_reports_the_same_and_changes_nothing(memory, user):
    user.add(said("Old news."), at=ago(40))
    user.add_task("Done").finish()
    user.session("s").set("cart", [1])
    for key in ("first", "second"):
        memory.world.set(key, "Refunds take 14 days.")
    memory.flush()
    versions, options = (user.version, memory.world.version), {"retention": MONTH, "now": ago(-31)}
    planned = compact(memory._engine, dry_run=True, **options)
    assert (user.version, memory.world.version) == versions
    assert (planned.erased, planned.entries_pruned, len(planned.merged)) == (3, 1, 1)
    assert compact(memory._engine, **options) == replace(planned, dry_run=False)
    assert compact(memory._engine, **options) == CompactionReport(dry_run=False)


@pytest.mark.parametrize("retention", [30, "30d", timedelta(), -MONTH, timedelta.max])
def test_a_bad_retention_is_refused(local_memory, retention):
    with pytest.raises(InputError, match=r"timedelta\(days=30\)"):
        local_memory.compact(retention=retention)


def test_a_mistyped_user_is_an_error_and_not_the_whole_store(local_memory):
    with pytest.raises(NotFoundError, match="no user 'adda'"):
        local_memory.compact(user="adda", retention=MONTH)
    with pytest.raises(InputError, match="user id"):
        local_memory.compact(user="", retention=MONTH)


def test_retention_goes_on_when_the_embedder_is_broken(open_memory, tmp_path):
    memory = open_memory(tmp_path / "memory.db", embedder=(embedder := ToyEmbedder()))
    embedder.embed = lambda texts, query: [[float("nan")]] * len(texts)
    with pytest.warns(CorecallWarning, match="NaN"):
        memory.user("ada").add(said("The vault is in Zanzibar."), at=ago(900))
        assert memory.compact(retention=MONTH).messages_erased == 1
    assert memory.user("ada").history() == []
