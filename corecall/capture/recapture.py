"""Reads a user's whole history again, so that an old store gains from today's reader."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from corecall.capture.capturer import Capturer, Reading
from corecall.capture.findings import Place, statement_id
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, ENDED, Item, Message, Statement, Tombstone
from corecall.memory.records.tasks import Task
from corecall.memory.view import View

Progress = Callable[[str, int, int], None]

_LONGEST_STATEMENT = 500
_WORD_START = re.compile(r"(?<![\w'’])\S")
_WORD_END = re.compile(r"\S(?!\w)")


@dataclass(frozen=True)
class RecaptureReport:
    """How core state changed or, in a dry run, would change.

    `added` are new in it. `changed` stay, with other words, another kind or a due date. `ended`
    were superseded, finished or withheld. `doubted` are now only possible.
    """

    dry_run: bool
    added: list[Item | Task]
    changed: list[Item | Task]
    ended: list[Item | Task]
    doubted: list[Item | Task]


def recapture(
    capturer: Capturer, view: View, *, dry_run: bool, progress: Progress | None
) -> RecaptureReport:
    """All of it is one write, so a run that is stopped changes nothing."""
    readings: dict[str, Reading] = {}
    position = 0
    while position < view.version:
        batch, position = capturer.read(view, position)
        readings |= {reading.message.id: reading for reading in batch}
        if progress:
            progress("reading", position, view.version)
    enter = capturer.entering(view, _with_earlier_statements(view, readings))
    if dry_run:
        enter(draft := Draft(view))
    else:
        draft = capturer.commit(view, enter)
    return _report(draft, dry_run)


def _with_earlier_statements(view: View, readings: dict[str, Reading]) -> list[Reading]:
    """Tells each reading what was ever captured from its message, whatever became of it."""
    taken: dict[str, set[Place]] = defaultdict(set)
    for statement in _as_last_captured(view):
        if message := view.get(Message, statement.sources[0]):
            start = message.text.find(statement.text)
            taken[message.id].add(Place(statement.id, start, start + len(statement.text)))
            # What an LLM found is not the built-in reader's to doubt.
            if not (statement.extractor or "").startswith("llm/"):
                readings.setdefault(message.id, Reading(message, [], []))
    # A message's tombstone names its session, and a statement's names nothing.
    forgotten = {row.id for row in view.all_rows(Tombstone, parent="")}
    for id, reading in readings.items():
        taken[id] |= {*reading.taken, *(_places_of(forgotten, reading) if forgotten else ())}
    ordered = sorted(readings.values(), key=lambda reading: reading.message.version)
    return [each._replace(taken=sorted(taken[each.message.id])) for each in ordered]


def _as_last_captured(view: View) -> list[Item | Task]:
    """Each statement that came from a message, as it stood before anyone rewrote it."""
    rows = (*view.all_rows(Item), *view.all_rows(Task))
    latest: dict[str, Item | Task] = {}
    for _, record in sorted(view.fetch([row.version for row in rows]).items()):
        if isinstance(record, Item | Task) and record.origin == "captured" and record.sources:
            latest[record.id] = latest.get(record.id, record) if _edited(record) else record
    return list(latest.values())


def _edited(statement: Item | Task) -> bool:
    return isinstance(statement, Item) and statement.unedited is not None


def _places_of(forgotten: set[str], reading: Reading) -> Iterator[Place]:
    """An erased statement leaves only its id, a hash of its place. So each place near is tried."""
    text = reading.message.text
    for finding in reading.findings:
        first, last = max(finding.start - _LONGEST_STATEMENT, 0), finding.end + _LONGEST_STATEMENT
        ends = [found.end() for found in _WORD_END.finditer(text, finding.start, last)]
        for start in (found.start() for found in _WORD_START.finditer(text, first, finding.end)):
            for end in (end for end in ends if 0 < end - start <= _LONGEST_STATEMENT):
                if (id := statement_id(reading.message, start, end)) in forgotten:
                    yield Place(id, start, end)


def _report(draft: Draft, dry_run: bool) -> RecaptureReport:
    report = RecaptureReport(dry_run, [], [], [], [])
    for id, latest in draft.latest.items():
        was = draft.view.get(Statement, id)
        held = was if isinstance(was, Item | Task) and was.parent == CURRENT else None
        now = latest if isinstance(latest, Item | Task) else None
        if now and now.parent == CURRENT:
            if not held:
                report.added.append(now)
            elif _as_shown(held) != _as_shown(now):
                report.changed.append(now)
        elif held:
            gone = now is None or now.parent == ENDED
            (report.ended if gone else report.doubted).append(now or held)
    return report


def _as_shown(statement: Item | Task) -> tuple[object, ...]:
    return statement.text, statement.type if isinstance(statement, Item) else statement.due
