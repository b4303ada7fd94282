"""What a later statement does to an earlier one.

A model decides, so the lists are held to a rate. Some of their pairs are in its training data.
"""

from datetime import timedelta

import pytest

from corecall.capture import network, reader
from corecall.capture.findings import Finding
from corecall.capture.ledger import Ledger
from corecall.capture.subjects import Subjects
from corecall.capture.threads import Careful
from corecall.memory.draft import Draft
from corecall.memory.records.base import Item
from corecall.tools import Tools

REPEATS = [
    ("Always use snake_case.", "always use snake_case"),
    ("Always use snake_case.", "I told you last time, always use snake_case!"),
    ("Use snake_case, never camelCase.", "Please use snake_case."),
    ("I can't eat gluten.", "Remember, I cannot eat gluten."),
    ("I'm allergic to peanuts.", "I have a peanut allergy."),
    ("I hate olives.", "I really don't like olives."),
    ("From now on, answer in French.", "Always reply in French, please."),
    ("I prefer tabs over spaces.", "I prefer tabs to spaces."),
    ("I'm vegetarian.", "As I said, I am a vegetarian."),
    ("我不吃辣。", "我不吃辣。"),
]
CHANGES = [
    ("I love jazz.", "I don't like jazz any more."),
    ("I'm vegetarian.", "I'm no longer vegetarian."),
    ("I'm vegetarian.", "Actually, I'm vegan now."),
    ("I don't eat fish.", "I eat fish again now."),
    ("I can't eat gluten.", "Turns out I can eat gluten after all."),
    ("I'm allergic to soy.", "I'm not allergic to soy after all."),
    ("I prefer tabs over spaces.", "I prefer spaces over tabs."),
    ("I prefer tea to coffee.", "I prefer coffee to tea."),
    ("I prefer tea.", "Actually, I prefer coffee to tea now."),
    ("Always use tabs.", "From now on use spaces instead of tabs."),
    ("Always use tabs for indentation.", "Always use spaces for indentation."),
    ("Always use camelCase.", "No, use snake_case, never camelCase."),
    ("Use snake_case, never camelCase.", "Use camelCase, never snake_case."),
    ("Always use emojis.", "Stop using emojis."),
    ("Always answer in French.", "From now on, reply in German."),
    ("Always answer in French.", "Answer in German, not French."),
    ("Keep your answers short.", "I changed my mind, I prefer detailed answers."),
    ("Keep answers under 100 words.", "Keep answers under 250 words."),
    ("I prefer window seats.", "Actually, I prefer aisle seats now."),
    ("I prefer dark mode.", "I prefer light mode now."),
    ("Call me Bob.", "Actually, call me Rob."),
    ("My name is spelled Zoe.", "No, my name is spelled Zoë."),
    ("My favourite colour is blue.", "My favorite colour is green now."),
    ("No, I live in Porto, not Lisbon.", "I live in Faro now."),
    ("I use Vim.", "I've switched from Vim to Zed."),
    ("I prefer Python for scripts.", "Use Ruby for scripts instead."),
    ("I prefer Python.", "I changed my mind, I prefer Rust."),
    ("Call me Bob.", "You keep calling me Bob. Call me Rob."),
    ("Never use emojis.", "You can use emojis again."),
    ("Use metric units.", "Switch to imperial units from now on."),
    ("I don't drink coffee.", "I've started drinking coffee again."),
    ("No, the deadline is Monday, not Sunday.", "Correction: the deadline is Friday."),
]
BOTH_HOLD = [
    ("I'm allergic to peanuts.", "I'm allergic to shellfish."),
    ("I'm allergic to peanuts.", "I love peanuts."),
    ("I'm allergic to peanuts.", "Actually, I'm not allergic to shellfish."),
    ("I'm allergic to peanuts and eggs.", "I'm not allergic to eggs any more."),
    ("I can't eat cheese.", "I love cheese."),
    ("I can't eat gluten.", "Actually, I can't eat dairy now."),
    ("I love coffee.", "I never drink coffee after six."),
    ("I love coffee.", "I hate instant coffee."),
    ("I hate fish.", "I love fish tacos."),
    ("I love French food.", "I love Italian food."),
    ("I like tea and hate coffee.", "I hate tea."),
    ("I love hiking.", "I prefer cycling over hiking."),
    ("I like cats.", "Biscuit is a dog, not a cat."),
    ("I like Fallout 3.", "I like Fallout 4."),
    ("I prefer Python.", "I prefer trains."),
    ("I prefer Python.", "Actually, I prefer aisle seats now."),
    ("Use tabs in Go.", "Use spaces in Python."),
    ("Always use tabs.", "For YAML, use spaces, not tabs."),
    ("Use snake_case for variables.", "Use camelCase for classes."),
    ("Always answer in French.", "Always write commit messages in English."),
    ("Always translate French to German.", "Always translate German to French."),
    ("Never schedule meetings at 9.", "Never schedule meetings at 3."),
    ("My sister's name is Ana.", "My brother's name is Leo."),
    ("My name is Robert, not Rupert.", "Call me Bob."),
    ("Call me Bob.", "Call me Dr Hale in emails."),
    ("Call me Bob, I hate formality.", "Call me Rob."),
    ("I'm vegetarian.", "My sister is not vegetarian."),
    ("I don't eat pork.", "I don't eat beef."),
    ("I love sushi.", "I eat sushi on Fridays."),
    ("I never drink wine.", "I never use wine in sauces."),
    ("我不吃辣。", "我不喝酒。"),
    ("I love Thai food.", "My wife doesn't like Thai food."),
    ("I love chocolate.", "I can't eat chocolate."),
    ("My budget is 500 euros.", "My budget is tight."),
    ("My name is spelled Zoë.", "My name is pronounced zo-ee."),
    ("I live in Porto.", "I moved to a new team."),
    ("We support Python 3.11.", "We support Python 3.12."),
    ("I speak French.", "I speak German."),
    ("I use npm.", "I also use yarn."),
    ("You said my son is 5. He's 7.", "You said my dog is 2. He's 3."),
]


