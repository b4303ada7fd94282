"""Lines up a history that a caller has sent again with what its session holds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, cast

from corecall.memory.records.base import Message, Tombstone
from corecall.memory.records.content import Role, is_injected
from corecall.memory.records.withholding import WITHHELD
from corecall.memory.store import MODEL
from corecall.memory.view import View

_SLACK = 200  # How much more than was sent to read, before falling back to the whole session.
_COST_OF_ATTACHMENTS = 10  # A message that has any uses up this much of the slack.
_MAX_PREAMBLE = 1000


class Alignment(NamedTuple):
    retracted: list[Message]
    new: list[Message]


class _Said(NamedTuple):
    """All that lining up needs of a message, whose body may be megabytes of pictures."""

    at: datetime
    version: int
    role: Role
    fingerprint: str
    is_step: bool


class _Run(NamedTuple):
    """`size` messages that are the same, from these places in the stored and the sent."""

    stored: int
    sent: int
    size: int


def align(view: View, sent: Sequence[Message]) -> Alignment:
    """What an edit or a regeneration took away, and what is new.

    When in doubt it retracts nothing. A forgotten message is never new again.
    """
    if not sent:
        return Alignment([], [])
    sent = [m for m in sent if m is sent[-1] or not _is_injected(view, m)]
    found = _align(view, sent)
    # A gap that a request to forget has left would pass for an edit, and be filled again.
    if (found.retracted or len(found.new) > 1) and (hidden := _hidden(view, sent[0].parent)):
        retracted, new = _align(view, sent, hidden)
        whole = Alignment([message for message in retracted if message not in hidden], new)
        return min(found, whole, key=lambda each: len(each.retracted) + len(each.new))
    return found


def _is_injected(view: View, message: Message) -> bool:
    """A caller may resend a prompt as its history. A user may also have pasted one, and sent it."""
    if not is_injected(message.content):
        return False
    return not any(_same(message, said) for said in view.walk(Message, parent=message.parent))


def _hidden(view: View, parent: str) -> list[Message]:
    """What a model or the user has had taken out of the session."""
    latest = {row.id: row for row in view.all_rows(Message, parent=parent)}
    versions = [
        row.version
        for row in latest.values()
        for event in (view.events(after=row.until - 1, limit=1) if row.until else ())
        if event.actor == MODEL or event.kind.endswith(WITHHELD)
    ]
    return [message for message in view.fetch(versions).values() if isinstance(message, Message)]


def _align(view: View, sent: Sequence[Message], hidden: Sequence[Message] = ()) -> Alignment:
    parent = sent[0].parent
    tombstones = view.read(Tombstone, parent=parent)
    forgotten = {tombstone.fingerprint for tombstone in tombstones}
    theirs = list(map(_said, sent))
    older = view.walk(Message, parent=parent, newest_first=True, page=len(sent) + _SLACK)
    stored, whole = _newest(older, len(sent))
    ends = None if hidden else _ends(stored, theirs, forgotten, whole=whole)
    if hidden or (ends is None and not whole and len(sent) > 1):
        stored = sorted((*map(_said, older), *stored, *map(_said, hidden)))
        ends = _ends(stored, theirs, forgotten, whole=True)

    kept, known = ends or (len(stored), 0)
    while kept < len(stored) and known < len(sent) and _same(stored[kept], sent[known]):
        kept, known = kept + 1, known + 1
    # Words forgotten before the last shared message are, after it, being said anew.
    since = (stored[kept - 1].at, stored[kept - 1].version) if ends and kept else None
    barred = Counter(t.fingerprint for t in tombstones if not since or (t.at, t.written) > since)
    new = []
    for message in sent[known:]:
        barred[message.fingerprint] -= 1
        if barred[message.fingerprint] < 0:
            new.append(message)
    late_copy = not new and sent[-1].role == "assistant"
    edited = [] if late_copy else [m.version for m in stored[kept:] if m.role != "system"]
    found = cast(dict[int, Message], view.fetch(edited))
    return Alignment([found[version] for version in edited if version in found], new)


def _newest(messages: Iterator[Message], sent: int) -> tuple[list[_Said], bool]:
    """A little more than was sent, oldest first, and whether that is the whole session."""
    newest, slack = [], _SLACK
    for message in messages:
        newest.append(_said(message))
        if len(newest) > sent:
            slack -= _COST_OF_ATTACHMENTS if message.has_attachments else 1
            if slack <= 0:
                return newest[::-1], False
    return newest[::-1], True


def _said(message: Message) -> _Said:
    return _Said(message.at, message.version, message.role, message.fingerprint, _is_step(message))


def _ends(
    stored: Sequence[_Said], sent: Sequence[_Said], forgotten: set[str], *, whole: bool
) -> tuple[int, int] | None:
    """Where the shared part ends in each.

    Forgotten messages make no difference to it. Nor do the steps between a question and its
    answer, which many callers leave out of their history.
    """
    ours, theirs = (
        [
            (n, m)
            for n, m in enumerate(side)
            if m.role != "system" and m.fingerprint not in forgotten
        ]
        for side in (stored, sent)
    )
    resent = {message.fingerprint for message in sent}
    ours = [(n, m) for n, m in ours if m.fingerprint in resent or not m.is_step]
    run = _shared([m for _, m in ours], [m for _, m in theirs], whole=whole)
    if run is None:
        return None
    if whole and run.stored == run.sent > 0:
        return 0, 0  # The very first message was edited.
    return ours[run.stored + run.size - 1][0] + 1, theirs[run.sent + run.size - 1][0] + 1


def _shared(stored: Sequence[_Said], sent: Sequence[_Said], *, whole: bool) -> _Run | None:
    """The run from the first sent message that is known. A summary may stand before it."""
    places: dict[str, list[int]] = {}
    for place, message in enumerate(stored):
        places.setdefault(message.fingerprint, []).append(place)
    for start, first in enumerate(sent[:_MAX_PREAMBLE]):
        best = _Run(0, start, 0)
        for place in places.get(first.fingerprint, ()):
            if len(stored) - place < best.size:
                break
            size, most = 1, min(len(stored) - place, len(sent) - start)
            while size < most and _same(stored[place + size], sent[start + size]):
                size += 1
            if size >= best.size:
                best = _Run(place, start, size)
        if best.size > 1 or (best.size and not start and _convinces(best, stored, sent, whole)):
            return best
    return None


def _convinces(run: _Run, stored: Sequence[_Said], sent: Sequence[_Said], whole: bool) -> bool:
    """One shared message may be chance: people say "yes" more than once."""
    after = stored[run.stored + 1 :]
    if not after or sent[0].role != "user":  # Or only steps follow it, and this is their retry.
        return True
    newest = all(m.role != "user" for m in after)
    return whole and not run.stored and (len(sent) > 1 or newest)


def _is_step(message: Message) -> bool:
    """A tool's call or result, or reasoning that came as an item of its own."""
    said = message.content
    return said.role == "tool" or bool(said.calls) or (bool(said.private) and not said.text)


def _same(one: Message | _Said, other: Message | _Said) -> bool:
    return one.fingerprint == other.fingerprint
