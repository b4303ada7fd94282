import json
from xml.etree import ElementTree

import pytest

from corecall import InputError, NotFoundError
from corecall.bench import replay
from tests.fakes import called, replied, returned, said


def chat(user, turns, **where):
    for n in range(turns):
        user.add([said(f"Where is crate {n}?"), replied(f"Crate {n} is in bay {n * 7}.")], **where)


def test_a_replay_changes_nothing(memory, user):
    chat(user, 12)
    user.add([said("Look it up."), called("c1"), returned("c1", "Bay 9"), replied("Bay 9.")])
    memory.flush()
    before = user.log()
    report = replay(memory, budgets=[5, 60, 2000], cache=False)
    assert (user.log(), memory.users()) == (before, ["ada"])

    none, small, large = report.rows
    assert (report.turns, none.overflows, none.tokens, small.overflows) == (13, 13, None, 0)
    assert small.tokens <= 60 < large.tokens
    assert small.top_hits_proxy.value < large.top_hits_proxy.value == 1
    assert small.cacheable < 0.6 < large.cacheable < 1
    assert -0.1 < large.saving < 0  # It sends the whole history, and the date.
    assert small.saving > 0.5
    assert "proxy" in report.table() and json.loads(report.json())["turns"] == 13
    assert ElementTree.fromstring(report.svg()).find("{*}polyline") is not None


def test_a_turn_sees_only_what_was_said_before_it(local_memory):
    ada = local_memory.user("ada")
    ada.add(replied("The crate is in bay 4."), session="later", at="2026-02-01")
    ada.add(said("Where is the crate?"), session="earlier", at="2026-01-01")
    ada.correct("Be brief. " * 100)
    [row] = replay(local_memory, budgets=[100], cache=False).rows
    assert (row.top_hits_proxy, row.overflows, row.cacheable) == (None, 0, 0)
    assert row.tokens < 15


def test_pinned_state_counts_from_when_it_was_set(local_memory):
    ada = local_memory.user("ada")
    chat(ada, 1)
    task = ada.add_task("Move the crates")
    task.constrain("Lift with care. " * 40)
    task.finish()
    task.update(status="active")
    ada.prefer("unit", "metres")
    chat(ada, 2)
    assert replay(local_memory, budgets=[100], cache=False).rows[0].overflows == 2


def test_a_turn_sees_pinned_state_as_it_was_then(local_memory):
    ada, long = local_memory.user("ada"), "with great care " * 40

    def overflows():
        chat(ada, 1)
        return replay(local_memory, budgets=[100], cache=False).rows[0].overflows

    ada.prefer("pace", "slow")
    assert overflows() == 0
    ada.prefer("pace", long)
    assert overflows() == 1
    ada.remove("pace")
    task = ada.add_task("Move the crates")
    assert overflows() == 1
    task.constrain(long)
    assert overflows() == 2
    task.lift(long)
    assert overflows() == 2
    task.constrain(long)
    task.finish()
    assert overflows() == 2
    ada.remove(task.id)
    ada.forget(ada.correct(long))
    assert overflows() == 2


def test_what_was_edited_away_or_forgotten_is_not_replayed(local_memory):
    ada = local_memory.user("ada")
    ada.sync([said("Hello."), replied("Hi."), said("Where is crate 1?")])
    ada.sync([said("Hello."), replied("Hi."), said("Where is crate 2?")])
    ada.forget(*ada.add(said("Where is the safe?")))
    assert replay(local_memory, budgets=[100], cache=False).turns == 2


def test_users_with_the_same_ids_are_each_measured(local_memory):
    local_memory.user("ada").add(said("Hello."), ids=["1"])
    local_memory.user("bob").add(said("Hello. " * 200), ids=["1"])
    assert replay(local_memory, budgets=[100], cache=False).rows[0].overflows == 1


def test_images_count_in_the_full_history_too(local_memory):
    photo = {"type": "image_url", "image_url": {"url": "https://example.com/crate.png"}}
    ada = local_memory.user("ada")
    ada.add([said([{"type": "text", "text": "This crate."}, photo]), replied("I see it.")])
    chat(ada, 3)
    [row] = replay(local_memory, budgets=[4000], cache=False).rows
    assert row.saving == pytest.approx(0, abs=0.02)
    # The photo follows the date in the first prompt, so only the last two of the four reuse it.
    assert row.cacheable == pytest.approx(0.5, abs=0.05)


def test_every_user_and_scope_is_replayed_apart(local_memory):
    local_memory.user("ada", scope="work").add(said("The crate is in bay 4."))
    local_memory.user("ada", scope="home").add(said("Where is the crate?"))
    local_memory.user("bob").add(said("Where is the crate?"))
    report = replay(local_memory, budgets=[100], cache=False)
    assert (report.users, report.turns, report.rows[0].top_hits_proxy) == (2, 3, None)
    assert replay(local_memory, user="ada", limit=1, budgets=[100], cache=False).turns == 1


def test_a_replay_resumes_and_keeps_no_vectors_unasked(local_memory, tmp_path, monkeypatch):
    monkeypatch.setattr("corecall.bench.cache.user_cache_path", lambda name: tmp_path / "cache")
    for name in ("ada", "bob"):
        chat(local_memory.user(name), 3)

    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        replay(local_memory, budgets=[100], progress=stop)
    seen = []
    assert replay(local_memory, budgets=[100], progress=lambda *at: seen.append(at)).turns == 6
    assert (seen[0], seen[-1]) == ((6, 12), (12, 12))
    assert list((tmp_path / "cache" / "bench").iterdir()) == []
    replay(local_memory, budgets=[100], cache=tmp_path / "chosen")
    assert len(list((tmp_path / "chosen").glob("*.npz"))) == 2


def test_nothing_to_replay_is_an_error(local_memory):
    with pytest.raises(InputError, match="no user's message"):
        replay(local_memory, cache=False)
    with pytest.raises(NotFoundError, match="nobody"):
        replay(local_memory, user="nobody", cache=False)
