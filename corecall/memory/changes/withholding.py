"""What "forget that" does. It erases nothing, since the request may have been misread."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from corecall.memory.changes import forgetting, statements, undo
from corecall.memory.draft import Draft
from corecall.memory.records.base import Item, Message, Record, Statement
from corecall.memory.records.tasks import Task
from corecall.memory.records.values import derived_id
from corecall.memory.records.withholding import UNANSWERED, WITHHELD, Withholding
from corecall.memory.view import View
from corecall.text.terms import terms

Turn = list[Message]
"""A user's message, and all that answered it."""

_LONGEST_BURST = 3  # Of a user's messages in a row that one reply answers.
_SUBJECT = re.compile(
    r"\b(?:forget|delete|erase)\b(?:[^.,;!?\n]{0,60}?\babout|(?: that)?(?= (?:my|i|we)\b))"
    r" ([^.,;!?\n]{1,80})",
    re.IGNORECASE,
)
_NO_SUBJECT = frozenset(
    terms("please thanks earlier just now ok okay ever said told mentioned asked")
)
_LOOK_BACK = 1000  # Messages. This runs inside a write, so it cannot read the whole history.


@dataclass(frozen=True)
class Withheld:
    """What one request to forget took out: the `messages`, and any `notes` that a model made."""

    id: str
    at: datetime
    messages: list[Message]
    notes: list[Statement]


def withhold_exchange(draft: Draft, request: Message) -> None:
    """Takes out the speaker's turns that the request is about, and all that was derived from them.

    The request and its reply follow once it has been answered, since until then it is the turn
    that the model must answer. A request is acted on once, even if it was restored since.
    """
    id = derived_id("withholding", request.id)
    if draft.touches(id) or draft.view.rows([id]) or not draft.get(Message, request.id):
        return
    turns = _turns(draft, request.parent)
    earlier = turns[: next(n for n, turn in enumerate(turns) if turn[0].id == request.id)]
    earlier = [turn for turn in earlier if _same_speaker(turn[0], request)]
    meant = _on_subject(draft, request, earlier) or _just_said(draft, earlier)
    messages = [message for turn in meant for message in turn]
    gone = {message.id for message in messages}
    follows = next((turn[-1].id for turn in reversed(earlier) if turn[0].id not in gone), None)
    place = {"request": request.id, "within": request.parent, "follows": follows}
    record = Withholding.model_validate(
        {"id": id, "at": request.at, "scope": request.scope} | place
    )
    _finish(draft, _take_out(draft, record, messages, _notes(draft, meant)))


def withhold_answers(draft: Draft, added: Sequence[Message]) -> None:
    """Takes out each request to forget that these new messages have answered or moved on from."""
    sessions = {message.parent for message in added}
    for record in draft.read(Withholding, parent=UNANSWERED) if sessions else ():
        if record.within in sessions:
            _finish(draft, record)


def withheld(view: View) -> list[Withheld]:
    """Oldest first, less what has been erased since."""
    found = (_contents(view, record) for record in view.read(Withholding))
    return [each for each in found if each.messages]


def restore(draft: Draft, record: Withholding) -> None:
    """Puts back all that the request took out, but for what has changed again since."""
    view = draft.view.everywhere()
    steps = [step for step in view.revisions(record.id) if isinstance(step, Withholding)]
    spans = [range(step.version - step.changes, step.version) for step in steps]
    undo.reverse(draft, spans)
    draft.remove(record, "restored")


def erase(draft: Draft, record: Withholding) -> None:
    """Destroys all that the request took out."""
    held = _contents(draft.view, record)
    # The verb "forgotten" would end the turn that the user has gone on to.
    forgetting.forget(draft, [*held.messages, *held.notes], verb="erased")


def spelled_out(view: View, ids: Sequence[str]) -> Iterator[str]:
    """The ids, with each that names something withheld replaced by those of its contents."""
    for id in ids:
        ever = view.revisions(id)
        if ever and isinstance(ever[-1], Withholding):
            held = _contents(view, ever[-1])
            yield from (record.id for record in (*held.messages, *held.notes))
        else:
            yield id


def _contents(view: View, record: Withholding) -> Withheld:
    rows = {row.id: row for row in view.rows([*record.sources, *record.notes])}
    found = view.fetch([row.version for row in rows.values() if row.until])
    ordered = [found[version] for version in sorted(found)]
    messages = [each for each in ordered if isinstance(each, Message)]
    notes = [each for each in ordered if isinstance(each, Statement)]
    return Withheld(record.id, record.at, sorted(messages, key=lambda m: m.at), notes)


