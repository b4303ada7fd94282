"""Forgets records for a handle, or says what would go with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from corecall.errors import NotFoundError
from corecall.handles.display import readable
from corecall.handles.stream import Stream
from corecall.memory.changes import forgetting
from corecall.memory.changes.forgetting import Cause, Doomed
from corecall.memory.records import values
from corecall.memory.records.base import Item, Message, Note, Record, Statement
from corecall.memory.records.runs import RUN_KINDS
from corecall.memory.records.summaries import Summary
from corecall.memory.view import View


@dataclass(frozen=True)
class Loss:
    """One thing that `forget` would erase.

    `kind` is "message", "title", "preference", "correction", "fact", "task", "note", "summary" or
    the kind of a task's part. `cause` says why it goes: it was "named" in the call, "captured" from
    a message that goes, or it is an "earlier value", a "repeat", a "part" or a "summary" of
    something that goes. `pinned` marks a statement that the application set or vouched for.
    """

    id: str
    kind: str
    text: str
    cause: Cause
    pinned: bool = False


def forget(
    stream: Stream, choose: Callable[[View], Sequence[Record]], *, dry_run: bool
) -> bool | list[Loss]:
    """`choose` runs inside the write, so that nothing can be added to its records meanwhile."""
    stream.check_writable(alone=True)
    if dry_run:
        with stream.engine.store.database.snapshot():
            view = stream.view()
            doomed = forgetting.doomed(view, choose(view))
            return [loss for each in doomed for loss in _losses(view, each)]
    with stream.write() as draft:
        forgetting.forget(draft, choose(draft.view))
    return stream.engine.after_erasure(draft.view.stream)


def named(stream: Stream, view: View, given: str) -> Record:
    """The latest value of what an id or a key names, even if it no longer holds."""
    ever = (record for id in stream.ids(given) for record in reversed(view.revisions(id)))
    if (record := next(ever, None)) is None or isinstance(record, RUN_KINDS):
        raise NotFoundError(f"There is no message, item or task {given!r}.")
    return record


def _losses(view: View, doomed: Doomed) -> Iterator[Loss]:
    """The record as it last stood, then each other wording that it has had."""
    record, cause = doomed
    unedited = isinstance(record, Message | Summary)
    revisions = [record] if unedited else view.everywhere().revisions(record.id)
    worded: dict[str, Record] = {}
    for revision in reversed(revisions):
        worded.setdefault(_text(revision), revision)
    for text, revision in worded.items():
        kind = revision.type if isinstance(revision, Item) else revision.kind
        pinned = isinstance(revision, Statement) and revision.origin == "pinned"
        yield Loss(record.id, kind, text, cause, pinned)
        cause = "earlier value"
    if isinstance(record, Message) and (title := (record.metadata or {}).get("title")):
        yield Loss(record.id, "title", str(title), "part")


def _text(record: Record) -> str:
    match record:
        case Message():
            return readable(record)
        case Summary():
            return f"{record.size} messages of {record.session}"
        case Note():
            return record.value if isinstance(record.value, str) else values.dump(record.value)
    return str(getattr(record, "text", ""))
