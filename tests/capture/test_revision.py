import pytest

from corecall.capture.revision import repeats, replaces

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


@pytest.mark.parametrize(("earlier", "later"), REPEATS)
def test_saying_it_again_is_a_repeat(earlier, later):
    assert repeats(earlier, later)


@pytest.mark.parametrize(("earlier", "later"), CHANGES)
def test_a_clear_change_of_mind_replaces(earlier, later):
    assert not repeats(earlier, later)
    assert replaces(earlier, later)


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("Never use emojis.", "You keep using emojis."),
        ("Never use emojis.", "Why are you using emojis again?"),
        ("I hate olives.", "Olives again!"),
        ("Always use metric.", "You're still using imperial."),
        ("Always cite sources.", "You never cite sources."),
        ("Always answer in French.", "Ugh, you answered in English again."),
    ],
)
def test_a_complaint_that_a_rule_was_broken_does_not_lift_it(rule, complaint):
    assert not replaces(rule, complaint)
    assert not replaces(complaint, rule)


@pytest.mark.parametrize(("earlier", "later"), BOTH_HOLD)
def test_in_doubt_both_hold(earlier, later):
    assert not repeats(earlier, later)
    assert not replaces(earlier, later)