def _finish(draft: Draft, record: Withholding) -> None:
    turns = _turns(draft, record.within)
    turn = next((turn for turn in turns if turn[0].id == record.request), [])
    if turn and turn is turns[-1] and not _is_answer(turn[-1]):
        return
    _take_out(
        draft, record.changed({"answered": True}), turn, _notes(draft, [turn] if turn else [])
    )


def _take_out(
    draft: Draft, record: Withholding, messages: Sequence[Message], notes: Sequence[Statement]
) -> Withholding:
    start = len(draft.changes)
    forgetting.retract(draft, messages, verb=WITHHELD)
    for note in notes:
        statements.remove(draft, note, WITHHELD)
    changes = {
        "sources": (*record.sources, *(message.id for message in messages)),
        "notes": (*record.notes, *(note.id for note in notes)),
        "changes": len(draft.changes) - start,
    }
    return draft.put(
        record.changed(changes), "changed" if draft.get(Record, record.id) else "added"
    )


def _turns(draft: Draft, session: str) -> list[Turn]:
    turns: list[Turn] = []
    for message in draft.read(Message, parent=session):
        if message.role == "user":
            turns.append([message])
        elif turns and message.role != "system":
            turns[-1].append(message)
    return turns


def _just_said(draft: Draft, earlier: Sequence[Turn]) -> list[Turn]:
    """The last exchange, unless what came last has been withheld already."""
    if not earlier or any(done.follows == earlier[-1][-1].id for done in draft.read(Withholding)):
        return []
    meant = [earlier[-1]]
    for turn in reversed(earlier[-_LONGEST_BURST:-1]) if earlier[-1][1:] else ():
        if turn[1:] or turn[0].speaker != meant[0][0].speaker:
            break
        meant.insert(0, turn)
    return meant


def _on_subject(draft: Draft, request: Message, earlier: Sequence[Turn]) -> list[Turn]:
    """For "forget what I said about X": this session's turns on X, and those of statements on X.

    If there are none, it is the latest turn on X in another session.
    """
    named = _SUBJECT.search(request.text)
    if not (subject := set(terms(named[1])) - _NO_SUBJECT if named else set()):
        return []

    def names_it(message: Message) -> bool:
        theirs = message.role == "user" and _same_speaker(message, request)
        return theirs and message.scope == request.scope and subject <= set(terms(message.text))

    meant = [turn for turn in earlier if names_it(turn[0])]
    for statement in _captured(draft):
        if statement.scope == request.scope and subject <= set(terms(statement.text)):
            turns = _turns_of(draft, [id for id in statement.sources if id != request.id])
            meant += (turn for turn in turns if _same_speaker(turn[0], request))
    if not meant:
        past = draft.view.read(Message, until=request.at, newest_first=True, limit=_LOOK_BACK)
        meant += _turns_of(draft, [each.id for each in islice(filter(names_it, past), 1)])
    return list({turn[0].id: turn for turn in meant}.values())


def _same_speaker(one: Message, other: Message) -> bool:
    """A message with no name may be anyone's."""
    return len({one.content.name, other.content.name} - {None}) < 2


def _turns_of(draft: Draft, ids: Sequence[str]) -> Iterator[Turn]:
    sessions = {message.parent for id in ids if (message := draft.get(Message, id))}
    return (turn for each in sorted(sessions) for turn in _turns(draft, each) if turn[0].id in ids)


def _notes(draft: Draft, turns: Sequence[Turn]) -> list[Statement]:
    """What a model wrote with its tools in these turns. Such a note names no source."""
    notes = [note for note in _captured(draft) if not note.sources] if turns else []
    rows = draft.view.rows([note.id for note in notes])
    written = {row.id: row.version for row in reversed(rows)}  # The first version of each.
    end = draft.view.version + 1  # For a message that is still in the draft.
    return [
        note
        for note in notes
        if any(
            note.scope == turn[0].scope
            and written.get(note.id) in range(turn[0].version or end, turn[-1].version or end)
            for turn in turns
        )
    ]


def _captured(draft: Draft) -> list[Item | Task]:
    held: list[Item | Task] = [*draft.read(Item), *draft.read(Task)]
    return [statement for statement in held if statement.origin == "captured"]


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and bool(message.text) and not message.content.calls
