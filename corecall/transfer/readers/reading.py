"""What every reader shares: limits, options, the tally of what was left out, and what it yields."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any

from corecall.errors import InputError

MAX_BYTES = 20 * 2**30
"""The most that one import reads, after unzipping."""

MAX_RECORD = 64 * 2**20
"""The most characters in one conversation or JSON line, which is held whole."""

MAX_VALUES = 4_000_000
"""The most JSON values in one conversation or line. Each takes memory, however short it is."""

MAX_ROW = 16 * 2**20
"""The most characters in a CSV row: twice the largest message."""

MAX_EXPANSION = 500
"""How many times its packed size a zip may unpack to. Chats reach 5 to 20."""

FREE_EXPANSION = 32 * 2**20
"""A zip that unpacks to fewer bytes than this is harmless at any ratio."""

_PROBLEMS_KEPT = 20


@dataclass(frozen=True, slots=True)
class ReadMessage:
    """A provider-format message. Its `id` is the same whenever its source is read again.

    `coding` marks one from a coding agent's session, and `scope` is then its repository.
    """

    message: dict[str, Any]
    id: str
    session: str
    at: datetime | None
    place: str
    user: str | None = None
    metadata: dict[str, Any] | None = None
    coding: bool = False
    scope: str | None = None


@dataclass(frozen=True, slots=True)
class ReadStatement:
    """Something that another memory system had concluded about a user."""

    text: str
    id: str
    at: datetime | None
    place: str
    user: str | None


class NoHistoryError(InputError):
    """A file holds something other than history. Among other files, it is passed over."""


class BrokenError(Exception):
    """One record cannot be read. `remedy` names the option that would settle it, if one would."""

    def __init__(self, problem: str, remedy: str = "Correct it") -> None:
        super().__init__(problem)
        self.problem = problem
        self.remedy = remedy


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read what a file leaves open."""

    session: str | None = None
    timezone: tzinfo = UTC
    date_order: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    skip_broken: bool = False


@dataclass
class Reading:
    """One pass over an import's files.

    `skipped` counts whole messages and records by reason. `notes` counts everything else that was
    left out or assumed. `problems` gives the places of the first broken records. `lenient`
    is set within a coding agent's log, whose last line may be half written.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    formats: set[str] = field(default_factory=set)
    skipped: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    lenient: bool = False

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count

    def broken(self, place: str, error: BrokenError) -> None:
        """Refuse the file, or count the record if broken ones are to be skipped."""
        if not (self.options.skip_broken or self.lenient):
            raise InputError(
                f"{place}: {error.problem}. {error.remedy}, or pass --skip-broken to import "
                "the rest."
            ) from None
        self.skip("broken")
        self.report(f"{place}: {error.problem}")

    def report(self, problem: str) -> None:
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(problem)


def quoted(value: object) -> str:
    """Show a value from a file in an error: short, on one line, with no control characters."""
    text = repr(value[:60] if isinstance(value, str) else value)
    return text if len(text) <= 60 else text[:59] + "…"


def mapping(value: object) -> dict[str, Any]:
    """Read an optional JSON object. Exports write null, or nothing, for an empty one."""
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """Read an optional JSON array."""
    return value if isinstance(value, list) else []


def words(value: object) -> str:
    """Read an optional JSON string."""
    return value if isinstance(value, str) else ""


def decoded(value: object) -> Any:
    """Read JSON that is held within a JSON string. Any other value is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
