"""The date options of `search` and `history`."""

import functools
import re
from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple

import click

from corecall.cli.options import Command
from corecall.errors import InputError
from corecall.retrieval.dates import Period, period
from corecall.transfer.readers.reading import BrokenError, Options
from corecall.transfer.readers.times import Times, find_zone

# The phrase reader finds a date within a sentence, so it would drop these and read the opposite.
_QUALIFIED = re.compile(r"\b(before(?! yesterday)|after|until|till|to|and|not)\b|\.\.", re.I)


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
        return _read(during, "--during", zone)
    start = None if since is None else _read(since, "--since", zone).start
    end = None if until is None else _read(until, "--until", zone).end
    if start and end and start > end:
        raise InputError(f"--since {since!r} is after --until {until!r}.")
    return start, end


def _read(text: str, option: str, zone: tzinfo) -> Period:
    times = Times(Options(timezone=zone))
    try:
        at = times.read(text, option)
        times.date_order()
    except BrokenError:
        at = None
    except InputError:
        raise InputError(f"{option} {text!r} is ambiguous. Write it like 2025-03-04.") from None
    exact = ":" in text or (text.isdigit() and len(text) > 8)
    if at:
        return Period(at, at if exact else at + timedelta(days=1))
    if not (exact or _QUALIFIED.search(text)) and (found := period(text, datetime.now(zone))):
        return found
    raise InputError(
        f"{option} {text!r} is not a date. Try 2025-03-04, 2025-03-04T14:30, "
        '"March 2025", yesterday or "last week".'
    )
