from datetime import datetime, timedelta, timezone

import pytest

from corecall.text.periods import period, periods

ZONE = timezone(timedelta(hours=9))
WEDNESDAY = datetime(2024, 5, 15, 0, 30, tzinfo=ZONE)


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("today", "2024-05-15", "2024-05-16"),
        ("Yesterday", "2024-05-14", "2024-05-15"),
        ("the day before yesterday", "2024-05-13", "2024-05-14"),
        ("what did I say last week?", "2024-05-06", "2024-05-13"),
        ("this month", "2024-05-01", "2024-06-01"),
        ("next year", "2025-01-01", "2026-01-01"),
        ("the last 3 days", "2024-05-12", "2024-05-16"),
        ("last two weeks", "2024-05-01", "2024-05-16"),
        ("in the past month", "2024-04-15", "2024-05-16"),
        ("2 weeks ago", "2024-04-29", "2024-05-06"),
        ("a couple of days ago", "2024-05-13", "2024-05-14"),
        ("last Friday", "2024-05-10", "2024-05-11"),
        ("last Wednesday", "2024-05-08", "2024-05-09"),
        ("next Monday", "2024-05-20", "2024-05-21"),
        ("last weekend", "2024-05-11", "2024-05-13"),
        ("in March 2023", "2023-03-01", "2023-04-01"),
        ("March", "2024-03-01", "2024-04-01"),
        ("in June", "2023-06-01", "2023-07-01"),
        ("last May", "2023-05-01", "2023-06-01"),
        ("on 7 May, 2021", "2021-05-07", "2021-05-08"),
        ("Dec 3rd", "2023-12-03", "2023-12-04"),
        ("the last week of August 2023", "2023-08-01", "2023-09-01"),
        ("last summer", "2023-06-01", "2023-09-01"),
        ("in 2022", "2022-01-01", "2023-01-01"),
        ("2023-04", "2023-04-01", "2023-05-01"),
        ("2023-04-05", "2023-04-05", "2023-04-06"),
    ],
)
def test_a_phrase_is_read_in_the_zone_of_now(text, start, end):
    expected = (datetime.fromisoformat(day).replace(tzinfo=ZONE) for day in (start, end))
    assert period(text, WEDNESDAY) == tuple(expected)


@pytest.mark.parametrize(
    "text",
    ["", "May I ask?", "they march on", "03/04/2025", "port 2024", "2023-13-45", "9999 years ago"],
)
def test_what_is_not_a_date_is_not_read_as_one(text):
    assert period(text, WEDNESDAY) is None


def test_every_phrase_is_found_in_order():
    found = periods("between 3 March and yesterday", WEDNESDAY)
    assert [each.start.day for each in found] == [3, 14]
