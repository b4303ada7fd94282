import io

import pytest

from corecall import InputError, NotFoundError
from corecall.handles.owner import stream_of
from corecall.integrations import with_memory
from corecall.memory.changes.withholding import withhold_exchange
from corecall.memory.records.base import Message
from corecall.tools import Tools
from corecall.transfer import export_user, import_file
from tests.fakes import called, replied, returned, said

BEFORE = [said("What is a good houseplant?"), replied("Of course.")]
SECRET = [said("I'm allergic to latex."), replied("Noted: no latex.")]
REQUEST = [said("Forget that."), replied("Of course.")]
AFTER = [said("And a good fern?"), replied("A maidenhair.")]


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def ask(user, id):
    """What capture does on finding a request to forget."""
    with stream_of(user).write() as draft:
        if request := draft.get(Message, id):
            withhold_exchange(draft, request)


def tell(user, messages, request="Forget that.", **options):
    for id, message in zip(user.add(messages, **options), messages, strict=True):
        if message["content"] == request:
            ask(user, id)


def bodies(user, **options):
    return [message.body for message in user.history(**options)]


def test_the_exchange_leaves_prompts_search_summaries_and_state(memory, user):
    tell(user, BEFORE + SECRET + REQUEST + AFTER)
    memory.flush()
    assert bodies(user) == BEFORE + AFTER
    assert not user.state().preferences
    assert not user.search("latex", by="keywords")
    assert "latex" not in user.summarize(budget=500)
    assert "latex" not in user.context("Which gloves am I allergic to?", session="new").text
    [held] = user.withheld()
    assert [message.body for message in held.messages] == SECRET + REQUEST
    assert memory.verify() == []


def test_the_request_stays_until_it_is_answered(ada):
    tell(ada, BEFORE + SECRET + REQUEST[:1])
    assert ada.context().messages[-1] == REQUEST[0]
    assert "latex" not in ada.context().text
    ada.add([called("c1"), returned("c1", "done")])
    assert len(bodies(ada)) == 5
    ada.add(replied("I have dropped the latex."))
    assert bodies(ada) == BEFORE
    assert len(ada.withheld()[0].messages) == 6


def test_an_unanswered_request_goes_with_the_next_question(ada):
    tell(ada, SECRET + REQUEST[:1])
    ada.add(AFTER)
    assert bodies(ada) == AFTER


@pytest.mark.parametrize("answered_later", [False, True])
def test_restoring_puts_everything_back_in_order_for_good(memory, user, answered_later):
    talk = BEFORE + SECRET + REQUEST + AFTER
    user.add(talk[:4], at="2026-03-01")
    state = user.state().preferences
    cut = 5 if answered_later else 8
    tell(user, talk[4:cut], at="2026-03-01")
    user.add(talk[cut:], at="2026-03-01")
    [held] = user.withheld()
    for _ in range(2):
        user.restore(held.id)
    ask(user, held.messages[2].id)
    memory.flush()
    assert bodies(user) == talk
    assert [item.id for item in user.state().preferences] == [item.id for item in state] != []
    assert user.withheld() == []
    assert memory.verify() == []


def test_a_resent_history_does_not_bring_it_back(ada):
    talk = BEFORE + SECRET + REQUEST
    tell(ada, talk)
    assert ada.sync(talk) == []
    assert len(ada.sync(talk + AFTER)) == 2
    assert ada.sync(talk + AFTER) == ada.sync(BEFORE + AFTER) == []
    assert bodies(ada) == BEFORE + AFTER


def test_asking_twice_takes_nothing_more(ada):
    tell(ada, BEFORE + SECRET + REQUEST)
    tell(ada, REQUEST)
    assert bodies(ada) == BEFORE


def test_a_burst_of_messages_with_one_reply_is_one_exchange(ada):
    tell(ada, [*BEFORE, said("Something private."), *SECRET, *REQUEST])
    assert bodies(ada) == BEFORE


def test_a_request_that_names_its_subject_finds_it_in_any_session(ada):
    request = "Please forget what I told you about latex."
    ada.add(SECRET + AFTER, session="monday")
    tell(ada, [*BEFORE, said(request), replied("Done.")], request)
    assert bodies(ada) == AFTER + BEFORE


