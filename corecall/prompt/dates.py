"""Tells the model what day it is, and where a conversation stood still."""

from datetime import UTC, datetime, timedelta, tzinfo

from corecall.memory.records.base import Message
from corecall.memory.view import View

_LONG_PAUSE = timedelta(hours=6)
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # `%a` would follow the locale.


def present(view: View, question: Message, now: datetime | None, clock: datetime) -> str:
    """Today's date, and that of the turn before the question if there was a long pause since.

    The user's time zone is that of `now`, or else of the question or the message before it.
    """
    before = (question.at, question.version) if question.version else None
    earlier = view.read(Message, parent=question.parent, before=before, newest_first=True, limit=1)
    if now is None:
        said = [
            question,
            *(earlier or view.read(Message, before=before, newest_first=True, limit=1)),
        ]
        today = clock.astimezone(next((m.at.tzinfo for m in said if m.at.utcoffset()), UTC))
    else:
        today = now
    lines = [f"Today: {_DAYS[today.weekday()]} {today.date()}"]
    if earlier and (days := _days(earlier[0].at, now or question.at, today.tzinfo)):
        lines.append(f"The turn before this one was on {days[0]}.")
    return "\n".join(lines)


def local(view: View, now: datetime | None, clock: datetime) -> datetime:
    """The present in the zone where the user's days begin and end, to read "on Tuesday" by.

    UTC stands for a zone that is not known, and the newest message's is then the better guess.
    A `now` that the caller gave keeps its date.
    """
    if (moment := now or clock).utcoffset() or moment.tzinfo is not UTC:
        return moment
    zone = next((m.at.tzinfo for m in view.read(Message, newest_first=True, limit=1)), UTC)
    return now.replace(tzinfo=zone) if now else clock.astimezone(zone)


def pause(start: datetime, end: datetime, zone: tzinfo | None) -> str:
    """Empty unless it is long. It says nothing of the present, so later prompts repeat it."""
    days = _days(start, end, zone)
    return f"(A pause, from {days[0]} to {days[1]})" if days else ""


def _days(start: datetime, end: datetime, zone: tzinfo | None) -> tuple[str, str] | None:
    """A pause is long if it lasts some hours and ends on another day."""
    if end - start < _LONG_PAUSE:
        return None
    first, last = (str(at.astimezone(zone or at.tzinfo).date()) for at in (start, end))
    return None if first == last else (first, last)
