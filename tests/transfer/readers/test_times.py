from datetime import UTC, datetime

import pytest

from corecall.errors import InputError
from corecall.transfer.readers.reading import BrokenError, ReadOptions
from corecall.transfer.readers.times import Times, find_zone


def read(value, **options):
    return Times(ReadOptions(**options)).read(value, "here")


@pytest.mark.parametrize(
    "value",
    [
        "2025-03-14T14:30:00Z",
        "2025-03-14 14:30",
        "2025-03-14T20:00:00+0530",
        "2025-03-14 14:30:00 UTC",
        "2025-03-14 10:30 EDT",
        "2025-03-14T15:30+01:00[Europe/Paris]",
        "2025/3/14 2:30 pm",
        "2025年3月14日 14:30",
        "14/03/2025 14:30",
        "14.03.2025, 14:30:00",
        "14-03-2025T14:30",
        "3/14/25 2:30\u202fPM",
        "14:30 14/03/2025",
        "14 Mar 2025 14:30",
        "14-Mar-25 14:30",
        "March 14th, 2025 at 2:30 PM",
        "Fri, 14 Mar 2025 09:30:00 -0500",
        "Fri Mar 14 2025 15:30:00 GMT+0100 (Central European Standard Time)",
        "20250314143000",
        "45730,6041666667",
        "1.7419626e9",
        1741962600,
        1741962600000.0,
        "1741962600000000000",
    ],
)
def test_spellings_of_one_moment(value):
    assert read(value) == datetime(2025, 3, 14, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    ["14:30", "March 4", "May 2025", "2025", "12", "31/02/2025", "1.74196E+12", "9" * 500, True,
     "0001-01-01T00:00+05:00", "1e999", {"a": 1}],
)  # fmt: skip
def test_a_partial_or_impossible_time_is_refused(value):
    with pytest.raises(BrokenError, match="not a full date"):
        read(value)


def test_blanks_are_no_time():
    assert {read(value) for value in (None, "", " ", "NULL", "n/a", 0)} == {None}


def test_the_zone_applies_only_where_none_is_written():
    paris = find_zone("Europe/Paris")
    assert read("2025-07-01 12:00", timezone=paris).isoformat() == "2025-07-01T12:00:00+02:00"
    assert read("2025-07-01 12:00Z", timezone=paris).isoformat() == "2025-07-01T12:00:00+00:00"
    assert read("1 July 2025", timezone=find_zone("-05:30")).isoformat().endswith("-05:30")
    with pytest.raises(InputError, match="no time zone"):
        find_zone("Mars/Olympus")


def test_an_abbreviation_of_several_zones_needs_the_option():
    with pytest.raises(BrokenError, match="IST"):
        read("2025-03-14 20:00 IST")
    found = read("2025-03-14 20:00 IST", timezone=find_zone("Asia/Kolkata"))
    assert found == datetime(2025, 3, 14, 14, 30, tzinfo=UTC)


def order_of(*values):
    times = Times(ReadOptions())
    for line, value in enumerate(values, 1):
        times.read(value, f"line {line}")
    return times.date_order()


def test_any_date_in_the_file_can_settle_the_order():
    assert order_of("03/04/2025", "13/04/2025") == "dmy"
    assert order_of("04/13/2025", "03/04/2025") == "mdy"
    assert order_of("04/04/2025") is None


@pytest.mark.parametrize("others", [(), ("13/04/2025", "04/13/2025")])
def test_an_order_that_nothing_settles_is_refused(others):
    with pytest.raises(InputError, match=r"line 2: the date 03/04/2025 .*dmy for 3 April 2025"):
        order_of("2025-01-01", "03/04/2025", *others)


def test_a_given_order_is_held_to():
    assert read("03/04/2025", date_order="mdy").month == 3
    with pytest.raises(BrokenError, match="order mdy"):
        read("13/04/2025", date_order="mdy")
