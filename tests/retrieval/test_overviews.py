"""Questions about the conversation itself, with the real embedder."""

import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from corecall import InputError, Memory
from corecall.retrieval.overviews import Classifier
from corecall.text.periods import asked_about
from corecall.tools import Tools

NOW = "2026-12-25T12:00"  # A Friday.
TALKS = {
    "2026-09-02T19:00": ["We want a week in Lisbon in May.", "Which area of Lisbon is quiet?"],
    "2026-09-20T09:00": ["I teach chemistry at a school in Leeds.", "What is a mole, in one line?"],
    "2026-10-05T19:00": ["Booked the flight to Portugal, TP1327 on the 9th."],
    "2026-10-11T08:00": [f"What did we talk about in stand-up number {n}?" for n in range(12)],
    "2026-11-14T19:00": ["The Lisbon flat is in Graça.", "We paid the deposit of 200 euros."],
    "2026-12-22T08:00": [f"Convert {n} ounces of flour to grams." for n in range(3, 30)],
    "2026-12-22T23:30": ["Leo wants a minecraft party for 8 kids."],
    "2026-12-24T16:00": [
        "Draft a note to Anke about Fridays.",
        "More formal, and mention childcare.",
    ],
}


@pytest.fixture(scope="module")
def ada(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("overviews") / "memory.db") as memory:
        ada = memory.user("ada")
        for at, said in TALKS.items():
            for text in said:
                reply = {"role": "assistant", "content": "Here is a full answer for you. " * 12}
                ada.add(
                    [{"role": "user", "content": text}, reply], session=at, at=at, capture=False
                )
        memory.flush()
        yield ada


def recalled(user, question, budget=400, now=NOW):
    return user.context(question, budget=budget, session="new", now=now).text


@pytest.mark.parametrize(
    "question",
    [
        "what did we talk about last Tuesday?",
        "What were we nattering about Tuesday",
        "recap the 22nd of December",
    ],
)
def test_a_day_is_covered_sitting_by_sitting(ada, question):
    text = recalled(ada, question)
    assert "minecraft" in text and "ounces" in text
    assert "stand-up" not in text and "Anke" not in text


def test_a_day_is_the_users_own(ada):
    tokyo = datetime(2026, 12, 25, 12, tzinfo=ZoneInfo("Asia/Tokyo"))
    text = recalled(ada, "what did we discuss on Wednesday?", now=tokyo)
    assert "minecraft" in text and "ounces" not in text


def test_a_period_can_be_all_that_came_before_a_date(ada):
    text = recalled(ada, "What did we discuss before October?")
    assert "chemistry" in text and "TP1327" not in text and "stand-up" not in text


def test_a_day_without_talk_brings_the_sittings_on_each_side(ada):
    text = recalled(ada, "what did we talk about on Wednesday?")
    assert "minecraft" in text and "Anke" in text and "ounces" not in text


def test_a_day_that_is_among_the_recent_turns_brings_no_other(ada):
    question, session = "what did we talk about yesterday?", "2026-12-24T16:00"
    text = ada.context(question, session=session, now=NOW).text
    assert "Anke" in text and "<recalled>" not in text


def test_todays_weekday_is_both_today_and_a_week_ago(local_memory):
    ada = local_memory.user("ada")
    for day, text in ((18, "The dough is dense."), (22, "My chain slips."), (25, "A tap drips.")):
        ada.add({"role": "user", "content": text}, session=text, at=f"2026-12-{day}T09:00")
    text = recalled(ada, "what did we talk about on Friday?")
    assert "dough" in text and "drips" in text and "chain" not in text
    assert "drips" not in recalled(ada, "what did we talk about last Friday?")


@pytest.mark.parametrize(
    ("when", "subject"),
    [
        ("a few hours ago", ""),
        ("the week before last", ""),
        ("the week of March 9", ""),
        ("on Tuesday night", ""),
        ("weeks and weeks ago", ""),
        ("shop hours a few hours ago", "shop hours"),
    ],
)
def test_words_of_time_are_no_subject(when, subject):
    assert Classifier.shipped().subject(f"what did we talk about {when}?") == subject


@pytest.mark.parametrize(
    "question", ["where did we leave off?", "I'm back, what were we busy with"]
)
def test_the_last_conversation_comes_first(ada, question):
    text = recalled(ada, question, budget=200)
    assert "childcare" in text and "Anke" in text and "Lisbon" not in text


