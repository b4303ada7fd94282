"""The date options of `search` and `history`."""

import functools
import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

import click

from corecall.cli.options import Command
from corecall.errors import InputError
from corecall.text.periods import Period, period
from corecall.transfer.readers.reading import BrokenError, ReadOptions
from corecall.transfer.readers.times import Times, find_zone

# The phrase reader finds a date within a sentence, so it would drop these and read the opposite.
_QUALIFIED = re.compile(r"\b(before(?! yesterday)|after|until|till|to|and|not)\b|\.\.", re.I)
_CLOCK = re.compile(r":|\d ?[ap]\.?m\b|\b(noon|midnight)\b", re.I)
_ISO_WEEK = re.compile(r"\d{4}-?W\d\d")
_RECENT = re.compile(
    r"(?P<past>(the )?(last|past) )?(an? |(?P<count>\d{1,6}) )?(?P<unit>hour|minute)s?"
    r"(?P<ago> ago)?"
)


class Dates(NamedTuple):
    """The first moment to include, the first to leave out, and the zone to print times in."""

    since: datetime | None
    until: datetime | None
    zone: tzinfo


def with_dates(command: Command) -> Command:
    """Adds the date options, which reach the command as `dates`."""

    @click.option("--since", metavar="WHEN", help='Such as 2025-03-04 or "last week".')
    @click.option("--until", metavar="WHEN", help="Up to the end of that day, week or month.")
    @click.option("--during", "--on", metavar="WHEN", help="Both at once.")
    @click.option("--timezone", default="UTC", help="For dates given and shown.  [default: UTC]")
    @functools.wraps(command)
    def run(since: str | None, until: str | None, during: str | None, **given: Any) -> Any:
        zone = find_zone(given.pop("timezone"))
        return command(dates=Dates(*_bounds(since, until, during, zone), zone), **given)

    return run


def _bounds(
    since: str | None, until: str | None, during: str | None, zone: tzinfo
) -> tuple[datetime | None, datetime | None]:
    """A day or a week counts whole."""
    if during is not None and (since or until):
        raise InputError("Give --during, or --since and --until, but not both.")
    if during is not None:
        found = _read(during, "--during", zone)
        if found.start == found.end:
            raise InputError(f"--during {during!r} is an instant. Give it to --since or --until.")
        return found
    start = None if since is None else _read(since, "--since", zone).start
    end = None if until is None else _read(until, "--until", zone).end
    if start and end and start > end:
        raise InputError(f"--since {since!r} is after --until {until!r}.")
    return start, end


def _read(text: str, option: str, zone: tzinfo) -> Period:
    try:
        found = _recent(text) or _written(text, option, zone) or _phrase(text, zone)
    except OverflowError:
        raise InputError(f"{option} {text!r} is outside the calendar.") from None
    if found is None:
        raise InputError(
            f"{option} {text!r} is not a date. Try 2025-03-04, 2025-03-04T14:30, "
            '"March 2025", yesterday, "last week" or "2 hours ago".'
        )
    return found


def _recent(text: str) -> Period | None:
    """The phrase reader knows nothing shorter than a day."""
    now, text = datetime.now(UTC), text.strip().lower()
    if text == "now":
        return Period(now, now)
    if not (found := _RECENT.fullmatch(text)) or bool(found["past"]) == bool(found["ago"]):
        return None
    count = int(found["count"] or 1)
    start = now - timedelta(minutes=count * (60 if found["unit"] == "hour" else 1))
    return Period(start, start if found["ago"] else now)


def _written(text: str, option: str, zone: tzinfo) -> Period | None:
    number = text.strip().isdigit()
    if number and len(text.strip()) < 8:  # A year, and not a spreadsheet's count of days.
        return None
    times = Times(ReadOptions(timezone=zone))
    try:
        at = times.read(text, option)
        times.date_order()
    except BrokenError:
        return None
    except InputError:
        raise InputError(f"{option} {text!r} is ambiguous. Write it like 2025-03-04.") from None
    if at is None:
        return None
    if at.time() != time.min or _CLOCK.search(text) or (number and len(text.strip()) > 8):
        return Period(at, at)
    return Period(at, at + timedelta(days=7 if _ISO_WEEK.fullmatch(text) else 1))


def _phrase(text: str, zone: tzinfo) -> Period | None:
    if _CLOCK.search(text) or _QUALIFIED.search(text):
        return None
    return period(text, datetime.now(zone))
