import pytest

from corecall import BudgetError, CorecallWarning, InputError, StoreError
from corecall.handles.exchange import Exchange
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from tests.fakes import called, replied, returned, said, undated
from tests.prompt.rules import CHECKS


def ask(user, request, *reply, **options):
    exchange = Exchange(stream_of(user), request, Options(**options))
    prompt = exchange.prompt()
    exchange.record(reply)
    return prompt and undated(prompt.messages)


def texts(user):
    return [message.text for message in user.history()]


def test_system_messages_lead_the_prompt_and_are_not_stored(ada):
    ada.correct("Use metres.")
    rules = [{"role": "system", "content": "Be brief."}, {"role": "developer", "content": "Rhyme."}]
    system, question = ask(ada, [*rules, said("Hi")], replied("Hello"))
    assert system["content"].startswith("Be brief.\n\nRhyme.")
    assert "Use metres." in system["content"]
    assert question == said("Hi")
    assert texts(ada) == ["Hi", "Hello"]


@pytest.mark.parametrize("resends", [True, False])
def test_the_whole_history_and_the_newest_message_alone_store_the_same(ada, resends):
    history = []
    for question, answer in [("Hi", "Hello"), ("yes", "Sure?"), ("yes", "Done"), ("Hi", "Again")]:
        history.append(said(question))
        assert ask(ada, history if resends else history[-1:], replied(answer)) == history
        history.append(replied(answer))
    assert [message.body for message in ada.history()] == history


@pytest.mark.parametrize("again", ["Two", [said("Two")], [said("One"), replied("1"), said("Two")]])
def test_a_retry_after_a_failed_call_stores_the_question_once(ada, again):
    ask(ada, "One", replied("1"))
    ask(ada, again)
    ask(ada, again, replied("2"))
    assert texts(ada) == ["One", "1", "Two", "2"]


def test_a_loop_that_failed_half_way_is_begun_again_without_a_second_question(ada):
    ask(ada, "One", replied("1"))
    ask(ada, [said("Two")], called("a"))
    ask(ada, [said("Two"), called("a"), returned("a", "first try")])
    ask(ada, [said("Two")], called("b"))
    ask(ada, [said("Two"), called("b"), returned("b", "second try")], replied("2"))
    assert texts(ada) == ["One", "1", "Two", "", "second try", "2"]


def test_a_regenerated_first_reply_replaces_the_old_one_but_text_is_always_new(ada):
    ask(ada, [said("A joke")], replied("Bad"))
    ask(ada, [said("A joke")], replied("Better"))
    ask(ada, "A joke", replied("Another"))
    assert texts(ada) == ["A joke", "Better", "A joke", "Another"]


def test_a_result_sent_alone_joins_its_call(ada):
    ask(ada, [said("Weather?")], called("a"))
    assert ask(ada, [returned("a", "Rain")]) == [
        said("Weather?"),
        called("a"),
        returned("a", "Rain"),
    ]


def test_a_question_that_was_forgotten_can_be_asked_again(ada):
    ask(ada, "One", replied("1"))
    ask(ada, "Secret", replied("2"))
    ada.forget(ada.history()[2].id)
    assert ask(ada, [said("Secret")])[-1] == said("Secret")


def test_the_start_of_a_reply_is_sent_last_and_stored_only_with_its_end(ada):
    request = [said("As JSON"), replied("{")]
    assert ask(ada, request) == request
    assert texts(ada) == ["As JSON"]
    ask(ada, request, replied('"a": 1}'))
    assert texts(ada) == ["As JSON", "{", '"a": 1}']


def test_an_agent_that_speaks_first_has_the_core_state(ada):
    ada.prefer("name", "Countess")
    [system] = ask(ada, [{"role": "system", "content": "Greet them."}], replied("Hello"))
    assert "Countess" in system["content"]


def test_a_reply_is_not_stored_after_an_erasure(ada, local_memory):
    exchange = Exchange(stream_of(ada), "Hi", Options())
    ada.erase()
    with pytest.warns(CorecallWarning, match="erased"):
        exchange.record([replied("Hello")])
    assert exchange.prompt() is None
    assert local_memory.users() == []


def test_a_failed_store_raises_unless_told_to_warn(ada, local_memory):
    local_memory.close()
    with pytest.raises(StoreError):
        ask(ada, "Hi")
    with pytest.warns(CorecallWarning, match="without memory"):
        assert ask(ada, "Hi", replied("Hello"), on_error="warn") is None


def test_a_callers_mistake_is_raised_even_when_told_to_warn(ada):
    with pytest.raises(InputError, match="Message 1"):
        ask(ada, [{"content": "Hi"}], on_error="warn")
    with pytest.raises(InputError, match="on_error"):
        Options(on_error="ignore")


