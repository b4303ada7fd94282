"""Reads one stream as it stood at one version."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple, TypeVar, cast

from corecall.errors import NotFoundError
from corecall.memory.databases.protocol import Database, batches
from corecall.memory.records import values
from corecall.memory.records.base import Message, Record, Tombstone, scope_id
from corecall.memory.records.events import Event, decode
from corecall.memory.records.skimming import skimmed
from corecall.memory.records.values import When, from_micros, to_micros
from corecall.memory.reducer import Row

R = TypeVar("R", bound=Record)

_ROW = "r.version, r.id, r.kind, r.parent, r.scope, r.at, r.until"
_PAGE = 500
_FIRST_PAGE = 32
_LARGE = 32_768  # A payload of more bytes than this is read by itself, when its turn comes.


class Group(NamedTuple):
    """The records of one kind that share a parent: how many, their span, and any one version."""

    parent: str
    size: int
    first: datetime
    last: datetime
    sample: int


@dataclass(frozen=True)
class View:
    """Later writes do not show in a view, but what is erased vanishes from it at once.

    `stream` is never reused, and is 0 for a stream that does not exist. `epoch` rises whenever
    something is erased or reindexed, so a cache must go when it changes. `scopes` are the scope
    ids in sight, or None for all of them. A message is in sight only if it has all the `labels`.
    """

    database: Database
    stream: int = 0
    version: int = 0
    epoch: int = 0
    scopes: tuple[str, ...] | None = None
    labels: tuple[int, ...] = ()

    def within(self, scope: str | None) -> "View":
        """Sees that scope and the unscoped."""
        return replace(self, scopes=("",) if scope is None else ("", scope_id(scope)))

    def among(self, scopes: Collection[str | None]) -> "View":
        """Sees only these, of which there must be one at least. None is the unscoped."""
        return replace(self, scopes=tuple(sorted(map(scope_id, scopes))))

    def having(self, labels: tuple[int, ...]) -> "View":
        return replace(self, labels=labels)

    def labelled(self) -> list[int]:
        """The versions of the messages that have all of this view's labels."""
        return [version for (version,) in self.database.query(*self._labelled())]

    def everywhere(self) -> "View":
        return replace(self, scopes=None)

    def as_of(self, point: int | When | None) -> "View":
        """The stream at a version, or as it had been recorded at a time."""
        if point is None:
            return self
        if isinstance(point, int):
            if values.whole(point, "version", least=0) > self.version:
                raise NotFoundError(f"There is no version {point}; the latest is {self.version}.")
            return replace(self, version=point)
        [(version,)] = self.database.query(
            "SELECT MAX(version) FROM events WHERE stream = ? AND recorded_at <= ?",
            (self.stream, to_micros(values.moment(point))),
        )
        return replace(self, version=min(version or 0, self.version))

    def get(self, model: type[R], id: str) -> R | None:
        """Pass `Record` itself for a record of any kind."""
        if not _is_id(id):
            return None
        holds, parameters = self.holds()
        found = self._records(f"{holds} AND r.id = ?", [*parameters, id], index="id")
        return found[0] if found and isinstance(found[0], model) else None

    def read(
        self,
        model: type[R],
        *,
        parent: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        after: tuple[datetime, int] | None = None,
        before: tuple[datetime, int] | None = None,
        newest_first: bool = False,
        limit: int | None = None,
    ) -> list[R]:
        """The records that hold, ordered by `(at, version)`.

        `after` and `before` are places in that order, and exclusive. `until` is exclusive too.
        """
        where, parameters = self._ordered(model, parent, since, until, after, before, newest_first)
        if limit is not None:
            where, parameters = f"{where} LIMIT ?", [*parameters, limit]
        index = "time" if parent is None else "parent"
        return cast(list[R], self._records(where, parameters, index=index))

    def walk(
        self,
        model: type[R],
        *,
        parent: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
        page: int = _FIRST_PAGE,
    ) -> Iterator[R]:
        """`read`, in pages that grow. What it holds in memory is bounded, whatever the records."""
        table = self.table("time" if parent is None else "parent")
        place: tuple[datetime, int] | None = None
        while True:
            after, before = (None, place) if newest_first else (place, None)
            where, parameters = self._ordered(
                model, parent, since, until, after, before, newest_first
            )
            rows = self.database.query(
                f"SELECT r.at, r.version, {self._small_body} FROM {table} "
                f"JOIN payloads p ON p.id = r.payload {where} LIMIT ?",
                [*parameters, page],
            )
            for _, version, body in rows:
                if record := self._decode(model.kind, version, body):
                    yield cast(R, record)
            if len(rows) < page:
                return
            place, page = (from_micros(rows[-1][0]), rows[-1][1]), min(page * 4, _PAGE)

    def count(self, model: type[Record], *, parent: str | None = None) -> int:
        where, parameters = self.holds(model, parent)
        table = self.table("time" if parent is None else "parent")
        return int(self.database.query(f"SELECT COUNT(*) FROM {table} {where}", parameters)[0][0])

    def groups(self, model: type[Record]) -> list[Group]:
        """One for each parent, such as each session, the most recently active last."""
        where, parameters = self.holds(model)
        rows = self.database.query(
            "SELECT r.parent, COUNT(*), MIN(r.at), MAX(r.at), MIN(r.version) FROM records r "
            f"{where} GROUP BY r.parent ORDER BY MAX(r.at), MAX(r.version)",
            parameters,
        )
        return [Group(p, n, from_micros(a), from_micros(z), v) for p, n, a, z, v in rows]

    def scope_names(self) -> list[str]:
        """Every scope that the stream has written to, in alphabetical order."""
        sql = "SELECT MIN(version) FROM records WHERE stream = ? AND scope <> '' GROUP BY scope"
        samples = self.fetch([version for (version,) in self.database.query(sql, (self.stream,))])
        return sorted(record.scope for record in samples.values() if record.scope)

    def parents_of(self, models: Sequence[type[Record]], *, among: Sequence[str]) -> set[str]:
        """Which of these ids have ever had a record of one of these kinds under them."""
        kinds = ",".join("?" * len(models))
        return {
            parent
            for marks, batch in batches(among)
            for (parent,) in self.database.query(
                f"SELECT DISTINCT r.parent FROM {self.table('parent')} "
                f"WHERE r.stream = ? AND r.kind IN ({kinds}) AND r.parent IN ({marks})",
                [self.stream, *(model.kind for model in models), *batch],
            )
        }

    def fetch(self, versions: Sequence[int]) -> dict[int, Record]:
        """The records that these events wrote, replaced or not, less any that were erased."""
        return {
            record.version: record
            for marks, batch in batches(versions)
            for record in self._records(
                f"WHERE r.stream = ? AND r.version IN ({marks})", [self.stream, *batch]
            )
        }

    def each(self, versions: Sequence[int]) -> Iterator[Record]:
        """`fetch`, in the order given, without holding more than one large record at a time."""
        for marks, batch in batches(versions):
            rows = self.database.query(
                f"SELECT r.version, r.kind, {self._small_body} FROM records r JOIN payloads p "
                f"ON p.id = r.payload WHERE r.stream = ? AND r.version IN ({marks})",
                [self.stream, *batch],
            )
            found = {version: (kind, version, body) for version, kind, body in rows}
            yield from filter(None, (self._decode(*found[v]) for v in batch if v in found))

    def revisions(self, id: str) -> list[Record]:
        """Every value that an id has had up to this version, oldest first."""
        rows = self.rows([id]) if _is_id(id) else []
        versions = [row.version for row in rows if row.version <= self.version and self.sees(row)]
        return [record for _, record in sorted(self.fetch(versions).items())]

    def sees(self, row: Row) -> bool:
        return self.scopes is None or row.scope in self.scopes or row.kind == Tombstone.kind

    def written(self, *, after: int, limit: int = _PAGE) -> list[Record]:
        """Each record written after a version, replaced or not, in any scope, and `skimmed`."""
        rows = self.database.query(
            f"SELECT r.kind, r.version, {self._small_body} FROM records r "
            "JOIN payloads p ON p.id = r.payload "
            "WHERE r.stream = ? AND r.version > ? AND r.version <= ? ORDER BY r.version LIMIT ?",
            [self.stream, after, self.version, limit],
        )
        return [skimmed(record) for row in rows if (record := self._decode(*row))]

    def rows(self, ids: Collection[str]) -> list[Row]:
        """Every version that these ids have had, in any scope, even after this view's."""
        return [
            Row(*row)
            for marks, batch in batches(list(ids))
            for row in self.database.query(
                f"SELECT {_ROW} FROM {self.table('id')} "
                f"WHERE r.stream = ? AND r.id IN ({marks}) ORDER BY r.id, r.version",
                [self.stream, *batch],
            )
        ]

    def all_rows(
        self, model: type[Record] | None = None, *, parent: str | None = None
    ) -> list[Row]:
        """Replaced and removed records too, in any scope, in log order."""
        where, parameters = "WHERE r.stream = ? AND r.version <= ?", [self.stream, self.version]
        kind, more = _of(model, parent)
        table = self.table("parent" if model else "")
        sql = f"SELECT {_ROW} FROM {table} {where}{kind}"
        return sorted(Row(*row) for row in self.database.query(sql, [*parameters, *more]))

    def closed(self, *, after: int) -> list[Row]:
        """The rows that were replaced or removed after a version, even after this view's."""
        table = self.table("until")
        sql = f"SELECT {_ROW} FROM {table} WHERE r.stream = ? AND r.until > ?"
        return [Row(*row) for row in self.database.query(sql, (self.stream, after))]

    def changed_kinds(self, after: int) -> set[str]:
        """The kinds of the records that were written, replaced or removed after a version."""
        rows = self.database.query(
            "SELECT kind FROM records WHERE stream = ? AND version > ? AND version <= ? UNION ALL "
            f"SELECT kind FROM {self.table('until')} WHERE stream = ? AND until > ? AND until <= ?",
            (self.stream, after, self.version) * 2,
        )
        return {kind for (kind,) in rows}

    def events(self, *, after: int = 0, limit: int | None = None) -> Iterator[Event]:
        """The log, in any scope."""
        last = self.version if limit is None else min(self.version, after + limit)
        for start in range(after, last, _PAGE):
            rows = self.database.query(
                "SELECT e.id, e.version, e.kind, e.actor, e.at, e.utc_offset, e.recorded_at, "
                f"e.subject, p.id, {self._small_body} FROM events e "
                "LEFT JOIN payloads p ON p.id = e.payload "
                "WHERE e.stream = ? AND e.version > ? AND e.version <= ? ORDER BY e.version",
                (self.stream, start, min(start + _PAGE, last)),
            )
            yield from map(self._event, rows)

    def forgot(self, *, after: int) -> bool:
        """Whether anything has been forgotten on request since a version."""
        sql = "SELECT 1 FROM events WHERE stream = ? AND version > ? AND kind LIKE ? LIMIT 1"
        return bool(self.database.query(sql, (self.stream, after, "%.forgotten")))

    def versions_of(self, kind: str) -> set[int]:
        """The versions of the events of one kind, such as "knowledge.merged"."""
        sql = "SELECT version FROM events WHERE stream = ? AND version <= ? AND kind = ?"
        rows = self.database.query(sql, (self.stream, self.version, kind))
        return {version for (version,) in rows}

    def undone_by(self, kinds: Sequence[str]) -> set[int]:
        """The versions of the records that the very next event, one of these kinds, took out."""
        rows = self.database.query(
            f"SELECT r.version FROM {self.table('until')} "
            "JOIN events e ON e.stream = r.stream AND e.version = r.until "
            "WHERE r.stream = ? AND r.until > 0 AND r.until = r.version + 1 "
            f"AND e.kind IN ({','.join('?' * len(kinds))})",
            (self.stream, *kinds),
        )
        return {version for (version,) in rows}

    def misdirected(self) -> set[int]:
        """The versions whose row points at another payload than their event does."""
        rows = self.database.query(
            "SELECT r.version FROM records r JOIN events e ON e.stream = r.stream "
            "AND e.version = r.version WHERE r.stream = ? AND e.payload <> r.payload",
            (self.stream,),
        )
        return {version for (version,) in rows}

    def terms(self, *, after: int = 0, limit: int = 2**31) -> list[tuple[Row, bytes]]:
        """The keyword entry of each searchable record written after a version, in log order."""
        rows = self.database.query(
            f"SELECT {_ROW}, t.data FROM terms t "
            "JOIN records r ON r.stream = t.stream AND r.version = t.version "
            "WHERE t.stream = ? AND t.version > ? AND t.version <= ? ORDER BY t.version LIMIT ?",
            (self.stream, after, self.version, limit),
        )
        return [(Row._make(row[:-1]), row[-1]) for row in rows]

    def vectors(self, *, after: int = 0, limit: int = 2**31) -> list[tuple[int, bytes]]:
        """The vectors of each record embedded so far, by version, in log order."""
        return self.database.query(
            "SELECT version, data FROM vectors "
            "WHERE stream = ? AND version > ? AND version <= ? ORDER BY version, number LIMIT ?",
            (self.stream, after, self.version, limit),
        )

    def holds(
        self, model: type[Record] | None = None, parent: str | None = None
    ) -> tuple[str, list[object]]:
        where = "WHERE r.stream = ? AND r.version <= ? AND (r.until IS NULL OR r.until > ?)"
        kind, more = _of(model, parent)
        parameters = [self.stream, self.version, self.version, *more, *(self.scopes or ())]
        scopes = f"r.scope IN ({','.join('?' * len(self.scopes))})" if self.scopes else ""
        if self.scopes and "" not in self.scopes:  # Tombstones have no scope, and hold in all.
            scopes = f"({scopes} OR r.kind = '{Tombstone.kind}')"
        scopes = scopes and f" AND {scopes}"
        if not self.labels:
            return where + kind + scopes, parameters
        labelled, more = self._labelled()
        having = f" AND (r.kind <> '{Message.kind}' OR r.version IN ({labelled}))"
        return where + kind + scopes + having, parameters + more

    def _labelled(self) -> tuple[str, list[object]]:
        each = f"SELECT version FROM labels{self.database.using('labels_by_label')} "
        sql = " INTERSECT ".join([each + "WHERE stream = ? AND label = ?"] * len(self.labels))
        return sql, [value for label in self.labels for value in (self.stream, label)]

    def _records(self, where: str, parameters: Sequence[object], index: str = "") -> list[Record]:
        rows = self.database.query(
            f"SELECT r.kind, r.version, p.body FROM {self.table(index)} "
            f"JOIN payloads p ON p.id = r.payload {where}",
            parameters,
        )
        return [decode(*row) for row in rows]

    def _ordered(
        self,
        model: type[Record],
        parent: str | None,
        since: datetime | None,
        until: datetime | None,
        after: tuple[datetime, int] | None,
        before: tuple[datetime, int] | None,
        newest_first: bool,
    ) -> tuple[str, list[object]]:
        where, parameters = self.holds(model, parent)
        for condition, at in ((" AND r.at >= ?", since), (" AND r.at < ?", until)):
            if at:
                where, parameters = where + condition, [*parameters, to_micros(at)]
        for sign, place in ((">", after), ("<", before)):
            if place:
                where += f" AND (r.at, r.version) {sign} (?, ?)"
                parameters += [to_micros(place[0]), place[1]]
        order = "r.at DESC, r.version DESC" if newest_first else "r.at, r.version"
        return f"{where} ORDER BY {order}", parameters

    @property
    def _small_body(self) -> str:
        return f"CASE WHEN {self.database.size_of('p.body')} <= {_LARGE} THEN p.body END"

    def _decode(self, kind: str, version: int, small_body: str | None) -> Record | None:
        """None if the record is large, and has been erased since its page was read."""
        if small_body is not None:
            return decode(kind, version, small_body)
        rows = self.database.query(
            "SELECT p.body FROM events e JOIN payloads p ON p.id = e.payload "
            "WHERE e.stream = ? AND e.version = ?",
            (self.stream, version),
        )
        return decode(kind, version, rows[0][0]) if rows else None

    def _event(self, row: tuple[Any, ...]) -> Event:
        id, version, kind, actor, at, offset, recorded_at, subject, stored, body = row
        said = from_micros(at).astimezone(timezone(timedelta(seconds=offset)))
        payload = self._decode(kind.partition(".")[0], version, body) if stored else None
        subject = None if stored and not payload else subject
        return Event(id, version, kind, actor, said, from_micros(recorded_at), subject, payload)

    def table(self, index: str) -> str:
        return "records r" + (self.database.using(f"records_by_{index}") if index else "")


def _is_id(value: object) -> bool:
    """Anything else names no record, and may not be safe to send to a database."""
    return isinstance(value, str) and value.isascii() and value.isalnum()


def _of(model: type[Record] | None, parent: str | None) -> tuple[str, list[object]]:
    if model is None:
        return "", []
    if parent is None:
        return " AND r.kind = ?", [model.kind]
    return " AND r.kind = ? AND r.parent = ?", [model.kind, parent]