@pytest.fixture
def outcome(chat):
    def of(earlier, later):
        model, draft = network.SHIPPED.get(), Draft(chat.view)
        ledger = Ledger(draft, Careful(model, Subjects(model)))
        for day, text in enumerate((earlier, later)):
            at = draft.clock + timedelta(days=day)
            new = Item(type="preference", text=text, at=at, origin="captured")
            ledger.note(new.changed({"importance": reader.importance(model, text)}))
        first, *others = draft.read(Item)
        if not others:
            return "one item"
        return "superseded" if first.superseded_by else "linked" if first.followed_by else "apart"

    return of


def test_saying_it_again_never_ends_it_and_mostly_makes_one_item(outcome):
    outcomes = [outcome(*pair) for pair in REPEATS]
    assert "superseded" not in outcomes
    assert outcomes.count("one item") >= len(REPEATS) / 2


def test_a_change_of_mind_replaces_or_at_least_follows(outcome):
    outcomes = {pair: outcome(*pair) for pair in CHANGES}
    assert [pair for pair, each in outcomes.items() if each in ("one item", "apart")] == []
    assert list(outcomes.values()).count("superseded") >= 0.85 * len(CHANGES)


def test_lookalikes_both_hold(outcome):
    lost = [pair for pair in BOTH_HOLD if outcome(*pair) in ("one item", "superseded")]
    assert len(lost) <= 0.1 * len(BOTH_HOLD), lost
    assert not [earlier for earlier, _ in lost if "allergic" in earlier]


@pytest.mark.parametrize(
    ("lasting", "remark"),
    [
        ("Never use emojis.", "You keep using emojis."),
        ("Never use emojis.", "Why are you using emojis again?"),
        ("I hate olives.", "Olives again!"),
        ("Always use metric.", "You're still using imperial."),
        ("Always cite sources.", "You never cite sources."),
        ("Always answer in French.", "Ugh, you answered in English again."),
        ("I'm allergic to peanuts.", "I have to avoid peanuts."),
        ("I carry an EpiPen.", "I never go out without my EpiPen."),
        ("I take metformin for diabetes.", "I picked up the metformin."),
        ("I take warfarin 5mg daily.", "I can't stop taking warfarin."),
        ("I take lisinopril every morning.", "I took my lisinopril."),
        ("I take sertraline 50mg every morning.", "I take my sertraline at 8 on weekends."),
        ("I take sertraline 50mg every morning.", "I get my sertraline from the office pharmacy."),
        ("I drive a blue Skoda.", "The Skoda's MOT is done."),
        ("My dentist is Dr Patel.", "Dentist is booked."),
        ("I have a dog called Max.", "Booked the vet for Max."),
    ],
)
def test_a_complaint_or_a_routine_remark_ends_nothing(chat, lasting, remark):
    chat.tell(lasting, remark)
    assert lasting in chat.texts


def test_a_new_dose_ends_the_old_or_at_least_follows_it(outcome):
    dose = "I take sertraline 50mg every morning."
    assert outcome(dose, "doc put my sertraline up to 75") == "superseded"
    assert outcome(dose, "My sertraline is 100mg.") in ("superseded", "linked")


def test_tastes_that_only_sound_alike_are_not_linked(outcome):
    pair = ("I like big monitors for drawing.", "I like realistic graphics in games.")
    assert outcome(*pair) == "apart"


def test_one_event_does_not_replace_another(chat):
    chat.tell(*[f"We shipped {part} in build 50{n}." for n, part in enumerate(("search", "login"))])
    assert [item for item in chat.view.read(Item) if item.sure or item.superseded_by] == []


def test_one_speaker_does_not_undo_another(chat):
    chat.tell("I live in Leeds.", name="Ana")
    chat.tell("I live in York.", name="Ben")
    chat.tell("I've moved to Hull.", name="Ana")
    held = [(item.said_by, item.text) for item in chat.items]
    assert held == [("Ben", "I live in York."), ("Ana", "I've moved to Hull.")]


def test_a_models_note_joins_the_users_thread(local_memory):
    user = local_memory.user("ada")
    user.add({"role": "user", "content": "I drive a Skoda Fabia."})
    local_memory.flush()
    assert "Fabia" in Tools(user).call("remember", {"text": "Drives a Renault Zoe now."})
    assert user.state().facts == []
    user.add({"role": "user", "content": "Sold the Zoe, I drive a Honda Jazz these days."})
    local_memory.flush()
    assert user.state().preferences == []


def test_a_report_that_closes_no_task_is_kept_only_if_it_bears_on_an_item(chat):
    chat.tell("I drive a blue Skoda.")
    for text in ("The gutters are cleared.", "The Skoda has been sold."):
        message = chat.say(text, capture="none")
        report = Finding("done", text, 0, reader.VERSION, confidence=0.9)
        with chat.write() as draft:
            Ledger(draft, chat.capturer.judge(chat.view)).enter(message, [report])
    car, sale = chat.view.read(Item)
    assert sale.text == "The Skoda has been sold."
    assert sale.id in (car.superseded_by, *car.followed_by)


def test_what_the_user_has_never_done_does_not_lift_a_rule(outcome):
    rule = "Always explain the tax terms when I ask about my pension."
    assert outcome(rule, "I've never opened a pension or paid any tax on one.") != "superseded"
