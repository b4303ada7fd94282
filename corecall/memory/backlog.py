"""How far the background jobs are behind, over all streams."""

from datetime import UTC, datetime
from typing import NamedTuple

from corecall.memory.databases.protocol import Database
from corecall.memory.records.values import from_micros


class Backlog(NamedTuple):
    """The events that a job has yet to read, and how long the oldest of them has waited."""

    events: int
    seconds: float


def backlog(database: Database, job: str) -> Backlog:
    [(events, oldest)] = database.query(
        "SELECT SUM(h.version - COALESCE(c.position, 0)), MIN((SELECT e.recorded_at FROM events e "
        "WHERE e.stream = h.id AND e.version = COALESCE(c.position, 0) + 1)) "
        "FROM heads h LEFT JOIN cursors c ON c.stream = h.id AND c.job = ? "
        "WHERE h.version > COALESCE(c.position, 0)",
        (job,),
    )
    if oldest is None:
        return Backlog(0, 0)
    return Backlog(int(events), max((datetime.now(UTC) - from_micros(oldest)).total_seconds(), 0))
