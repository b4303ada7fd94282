"""Each signal, shown deciding between records that are otherwise alike."""

from dataclasses import replace

import pytest

from corecall.memory.changes import forgetting
from corecall.memory.store import WORLD
from corecall.retrieval import meaning
from corecall.retrieval.ranking import fitted


def test_the_score_is_the_sum_of_named_signals(streams):
    streams.chat()
    streams.embed()
    for match in streams.matches("the late bus"):
        assert " ".join(match.signals) == "meaning keywords context speaker date substance"
        assert match.score == pytest.approx(sum(match.signals.values()), abs=0.01)


def test_meaning_finds_what_shares_no_word(real):
    real.chat()
    real.say("Our spaniel hates the vacuum cleaner.")
    real.embed()
    assert real.find("Which pet?")[0].startswith("Our spaniel")


def test_of_two_equals_the_later_comes_first(streams):
    streams.say("The port is 8000.", day=1)
    streams.say("The port is 9000.", day=2)
    assert streams.find("port") == ["The port is 9000.", "The port is 8000."]


def test_a_named_speaker_is_preferred_to_a_mention_of_them(streams):
    streams.say("I took up fencing.", name="Grace", day=1)
    streams.say("Grace, I took up fencing.", name="Alan", role="assistant", day=2)
    assert streams.find("Does grace like fencing?")[0] == "I took up fencing."
    assert streams.find("Does Alan like fencing?")[0].startswith("Grace")
    assert streams.find("Grace") == ["Grace, I took up fencing."]


def test_a_name_that_is_an_ordinary_word_needs_its_capital(streams):
    streams.say("Hello.", name="Support Bot", role="assistant", day=1)
    streams.say("Add support for tabs.", day=2)
    streams.say("Close the tabs.", day=3)
    assert streams.find("tabs support")[0] == "Add support for tabs."


def test_i_means_the_user_and_you_the_assistant(streams):
    streams.say("Try the ramen.", day=1)
    streams.say("Try the ramen.", day=2, role="assistant")
    assert streams.matches("What did I say of ramen?")[0].record.role == "user"
    streams.say("Try the ramen.", day=3)
    assert streams.matches("What did you tell me of ramen?")[0].record.role == "assistant"


def test_a_request_to_the_assistant_is_not_about_what_it_said(streams):
    streams.say("Try the ramen.", role="assistant")
    questions = ["Can you suggest a ramen?", "Which ramen have you suggested?"]
    request, reminder = (streams.matches(text)[0].signals["speaker"] for text in questions)
    assert request == 0 < reminder


def test_length_counts_against_a_turn_unless_the_assistant_is_asked_what_it_said(streams):
    streams.say("Try the ramen, " + "and so on, " * 100, role="assistant")
    assert streams.matches("Which ramen?")[0].signals["substance"] < 0
    assert streams.matches("Which ramen did you like?")[0].signals["substance"] == 0


def test_a_prompt_prefers_the_turn_that_raised_a_subject_to_those_that_echo_it(streams):
    streams.say("I own a red cedar canoe.", "Nice, to own a red cedar canoe.", day=1)
    streams.say("Cedar, red: I own that canoe.", day=2)
    echoes = {m.text[:4]: m.signals["echo"] for m in streams.matches("canoe", budget=500)}
    assert echoes["Nice"] < echoes["I ow"] == echoes["Ceda"] == 0


def test_an_edited_message_is_no_echo_of_the_one_that_it_replaced(streams):
    [typo] = streams.say("I own a cedar canoe, a red won.")
    assert streams.find("canoe")
    with streams.store.write("ada") as draft:
        forgetting.retract(draft, [typo])
    streams.say("I own a cedar canoe, a red one.")
    assert [match.signals["echo"] for match in streams.matches("canoe", budget=500)] == [0]


def test_a_named_period_boosts_and_does_not_filter(streams):
    streams.say("We went sailing at Cowes.", day=5)
    streams.say("We went sailing at Largs.", day=70)
    assert [text[-6:-1] for text in streams.find("sailing in March")] == ["Cowes", "Largs"]


