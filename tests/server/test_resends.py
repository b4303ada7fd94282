"""Random conversations with edits, regenerations, failed calls and tool loops."""

import random
from itertools import count

import pytest

from corecall.handles.options import Options
from corecall.server.call import ProxiedCall
from corecall.server.metrics import Metrics
from tests.fakes import called, replied, returned, said
from tests.prompt.rules import check_chat


def run_turn(user, session, past, question, *, rng, numbers, fails):
    """The turn's messages. If it `fails`, its last model call has no reply."""
    turn = [question]
    for steps_left in reversed(range(rng.randint(1, 3))):
        call = ProxiedCall(
            user, {"messages": past + turn}, "chat", Options(session=session), Metrics()
        )
        prompt = call.request["messages"]
        check_chat(prompt)
        assert prompt[-len(turn) :] == turn
        name = f"n{next(numbers)}"
        step = [called(name), returned(name, "Rain")] if steps_left else [replied(name)]
        if steps_left or not fails:
            call.finish({"choices": [{"message": step[0]}]})
            turn += step
    return turn


@pytest.mark.parametrize("session", ["named", None])
@pytest.mark.parametrize("resent_turns", [1, 99])
@pytest.mark.parametrize("resends_steps", [True, False])
def test_the_store_holds_the_conversation_as_the_caller_has_it(
    local_memory, session, resent_turns, resends_steps
):
    user, turns = local_memory.user("ada"), []
    chance = {"rng": (rng := random.Random(0)), "numbers": count()}
    for number in range(12):
        action = rng.choice(["ask", "ask", "edit", "regenerate"]) if len(turns) > 1 else "ask"
        dropped = None if action == "ask" else turns.pop()
        question = dropped[0] if action == "regenerate" else said(f"Question {number}")
        kept = (turn if resends_steps else [turn[0], turn[-1]] for turn in turns[-resent_turns:])
        past = [message for turn in kept for message in turn]
        if rng.random() < 0.3:
            run_turn(user, session, past, question, fails=True, **chance)
        turns.append(run_turn(user, session, past, question, fails=False, **chance))
        assert [m.body for m in user.history()] == [message for turn in turns for message in turn]
