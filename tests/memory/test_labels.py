import pytest

from corecall import InputError
from corecall.handles.memory import engine_of
from tests.fakes import said


@pytest.fixture
def tickets(user):
    user.add(said("The parcel is late."), session="a", metadata={"ticket": 7, "via": "email"})
    user.add(said("The parcel is broken."), session="b", metadata={"ticket": 8, "via": "email"})
    user.add(said("The parcel has come."), session="c")
    return user


def texts(found):
    return [each.text for each in found]


def label_rows(memory):
    return engine_of(memory).store.database.query("SELECT COUNT(*) FROM labels")[0][0]


def test_a_message_must_have_every_value(tickets):
    assert len(tickets.history(metadata={"via": "email"})) == 2
    assert tickets.history(metadata={"via": "chat", "ticket": 8}) == []
    assert len(tickets.history(metadata={})) == 3
    [hit] = tickets.search("parcel", metadata={"via": "email", "ticket": 8})
    assert (hit.text, hit.metadata) == ("The parcel is broken.", {"ticket": 8, "via": "email"})


def test_values_are_compared_as_json(local_memory):
    user, odd = local_memory.user("ada"), "'); DROP TABLE labels; --\0\ud800"
    user.add(said("Hi"), metadata={"n": 1, "deep": {"a": [2.0], "b": None}, odd: odd})
    for wanted in ({"n": 1.0}, {"deep": {"b": None, "a": [2]}}, {odd: odd}):
        assert user.history(metadata=wanted)
    for wanted in ({"n": "1"}, {"n": True}, {"deep": {"a": [2]}}, {"absent": None}):
        assert not user.history(metadata=wanted)


def test_the_filter_comes_before_the_ranking_and_the_page(user):
    user.add([said("parcel parcel")] * 30, metadata={"ticket": 1})
    user.add(said("After a long wait for it, a parcel."), metadata={"ticket": 2})
    assert "long wait" in user.search("parcel", limit=1, metadata={"ticket": 2})[0].text
    assert "long wait" in user.history(limit=1, metadata={"ticket": 2})[0].text


def test_recall_can_be_limited_and_knowledge_stays(memory, tickets):
    memory.world.set("parcel", "The parcel is insured.")
    memory.flush()
    ask = {"session": "new", "strategy": "retrieval", "recall_metadata": {"ticket": 7}}
    for prompt in (tickets.context("The parcel?", **ask), tickets.turn("Parcel?", **ask).context):
        assert "is late" in prompt.text and "is insured" in prompt.text
        assert "is broken" not in prompt.text and "has come" not in prompt.text


def test_all_scopes_are_searched_only_when_asked_for(memory):
    for id, scope in (("ada", "acme"), ("ada", "globex"), ("bo", "acme")):
        memory.user(id, scope=scope).add(said(f"An invoice of {id} at {scope}."))
    ada = memory.user("ada")
    assert ada.search("invoice") == ada.history() == []
    assert {hit.scope for hit in ada.search("invoice", all_scopes=True)} == {"acme", "globex"}
    assert len(ada.in_scope("acme").history(all_scopes=True)) == 2


def test_erasure_takes_the_labels(memory, tickets):
    tickets.forget(tickets.history(metadata={"ticket": 7})[0].id)
    assert label_rows(memory) == 2
    tickets.erase()
    assert label_rows(memory) == 0


def test_messages_of_format_1_are_labelled_when_first_filtered(memory, tickets):
    database = engine_of(memory).store.database
    with database.transaction():
        versions = database.query("SELECT DISTINCT stream, version FROM labels")
        database.query("DELETE FROM labels")
        database.execute_many("INSERT INTO labels VALUES (?, ?, 0)", versions)
    assert texts(tickets.history(metadata={"ticket": 8})) == ["The parcel is broken."]
    assert label_rows(memory) == 4


@pytest.mark.parametrize(
    "wanted", ["ticket=8", {1: 2}, {"n": float("nan")}, dict.fromkeys(map(str, range(33)))]
)
def test_a_bad_filter_is_refused(local_memory, wanted):
    with pytest.raises(InputError, match="filter"):
        local_memory.user("ada").search("x", metadata=wanted)