@pytest.mark.parametrize(
    ("question", "asks"),
    [
        ("When did we sail?", True),
        ("Tell me when we sailed.", True),
        ("I sing when I sail.", False),
    ],
)
def test_a_question_of_when_prefers_a_turn_that_says_when(streams, question, asks):
    streams.say("We sailed two days ago.")
    assert (streams.matches(question)[0].signals["date"] > 0) == asks


def test_a_date_in_a_message_is_read_against_when_it_was_said(streams):
    streams.say("We sailed last month.", day=55)
    streams.say("We sailed last month.", day=90)
    assert streams.matches("Who sailed in March?")[0].record.session == "day 55"


def test_a_prompt_gets_the_answer_that_follows_a_matching_question(streams):
    streams.chat()
    streams.say("Good morning.", day=1)
    streams.say("Which database shall we pick?", role="assistant", day=1)
    streams.say("The one with the elephant.", day=1)
    assert streams.find("database") == ["Which database shall we pick?"]
    assert "The one with the elephant." in streams.find("database", budget=100)[:2]


def test_a_follow_up_takes_its_subject_from_the_previous_turns(streams):
    streams.chat()
    streams.say("I ran the Lisbon marathon on 3 March.")
    previous = ["Have I run a marathon?", "Yes, in Lisbon."]
    assert streams.find("And when was that?") == []
    assert "Lisbon" in streams.find("And when was that?", previous=previous)[0]
    assert streams.find("When is the invoice due?", previous=previous) == [
        "The invoice is due at the end of the quarter."
    ]


@pytest.mark.parametrize("question", ["Which locker?", "And which locker was it?"])
def test_a_short_question_can_change_the_subject(real, question):
    real.say("I left the key in locker 4471.", day=0)
    walks = [f"On walk {n} we picked apples by the river and talked." for n in range(60)]
    real.say(*walks, day=1)
    real.embed()
    assert "4471" in real.find(question, previous=walks[-2:], budget=100)[0]


def test_a_pleasantry_recalls_only_what_the_previous_turns_are_about(streams):
    streams.say("Yes please, and thanks.", day=1)
    streams.say("I fly from Leeds.", day=2)
    assert streams.find("Yes please!", budget=500) == []
    assert streams.find("Yes please!", budget=500, previous=["Shall we fly?"]) == [
        "I fly from Leeds."
    ]
    assert streams.find("Yes please!") == ["Yes please, and thanks."]


def test_a_prompt_gets_few_copies_of_a_repeated_line(streams):
    streams.say("Refund order 7 to my card.")
    for day in range(1, 30):
        streams.say("Refund?", day=day)
    found = streams.find("refund", budget=200)
    assert sorted(found) == ["Refund order 7 to my card.", *["Refund?"] * 3]


def test_a_prompt_gets_nothing_when_nothing_is_related(real):
    real.chat()
    real.embed()
    assert real.find("Who composed the opera Tosca?")
    assert real.find("Who composed the opera Tosca?", budget=4000) == []


def test_knowledge_with_all_of_the_questions_words_needs_no_close_vector(real, monkeypatch):
    real.know("rota", "Zorblat " + "The bins go out on Tuesday, and the glass on Friday. " * 8)
    real.embed()
    score = meaning.score

    def unrelated(*arguments):
        found = score(*arguments)
        return replace(found, closeness=found.closeness * 0)

    monkeypatch.setattr(meaning, "score", unrelated)
    assert real.matches("Zorblat?", view=real.view(WORLD), budget=1000)


def test_the_fitted_weights_favour_what_the_signals_are_said_to():
    weights = fitted()
    assert (
        min(
            weights[s][name]
            for s in ("keywords", "context", "speaker", "date")
            for name in weights[s]
        )
        > 0
    )
    assert sum(weights["meaning"].values()) > 0 > weights["echo"]["reused"]


def test_only_relevant_knowledge_reaches_a_prompt(real):
    real.know("refunds", "Customers may return goods within 30 days for their money back.")
    real.know("office", "The Leeds office closes at six. Customers cannot park there.")
    real.embed()
    world = real.view(WORLD)
    found = real.matches("Can customers get reimbursed for a purchase?", view=world, budget=4000)
    assert [match.record.key for match in found] == ["refunds"]
