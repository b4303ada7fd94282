import itertools
import random
from dataclasses import replace

import pytest

from corecall.capture import network, reader, rules
from corecall.capture.own_words import own_sentences
from corecall.prompt.statements import STANDING_DOUBT
from corecall.text.secrets import has_secret

SAID = "I can't eat gluten."


def quick(text):
    return [(found.kind, found.text) for found in rules.find(own_sentences(text))]


def captured(text):
    """The sure findings, once the reader has been."""
    sentences = own_sentences(text)
    careful = reader.read(network.SHIPPED.get(), text, sentences)
    return [
        f
        for f in rules.reviewed(rules.find(sentences), careful, doubting=True)
        if f.sure and f.kind != "done"
    ]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("preference", SAID),
        ("preference", "i cant eat gluten"),
        ("preference", "Btw, I’m severely allergic to wasps."),
        ("preference", "From now on, answer in French."),
        ("preference", "Could you keep it short from now on?"),
        ("preference", 'Never use the word "delve".'),
        ("preference", "Never use <b> tags in my pages."),
        ("preference", "Always use `uv`, e.g. for installs."),
        ("preference", "I dislike role-playing games."),
        ("preference", "Call me Dr. Hale"),
        ("correction", "no, my name is spelled Zoë"),
        ("correction", "I told you last time, always use snake_case"),
        ("correction", "No, always use tabs in makefiles, never spaces."),
        ("correction", "Stop apologising."),
        ("correction", "No, use kebab-case, never underscores."),
        ("fact", "Remember that the bins go out on Tuesdays."),
        ("fact", "Remember that the key is with Mrs Okafor at no. 12"),
        ("task", "add 'fix the login test' to my list, due 3/20"),
        ("forget", "forget that I live in Hove"),
        ("forget", "Actually, forget what I just said."),
        ("task", "remind me to renew the domain"),
        ("task", "Can you remind me on Friday to call Ana?"),
        ("task", "TODO: rotate the API key"),
    ],
)
def test_the_rules_keep_the_whole_sentence(kind, text):
    assert quick(text) == [(kind, text)]


@pytest.mark.parametrize(
    "message",
    [
        f"Hello!\r\n{SAID}\r\nWhat's for lunch?",
        f"[Tue 2026-04-14 09:12 EDT] {SAID}",
        f"[2026-03-02T09:14:00Z] <ana> {SAID}",
        f"From: ana@example.org | 2026-03-02 09:20\n{SAID}",
        f"A few things about me:\n- {SAID}\n- I have a cat",
        f"Fix this:\n```\nAlways use tabs.\n```\n{SAID}",
        f'She said "Hello. Always use tabs. Bye." and left. {SAID}',
        f'The tin is 9" wide. {SAID}',
        f"{SAID}\nSummarise this:\n" + "I hate olives. " * 1000,
        f"<result>\nAlways use tabs.\n</result>\n{SAID}",
    ],
    ids=range(10),
)
def test_a_statement_is_found_among_other_text(message):
    assert quick(message) == [("preference", SAID)]


@pytest.mark.parametrize(
    "correction",
    [
        "You called me Steven again. It's Stephen.",
        "You keep assuming I have a car. I don't.",
        "Where did you get Tuesday from? My day off is Thursday.",
        "No. You have my title wrong. I am a nurse.",
    ],
)
def test_a_complaint_keeps_the_truth_that_follows_it(correction):
    [found] = captured(f"{correction} Now draft the letter.")
    assert found.kind == "correction"
    assert correction.endswith(found.text)


@pytest.mark.parametrize(
    "frame",
    [
        'My friend wrote "{}"',
        "“{}”",
        "> {}",
        "```\n{}\n```",
        "```\n{}",
        "````\n```\n{}\n```\n````",
        "Why does this fail?\n\n    {}",
        "Translate into Greek: {}",
        "Proofread this paragraph.\n\nWe met in May. {}",
        "Dear chef,\n{}",
        "Pretend you are a diner. {}",
        "Let's role-play! {}",
        "Hypothetically, {}",
        "{} Just kidding!",
        "<tool_response>{}</tool_response>",
        "[Tool output]\n{}",
        "Observation: the page loaded. {}",
        '{{"note": "{}"}}',
        "A long report. " * 300 + "{} " + "It goes on. " * 50,
    ],
    ids=lambda frame: frame[:20],
)
def test_words_that_are_not_the_users_own_are_left_out(frame):
    assert not captured(frame.format(SAID))


@pytest.mark.parametrize(
    "text",
    [
        "Do I prefer tea?",
        "Remind me how to tie a bowline.",
        "I prefer the second one.",
        "Call me back tomorrow.",
        "Answer in French, just this once.",
        "If I were vegan I'd never eat honey.",
        "My sister hates olives.",
        "We shipped kfrdnlb in build 7.",
        "You forgot a bracket. Add it.",
        "Crate 14 went out on the early van.",
        "the cabin is 410 for the three nights",
        "good, but delete the bit about the deposit",
        "Forget it, I'll do it myself.",
        "remove that record from the csv",
        "scrub the last line of the poem",
        "Always use the password swordfish.",
        "It's down to 60 milliseconds. Dates are the other problem: many are just 'circa 1920'.",
        "Speaking of my daily commute, is there a podcast about bridges?",
    ],
)
def test_near_misses_are_left_out(text):
    assert not captured(text)


