"""The plain values that a store accepts: ids, names, text, times and JSON."""

import json
import os
import re
import reprlib
import secrets
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta, timezone
from hashlib import blake2b
from pathlib import Path
from typing import Any

from corecall.errors import InputError
from corecall.text.unicode import byte_size

MAX_BYTES = 8 * 1024 * 1024
MAX_NAME = 1000
MAX_DEPTH = 100

When = datetime | date | str
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SPLIT_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_MINUTE = timedelta(minutes=1)


def new_id() -> str:
    return secrets.token_hex(8)


def derived_id(*parts: object) -> str:
    """The same id for the same parts, so that writing a thing twice gives one record."""
    return blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()


def name(value: object, what: str) -> str:
    """A user id, session, key or scope: any string that is not blank or very long."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"The {what} must be a non-empty string, not {reprlib.repr(value)}.")
    if len(value) > MAX_NAME:
        raise InputError(f"The {what} has {len(value):,} characters; the limit is {MAX_NAME:,}.")
    if _SPLIT_PAIR.search(value):  # JSON would join it, and two names would become one.
        raise InputError(f"The {what} has a character written as two UTF-16 halves. Decode it.")
    return value


def string(value: object, what: str) -> str:
    """Any string within the size limit, even an empty one."""
    if not isinstance(value, str):
        raise InputError(f"The {what} must be a string, not {reprlib.repr(value)}.")
    _check_size(value, what)
    return value


def text(value: object, what: str) -> str:
    checked = string(value, what)
    if not checked.strip():
        raise InputError(f"The {what} is empty.")
    return checked


def whole(value: object, what: str, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        shown = reprlib.repr(value)
        raise InputError(f"The {what} must be a whole number of {least} or more, not {shown}.")
    return min(value, 2**62)  # SQL integers have 64 bits.


def path(value: object, what: str) -> Path:
    """Absolute, with `~` expanded."""
    try:
        if isinstance(value, str | os.PathLike) and b"\0" not in os.fsencode(value):
            return Path(value).expanduser().absolute()
    except (TypeError, ValueError, RuntimeError):
        pass
    raise InputError(f"The {what} must be a valid path, not {reprlib.repr(value)}.")


def is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and low <= value <= high


def choice(value: object, what: str, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"Unknown {what} {reprlib.repr(value)}. Use one of: {', '.join(allowed)}.")


def moment(value: When) -> datetime:
    """A time with a zone. One that came without is UTC, so every machine reads it alike."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            shown = reprlib.repr(value)
            raise InputError(f"{shown} is not an ISO 8601 time like 2026-03-14T09:30Z.") from None
    if not isinstance(value, date):
        raise InputError(f"A time must be a datetime or ISO 8601 text, not {reprlib.repr(value)}.")
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if not 1000 <= value.year <= 9000:
        raise InputError(f"The year {value.year} is outside the range 1000 to 9000.")
    return value.replace(tzinfo=UTC) if value.utcoffset() is None else storable(value)


def optional_moment(value: When | None) -> datetime | None:
    return None if value is None else moment(value)


def storable(at: datetime) -> datetime:
    """The same instant. An offset with seconds, as old zones have, could not be read back."""
    offset = at.utcoffset() or timedelta()
    return at.astimezone(timezone(int(offset / _MINUTE) * _MINUTE)) if offset % _MINUTE else at


def to_micros(at: datetime) -> int:
    return (at - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def dump(value: object) -> str:
    """JSON that is valid UTF-8 without NUL, whatever strings it holds."""
    written = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return written.encode("utf-8", "backslashreplace").decode()


def json_copy(value: object, what: str) -> Any:
    """A private copy of a value that JSON holds without change."""
    _check_shape(value, what, 0)
    try:
        written = dump(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} is not JSON: {error}.") from None
    _check_size(written, what)
    return json.loads(written)


def as_prose(value: object) -> str:
    """A JSON value as a line of prose, which costs fewer tokens than its syntax."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_nested(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_nested, value))
    return value if isinstance(value, str) else json.dumps(value)


def _nested(value: object) -> str:
    return f"({as_prose(value)})" if isinstance(value, dict | list) else as_prose(value)


def _check_shape(value: object, what: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"The {what} is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise InputError(f"The {what} is not JSON: it has a key that is not a string.")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for inner in value:
            _check_shape(inner, what, depth + 1)
    elif isinstance(value, str):
        _check_size(value, what)


def _check_size(value: str, what: str) -> None:
    if len(value) * 4 > MAX_BYTES and (len(value) > MAX_BYTES or byte_size(value) > MAX_BYTES):
        raise InputError(f"The {what} is over the limit of {MAX_BYTES >> 20} MiB. Split it up.")
