"""Replays a stream's log and compares the result with its views."""

from collections.abc import Iterator

from corecall.errors import StoreError
from corecall.memory.records.events import Event
from corecall.memory.reducer import reduce
from corecall.memory.store import Store
from corecall.memory.view import View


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

    def events() -> Iterator[Event]:
        for event in view.events():
            versions.add(event.version)
            if event.payload and event.payload.searchable:
                searchable.add(event.version)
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
    }
    return [f"{problem} {_listed(where)}." for problem, where in found.items() if where]


def _listed(versions: set[int]) -> str:
    first = f"version {min(versions)}"
    return first if len(versions) == 1 else f"{first} and {len(versions) - 1:,} more"