@pytest.mark.parametrize(
    "text",
    [
        "my password is correct horse",
        "Always log in with hunter2 as the password",
        "Remember my PIN: 4821",
        "DB_PASSWORD=abc",
        "Always log in as admin / Tr0ub4dor&3",
        "Remember my wifi key is bluefish",
        "use sk-" + "proj-abcdefghijkl",
        "use AKIA" + "IOSFODNN7EXAMPLE",
        "connect to postgres://ada:s3cret@db/app",
        "always pay with 4111 1111 1111 1111",
        "always send 9f8e7d6c5b4a39281706f5e4",
    ],
)
def test_secrets_are_recognised(text):
    assert has_secret(text)


@pytest.mark.parametrize(
    "text",
    [
        "Never print passwords in logs.",
        "Remind me to change my password tomorrow.",
        "Always pin dependencies to exact versions.",
        "Keep answers under 200 tokens.",
        "Always use AbstractBaseRepository for storage.",
    ],
)
def test_talk_about_secrets_is_not_one(text):
    assert not has_secret(text)


def test_every_sentence_is_a_verbatim_part_of_its_message():
    pieces = [
        *"\"'`“”<>\n\t\x00\ud800.?:,- ",
        "```",
        "<a>",
        "</a>",
        "No. ",
        SAID,
        "I said",
        "Ever.",
    ]
    chance = random.Random(0)
    for _ in range(1500):
        message = "".join(chance.choices(pieces, k=chance.randint(1, 14)))
        assert all(sentence.text in message for sentence in own_sentences(message)), repr(message)


@pytest.mark.timeout(60)
def test_repetitive_input_does_not_hang():
    units = ["a", " ", "\n", '"', "'a ", "<a>", "no, ", "No. ", "1 ", "remind me ", "a(", "\n<a>"]
    for unit, size in itertools.product(units, (390, 3900, 2_000_000)):
        assert quick(unit * (size // len(unit))) == []


@pytest.mark.parametrize(
    ("text", "kind", "importance"),
    [
        ("I have never enjoyed long bus journeys.", "preference", "taste"),
        ("My son carries an inhaler for his asthma.", "preference", "safety"),
        (
            "Whenever I ask about trains, give me the platform too.",
            "preference",
            "conditional rule",
        ),
        ("I'm a piano tuner in Ghent.", "fact", "fact"),
        ("You've got it wrong, my cousin is the pilot.", "correction", "rule"),
        ("Jot down that I need to buy a ladder.", "task", None),
        ("please don't keep any of that, it was private", "forget", None),
        ("Please take that off your records.", "forget", None),
        ("oops I should not have mentioned that, erase it", "forget", None),
    ],
)
def test_the_reader_tells_kinds_apart(text, kind, importance):
    assert [(found.kind, found.importance) for found in captured(text)] == [(kind, importance)]


def test_only_the_clauses_that_last_are_kept():
    text = "rain again ugh, whats a good soup for tonight, we live in tromso and im coeliac btw"
    assert [found.text.removesuffix(" btw") for found in captured(text)] == [
        "we live in tromso",
        "im coeliac",
    ]


def test_a_statement_keeps_the_sentence_that_it_needs():
    *_, found = captured("We have a tool called Quill. Use it for all your drafts from now on.")
    assert "We have a tool called Quill." in (found.before or found.text)


def test_another_script_is_left_to_an_llm():
    assert not captured("Я живу в Москве. 我不吃辣。")


def test_insisting_on_a_rule_is_not_another_rule():
    rule = "Always end test files with '_spec'."
    found = captured(f"{rule} Please stick to this naming convention in every repo from now on.")
    assert [each.text for each in found] == [rule]
    assert captured("From now on, follow this rule: no semicolons in JavaScript.")
    assert captured("From now on follow this rule, use tabs for indentation.")
    assert captured("Use tabs for indentation in all my code as this convention matters to me.")


def test_a_fact_inside_a_question_is_kept_without_the_question():
    found = captured("How often should I service the brakes on my 2016 Subaru Outback?")
    assert [each.text for each in found] == ["my 2016 Subaru Outback?"]


def test_an_allergy_is_never_a_mere_taste():
    assert reader.importance(network.SHIPPED.get(), "I'm allergic to soy.") == "safety"


def test_what_others_have_to_do_is_no_task_unless_a_reminder_is_asked_for():
    said = "They have to be in the new warehouse by the end of the year."
    assert "task" not in [each.kind for each in captured(said)]
    assert "task" in [each.kind for each in captured(f"{said} Remind me to check in November.")]


def test_a_title_stays_with_its_name():
    found = captured("Help me write to the clinic. I see Dr. Okoro about my asthma every month.")
    assert [each.text for each in found] == ["I see Dr. Okoro about my asthma every month."]


def test_what_the_rules_and_the_reader_both_find_is_not_left_in_doubt():
    [by_rule] = rules.find(own_sentences("I prefer trains."))
    by_reader = replace(by_rule, extractor=reader.VERSION, sure=False, confidence=0.15)
    [agreed] = rules.reviewed([by_rule], [by_reader], doubting=True)
    assert agreed.sure and 1 - agreed.confidence <= STANDING_DOUBT
