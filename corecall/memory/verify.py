"""Replays a stream's log and compares the result with its views."""

import json
from collections.abc import Iterator

from corecall.errors import StoreError
from corecall.memory import labels
from corecall.memory.records.events import Event
from corecall.memory.reducer import reduce
from corecall.memory.store import Store, digest_of
from corecall.memory.view import View


def damage(store: Store) -> list[str]:
    """What is wrong with the file or with the list of streams, which no replay would notice."""
    database = store.database
    if found := database.check():
        return found
    with database.snapshot():
        heads = database.query(
            "SELECT h.id, h.digest, p.body FROM heads h LEFT JOIN payloads p ON p.id = h.name"
        )
        strays = database.query(
            "SELECT e.stream FROM "
            "(SELECT stream, MAX(version) AS last FROM events GROUP BY stream) e "
            "LEFT JOIN heads h ON h.id = e.stream WHERE e.last > COALESCE(h.version, 0)"
        )
    nameless = [id for id, digest, name in heads if not _is_named(name, digest)]
    return [f"The name of stream {id} is damaged." for id in nameless] + [
        f"The head of stream {id} is damaged: its log goes further." for (id,) in strays
    ]


def verify(store: Store, stream: int) -> list[str]:
    """What is wrong, in words. Others may write meanwhile."""
    while True:
        view = store.view(stream)
        try:
            problems = _compare(view, indexed=store.terms is not None)
        except StoreError as error:
            problems = [str(error)]
        after = store.view(stream)
        if (after.stream, after.epoch) == (view.stream, view.epoch):
            return problems  # Otherwise an erasure changed the log under the replay.


def _compare(view: View, *, indexed: bool) -> list[str]:
    versions: set[int] = set()
    searchable: set[int] = set()
    labelled: set[tuple[int, int]] = set()

    def events() -> Iterator[Event]:
        for event in view.events():
            versions.add(event.version)
            if event.payload and event.payload.searchable:
                searchable.add(event.version)
            labelled.update((event.version, label) for label in labels.of(event.payload))
            yield event

    replayed = reduce({}, events())
    stored = {
        row.version: row._replace(until=None) if (row.until or 0) > view.version else row
        for row in view.all_rows()
    }
    differing = {v for v in replayed.keys() | stored.keys() if replayed.get(v) != stored.get(v)}
    terms = {row.version for row, _ in view.terms()} if indexed else searchable
    found = {
        "The log is missing": set(range(1, view.version + 1)) - versions,
        "The view differs from the log at": differing | view.misdirected(),
        "The keyword index differs from the log at": terms ^ searchable,
        "The metadata index differs from the log at": labels.differing(view, labelled),
    }
    return [f"{problem} {_listed(where)}." for problem, where in found.items() if where]


def _is_named(payload: str | None, digest: str) -> bool:
    try:
        return digest_of(str(json.loads(payload or ""))) == digest
    except ValueError:
        return False


def _listed(versions: set[int]) -> str:
    first = f"version {min(versions)}"
    return first if len(versions) == 1 else f"{first} and {len(versions) - 1:,} more"
