"""A receipt accounts for any message, on recall's shortlist or not."""

import pytest

from corecall import InputError, NotFoundError
from corecall.handles.owner import stream_of
from corecall.memory.changes.withholding import withhold_exchange
from corecall.memory.records.base import Message
from tests.fakes import replied, said

TRIPS = [said(f"Kayak trip number {n} went down the river to the weir.") for n in range(60)]


def explained(user, id, query="kayak", **options):
    return user.context(query, explain=id, **options).receipt.explained


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def test_every_message_has_a_rank_of_its_own_and_a_reason(ada, local_memory):
    ids = [ada.add(trip, session=f"s{n}")[0] for n, trip in enumerate(TRIPS[:30])]
    local_memory.flush()
    entries = [explained(ada, id, budget=120) for id in ids]
    left_out = [entry for entry in entries if not entry.included]
    assert 0 < len(left_out) < len(entries)
    assert all("the budget left recall" in entry.reason for entry in left_out)
    assert all(entry.signals["keywords"] > 0 for entry in entries)
    assert sorted(entry.rank for entry in entries) == list(range(1, 31))


def test_the_cap_is_named_when_it_was_the_limit(open_memory, tmp_path):
    ada = open_memory(tmp_path / "capped.db", recall_tokens=50).user("ada")
    ids = ada.add(TRIPS, session="old")
    assert "recall's cap is 50 tokens" in explained(ada, ids[30]).reason


def test_an_unrelated_message_is_said_to_be_so(open_memory, tmp_path):
    ada = open_memory(tmp_path / "plain.db", background=False).user("ada")
    ada.add(TRIPS[0], session="trip")
    [id] = ada.add(said("Lentils need simmering."), session="food")
    entry = explained(ada, id)
    assert (entry.included, entry.rank) == (False, 2)
    assert "bears on the question" in entry.reason


def test_what_is_out_of_sight_is_accounted_for(user):
    [scoped] = user.in_scope("work").add(TRIPS[0])
    [filtered] = user.add(TRIPS[1], session="a", metadata={"ticket": 1})
    [system] = user.add({"role": "system", "content": "Kayaks only."}, session="b")
    [edited] = user.sync([said("Kayak?"), replied("No.")], session="c")[1:]
    user.sync([said("Kayak?"), replied("Yes.")], session="c")
    assert "another scope" in explained(user, scoped).reason
    assert "filter" in explained(user, filtered, recall_metadata={"ticket": 2}).reason
    assert "system message" in explained(user, system).reason
    assert "retracted" in explained(user, edited).reason
    assert "strategy" in explained(user, filtered, strategy="stateless").reason
    assert "stored after" in explained(user.as_of(1), filtered).reason


def test_a_withheld_message_is_said_to_be_so(user):
    [id, _] = user.add([said("My kayak is behind the shed."), replied("Noted.")], session="a")
    [request] = user.add(said("Forget that."), session="a", capture=False)
    with stream_of(user).write() as draft:
        withhold_exchange(draft, draft.get(Message, request))
    entry = explained(user, id)
    assert "withheld" in entry.reason and entry.passage is None


def test_a_recent_turn_is_in_for_that_reason(ada):
    [id] = ada.add(said("Lentils need simmering."))
    assert explained(ada, id).part == "recent"


def test_the_entry_of_a_long_message_has_the_passage_that_was_sent(ada):
    filler = "The weather held all week and nothing much happened. " * 40
    [id] = ada.add(replied(f"{filler}The kayak is in shed 12. {filler}"), session="old")
    context = ada.context("kayak", budget=300, explain=id)
    assert "shed 12" in context.receipt.explained.passage
    assert context.receipt.explained.passage in context.text


def test_an_id_that_is_not_the_users_is_refused(memory):
    [id] = memory.user("bob").add(TRIPS[0])
    for given in (id, "no such id"):
        with pytest.raises(NotFoundError, match="no message"):
            explained(memory.user("ada"), given)
    with pytest.raises(InputError, match="id to explain"):
        explained(memory.user("ada"), 7)
