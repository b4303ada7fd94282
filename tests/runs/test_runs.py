import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, SecretStr, create_model

from corecall.errors import ConflictError, InputError, NotFoundError
from corecall.handles.owner import stream_of
from corecall.runs import Run, list_runs
from corecall.runs.log import SNAPSHOT_STEPS
from tests.counting_run import Ask, Heard, Say, Tally, counting, echo, tally


def words(count):
    return [f"w{n}" for n in range(count)]


def started(owner, asked, **options):
    run = counting(owner, **options)
    assert run.start(Ask(words=list(asked)))
    return run


def unused(effect, key):
    raise AssertionError("No effect should run.")


@contextmanager
def worker(location):
    command = [sys.executable, "-m", "tests.counting_run", location, "ada"]
    pipe, root = subprocess.PIPE, Path(__file__).parents[2]
    with subprocess.Popen(
        command, cwd=root, stdin=pipe, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_effects_run_in_order_and_their_results_come_back_as_events(memory, user):
    for owner in (user, memory.world):
        run = started(owner, "abc")
        assert (run.status().status, len(run.status().pending)) == ("working", 3)
        assert run.drive(limit=1).seen == ["a"]
        assert run.drive().seen == ["a", "b", "c"]
        assert (run.status().status, run.status().step) == ("idle", 4)
        assert run.send(Heard(word="d")).seen == list("abcd")
    assert memory.verify() == []


def test_starting_again_changes_nothing(user):
    started(user, "a").drive()
    again = counting(user, say=unused)
    assert not again.start(Ask(words=["b"]))
    assert again.drive().seen == ["a"]


def test_a_handler_may_return_no_event(user):
    run = started(user, "ab", say=lambda effect, key: None)
    assert run.drive() == Tally()
    assert (run.status().step, run.status().pending) == (3, ())


def test_runs_are_kept_apart_by_owner_scope_and_name(memory, user):
    owners = [user, memory.user("bob"), memory.user("ada", scope="work"), memory.world]
    for owner, word in zip(owners, "abcd", strict=True):
        started(owner, word).drive()
    started(user, "e", name="other")
    assert [counting(owner).state().seen for owner in owners] == [["a"], ["b"], ["c"], ["d"]]
    assert [(r.name, r.status) for r in list_runs(user)] == [
        ("count", "idle"),
        ("other", "working"),
    ]
    assert [len(list_runs(owner)) for owner in owners[1:]] == [1, 1, 1]


def test_replay_gives_every_past_state_and_runs_no_effect(user):
    asked = words(SNAPSHOT_STEPS + 5)
    started(user, asked).drive()
    run, version = counting(user, say=unused), user.version
    assert run.replay(0) == Tally()
    for step in range(1, len(asked) + 2):
        assert run.replay(step).seen == asked[: step - 1]
    assert user.version == version
    with pytest.raises(NotFoundError, match="no step 57; the latest is 56"):
        run.replay(57)
    with pytest.raises(InputError, match="whole number"):
        run.replay(-1)


def test_resuming_reduces_only_the_steps_since_the_last_snapshot(user):
    asked, reduced = words(2 * SNAPSHOT_STEPS + 4), []
    started(user, asked).drive(limit=len(asked) - 2)

    def watched(state, event):
        reduced.append(event)
        return tally(state, event)

    assert counting(user, reducer=watched).drive().seen == asked
    assert len(reduced) == 3 + 2


def test_a_handle_on_the_past_or_in_a_batch_reads_but_runs_no_effect(user):
    run = started(user, "ab")
    run.drive(limit=1)
    past = counting(user.as_of(user.version), say=unused)
    with user.batch(user.version, agent="planner") as batch:
        for handle in (past, counting(batch, say=unused)):
            for call in (handle.drive, handle.pause):
                with pytest.raises(InputError, match=r"cannot write|part of a batch"):
                    call()
    run.drive()
    assert past.state().seen == ["a"]


def test_a_handler_can_use_the_memory(user):
    def say(effect, key):
        user.add({"role": "assistant", "content": effect.word}, ids=[key])
        return Heard(word=user.history()[-1].text)

    assert started(user, "ab", say=say).drive().seen == ["a", "b"]


def test_a_pause_lets_the_effect_under_way_finish(user):
    def say(effect, key):
        counting(user).pause()
        return echo(effect, key)

    assert started(user, "abc", say=say).drive().seen == ["a"]
    run = counting(user)
    run.send(Ask(words=["d"]))
    assert (run.drive().seen, run.status().status) == (["a"], "paused")
    run.resume()
    assert run.drive().seen == list("abcd")


def test_a_failed_effect_is_tried_again_with_its_key(user):
    keys = []

    def flaky(effect, key):
        keys.append(key)
        if len(keys) == 1:
            effect.word = "spoilt"
            raise TimeoutError
        return echo(effect, key)

    run = started(user, "aa", say=flaky)
    with pytest.raises(TimeoutError, match="still pending"):
        run.drive()
    assert run.drive().seen == ["a", "a"]
    assert keys[0] == keys[1] != keys[2]


def test_new_code_does_not_change_a_pending_effect(user):
    started(user, "a")
    run = counting(user, reducer=lambda state, event: (tally(state, event)[0], []))
    assert run.drive().seen == ["a"]


def test_a_run_killed_mid_effect_finishes_in_another_process(location, memory, user):
    run = started(user, "abc", say=unused)
    with worker(location) as first:
        print(file=first.stdin, flush=True)
        _, interrupted = first.stdout.readline(), first.stdout.readline()
        with pytest.raises(ConflictError, match="Another worker is driving"):
            run.drive()
    assert first.returncode != 0
    assert run.state().seen == ["a"]

    with worker(location) as second:
        said, errors = second.communicate("\n\n")
    assert second.returncode == 0, errors
    assert said.startswith(interrupted)
    assert said.split()[::2] == ["b", "c"]
    assert run.state().seen == ["a", "b", "c"]
    assert memory.verify() == []


def test_workers_that_race_do_each_effect_once_and_leave_none_behind(user):
    busy, said, asked = [], [], words(40)

    def say(effect, key):
        busy.append(key)
        counting(user).status()  # Gives other threads a turn.
        assert busy == [key]
        said.append(effect.word)
        busy.clear()
        return echo(effect, key)

    def ask(word):
        run = counting(user, say=say)
        run.start(Ask())
        run.send(Ask(words=[word]))
        with suppress(ConflictError):
            run.drive()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, asked))
    assert sorted(said) == sorted(asked)
    assert counting(user).state().seen == said
    assert counting(user).status().step == 1 + 2 * len(asked)


