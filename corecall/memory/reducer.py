"""From events to views. It is pure: every time, id and decision arrives inside an event."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from corecall.memory.records.base import scope_id
from corecall.memory.records.events import Event
from corecall.memory.records.values import to_micros


class Row(NamedTuple):
    """Where to find one version of a record. It holds from `version` up to, but not at, `until`.

    Replaced rows stay, so any past state is a query. A row has no text: `parent` and `scope`
    are hashes, and `at` is in microseconds since 1970.
    """

    version: int
    id: str
    kind: str
    parent: str
    scope: str
    at: int
    until: int | None


def reduce(live: Mapping[str, Row], events: Iterable[Event]) -> dict[int, Row]:
    """The rows that the events add or close, by version.

    `live` needs only the open rows of the ids that the events name. With none of those and a
    whole log, the result is the whole view.
    """
    open_rows = dict(live)
    rows: dict[int, Row] = {}
    for event in events:
        if event.subject is None:
            continue
        if replaced := open_rows.pop(event.subject, None):
            rows[replaced.version] = replaced._replace(until=event.version)
        if record := event.payload:
            place = (record.parent, scope_id(record.scope), to_micros(record.at))
            row = Row(event.version, record.id, record.kind, *place, None)
            rows[event.version] = open_rows[record.id] = row
    return rows
