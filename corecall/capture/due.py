"""Reads when a task is due from English words, against the time at which they were said."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from dateutil.relativedelta import relativedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NUMBERS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3} | {
    word: n
    for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)  # noqa: SIM905
}
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()  # noqa: SIM905
_UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "fortnight": relativedelta(weeks=2),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_FRIDAY, _SATURDAY = 4, 5
_OVERDUE = timedelta(days=21)
"""A date this recent is taken to have been missed, and not to mean next year's."""

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>20\d\d))?"
# "Sat" and "sun" are everyday words, so they count only after a word such as "on".
_WEEKDAY = (
    r"(?P<weekday>mon(?:day)?|tue(?:s|sday)?|wed(?:s|nesday)?|thu(?:r|rs|rsday)?|fri(?:day)?"
    r"|saturday|sunday|(?:(?<=on )|(?<=by )|(?<=this )|(?<=next )|(?<=before ))(?:sat|sun))"
)
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_NUMBERS, reverse=True))})"
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})s?"

# A day in words, where it cannot be counting something else, as in "the second car".
_ORDINAL = re.compile(
    rf"\b(?:(?P<tens>twenty|thirty)[ -])?(?P<ordinal>{'|'.join(_ORDINALS)}|thirtieth)"
    rf"(?=$|[.,;!]| (?:of )?(?:{_MONTH}|next month)\b| (?:to|at|and|please)\b)"
)
_LOOK_BACK = 100
_DEADLINE = re.compile(r"\b(?:by|before|until|till|due|deadline is) (?:on )?(?:the )?$")
_PAST = re.compile(r"\b(?:last|since|from|dated) (?:the )?$")
_SOON = re.compile(rf"\bin {_COUNT} (?P<unit>hour|hr|min)(?:ute)?s?\b")
_CLOCK = re.compile(
    r"""\b(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d))?\ ?(?P<half>[ap])\.?m\b
        |\b(?:at|by|before)\ (?:(?P<noon>noon|midday)|(?P<bare>\d\d?):(?P<past>[0-5]\d)\b)
        |\bat\ (?P<alone>\d\d?)(?=\ (?:to|on|tomorrow|tonight)\b|[.,!]?$)""",
    re.VERBOSE,
)

Found = dict[str, str]
Reading = Callable[[Found, date], date]


def due_date(text: str, said: datetime) -> date | None:
    """A date, or a time in the zone of `said` if the words give one. None if they give neither."""
    words = _ORDINAL.sub(_in_digits, " ".join(text.lower().split()))
    with suppress(OverflowError):  # Said at the very end of the calendar.
        if soon := _SOON.search(words):
            minutes = _count(soon["count"]) * (1 if soon["unit"] == "min" else 60)
            return said + timedelta(minutes=minutes)
        day, clock = _day(words, said.date()), _clock(words)
        if clock is None:
            return day
        moment = datetime.combine(day or said.date(), clock, said.tzinfo)
        return moment if day or moment > said else moment + timedelta(days=1)
    return None


def _in_digits(found: re.Match[str]) -> str:
    units = 30 if found["ordinal"] == "thirtieth" else _ORDINALS.index(found["ordinal"]) + 1
    return f"{units + {'twenty': 20, 'thirty': 30}.get(found['tens'], 0)}th"


def _day(words: str, today: date) -> date | None:
    """The most exact date in the words. One that is given as a deadline comes before any other."""
    days = list(_days(words, today))
    deadlines = [day for day, before in days if _DEADLINE.search(before)]
    if deadlines and days[0][1].rstrip().removesuffix(" the").endswith(("day", "day,")):
        return days[0][0]  # In "by Friday the 20th", the number says which Friday.
    return next(iter(deadlines or [day for day, _ in days]), None)


def _days(words: str, today: date) -> Iterator[tuple[date, str]]:
    """Each date, with the words before it. No words are read twice."""
    left = words
    for pattern, reading in _READINGS:
        for found in pattern.finditer(left):
            left = left[: found.start()] + "#" * len(found[0]) + left[found.end() :]
            if not _PAST.search(
                before := words[max(found.start() - _LOOK_BACK, 0) : found.start()]
            ):
                with suppress(ValueError):  # There is no such day, as with 31 June.
                    yield reading(found.groupdict(""), today), before