def test_a_note_that_the_model_made_goes_too_and_the_model_cannot_restore_it(ada):
    tools = Tools(ada)
    tools.call("remember", {"text": "Keeps bees."})
    ada.add(said("Tom is in hospital."))
    tools.call("remember", {"text": "Her husband is unwell."})
    tell(ada, [replied("I am sorry."), *REQUEST])
    [held] = ada.withheld()
    assert [note.text for note in held.notes] == ["Her husband is unwell."]
    for id in (held.id, held.messages[0].id, held.notes[0].id):
        assert tools.call("restore", {"id": id}).startswith("Error")
    listed = tools.call("list_memory")
    assert "bees" in listed
    assert "unwell" not in listed


def on_disk(folder, word):
    return any(word.encode() in f.read_bytes() for f in folder.glob("memory.db*") if f.is_file())


def test_the_application_can_erase_it(ada, local_memory, tmp_path):
    tell(ada, BEFORE + SECRET + REQUEST)
    assert ada.forget(ada.withheld()[0].id)
    assert ada.withheld() == []
    assert ada.sync(BEFORE + SECRET + REQUEST) == []
    local_memory.close()
    assert not on_disk(tmp_path, "latex")


def test_a_store_that_is_set_to_erase_does_so_in_every_process(open_memory, tmp_path):
    open_memory(tmp_path / "memory.db", on_forget="erase").close()
    memory = open_memory(tmp_path / "memory.db")
    ada = memory.user("ada")
    tell(ada, BEFORE + SECRET + REQUEST)
    with ada.turn(AFTER[0]) as turn:
        memory.flush()
        turn.add(AFTER[1])
    assert (bodies(ada), ada.withheld(), memory.verify()) == (BEFORE + AFTER, [], [])
    memory.close()
    assert not on_disk(tmp_path, "latex")
    with pytest.raises(InputError, match="on_forget"):
        open_memory(tmp_path / "other.db", on_forget="burn")


def test_it_stays_withheld_through_export_and_import(ada, local_memory, tmp_path):
    tell(ada, BEFORE + SECRET + REQUEST)
    export_user(ada, tmp_path / "ada.jsonl")
    export_user(ada, document := io.StringIO(), format="markdown")
    assert "latex" not in document.getvalue()
    copy = local_memory.user("copy")
    import_file(copy, tmp_path / "ada.jsonl")
    assert bodies(copy) == BEFORE
    copy.restore(copy.withheld()[0].id)
    assert bodies(copy) == BEFORE + SECRET + REQUEST


def test_another_scope_can_neither_see_nor_restore_it(ada):
    work = ada.in_scope("work")
    tell(work, SECRET + REQUEST)
    assert ada.in_scope("home").withheld() == []
    with pytest.raises(NotFoundError):
        ada.in_scope("home").restore(work.withheld()[0].id)


@pytest.mark.parametrize("on_forget", ["withhold", "erase"])
def test_a_model_with_memory_answers_the_request_and_is_never_sent_it_again(
    open_memory, tmp_path, on_forget
):
    memory, prompts, history = open_memory(tmp_path / "m.db", on_forget=on_forget), [], []
    replies = iter([BEFORE[1], SECRET[1], REQUEST[1], AFTER[1], replied("Weekly.")])

    def model(messages):
        prompts.append(messages)
        return next(replies)

    answer = with_memory(model, memory.user("ada"))
    for question in (BEFORE[0], SECRET[0], REQUEST[0], AFTER[0], said("How often do I water it?")):
        history.append(question)
        history.append(answer(history))
        memory.flush()
    assert prompts[2][-1] == REQUEST[0]
    assert "latex" not in str(prompts[2:])
    assert "Forget" not in str(prompts[3:])
    assert bodies(memory.user("ada")) == history[:2] + history[6:]


def test_a_speaker_takes_back_only_their_own_words(ada):
    ann, bob = ([{**SECRET[0], "name": name}, SECRET[1]] for name in ("Ann", "Bob"))
    ada.add(ann + bob)
    for request in ("Forget what I said about latex.", "Forget that."):
        tell(ada, [{**said(request), "name": "Ann"}, replied("Done.")], request)
        assert bodies(ada) == bob
    tell(ada, [{**REQUEST[0], "name": "Bob"}, REQUEST[1]])
    assert bodies(ada) == []


@pytest.mark.parametrize(
    "words", ["Forget what I said about the arrest.", "Forget that I was arrested."]
)
def test_a_subject_that_made_no_statement_is_found_in_another_session(ada, words):
    ada.add(
        [said("What is bail? I was arrested."), replied("A deposit.")], session="old", capture=False
    )
    tell(ada, [*SECRET, said(words), replied("Done.")], words)
    assert bodies(ada) == SECRET
