"""Two scopes of one user, each with a session of the same name."""

import pytest

from tests.fakes import replied, said


@pytest.mark.parametrize("name", ["chat", "x" * 1000])
def test_each_scope_has_its_own_turns_and_entries(memory, name):
    scopes = {"acme": "anvil", "globex": "laser"}
    for scope, thing in scopes.items():
        user = memory.user("sam", scope=scope)
        user.session(name).set("order", thing)
        with user.turn(f"Where is my {thing}?", session=name, id="q") as turn:
            turn.add(replied("On its way."))
        user.sync([said(f"Where is my {thing}?"), replied("Lost.")], session=name)
    for scope, thing in scopes.items():
        user = memory.user("sam", scope=scope)
        assert [m.text for m in user.history(session=name)] == [f"Where is my {thing}?", "Lost."]
        assert user.session(name).get("order") == thing
        assert [entry.value for entry in user.session(name).entries()] == [thing]
        shown = user.context("And now?", session=name).text + user.summarize(name, budget=200)
        assert [each for each in scopes.values() if each in shown] == [thing]
    memory.user("sam", scope="globex").session(name).forget()
    assert [m.scope for m in memory.user("sam").history(all_scopes=True)] == ["acme", "acme"]


def test_a_forgotten_session_stays_forgotten_for_its_own_scope_alone(memory):
    history = [said("Hello"), replied("Hi")]
    for scope in ("acme", "globex", "initech"):
        user = memory.user("sam", scope=scope)
        user.add(history, session="chat", ids=["1", "2"])
        assert len(user.history(session="chat")) == 2
        user.session("chat").forget()
        user.add(history, session="chat", ids=["1", "2"])
        assert user.history() == []
