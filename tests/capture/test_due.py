from datetime import date, datetime, timedelta, timezone

import pytest

from corecall.capture.due import due_date

ZONE = timezone(timedelta(hours=-5))
WEDNESDAY = datetime(2026, 12, 16, 21, 30, tzinfo=ZONE)  # Already Thursday in UTC.


@pytest.mark.parametrize(
    ("words", "due"),
    [
        ("tomorrow", "2026-12-17"),
        ("tonight", "2026-12-16"),
        ("by Friday", "2026-12-18"),
        ("on wednesday", "2026-12-23"),
        ("next Monday", "2026-12-21"),
        ("before 30 July", "2027-07-30"),
        ("by Jan 5th", "2027-01-05"),
        ("on the 3rd", "2027-01-03"),
        ("by the second of April", "2027-04-02"),
        ("on the twenty-first", "2026-12-21"),
        ("by March the thirty first", "2027-03-31"),
        ("due 2027-02-01", "2027-02-01"),
        ("by 24/12", "2026-12-24"),
        ("in two weeks", "2026-12-30"),
        ("a week from today", "2026-12-23"),
        ("a week on Friday", "2026-12-25"),
        ("by the end of the month", "2026-12-31"),
        ("for the party on 9 January, by Friday", "2026-12-18"),
        ("by 29 February", "2028-02-29"),
    ],
)
def test_a_day_is_read_against_when_it_was_said(words, due):
    assert due_date(f"remind me to pay {words}", WEDNESDAY) == date.fromisoformat(due)


@pytest.mark.parametrize(
    ("words", "due"),
    [
        ("tomorrow at 9am", "2026-12-17T09:00"),
        ("at 3", "2026-12-17T15:00"),
        ("on Friday at 14:30", "2026-12-18T14:30"),
        ("in 45 minutes", "2026-12-16T22:15"),
    ],
)
def test_a_time_is_in_the_speakers_zone(words, due):
    assert due_date(f"ring Ana {words}", WEDNESDAY).isoformat() == f"{due}:00-05:00"


@pytest.mark.parametrize(
    "words",
    [
        "buy 3 sun hats",
        "ask if I may borrow it",
        "pay the bill from last Friday",
        "paint the 2nd floor",
        "sell the second car",
        "return the first one",
        "by 31 June",
    ],
)
def test_other_words_give_no_date(words):
    assert due_date(words, WEDNESDAY) is None


def test_the_end_of_the_calendar_is_no_error():
    assert due_date("in 3 years", datetime(9999, 12, 31, tzinfo=ZONE)) is None
