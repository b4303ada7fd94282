"""Reads English date phrases, such as "last week" and "in March 2024", as periods of time."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime


def period(text: str, now: datetime) -> Period | None:
    """The first period that the text names, in the time zone of `now`, or None if it names none.

    Weeks start on Monday, seasons are the northern ones, and a date without a year is the latest
    that has begun. Forms such as 03/04/2025 are ambiguous, and are not read.
    """
    return next(periods(text, now), None)


def periods(text: str, now: datetime) -> Iterator[Period]:
    """Every period that the text names, in order of appearance."""
    text = text.lower()
    if not _CUE.search(text):
        return
    for match in _PHRASE.finditer(text):
        pattern, read = _FORMS[int(str(match.lastgroup)[1:])]
        if parts := pattern.match(text, match.start()):
            try:
                yield read(parts, now.replace(hour=0, minute=0, second=0, microsecond=0))
            except (ValueError, OverflowError):
                continue  # Such as 31 February, or 9999 years ago.


def asked_about(text: str, now: datetime) -> Period | None:
    """The whole period of a question that is known to be about the past.

    There a bare "Tuesday" or "the 4th" is the latest one, and "since March" lasts until now.
    """
    marked = without_dates(text := text.lower(), "\0")
    is_open = re.search(r"\bsince\b", text)
    text = _BARE_MONTH.sub(r"in \1", _BARE_WEEKDAY.sub(r"on \1", text))
    text = _BARE_DAY.sub(lambda day: _latest_numbered(int(day[1]), now), text)
    if not (named := list(periods(text, now))):
        return None
    start, end = min(each.start for each in named), max(each.end for each in named)
    if not is_open and re.search(r"\b(?:before|prior to) (?:the )?\0", marked):
        return Period(start.replace(year=1900, day=1), start)
    return Period(start, max(end, now) if is_open else end)


def without_dates(text: str, mark: str) -> str:
    """With `mark` in place of each phrase that `asked_about` reads."""
    return _ANY_DATE.sub(mark, text) if _CUE.search(text.lower()) else text


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_COUNTS = {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4} | {
    word: count for count, word in enumerate(_WORDS, 1)
}
_LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1}

_FULL_MONTH = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
)
_MONTH = rf"({_FULL_MONTH}|sept|{'|'.join(_MONTHS)})\b\.?"
_WEEKDAY = "(monday|tuesday|wednesday|thursday|friday|saturday|sunday)"
_SEASON = f"({'|'.join(_SEASONS)})"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"((?:19|20)\d\d)\b"
_COUNT = rf"(\d{{1,4}}|{'|'.join(_COUNTS)})(?: of)?"
_UNIT = "(day|week|month|year)"


def _lasting(start: datetime, unit: str, count: int = 1) -> Period:
    return Period(start, start + _LENGTHS[unit] * count)


def _around(day: datetime, unit: str) -> Period:
    """The calendar day, week, month or year that holds `day`."""
    if unit == "week":
        day -= timedelta(days=day.weekday())
    elif unit != "day":
        day = day.replace(day=1, month=1 if unit == "year" else day.month)
    return _lasting(day, unit)


def _latest(today: datetime, year: str | None, month: int, day: int = 1) -> datetime:
    begun = (month, day) <= (today.month, today.day)
    return today.replace(year=int(year or today.year - (not begun)), month=month, day=day)


def _date(today: datetime, year: str | None, month: str, day: str | None) -> Period:
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    return _lasting(_latest(today, year, number, int(day or 1)), "day" if day else "month")


def _latest_numbered(day: int, now: datetime) -> str:
    month = now if day <= now.day else now - _LENGTHS["month"]
    return f"{month:%Y-%m}-{day:02}"


def _count(word: str | None) -> int:
    return _COUNTS.get(word or "a") or int(word or 1)


def _ago(match: re.Match[str], today: datetime) -> Period:
    return _around(today - _LENGTHS[match[2]] * _count(match[1]), match[2])


def _up_to_today(match: re.Match[str], today: datetime) -> Period:
    return Period(today - _LENGTHS[match[2]] * _count(match[1]), today + timedelta(days=1))


def _weekday(match: re.Match[str], today: datetime) -> Period:
    weekend = match[2] == "weekend"
    ahead = (5 if weekend else _WEEKDAYS.index(match[2][:3])) - today.weekday()
    if match[1] == "next":
        ahead = ahead % 7 or 7
    elif match[1] != "this":
        ahead = -(-ahead % 7 or 7) - (7 if weekend and ahead == -1 else 0)
    return _lasting(today + timedelta(days=ahead), "day", 2 if weekend else 1)


def _named_part_of_year(match: re.Match[str], today: datetime) -> Period:
    months = 3 if match[2] in _SEASONS else 1
    first = _SEASONS.get(match[2]) or _MONTHS.index(match[2][:3]) + 1
    found = _lasting(_latest(today, None, first), "month", months)
    going_on = today < found.end
    if match[1] == "last" and going_on:
        return _lasting(found.start - _LENGTHS["year"], "month", months)
    if match[1] == "next" or (match[1] == "this" and not going_on and first > today.month):
        return _lasting(found.start + _LENGTHS["year"], "month", months)
    return found


def _days_from_today(days: int) -> Callable[[re.Match[str], datetime], Period]:
    return lambda _, today: _lasting(today + timedelta(days=days), "day")


_READERS: dict[str, Callable[[re.Match[str], datetime], Period]] = {
    r"(\d{4})-(\d\d)(?:-(\d\d))?(?![\d-])": lambda m, t: _date(t, m[1], m[2], m[3]),
    rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?": lambda m, t: _date(t, m[3], m[2], m[1]),
    rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?": lambda m, t: _date(t, m[3], m[1], m[2]),
    rf"{_MONTH},? (?:of )?{_YEAR}": lambda m, t: _date(t, m[2], m[1], None),
    rf"{_SEASON},? (?:of )?{_YEAR}": lambda m, t: _lasting(
        _latest(t, m[2], _SEASONS[m[1]]), "month", 3
    ),
    rf"(?:(?:in|during|of|since|for) |^){_YEAR}(?!-)": lambda m, t: _lasting(
        _latest(t, m[1], 1), "year"
    ),
    rf"{_COUNT} {_UNIT}s? (?:ago|back)\b": _ago,
    rf"(?:the last|past|last(?= {_COUNT.replace('(', '(?:', 1)} )) (?:{_COUNT} )?{_UNIT}s?\b"
    r"(?! of\b)": _up_to_today,
    rf"(last|previous|this|next) {_UNIT}\b(?! of\b)": lambda m, t: _around(
        t + _LENGTHS[m[2]] * _STEPS[m[1]], m[2]
    ),
    r"(last|past|this|next|over the) (weekend)\b": _weekday,
    rf"(?:(last|past|this|next|on) |^){_WEEKDAY}\b": _weekday,
    # "May", "march", "spring" and "fall" are other words too, so they need a word before them.
    rf"(last|this|next|in|during|of|since|early|late|mid|^)[ -]?(?:the )?"
    rf"\b({_FULL_MONTH}|{'|'.join(_SEASONS)})\b"
    r"(?!,? (?:of |the )?\d| i\b| we\b)": _named_part_of_year,
    r"day before yesterday\b": _days_from_today(-2),
    r"(?:yesterday|last night)\b": _days_from_today(-1),
    r"(?:today|tonight|this (?:morning|afternoon|evening))\b": _days_from_today(0),
    r"tomorrow\b": _days_from_today(1),
}
_FORMS = [(re.compile(pattern), read) for pattern, read in _READERS.items()]
_PHRASE = re.compile(r"\b(?:" + "|".join(f"(?P<f{n}>{p})" for n, p in enumerate(_READERS)) + ")")
_BARE_WEEKDAY = re.compile(rf"\b(?:(?:last|past|this|on) )*{_WEEKDAY}\b")
_BARE_DAY = re.compile(rf"\b(?:on|since|from) the (\d\d?)(?:st|nd|rd|th)\b(?! (?:of )?{_MONTH})")
_BARE_MONTH = re.compile(
    rf"(?:(?<=before )|(?<=from )|(?<=between )|(?<=and )|(?<=to ))"
    rf"({_FULL_MONTH})\b(?!,? (?:the )?\d)"
)
_ANY_DATE = re.compile(
    "|".join(each.pattern for each in (_BARE_WEEKDAY, _BARE_DAY, _BARE_MONTH, _PHRASE)), re.I
)
# Most text names no date, and this finds that out several times faster than _PHRASE does.
_CUE = re.compile(
    rf"\d|day|week|month|year|night|morning|afternoon|evening|tomorrow|{_FULL_MONTH}|{_SEASON}"
)
