"""Merges duplicate knowledge, and erases the copies that a merge leaves of an entry."""

from collections.abc import Iterator, Sequence
from typing import cast

from corecall.compression.duplicates import wording_id
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Knowledge

_MERGED = "merged"
_BETWEEN_SOURCES = "; "


def merge(draft: Draft, kept: Knowledge, dropped: Sequence[Knowledge]) -> None:
    sources = dict.fromkeys(entry.source for entry in (kept, *dropped) if entry.source)
    source = _BETWEEN_SOURCES.join(sources)[: values.MAX_NAME] or None
    if source != kept.source:
        draft.put(kept.changed({"source": source}), _MERGED)
    for entry in dropped:
        draft.remove(entry, _MERGED)


def forget_copies(draft: Draft, revisions: Sequence[Knowledge]) -> None:
    """Erases the entries that were merged into this one, and its source where it was merged.

    The log does not say what was merged into what, so they are found as they were then, by their
    words. A key that holds a value now keeps it, and loses only its past.
    """
    view, id = draft.view, revisions[0].id
    if not (merges := view.versions_of(f"{Knowledge.kind}.{_MERGED}")):
        return
    rows = view.all_rows(Knowledge)
    credited = merges & {row.version for row in rows}  # These gave the kept entry more sources.
    removals = merges - credited
    dropped = {row.version for row in rows if row.until in removals}
    involved = {row.id for row in rows if row.version in dropped or row.version in credited}
    latest = {wording_id(revision): revision for revision in revisions}
    others = view.each([row.version for row in rows if row.id in involved and row.id != id])
    alike = [entry for entry in cast(Iterator[Knowledge], others) if wording_id(entry) in latest]

    going = {
        entry.id: entry
        for entry in alike
        if entry.version in dropped and latest[wording_id(entry)].version not in dropped
    }
    given = [*revisions, *(entry for entry in alike if entry.id in going)]
    staying = [entry for entry in alike if entry.id not in going]
    lost = _sources(given)
    still_given = _sources([entry for entry in staying if entry.version not in credited])

    def without_lost(entry: Knowledge) -> Knowledge:
        if entry.version not in credited or not entry.source:
            return entry
        left = (
            part
            for part in entry.source.split(_BETWEEN_SOURCES)
            # The last one may have been cut short.
            if part in still_given or not any(source.startswith(part) for source in lost)
        )
        return entry.changed({"source": _BETWEEN_SOURCES.join(left) or None})

    going |= {entry.id: entry for entry in staying if without_lost(entry).source != entry.source}
    for entry in going.values():
        held = draft.get(Knowledge, entry.id)
        draft.erase(entry)
        if held:
            verb = _MERGED if held.version in credited else "changed"
            draft.put(without_lost(held) if wording_id(held) in latest else held, verb)


def _sources(entries: Sequence[Knowledge]) -> set[str]:
    return {part for e in entries if e.source for part in e.source.split(_BETWEEN_SOURCES)}
