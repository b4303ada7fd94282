"""The date options of `search` and `history`."""

import re
from datetime import datetime, timedelta, tzinfo

from corecall.errors import InputError
from corecall.retrieval.dates import Period, period
from corecall.transfer.readers.reading import BrokenError, Options
from corecall.transfer.readers.times import Times

# The phrase reader finds a date within a sentence, so it would drop these and read the opposite.
_QUALIFIED = re.compile(r"\b(before(?! yesterday)|after|until|till|to|and|not)\b|\.\.", re.I)


def bounds(
    since: str | None, until: str | None, during: str | None, zone: tzinfo
) -> tuple[datetime | None, datetime | None]:
    """The first moment to include and the first to leave out. A day or a week counts whole."""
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
