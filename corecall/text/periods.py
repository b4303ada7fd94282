"""Reads English date phrases, such as "last week" and "in March 2024", as periods of time."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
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
    if _CUE.search(text):
        yield from (found for _, found in _ANY_TIME.read(text, now))


def asked_about(text: str, now: datetime) -> Period | None:
    """The whole period of a question that is known to be about the past.

    There a bare "Tuesday" or "the 4th" is the latest one, and "since March" lasts until now.
    """
    text = text.lower()
    starts, ends = [], []
    for phrase, (start, end) in _PAST.read(text, now):
        with suppress(OverflowError):  # At the calendar's very end.
            if phrase["week"] and end - start == timedelta(days=1):
                start, end = _around(start, "week")
            end += _SMALL_HOURS * phrase[0].endswith("night")
        lead = _LEAD.search(text, 0, phrase.start())
        side = lead.lastgroup if lead else None
        # "After Tuesday" leaves that day out, but "after Tuesday's call" does not.
        excluded = not text.startswith(("'s", "’s"), phrase.end())
        if side not in ("before", "until"):
            starts.append(end if side == "after" and excluded else start)
        if side != "after":
            ends.append(start if side == "before" and excluded else end)
    if not (starts or ends):
        return None
    # Each phrase gives a start and an end, unless a word such as "until" makes it only one.
    is_open = not ends or (len(ends) <= len(starts) and re.search(r"\bsince\b", text))
    start = min(starts, default=_midnight(now).replace(year=1900, month=1, day=1))
    return Period(start, max(start, now, *ends) if is_open else max(ends))


def today_if_named(text: str, now: datetime) -> Period | None:
    """Asked on a Thursday, "on Thursday" may mean today as well as the day a week ago."""
    week_ago = asked_about(text, now) == _lasting(now - _LENGTHS["week"], "day")
    bare = (day for day in re.finditer(_BARE_WEEKDAY, text.lower()) if day[1] != "last")
    return _lasting(now, "day") if week_ago and any(bare) else None


def without_dates(text: str, mark: str) -> str:
    """With `mark` in place of each phrase that `asked_about` reads."""
    return _PAST.pattern.sub(mark, text)


_Reader = Callable[[re.Match[str], datetime], Period]


class _Phrases:
    """Forms of phrase, each with what reads it. Of those that start together, the first wins."""

    def __init__(self, readers: Mapping[str, _Reader], before: str = "", after: str = "") -> None:
        self._forms = [(re.compile(form), read) for form, read in readers.items()]
        forms = "|".join(f"(?P<f{n}>{form})" for n, form in enumerate(readers))
        self.pattern = re.compile(rf"\b{before}(?:{forms}){after}", re.IGNORECASE)

    def read(self, lower: str, now: datetime) -> Iterator[tuple[re.Match[str], Period]]:
        for phrase in self.pattern.finditer(lower):
            name = str(phrase.lastgroup)
            form, read = self._forms[int(name[1:])]
            if parts := form.match(lower, phrase.start(name)):
                try:
                    yield phrase, read(parts, now)
                except (ValueError, OverflowError):
                    continue  # Such as 31 February, or 9999 years ago.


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
_BEFORE_MONTH = ("before", "after", "until", "till", "from", "between", "and", "to")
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
_SHORT_UNIT = r"(hour|hr|minute|min)s?\b"
_TO = "(?: ?[-–] ?| (?:to|and|through|until|till) )(?:the )?"
_ENDS = r"(?=\s*(?:[?.!,]|$))"
# "Sat" and "sun" are other words too, so they need a word before them and none after.
_BARE_WEEKDAY = (
    rf"\b(?:(last|past|this|on) )*({_WEEKDAY}|tues?|weds|thu(?:rs?)?|fri"
    rf"|(?:(?<=on )|(?<=last )|(?<=since ))(?:mon|wed|sat|sun){_ENDS})\b"
)
_LEAD = re.compile(
    r"\b(?:(?P<before>before|prior to)|(?P<until>until|till)|(?P<after>after)) (?:the )?$"
)
_SMALL_HOURS = timedelta(hours=5)  # Of the next day, which belong to a night.
_MOST_LEEWAY = timedelta(hours=6)


def _midnight(day: datetime) -> datetime:
    return day.replace(hour=0, minute=0, second=0, microsecond=0)


def _lasting(day: datetime, unit: str, count: int = 1) -> Period:
    return Period(start := _midnight(day), start + _LENGTHS[unit] * count)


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


def _days(today: datetime, year: str | None, month: str, *days: str) -> Period:
    first, last = sorted(days, key=int)
    start = _date(today, year, month, first).start
    return Period(start, _lasting(start.replace(day=int(last)), "day").end)


def _latest_numbered(match: re.Match[str], today: datetime) -> Period:
    day = int(match[1])
    month = today if day <= today.day else today - _LENGTHS["month"]
    return _lasting(month.replace(day=day), "day")


def _count(word: str | None) -> int:
    return _COUNTS.get(word or "a") or int(word or 1)


def _ago(match: re.Match[str], today: datetime) -> Period:
    return _around(today - _LENGTHS[match[2]] * _count(match[1]), match[2])


def _up_to_today(today: datetime, length: relativedelta) -> Period:
    return Period(_midnight(today - length), _lasting(today, "day").end)


def _short_length(match: re.Match[str]) -> timedelta:
    return timedelta(minutes=_count(match[1]) * (60 if match[2][0] == "h" else 1))


def _hours_ago(match: re.Match[str], now: datetime) -> Period:
    """People guess at these, so it reaches well to each side."""
    ago = _short_length(match)
    return Period(now - ago - min(2 * ago, _MOST_LEEWAY), now - ago + min(ago / 2, _MOST_LEEWAY))


def _weekday(today: datetime, name: str, which: str | None = "last") -> Period:
    weekend = name == "weekend"
    ahead = (5 if weekend else _WEEKDAYS.index(name[:3])) - today.weekday()
    if which == "next":
        ahead = ahead % 7 or 7
    elif which != "this":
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


def _days_from_today(days: int) -> _Reader:
    return lambda _, today: _lasting(today + timedelta(days=days), "day")


_READERS: dict[str, _Reader] = {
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
    r"(?! of\b)": lambda m, t: _up_to_today(t, _LENGTHS[m[2]] * _count(m[1])),
    rf"(last|previous|this|next) {_UNIT}\b(?! of\b)": lambda m, t: _around(
        t + _LENGTHS[m[2]] * _STEPS[m[1]], m[2]
    ),
    r"(last|past|this|next|over the) (weekend)\b": lambda m, t: _weekday(t, m[2], m[1]),
    rf"(?:(last|past|this|next|on) |^){_WEEKDAY}\b": lambda m, t: _weekday(t, m[2], m[1]),
    # "May", "march", "spring" and "fall" are other words too, so they need a word before them.
    rf"(last|this|next|in|during|of|since|early|late|mid|^)[ -]?(?:the )?"
    rf"\b({_FULL_MONTH}|{'|'.join(_SEASONS)})\b"
    r"(?!,? (?:of |the )?\d| i\b| we\b)": _named_part_of_year,
    r"day before yesterday\b": _days_from_today(-2),
    r"(?:yesterday|last night)\b": _days_from_today(-1),
    r"(?:today|tonight|this (?:morning|afternoon|evening))\b": _days_from_today(0),
    r"tomorrow\b": _days_from_today(1),
}
_PAST_READERS: dict[str, _Reader] = {
    rf"{_MONTH} (?:the )?{_DAY}{_TO}{_DAY}(?! (?:of )?{_MONTH}| {_UNIT})(?:,? ?{_YEAR})?": (
        lambda m, t: _days(t, m[6], m[1], m[2], m[3])
    ),
    rf"{_DAY}{_TO}{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?": lambda m, t: _days(
        t, m[4], m[3], m[1], m[2]
    ),
    # Such as "on the 4th" and "after the 4th?", but not "after the 4th interview".
    rf"(?:(?:on|since|from) |(?=the \w+(?:{_ENDS}|{_TO}\d)))the (\d\d?)(?:st|nd|rd|th)\b"
    rf"(?!(?:{_TO}{_DAY})? (?:of )?{_MONTH})": _latest_numbered,
    rf"(?:on )?{_WEEKDAY},? (?:of )?last week\b": lambda m, t: _weekday(
        t - _LENGTHS["week"], m[1], "this"
    ),
    _BARE_WEEKDAY: lambda m, t: _weekday(t, m[2]),
    r"(?<!for )(?:this|(?:at|on) the) weekend\b": lambda _, t: _weekday(
        t - timedelta(days=5), "weekend", "this"
    ),
    r"weekend before last\b": lambda _, t: _weekday(t - _LENGTHS["week"], "weekend"),
    rf"{_UNIT} before last\b(?! \w+day| {_UNIT})": lambda m, t: _around(
        t - _LENGTHS[m[1]] * 2, m[1]
    ),
    r"(?:last|past) fortnight\b": lambda _, t: _up_to_today(t, _LENGTHS["week"] * 2),
    rf"(?:a )?{_COUNT} {_SHORT_UNIT} (?:ago|back)\b": _hours_ago,
    rf"(?:last|past) (?:{_COUNT} )?{_SHORT_UNIT}(?<!last minute)": lambda m, now: Period(
        now - _short_length(m), now
    ),
    r"(?:y['’]?day|yest)\b": _days_from_today(-1),
    rf"(?:{'|'.join(f'(?<={word} )' for word in _BEFORE_MONTH)})"
    rf"({_FULL_MONTH})\b(?!,? (?:of |the )?\d| i\b| we\b)": lambda m, t: _date(t, None, m[1], None),
}
_ANY_TIME = _Phrases(_READERS)
_PAST = _Phrases(
    _PAST_READERS | _READERS,
    before=r"(?P<week>week (?:of|starting|beginning) (?:the )??)?",
    after=r"(?: (?:morning|afternoon|evening|night)\b)?",
)
# Most text names no date, and this finds that out several times faster than _ANY_TIME does.
_CUE = re.compile(
    rf"\d|day|week|month|year|night|morning|afternoon|evening|tomorrow|{_FULL_MONTH}|{_SEASON}"
)