def test_an_event_sent_as_the_driver_lets_go_is_not_stranded(user, monkeypatch):
    database, late = stream_of(user).engine.store.database, [Ask(words=["late"])]
    run, claim, driver = started(user, "a"), database.claim, threading.current_thread()

    @contextmanager
    def slow_to_release(name):
        with claim(name) as mine:
            yield mine
            if late and threading.current_thread() is driver:  # Background work makes claims too.
                counting(user).send(late.pop())

    monkeypatch.setattr(database, "claim", slow_to_release)
    assert run.drive().seen == ["a", "late"]


def test_a_worker_that_lost_its_lock_does_not_log_a_second_result(user, monkeypatch):
    def overtaken(effect, key):
        counting(user).drive()
        return Heard(word="second")

    monkeypatch.setattr(
        stream_of(user).engine.store.database, "claim", lambda name: nullcontext(True)
    )
    assert started(user, "a", say=overtaken).drive().seen == ["a"]


def test_a_driver_in_flight_does_not_bring_an_erased_user_back(memory, user):
    def say(effect, key):
        user.erase()
        return echo(effect, key)

    run = started(user, "ab", say=say)
    with pytest.raises(NotFoundError, match="was erased"):
        run.drive()
    with pytest.raises(NotFoundError, match="no run named 'count'"):
        run.send(Ask())
    assert memory.users() == []


def test_a_driver_in_flight_leaves_a_new_run_of_the_same_name_alone(user):
    def say(effect, key):
        counting(user).forget()
        started(user, "z")
        return echo(effect, key)

    run = started(user, "a", say=say)
    with pytest.raises(NotFoundError, match="was erased"):
        run.drive()
    assert counting(user).drive().seen == run.state().seen == ["z"]


@pytest.mark.parametrize("whole_user", [True, False])
def test_an_erased_run_leaves_no_bytes(local_memory, tmp_path, whole_user):
    memory, user = local_memory, local_memory.user("ada")

    def stored():
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        return b"".join(bytes(path) + path.read_bytes() for path in files)

    run = started(user, ["quokka"] * SNAPSHOT_STEPS, name="wombat")
    run.drive()
    run.pause()
    other = started(memory.user("bob"), ["numbat"])
    assert b"quokka" in stored()
    assert b"wombat" in stored()
    user.erase() if whole_user else run.forget()
    assert b"quokka" not in stored()
    assert b"wombat" not in stored()
    assert list_runs(user) == []
    assert other.drive().seen == ["numbat"]
    assert memory.verify() == []