def _clock(words: str) -> time | None:
    if not (found := _CLOCK.search(words)):
        return None
    hour = 12 if found["noon"] else int(found["hour"] or found["bare"] or found["alone"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    elif 0 < hour < 7 or (hour < 12 and re.search(r"tonight|evening", words)):
        hour += 12
    return time(hour, int(found["minute"] or found["past"] or 0)) if hour < 24 else None


def _on_date(found: Found, today: date) -> date:
    month = int(found["month"]) if found["month"].isdigit() else _month(found)
    if found["year"]:
        return date(int(found["year"]), month, int(found["day"]))
    for year in range(today.year - 1, today.year + 5):  # As far as the next 29 February.
        with suppress(ValueError):
            if (day := date(year, month, int(found["day"]))) >= today - _OVERDUE:
                return day
    raise ValueError("No year has that day.")


def _in_figures(found: Found, today: date) -> date:
    """3/4 is March to some and April to others, so it is taken as whichever comes first."""
    year = found["year"] and f"20{found['year'][-2:]}"
    days = []
    for day, month in ((found["a"], found["b"]), (found["b"], found["a"])):
        with suppress(ValueError):
            days.append(_on_date({"day": day, "month": month, "year": year}, today))
    return min(days, key=lambda day: (day < today, day))


def _on_day_of_month(found: Found, today: date) -> date:
    first = today.replace(day=1) + relativedelta(months=bool(found["next"]))
    for ahead in range(3):
        with suppress(ValueError):
            day = (first + relativedelta(months=ahead)).replace(day=int(found["day"]))
            if day >= today:
                return day
    raise ValueError("No month has that day.")


def _on_weekday(found: Found, today: date) -> date:
    """ "Next Friday" is the Friday of next week, and "Friday" the first that is still to come."""
    weekday = _WEEKDAYS.index(found["weekday"][:3])
    if found["which"].startswith("next") or found["week"]:
        return today + timedelta(days=7 - today.weekday() + weekday)
    ahead = (weekday - today.weekday()) % 7
    return today + timedelta(days=ahead or (0 if found["which"] else 7))


def _after(found: Found, today: date) -> date:
    return today + _UNITS[found["unit"]] * _count(found["count"])


def _in_month(found: Found, today: date) -> date:
    """Its last day, or its first for "by March" and "the start of March"."""
    year = today.year + (_month(found) < today.month)
    first = date(year, _month(found), 1)
    early = found["edge"] in ("by", "before", "start of", "beginning of") and first > today
    return first if early else first + relativedelta(day=31)


def _end_of(found: Found, today: date) -> date:
    following = int(found["which"] == "next")
    if found["period"] == "year":
        return date(today.year + following, 12, 31)
    if found["period"] == "month":
        return today + relativedelta(months=following, day=31)
    last = _SATURDAY if found["period"] == "weekend" else _FRIDAY
    return max(today, today + timedelta(days=last - today.weekday() + 7 * following))


def _a_week_after(reading: Reading) -> Reading:
    return lambda found, today: reading(found, today) + timedelta(weeks=1)


def _days_on(days: int) -> Reading:
    return lambda _, today: today + timedelta(days=days)


def _month(found: Found) -> int:
    return _MONTHS.index(found["month"][:3]) + 1


def _count(words: str) -> int:
    return int(words) if words.isdigit() else _NUMBERS[words]


_WORDINGS: dict[str, Reading] = {
    r"(?P<year>20\d\d)-(?P<month>\d\d)-(?P<day>\d\d)": _on_date,
    rf"{_DAY} ?(?:of )?{_MONTH}{_YEAR}": _on_date,
    rf"{_MONTH}\.? (?:the )?{_DAY}(?![:.]\d| ?[ap]m){_YEAR}": _on_date,
    r"(?:(?<=by )|(?<=on )|(?<=due )|(?<=before ))(?P<a>\d\d?)/(?P<b>\d\d?)"
    r"(?:/(?P<year>(?:20)?\d\d))?": _in_figures,
    r"(?:(?<=the )|(?<=by )|(?<=on )|(?<=day ))(?P<day>\d\d?)(?:st|nd|rd|th)"
    r"(?! (?:floor|birthday|anniversary|time|draft|grade|edition|street|payment|dose))"
    r"(?P<next> of next month)?": _on_day_of_month,
    rf"a week (?:on|from) {_WEEKDAY}(?P<which>)(?P<week>)": _a_week_after(_on_weekday),
    r"a week (?:from )?tomorrow": _days_on(8),
    r"day after tomorrow": _days_on(2),
    r"tomorrow|tomorow|tmrw?|tmw|tomoz": _days_on(1),
    rf"(?P<which>next week,? (?:on )?|next |this )?{_WEEKDAY}(?!')"
    r"(?P<week> (?:of )?next week)?": _on_weekday,
    rf"(?:with)?in {_COUNT} {_UNIT}": _after,
    rf"{_COUNT} {_UNIT} from (?:now|today)": _after,
    rf"(?P<edge>in|by|before|(?:end|start|beginning) of) {_MONTH}": _in_month,
    r"(?P<which>this|next|end of(?: the)?|(?:at|by|over|before) the(?= weekend))"
    r" (?P<period>weekend|week|month|year)": _end_of,
    r"today|tonight|tonite|this (?:morning|afternoon|evening)|end of (?:the )?day|eod": _days_on(0),
}
_READINGS = [(re.compile(rf"\b(?:{words})\b"), reading) for words, reading in _WORDINGS.items()]
