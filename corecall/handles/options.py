"""What every integration can be told, under the same names."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from corecall.errors import InputError
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.memory import labels
from corecall.memory.records import values
from corecall.memory.records.values import When
from corecall.prompt.receipt import Receipt
from corecall.prompt.request import STRATEGIES, Strategy

OnError = Literal["raise", "warn"]
OnReceipt = Callable[[Receipt], object]
Now = When | Callable[[], When]
Zone = str | tzinfo


@dataclass(frozen=True)
class Options:
    """A wrong one is refused before any request. `metadata` is stored with each message."""

    session: str | None = None
    budget: int = DEFAULT_BUDGET
    strategy: Strategy = "hybrid"
    on_error: OnError = "raise"
    metadata: Mapping[str, object] | None = None
    now: Now | None = None
    timezone: Zone | None = None
    on_receipt: OnReceipt | None = None
    recall_metadata: Mapping[str, object] | None = None

    def __post_init__(self) -> None:
        if self.session is not None:
            values.name(self.session, "session")
        values.whole(self.budget, "budget")
        values.choice(self.strategy, "strategy", STRATEGIES)
        values.choice(self.on_error, "value of on_error", get_args(OnError))
        if not isinstance(self.metadata, Mapping | None):
            raise InputError("The metadata must be a dict.")
        values.json_copy(dict(self.metadata or {}), "metadata")
        labels.wanted(self.recall_metadata)
        if not (self.on_receipt is None or callable(self.on_receipt)):
            raise InputError("on_receipt must be a function that takes a receipt.")
        if not callable(self.now):
            values.optional_moment(self.now)
        _zone(self.timezone)

    def time(self) -> datetime | None:
        """The present on the user's clock, or None if neither a time nor a zone was given."""
        given, zone = self.now() if callable(self.now) else self.now, _zone(self.timezone)
        if zone is None:
            return values.optional_moment(given)
        at = datetime.now(UTC) if given is None else values.moment(given)
        return values.storable(at.replace(tzinfo=zone) if _is_naive(given) else at.astimezone(zone))


def _is_naive(given: When | None) -> bool:
    """A date, or a time with no offset, is taken to be on the user's clock."""
    at = datetime.fromisoformat(given) if isinstance(given, str) else given
    return at is not None and (not isinstance(at, datetime) or at.utcoffset() is None)


def _zone(given: object) -> tzinfo | None:
    if isinstance(given, tzinfo | None):
        return given
    try:
        return ZoneInfo(values.name(given, "time zone"))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"Unknown time zone {reprlib.repr(given)}. Use a name such as 'Europe/Lisbon'."
        ) from None