def test_the_first_conversation_can_be_asked_for(ada):
    text = recalled(ada, "What was the very first thing I asked you?", budget=150)
    assert "a week in Lisbon" in text and "Anke" not in text


def test_with_no_zone_given_a_day_is_that_of_the_users_messages(local_memory):
    ada = local_memory.user("ada")
    for day, text in ((8, "The dough is dense."), (9, "My chain slips.")):
        ada.add({"role": "user", "content": text}, session=text, at=f"2026-06-0{day}T20:00-07:00")
    question, days = (
        "What did we talk about on 9 June 2026?",
        dict.fromkeys(("since", "until"), "2026-06-09"),
    )
    found = [recalled(ada, question, now=now) for now in (None, "2026-06-12T02:00")]
    found += [Tools(ada).call("search_memory", asked) for asked in ({"query": question}, days)]
    found.append(" ".join(hit.text for hit in ada.search(question)))
    assert all("chain" in text and "dough" not in text for text in found)


def test_the_last_conversation_on_a_subject(ada):
    text = recalled(ada, "where did we get to with Lisbon?", budget=200)
    assert "deposit" in text and "Anke" not in text


def test_a_subject_is_covered_in_time_order_even_where_it_is_not_named(ada):
    text = recalled(ada, "Summarise our Lisbon planning", budget=300)
    places = [text.index(words) for words in ("a week in", "quiet", "TP1327", "Graça", "deposit")]
    assert places == sorted(places) and "ounces" not in text


def test_spare_room_goes_to_the_users_other_turns_in_a_quoted_sitting(tmp_path):
    talks = {
        "2026-03-02": ["me and Tom want to go to Lisbon in May"],
        "2026-03-14": ["found another place, Hotel Memmo, 180 a night", "that pushes us to 3400"],
    }
    with Memory(tmp_path / "memory.db") as memory:
        ada = memory.user("ada")
        for at, said in talks.items():
            turns = [{"role": "user", "content": text} for text in said]
            ada.add(turns, session=at, at=at, capture=False)
        memory.flush()
        text = recalled(ada, "Summarise our Lisbon planning")
    assert "Memmo" in text and "pushes us" in text


def test_the_user_is_described_from_their_own_turns(ada):
    context = ada.context("what do you know about me?", budget=150, session="new", now=NOW)
    assert "chemistry" in context.text and "full answer" not in context.text
    assert all("coverage" in e.signals for e in context.receipt.included if e.rank)


def test_every_statement_bears_on_a_question_about_the_user(tmp_path):
    with Memory(tmp_path / "memory.db") as memory:
        ada = memory.user("ada")
        foods = ["olives", "celery", "liver", "fennel", "okra", "tripe", "oysters", "kale"]
        for food in foods:
            ada.add({"role": "user", "content": f"Some news from here. I really hate {food}."})
        for n in range(30):
            ada.add({"role": "user", "content": f"Is my train number {n} late?"}, capture=False)
        memory.flush()
        text = recalled(ada, "What do you know about me?", budget=250)
    assert all(food in text for food in foods)


def test_a_receipt_says_that_a_message_is_outside_the_overview(ada):
    id = ada.history(limit=1)[0].id
    context = ada.context("what did we do yesterday?", session="new", now=NOW, explain=id)
    assert "overview" in context.receipt.explained.reason


def test_search_recognises_the_question_and_still_answers_best_first(ada):
    hits = ada.search("what did we talk about last Tuesday?", now=NOW, limit=3)
    assert any("minecraft" in hit.text for hit in hits)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_search_can_ask_for_an_overview_and_page_through_it(ada):
    pages = [ada.search("Lisbon", overview="timeline", limit=3, offset=n) for n in (0, 3)]
    assert all([hit.at for hit in page] == sorted(hit.at for hit in page) for page in pages)
    assert len({hit.id for page in pages for hit in page}) == 6
    december = ada.search("", overview="timeline", since="2026-12-01", limit=3)
    assert len({hit.session for hit in december}) == 3
    assert "childcare" in ada.search("", overview="latest", role="user", limit=2)[-1].text


