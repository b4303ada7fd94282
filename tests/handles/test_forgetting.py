"""What goes with a statement. The records are written directly, whatever capture would find."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from corecall import NotFoundError
from corecall.aio import AsyncUser
from corecall.handles.owner import stream_of
from corecall.memory.changes import statements, undo, withholding
from corecall.memory.records.base import Item, Message
from corecall.memory.records.tasks import Task
from corecall.memory.store import MODEL
from tests.fakes import replied, said


def captured(user, text, model=Item, *, source=None, **fields):
    [source] = [source] if source else user.add(said("Something."), capture=False)
    words = {"title": text} if model is Task else {"text": text, "type": "fact"}
    at = user.history()[-1].at
    return model(at=at, origin="captured", sources=(source,), **words, **fields)


def store(user, statement):
    with stream_of(user).write() as draft:
        return draft.put(statement, "captured")


def change(user, rule, statement, *others, **named):
    with stream_of(user).write() as draft:
        return rule(draft, draft.get(type(statement), statement.id), *others, **named)


def logged(user):
    return repr([event.payload for event in user.log()])


STATES = {
    "current": lambda user, held: None,
    "pinned": lambda user, held: user.pin(held.id),
    "edited": lambda user, held: user.edit(held.id, "The zeppelin, reworded"),
    "removed": lambda user, held: user.remove(held.id),
}


@pytest.mark.parametrize("model", [Item, Task])
@pytest.mark.parametrize("state", STATES)
def test_a_statement_takes_every_repeat(local_memory, model, state):
    user = local_memory.user("ada")
    other = store(user, captured(user, "A tram", model))
    change(user, statements.repeat, other, captured(user, "That tram again", model))
    held = store(user, captured(user, "A zeppelin", model))
    for _ in range(statements.MAX_SOURCES + 2):
        change(user, statements.repeat, held, captured(user, "That airship again", model))
    STATES[state](user, held)
    user.forget(held.id)
    assert "zeppelin" not in logged(user) and "airship" not in logged(user)
    assert "That tram again" in logged(user)


@pytest.mark.parametrize("model", [Item, Task])
def test_repeats_that_format_1_did_not_link_are_found_by_their_words(user, model):
    held = {
        word: store(user, captured(user, f"Sell my {word}", model)) for word in ("oboe", "tram")
    }
    for word in held:
        again = captured(user, f"Do sell my {word}", model)
        with stream_of(user).write() as draft:
            draft.remove(draft.put(again, "captured"), "merged")
    user.forget(held["oboe"].id)
    assert "oboe" not in logged(user) and "Do sell my tram" in logged(user)


def test_a_statement_takes_its_earlier_values_and_leaves_the_later(user):
    values = [store(user, captured(user, city)) for city in ("Oslo", "Lima", "Pune", "York")]
    change(user, statements.repeat, values[0], captured(user, "Oslo still"))
    for earlier, later in pairwise(values):
        change(user, statements.supersede, earlier, by=later)
    user.forget(values[2].id)
    assert not [city for city in ("Oslo", "Lima", "Pune") if city in logged(user)]
    assert [fact.text for fact in user.state().facts] == ["York"]


def test_an_earlier_value_that_holds_again_stays(user):
    earlier, later = (store(user, captured(user, city)) for city in ("Oslo", "Lima"))
    change(user, statements.supersede, earlier, by=later)
    user.remove(later.id)
    user.forget(later.id)
    assert [fact.text for fact in user.state().facts] == ["Oslo"]


def test_a_thread_closes_over_a_forgotten_statement(user):
    first, middle, last = (store(user, captured(user, city)) for city in ("Oslo", "Lima", "Pune"))
    change(user, statements.link, first, later=middle)
    change(user, statements.link, middle, later=last)
    user.forget(middle.id)
    assert [(f.text, f.followed_by) for f in user.state().facts] == [
        ("Oslo", (last.id,)),
        ("Pune", ()),
    ]


def test_a_possible_statement_goes_with_its_message(user):
    possible = store(user, captured(user, "Perhaps a zeppelin", sure=False))
    user.forget(*possible.sources)
    assert "zeppelin" not in logged(user)


@pytest.mark.parametrize("edited", [False, True])
def test_a_statement_stops_quoting_a_forgotten_one(user, edited):
    first = store(user, captured(user, "I own a zeppelin."))
    second = store(user, captured(user, "It is blue.", source=first.sources[0], before=first.text))
    if edited:  # Only its past version has the quotation then.
        user.edit(second.id, "It is blue.")
    user.forget(first.id)
    assert "zeppelin" not in logged(user)
    assert [fact.text for fact in user.state().facts] == ["It is blue."]


@pytest.mark.parametrize("end", ["finished", "removed", "retracted"])
def test_a_task_takes_its_parts_however_it_ended(user, end):
    asked = user.sync([said("Hi"), replied("Hello"), said("One more thing.")])[-1]
    task = user.task(store(user, captured(user, "Renew", Task, source=asked)).id)
    task.result("The registrar is Gandi.")
    if end == "retracted":
        user.sync([said("Hi"), replied("Hello"), said("Nothing more.")])
        assert user.search("Gandi", by="keywords") == []
    else:
        task.finish() if end == "finished" else user.remove(task.id)
    user.forget(task.id)
    assert "Gandi" not in logged(user)


def test_a_dry_run_lists_all_that_goes_and_erases_nothing(memory, user):
    [id] = user.add(said("Hello"), session="s", metadata={"title": "Plans"}, capture=False)
    user.add([replied(f"Crate {n} left on day {n}.") for n in range(70)], session="s")
    user.edit(store(user, captured(user, "I row.", source=id)).id, "I scull.")
    user.task(store(user, captured(user, "Book it", Task, source=id)).id).result("Booked")
    memory.flush()
    before = user.log()

    losses = user.forget(id, dry_run=True)
    assert [(x.kind, x.text, x.cause, x.pinned) for x in losses if x.kind != "summary"] == [
        ("message", "Hello", "named", False),
        ("title", "Plans", "part", False),
        ("fact", "I scull.", "captured", True),
        ("fact", "I row.", "earlier value", False),
        ("task", "Book it", "captured", False),
        ("result", "Booked", "part", False),
    ]
    assert asyncio.run(AsyncUser(user).forget(id, dry_run=True)) == losses
    assert {x.id for x in losses} < {x.id for x in user.session("s").forget(dry_run=True)}
    assert user.log() == before

    user.forget(id)
    erased = {old.subject for old, new in zip(before, user.log(), strict=False) if old != new}
    assert erased == {loss.id for loss in losses} and "summary" in {loss.kind for loss in losses}
    with pytest.raises(NotFoundError):
        user.forget("nothing", dry_run=True)


def test_an_earlier_value_is_found_past_one_that_was_forgotten(user):
    first, middle, last = (store(user, captured(user, city)) for city in ("Oslo", "Lima", "Pune"))
    change(user, statements.supersede, first, by=middle)
    change(user, statements.supersede, middle, by=last)
    user.forget(*middle.sources)
    assert [fact.text for fact in user.state().facts] == ["Pune"]
    user.forget(last.id)
    assert "Oslo" not in logged(user)


def test_retention_takes_possible_captures_and_leaves_core_state_with_its_past(memory, user):
    def old(text, **fields):
        [source] = user.add(said("Something."), at="2020-01-01", capture=False)
        return store(user, captured(user, text, source=source, **fields))

    thread = [old("Oslo"), old("Lima", sure=False), old("Pune", sure=False)]
    for earlier, later in pairwise(thread):
        change(user, statements.link, earlier, later=later)
    change(user, statements.supersede, old("Tea"), by=old("Coffee", sure=False))
    old("A possible zeppelin", sure=False)
    user.remove(old("A rejected canoe").id)
    store(user, captured(user, "A new tram", sure=False).changed({"at": datetime.now(UTC)}))
    assert memory.compact(retention=timedelta(days=30)).statements_erased == 1
    assert "zeppelin" not in logged(user)
    assert all(text in logged(user) for text in ("Oslo", "Lima", "Pune", "Coffee", "canoe", "tram"))


def test_retention_takes_what_was_withheld(memory, user):
    [source] = user.add(said("I own a zeppelin."), at="2020-01-01", capture=False)
    held = store(user, captured(user, "I own a zeppelin.", source=source))
    store(user, Item(at=held.at, type="fact", text="Has a zeppelin", origin="captured"))
    talk = [replied("A zeppelin!"), said("Forget that."), replied("Done.")]
    request = user.add(talk, at="2020-01-01", capture=False)[1]
    with stream_of(user).write() as draft:
        withholding.withhold_exchange(draft, draft.get(Message, request))
    assert memory.compact(retention=timedelta(days=30)).statements_erased == 2
    assert "zeppelin" not in logged(user)


def test_a_session_takes_what_was_withheld_in_it(user):
    user.add(said("I own a zeppelin."), session="s", capture=False)
    note = Item(at=datetime.now(UTC), type="fact", text="Has a zeppelin", origin="captured")
    store(user, note)
    talk = [replied("A zeppelin!"), said("Forget that."), replied("Done.")]
    request = user.add(talk, session="s", capture=False)[1]
    with stream_of(user).write() as draft:
        withholding.withhold_exchange(draft, draft.get(Message, request))
    assert user.withheld()[0].notes
    user.session("s").forget()
    assert "zeppelin" not in logged(user) and user.withheld() == []


def test_a_restored_message_takes_the_summaries_of_its_old_place(memory, user):
    talk = [said("My zeppelin, the Graf, costs 900 pounds."), *[replied("Fine.")] * 80]
    id = user.add(talk, capture=False)[0]
    memory.flush()
    assert logged(user).count("zeppelin") > 1
    stream = stream_of(user)
    with stream.engine.store.write(stream.name, actor=MODEL) as draft:
        undo.withdraw(draft, draft.get(Message, id))
    with stream.write() as draft:
        undo.restore(draft, id)
    memory.flush()
    user.forget(id)
    assert "zeppelin" not in logged(user)


@pytest.mark.parametrize("kind", ["correction", "task"])
def test_a_statement_takes_those_in_the_same_words_that_have_ended(user, kind):
    add = user.correct if kind == "correction" else lambda text: user.add_task(text).id
    first = add("Mind the zeppelin")
    user.remove(first) if kind == "correction" else user.task(first).finish()
    second = add("Mind the zeppelin")
    losses = user.forget(second, dry_run=True)
    assert [(x.id, x.cause) for x in losses] == [(second, "named"), (first, "repeat")]
    user.forget(second)
    assert "zeppelin" not in logged(user)


def test_the_same_words_stay_where_they_mean_something_else(memory, user):
    user.prefer("home", "Leeds")
    user.remove("home")
    user.prefer("work", "Leeds")

    worked = user.add_task("Pay the rent")
    worked.result("Paid by card")
    elsewhere = memory.user(user.id, scope="shop").add_task("Pay the rent")
    for task in (worked, elsewhere, user.add_task("Pay the rent", due="2026-01-01")):
        task.finish()
    user.add_task("Pay the rent")

    for differs in ({"said_by": "Bob"}, {"before": "I own a tram."}):
        user.remove(store(user, captured(user, "It is blue.", **differs)).id)
    fact = store(user, captured(user, "It is blue."))

    named = ("work", user.add_task("Pay the rent").id, fact.id)
    assert [loss.cause for loss in user.forget(*named, dry_run=True)] == ["named"] * 3