def test_two_loops_at_once_in_one_session_each_keep_their_own_question(ada):
    one, two = [said("One"), called("a")], [said("Two"), called("b")]
    exchanges = [Exchange(stream_of(ada), loop[:1], Options()) for loop in (one, two)]
    for exchange, loop in zip(exchanges, (one, two), strict=True):
        exchange.record(loop[1:])
    for loop, id in ((two, "b"), (one, "a")):
        sent = [*loop, returned(id, f"for {id}")]
        assert ask(ada, sent, replied(id))[-3:] == sent
    assert texts(ada) == ["One", "Two", "", "", "for b", "b", "for a", "a"]


def test_a_loop_that_repeats_one_call_keeps_every_step_and_a_resend_adds_none(ada):
    sent = [said("Poll")]
    for _ in range(3):
        ask(ada, sent)
        assert ask(ada, sent, called("a")) == sent
        sent += [called("a"), returned("a", "Busy")]
    ask(ada, sent, replied("Lost on the way"))
    ask(ada, sent, replied("Still busy"))
    assert [message.body for message in ada.history()] == [*sent, replied("Still busy")]


def test_a_result_that_was_worked_out_again_replaces_the_first(ada):
    ask(ada, [said("Time?")], called("a"))
    ask(ada, [said("Time?"), called("a"), returned("a", "Noon")])
    ask(ada, [said("Time?"), called("a"), returned("a", "One")])
    assert texts(ada) == ["Time?", "", "One"]


def test_going_on_from_a_stored_reply_keeps_it_even_if_the_call_fails(ada):
    ask(ada, [said("Write")], replied("Draft"))
    sent = [said("Write"), replied("Draft")]
    assert ask(ada, sent) == sent
    assert texts(ada) == ["Write", "Draft"]
    ask(ada, sent, replied("Review"))
    assert texts(ada) == ["Write", "Draft", "Review"]


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        ([returned("a", "Rain")], "answers no call"),
        ([said("One"), replied("1"), said("word " * 200)], "budget is 100"),
    ],
)
def test_a_refused_request_changes_nothing(ada, local_memory, sent, error):
    with pytest.raises((InputError, BudgetError)):
        ask(ada, sent, budget=100)
    assert local_memory.users() == []
    ask(ada, [said("One"), replied("1"), said("Two")], replied("2"))
    with pytest.raises((InputError, BudgetError), match=error):
        ask(ada, sent, budget=100)
    assert texts(ada) == ["One", "1", "Two", "2"]


def test_a_request_sent_twice_at_once_stores_one_reply(ada):
    for attempt in ("First", "Regenerated"):
        twins = [Exchange(stream_of(ada), [said("Hi")], Options()) for _ in range(2)]
        for exchange, reply in zip(twins, (attempt, "Its twin's"), strict=True):
            exchange.record([replied(reply)])
        assert texts(ada) == ["Hi", attempt]


def test_a_late_reply_to_an_edited_question_is_not_stored(ada):
    late = Exchange(stream_of(ada), [said("One"), replied("1"), said("Too")], Options())
    ask(ada, [said("One"), replied("1"), said("Two")], replied("2"))
    late.record([replied("Too what?")])
    assert texts(ada) == ["One", "1", "Two", "2"]


SCREENSHOT = {"type": "computer_screenshot", "image_url": "data:image/png;base64," + "A1" * 9999}


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
            {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "notes.txt"}]},
        ),
        (
            {"type": "computer_call", "call_id": "a", "action": {"type": "screenshot"}},
            {"type": "computer_call_output", "call_id": "a", "output": SCREENSHOT},
        ),
        (
            {"type": "apply_patch_call", "call_id": "a", "operation": {"path": "notes.txt"}},
            {"type": "apply_patch_call_output", "call_id": "a", "status": "completed"},
        ),
        (
            {"type": "mcp_approval_request", "id": "a", "name": "send", "arguments": "{}"},
            {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True},
        ),
    ],
)
def test_openais_own_tools_go_back_as_they_came_within_their_turn(ada, call, result):
    Exchange(stream_of(ada), [said("Look")], Options(), format="responses").record([call])
    for sent in ([result], [said("Look"), call, result]):
        exchange = Exchange(stream_of(ada), sent, Options(), format="responses")
        assert undated(exchange.prompt().messages) == [said("Look"), call, result]
    exchange.record([replied("Done")])
    assert len(ada.history()) == 4
    for format, check in CHECKS.items():
        check(ada.context("And now?", format=format).messages)
