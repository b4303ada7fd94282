"""Read times as programs, spreadsheets and people write them, and never guess a date."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from corecall.errors import InputError
from corecall.memory.records.values import storable
from corecall.transfer.readers.reading import BrokenError, ReadOptions, quoted

DATE_ORDERS = ("dmy", "mdy", "ymd")

_ABSENT = {"", "-", "0", "null", "none", "nan", "nat", "n/a", "na", "\\n"}
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?", re.IGNORECASE)
_COMPACT = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:.+/-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[/.年년-] ?(\d\d?) ?[/.月월-] ?(\d\d?)(?!\d) ?[.日일]?")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?")
# dateutil reads GMT+1 as POSIX does, an hour behind. JavaScript and people mean an hour ahead.
_ZONE_NOISE = re.compile(r"(?:UTC|GMT)(?=[+-]\d)|\(.*\)$|\[.*\]$")
# CST, IST and BST each name several zones, so they count only when `timezone` agrees.
_ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
    "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def find_zone(zone: str | tzinfo) -> tzinfo:
    """Turn a name such as `Europe/Paris`, or an offset such as `+05:30`, into a zone."""
    if isinstance(zone, tzinfo):
        return zone
    if zone.upper() in ("UTC", "Z"):
        return UTC
    try:
        if offset := _OFFSET.fullmatch(zone):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(size if offset[1] == "+" else -size)
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError, RecursionError):
        raise InputError(
            f"There is no time zone {zone!r}. Give one such as Europe/Paris or +05:30."
        ) from None


def looks_dated(text: str) -> bool:
    """Whether it starts with a date in figures."""
    found = _DAY_AND_MONTH.match(text)
    version_like = found and found[2] == "." and len(found[4]) == 2  # Such as 3.11.12.
    return bool(_YEAR_FIRST.match(text) or (found and not version_like))


class Times:
    """Reads the times of one import.

    Without a date order, 03/04/2025 is read provisionally. Once the whole file has been seen,
    `date_order` says which order its other dates prove, and the file must be read again in that.
    """

    def __init__(self, options: ReadOptions) -> None:
        self._zone = options.timezone
        self._order = options.date_order
        self._possible = set(DATE_ORDERS)
        self._doubt: str | None = None

    def read(self, value: object, place: str) -> datetime | None:
        """Return the time with its offset, or None if the value is blank."""
        if value is None:
            return None
        text = unicodedata.normalize("NFKC", str(value)[:101]).strip()
        if text.lower() in _ABSENT:
            return None
        try:
            if len(text) > 100:
                raise ValueError(text)
            at = self._number(text) if _NUMBER.fullmatch(text) else self._written(text, place)
            at = at if at.tzinfo else at.replace(tzinfo=self._zone)
            at.astimezone(UTC)  # Fails at the calendar's edges, and on offsets of over a day.
            at = storable(at)
        except (ValueError, ArithmeticError):
            raise BrokenError(
                f"{quoted(value)} is not a full date or time",
                "Write it like 2025-03-04 14:30, name another column with --column time=NAME",
            ) from None
        return at

    def date_order(self) -> str | None:
        """The order in which to read the file. Raises if it matters and nothing settles it."""
        if self._doubt is None:
            return self._order
        if len(self._possible) != 1:
            raise InputError(self._doubt)
        return next(iter(self._possible))

    def _number(self, text: str) -> datetime:
        if _COMPACT.fullmatch(text):
            return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
        number = float(text.replace(",", "."))
        if 20_000 <= number < 80_000:  # A spreadsheet's count of days: 1954 to 2119.
            elapsed = timedelta(seconds=round(number * 86_400))
            return (_SPREADSHEET_EPOCH + elapsed).replace(tzinfo=self._zone)
        if "E" in text and text.index("E") < 10:  # A spreadsheet has rounded the hours away.
            raise ValueError(text)
        for per_second in (1, 10**3, 10**6, 10**9):
            if 1e8 <= number / per_second < 1e10:
                return _EPOCH + timedelta(seconds=number / per_second)
        raise ValueError(text)

    def _written(self, text: str, place: str) -> datetime:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        text = _ZONE_NOISE.sub("", text)
        if found := _YEAR_FIRST.search(text):
            day = date(*map(int, found.groups()))
        elif found := _DAY_AND_MONTH.search(text):
            day = self._day(found, place)
        elif _MONTH_NAME.search(text):
            return self._parse(text)
        else:
            raise ValueError(text)
        clock = f"{text[: found.start()]} {text[found.end() :]}".strip(" ,").removeprefix("T")
        with suppress(ValueError):
            return datetime.fromisoformat(f"{day} {clock}".strip())
        return self._parse(f"{day} {clock}")

    def _parse(self, text: str) -> datetime:
        # dateutil fills what is missing from its default, so two defaults expose a partial date.
        first, second = (
            parser.parse(text, default=default.replace(tzinfo=None), tzinfos=self._named_zone)
            for default in (_EPOCH, datetime(1972, 3, 3, tzinfo=UTC))
        )
        if first != second:
            raise ValueError(text)
        return first

    def _named_zone(self, name: str | None, offset: int | None) -> tzinfo:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name is None:
            return self._zone
        for month in (1, 7):
            sample = datetime(2025, month, 1, tzinfo=self._zone)
            if sample.tzname() == name:
                return timezone(sample.utcoffset() or timedelta())
        if name in _ZONE_HOURS:
            return timezone(timedelta(hours=_ZONE_HOURS[name]))
        raise BrokenError(
            f"the time zone {name} is unknown or ambiguous",
            "Name it with --timezone, such as --timezone America/Chicago",
        )

    def _day(self, found: re.Match[str], place: str) -> date:
        days = _readings(found[1], found[3], found[4])
        if not days:
            raise ValueError(found[0])
        if self._order:
            if self._order not in days:
                raise BrokenError(
                    f"{found[0]} is not a date in the order {self._order}", "Change --date-order"
                )
            return days[self._order]
        self._possible &= days.keys()
        if self._doubt is None and len(set(days.values())) > 1:
            choices = " or ".join(
                f"--date-order {order} for {day.day} {day:%B %Y}" for order, day in days.items()
            )
            self._doubt = f"{place}: the date {found[0]} is ambiguous. Pass {choices}."
        return next(iter(days.values()))


def _readings(first: str, second: str, third: str) -> dict[str, date]:
    """Every real date that three numbers could stand for, by order."""
    orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(first) == len(third) == 2:
        orders["ymd"] = (first, second, third)
    days = {}
    for order, (year, month, day) in orders.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        with suppress(ValueError):
            days[order] = date(century + int(year), int(month), int(day))
    return days
