import pytest

from corecall import BudgetError, ConflictError, InputError
from tests.fakes import called, replied, returned, said, undated


def test_a_turn_stores_the_question_once_and_each_step_as_it_comes(user):
    with pytest.raises(TimeoutError), user.turn("Weather?") as turn:
        turn.add([called("1"), returned("1", "sleet")])
        raise TimeoutError
    with user.turn("Weather?") as turn:  # The retry goes on where it broke off.
        assert [m["role"] for m in undated(turn.messages)] == ["user", "assistant", "tool"]
        turn.add(replied("Sleet."))
    user.turn("Weather?")
    assert [m.text for m in user.history()] == ["Weather?", "", "sleet", "Sleet.", "Weather?"]


def test_the_start_and_the_recall_hold_still_through_the_loop(user):
    user.add([said(f"The ferry to island {n} leaves at {n}.") for n in range(200)], session="old")
    with user.turn("When does the ferry leave?", budget=1000) as turn:
        sent = turn.messages
        for n in range(4):
            user.prefer("changed", f"in step {n}")
            turn.add(called(str(n)))
            assert turn.messages == sent
            turn.add(returned(str(n), "ferry " * 20))
            assert turn.messages[:-2] == sent and turn.context.tokens <= 1000
            sent = turn.messages
    assert user.turn(budget=1000).messages == sent  # The next request of the same loop.


def test_a_loop_that_overflows_loses_its_oldest_steps(user):
    with user.turn("Read it all", budget=400) as turn:
        for n in range(12):
            turn.add([called(str(n)), returned(str(n), f"page{n} " * 50)])
            assert turn.context.tokens <= 400
            assert turn.messages[-1] == returned(str(n), f"page{n} " * 50)
    assert said("Read it all") in turn.messages and called("0") not in turn.messages


def test_a_retry_by_id_gets_a_prompt_and_stores_no_second_question(user):
    for _ in range(2):
        with user.turn("Hello?", id="q1") as turn:
            assert turn.messages[-1] == said("Hello?")
            turn.add(replied("Hi."), ids=["a1"])
    assert len(user.history()) == 2


@pytest.mark.parametrize("whole", [True, False])
def test_a_turn_begun_before_an_erasure_cannot_write_after_it(user, whole):
    [id] = user.add(said("secret"), session="old")
    turn = user.turn("What is the secret?")
    user.erase() if whole else user.forget(id)
    with pytest.raises(ConflictError, match="erased"):
        turn.add(replied("It is secret."))
    assert "It is secret." not in [message.text for message in user.history()]


def test_bad_turns(user):
    with pytest.raises(InputError, match="no user message"):
        user.turn()
    with pytest.raises(InputError, match="must be the user's"):
        user.turn(replied("Hi"))
    with pytest.raises(BudgetError):
        user.turn("word " * 100, budget=50)
    assert user.history() == []
    with pytest.raises(InputError, match="begins a new turn"):
        user.turn("Hi").add(said("Hi again"))


def test_an_id_from_another_turn_is_refused_and_not_skipped(user):
    user.turn("One?", id="q").add(replied("Yes."), ids=["a"])
    user.turn("One?", id="q").add(replied("Yes, as I said."), ids=["a"])
    with pytest.raises(InputError, match="'q' belongs to another message"):
        user.turn("Two?", id="q")
    with pytest.raises(InputError, match="'a' belongs to another message"):
        user.turn("Two?").add(replied("No."), ids=["a"])
    assert [message.text for message in user.history()] == ["One?", "Yes.", "Two?"]