@pytest.mark.parametrize(
    "options",
    [
        {"overview": "all"},
        {"overview": "user", "by": "keywords"},
        {"overview": "user", "min_similarity": 0.2},
    ],
)
def test_an_overview_refuses_what_it_cannot_honour(ada, options):
    with pytest.raises(InputError, match="overview"):
        ada.search("", **options)


def test_a_search_for_plain_words_is_no_overview(ada):
    asked = [ada.search("recap"), ada.search("what did we talk about", by="keywords")]
    assert not any("coverage" in hit.signals for hits in asked for hit in hits)


def test_the_tool_can_ask_for_an_overview(ada):
    found = Tools(ada).call(
        "search_memory", json.dumps({"query": "", "overview": "latest", "limit": 4})
    )
    assert found.index("Anke") < found.index("childcare")


def test_wording_alone_recognises_most_unseen_questions():
    file = Path(__file__).parents[2] / "training/recall/held_out.tsv"
    cases = [line.split("\t") for line in file.read_text(encoding="utf-8").splitlines()[1:]]
    right = sum(
        (Classifier.shipped().recognise(text, None) or "neither") == kind for kind, text in cases
    )
    assert right >= 0.8 * len(cases)


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("Tuesday's chat", "12-22", "12-23"),
        ("this Saturday", "12-19", "12-20"),
        ("on the 4th", "12-04", "12-05"),
        ("on the 28th", "11-28", "11-29"),
        ("on the 4th of May", "05-04", "05-05"),
        ("from March to May", "03-01", "06-01"),
        ("the day before yesterday", "12-23", "12-24"),
        ("since Monday", "12-21", "12-25"),
        ("between 3 March and 7 March", "03-03", "03-08"),
        ("after March 20", "03-21", "12-25"),
        ("after Tuesday's call", "12-22", "12-25"),
        ("after the 4th?", "12-05", "12-25"),
        ("after March 2 but before March 7", "03-03", "03-07"),
        ("since March until May", "03-01", "06-01"),
        ("until March 7", "01-01", "03-08"),
        ("before Tuesday", "01-01", "12-22"),
        ("what did we get up to yesterday", "12-24", "12-25"),
        ("the week of March 11", "03-09", "03-16"),
        ("the week of the 9th of March", "03-09", "03-16"),
        ("the week of 9999-12-30", "12-30", "12-31"),
        ("the last week of March", "03-01", "04-01"),
        ("March 2-7", "03-02", "03-08"),
        ("December 20 to 31", "12-20", "01-01"),
        ("2–7 March", "03-02", "03-08"),
        ("between the 2nd and the 7th of March", "03-02", "03-08"),
        ("from the 2nd to the 7th of March", "03-02", "03-08"),
        ("between the 2nd and the 7th", "12-02", "12-08"),
        ("this weekend", "12-19", "12-21"),
        ("our plans for this weekend", "12-26", "12-28"),
        ("the week before last", "12-07", "12-14"),
        ("the weekend before last", "12-12", "12-14"),
        ("Wednesday last week", "12-16", "12-17"),
        ("tues", "12-22", "12-23"),
        ("on Sat?", "12-19", "12-20"),
        ("yday", "12-24", "12-25"),
    ],
)
def test_dates_in_a_question_about_the_past(text, start, end):
    period = asked_about(text, datetime(2026, 12, 25, 12, tzinfo=UTC))
    assert [f"{moment:%m-%d}" for moment in period] == [start, end]


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("last night", "25T00:40", "25T09:00"),
        ("Tuesday night", "23T00:40", "23T09:00"),
        ("a few hours ago", "25T05:00", "24T23:00"),
        ("ten minutes ago", "25T11:45", "25T10:00"),
        ("in the last 24 hours", "24T13:00", "24T11:00"),
    ],
)
def test_times_of_day_in_a_question_about_the_past(text, inside, outside):
    start, end = asked_about(text, datetime.fromisoformat(NOW))
    within = [start <= datetime.fromisoformat(f"2026-12-{at}") < end for at in (inside, outside)]
    assert within == [True, False]


@pytest.mark.parametrize("text", ["on sun cream", "after the 2nd interview", "on the 45th"])
def test_what_is_no_date_in_a_question_about_the_past(text):
    assert asked_about(text, datetime.fromisoformat(NOW)) is None