def spoil_then_raise(state, event):
    state.seen.append("spoilt")
    raise KeyError("oops")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (spoil_then_raise, r"reducer raised KeyError\('oops'\) on Heard, at step \d of the run"),
        (lambda state, event: None, "must return the state and a list"),
        (lambda state, event: (state, Say(word="a")), "must return the state and a list"),
        (lambda state, event: (event, []), "no state of type Heard"),
        (lambda state, event: (state, [event]), "no effect of type Heard: `handlers` gives Say"),
        (lambda state, event: (state.model_copy(update={"seen": 3}), []), "does not fit Tally"),
    ],
)
def test_a_bad_reducer_leaves_the_log_as_it_was(memory, user, bad, message):
    def reducer(state, event):
        return (bad if isinstance(event, Heard) else tally)(state, event)

    with pytest.raises(InputError, match=message):
        counting(user, reducer=reducer).start(Heard(word="x"))
    assert memory.users() == []

    run = started(user, "a", reducer=reducer)
    version = user.version
    for call in (run.drive, lambda: run.send(Heard(word="x"))):
        with pytest.raises(InputError, match=message):
            call()
    assert (user.version, run.state()) == (version, Tally())
    assert counting(user).drive().seen == ["a"]


class Loose(BaseModel):
    value: Any = None
    secret: SecretStr | None = None
    number: float = 0


def keeping(owner, model):
    """A run whose state is its last event."""

    def keep(state, event):
        return event, []

    return Run(
        owner, "keep\0\ud800", initial=model, reducer=keep, events=[type(model)], handlers={}
    )


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (Loose(value=object()), "is not JSON"),
        (Loose(number=float("nan")), "is not JSON"),
        (Loose(value=(1, 2)), "value would change"),
        (Loose(secret="hunter2"), "secret would change"),
        (Loose(value="x" * 9_000_000), "over the limit"),
        ({"value": 1}, "no event of type dict"),
        (Ask(), "no event of type Ask: `events` gives Loose"),
    ],
)
def test_an_event_that_the_log_cannot_keep_is_refused(local_memory, event, message):
    run = keeping(local_memory.world, Loose())
    run.start(Loose())
    with pytest.raises(InputError, match=message):
        run.send(event)
    assert run.status().step == 1


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    at: datetime
    pair: tuple[int, Say]
    given_name: str | None = Field("default", alias="givenName")


@pytest.mark.parametrize(
    "model",
    [
        Loose(value={"text": "\0 \ud800 <|endoftext|>", "none": None}),
        Strict(at=datetime(2026, 3, 14, tzinfo=UTC), pair=(1, Say(word="a")), givenName=None),
        RootModel[list[int]]([1, 2]),
    ],
)
def test_models_come_back_as_they_went_in(user, model):
    keeping(user, model).start(model)
    assert keeping(user, model).state() == model


def test_a_handler_that_returns_no_known_event_leaves_its_effect_pending(user):
    run = started(user, "a", say=lambda effect, key: "a")
    with pytest.raises(InputError, match="no event of type str"):
        run.drive()
    assert len(run.status().pending) == 1


def test_a_class_that_no_longer_fits_the_log_is_explained(user):
    keeping(user, Loose()).start(Loose())
    changed = create_model("Loose", added=(int, ...))
    with pytest.raises(InputError, match=r"added: Field required.*defaults"):
        keeping(user, changed(added=1)).state()


def test_an_unknown_run_is_an_error_and_creates_nothing(memory, user):
    run = counting(user)
    for call in (run.drive, run.state, run.status, run.pause, run.resume, run.forget):
        with pytest.raises(NotFoundError, match="no run named 'count'"):
            call()
    assert memory.users() == []


async def waits(effect, key): ...


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"owner": "ada"}, "must be memory.user"),
        ({"name": " "}, "non-empty string"),
        ({"initial": Tally}, "pydantic instance"),
        ({"reducer": None}, "plain functions"),
        ({"events": Ask}, "list of classes"),
        ({"events": [dict]}, "needs pydantic classes"),
        ({"events": [Ask, create_model("Ask")]}, "Two event classes are named Ask"),
        ({"handlers": [echo]}, "must be a dict"),
        ({"handlers": {Say: waits}}, "asyncio.run"),
    ],
)
def test_a_bad_definition_is_refused(local_memory, change, message):
    good = {"name": "n", "initial": Tally(), "reducer": tally, "events": [Ask], "handlers": {}}
    with pytest.raises(InputError, match=message):
        Run(**good | {"owner": local_memory.world} | change)
