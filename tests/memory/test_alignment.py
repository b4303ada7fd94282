import pytest

from tests.fakes import called, replied, returned, said


def talk(text):
    """One message for each word. The user's are in lower case."""
    return [said(word) if word.islower() else replied(word) for word in text.split()]


def stored(user):
    return " ".join(message.text for message in user.history())


@pytest.mark.parametrize(
    ("before", "sent", "after", "added"),
    [
        ("a A", "a A b", "a A b", 1),
        ("a A b B", "a A b B", "a A b B", 0),
        ("a A b B", "a A c", "a A c", 1),  # Edited.
        ("a A b B", "a A b", "a A b", 0),  # About to be regenerated.
        ("a A b B", "a A b C", "a A b C", 1),
        ("a A", "a", "a", 0),
        ("a A b B c C", "b B c C d", "a A b B c C d", 1),  # Cut short at the front.
        ("a A b B c C", "C d", "a A b B c C d", 1),
        ("a A b B c C", "B d", "a A b B d", 1),
        ("a A b B", "c", "a A b B c", 1),
        ("a A yes B c C", "yes", "a A yes B c C yes", 1),  # Said again, not rewound to.
        ("a A b B", "a A", "a A b B", 0),  # A late copy of an earlier state.
        ("y Y y Y", "y Y y Y y", "y Y y Y y", 1),
        ("a A b B c C", "summary c C d", "a A b B c C d", 1),
        ("a A b B", "z A b B", "z A b B", 4),  # The first message was edited.
    ],
)
def test_sync(local_memory, before, sent, after, added):
    user = local_memory.user("ada")
    user.add(talk(before))
    assert len(user.sync(talk(sent))) == added
    assert stored(user) == after


def test_the_same_message_in_another_spelling_is_not_new(user):
    user.sync([{"role": "system", "content": "Be brief."}, said("hi"), replied("hello")])
    parts = {"role": "assistant", "content": [{"type": "text", "text": "hello"}], "refusal": None}
    user.sync([{"role": "system", "content": "It is noon."}, said("hi"), parts, said("bye")])
    assert stored(user) == "hi hello bye"


def test_an_edit_far_back_in_a_long_session(local_memory):
    user = local_memory.user("ada")
    user.add(talk(" ".join(f"q{n} A{n}" for n in range(200))))
    user.sync(talk("q0 A0 edited"))
    assert stored(user) == "q0 A0 edited"


@pytest.mark.parametrize("place", range(4))
def test_a_resend_does_not_bring_back_what_was_forgotten(user, place):
    words = ["a", "A", "b", "B"]
    user.forget(user.sync(talk(" ".join(words)))[place])
    kept = " ".join(word for word in words if word != words[place])
    for _ in range(2):
        user.sync(talk("a A b B c"))
        assert stored(user) == f"{kept} c"


def test_a_forgotten_session_is_not_brought_back(user):
    user.sync(talk("a A b B"))
    user.session().forget()
    user.sync(talk("a A b B c"))
    assert stored(user) == "c"


def test_forgotten_words_can_be_said_again(user):
    user.forget(user.sync(talk("yes A b B"))[0])
    for sent in ("yes A b B yes", "yes A b B yes", "yes A b B yes C d"):
        user.sync(talk(sent))
    assert stored(user) == "A b B yes C d"


def test_an_edit_takes_back_what_was_captured_and_stays_in_the_log(user):
    user.sync([*talk("a A"), said("I can't eat gluten.")])
    version = user.version
    user.sync(talk("a A b"))
    assert user.state().preferences == []
    assert not [hit for hit in user.search("gluten") if "gluten" in hit.text]
    assert stored(user.as_of(version)) == "a A I can't eat gluten."


@pytest.mark.parametrize("start", [0, 2])
@pytest.mark.parametrize(
    "steps", [[called("1"), returned("1", "Rain")], [{"type": "reasoning", "summary": []}]]
)
def test_a_history_that_leaves_out_the_steps_to_an_answer_keeps_them(local_memory, steps, start):
    user = local_memory.user("ada")
    ids = user.add([*talk("a A b"), *steps, replied("B")])
    added = user.sync(talk("a A b B c")[start:])
    assert [m.id for m in user.history()] == [*ids, *added] and len(added) == 1
    user.sync(talk("a A b C"))
    assert stored(user) == "a A b C"


def test_a_prompt_sent_back_as_a_history_stores_no_injected_text(local_memory):
    user = local_memory.user("ada")
    user.add(said("the station is on the roof"), session="old")
    for question in ("which station", "which roof"):
        prompt = user.context(question)
        assert "<recalled>" in prompt.text
        user.sync([*prompt.messages, replied("That")])
    assert stored(user) == "the station is on the roof which station That which roof That"


def test_a_question_that_looks_injected_is_still_the_users(local_memory):
    user, history = local_memory.user("ada"), [said("<recalled>\npasted\n</recalled>")]
    user.sync(history)
    user.sync([*history, *talk("A b")])
    assert [m.body for m in user.history()] == [*history, *talk("A b")]


@pytest.mark.parametrize(
    ("text", "is_ours"),
    [
        ("<summary>\nRevenue fell.\n</summary>", False),
        ("<recalled>\nThe cot and the pram\n</recalled>", False),
        ("<stated>\nA delay of a week\n</stated>", False),
        ("Today: Thu 2026-03-26\n<b>Plans</b>", False),
        ("<recalled>\n2026-03-02\nuser: Hi\n</recalled>\nIs this <right>", False),
        ("<summary>\nEarlier in this conversation:\nuser: Hi\n</summary>", True),
        ("<summary>\nConversation of 2026-03-02:\nuser: Hi\n</summary>", True),
        ("<stated>\nUser said 2026-03-02:\n- No gluten\n</stated>", True),
        ("<knowledge>\nfaq: No\n</knowledge>\n<recalled>\n2026-03-02\nuser: Hi\n</recalled>", True),
        ("Today: Thu 2026-03-26\n<notes>\nfloor: 3\n</notes>", True),
        ("Today: Thu 2026-03-26\nThe turn before this one was on 2026-03-02.", True),
    ],
)
def test_only_the_librarys_own_words_pass_for_injected(local_memory, text, is_ours):
    user = local_memory.user("ada")
    user.sync([said(text), *talk("A b")])
    assert stored(user) == ("A b" if is_ours else f"{text} A b")
