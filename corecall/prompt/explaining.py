"""Accounts for any one of a user's messages: why it is in a prompt, or what kept it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corecall.errors import NotFoundError
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.prompt.recall import NO_ROOM, SMALLEST_BUDGET
from corecall.prompt.receipt import Entry, entry
from corecall.retrieval import selection
from corecall.retrieval.query import Query
from corecall.retrieval.retriever import Retriever


@dataclass(frozen=True)
class Recalled:
    """What recall was asked. It had `room` tokens, by the caller's cap or else by the budget."""

    view: View
    query: Query
    room: int
    capped: bool

    @property
    def limit(self) -> str:
        if self.capped:
            return f"recall's cap is {self.room} tokens (recall_tokens)"
        return f"the budget left recall {self.room} tokens"


def explain(
    id: str, view: View, entries: Sequence[Entry], retriever: Retriever, recalled: Recalled | None
) -> Entry:
    """`entries` are the prompt's, and `recalled` is None if it had no search."""
    own = [each for each in entries if each.id == id and each.kind == Message.kind]
    if included := next((each for each in own if each.included), None):
        return included
    if (message := view.get(Message, id)) is None:
        return Entry("recall", Message.kind, id, False, _out_of_sight(id, view), sources=(id,))
    if recalled is None:
        reason = "it is not a recent turn, and nothing is recalled "
        reason += "without a question and a strategy that searches"
        return own[0] if own else entry("recall", message, False, reason)
    if ranked := next((each for each in own if each.rank), None):
        return replace(ranked, reason=f"{recalled.limit}, and {NO_ROOM}")
    return _unlisted(message, retriever, recalled)


def _out_of_sight(id: str, view: View) -> str:
    rows = view.rows([id]) if id.isascii() and id.isalnum() else []
    rows = [row for row in rows if row.kind == Message.kind]
    if not rows:
        raise NotFoundError(f"There is no message {id!r}.")
    if not (stored := [row for row in rows if row.version <= view.version]):
        return "it was stored after the version that this prompt is built from"
    if not view.sees(row := stored[-1]):
        return "it is in another scope"
    if row.until is None or row.until > view.version:
        return "the filter on metadata leaves it out"
    verb = next(view.events(after=row.until - 1, limit=1)).kind.partition(".")[2]
    return f"it was {verb} at version {row.until}"


def _unlisted(message: Message, retriever: Retriever, recalled: Recalled) -> Entry:
    """A message that is in sight, but did not make recall's shortlist."""
    if not message.searchable:
        reason = "recall never quotes a system message, thinking, or a message with no text"
        return entry("recall", message, False, reason)
    if recalled.view.get(Message, message.id) is None:
        return entry("recall", message, False, "the filter on metadata leaves it out")
    if message.version in recalled.query.exclude:
        reason = f"{recalled.limit}, too few to show it with the later statement on its subject"
        return entry("recall", message, False, reason)
    query = replace(recalled.query, budget=recalled.room)
    with retriever.ranking(recalled.view, query) as ranking:
        standing = selection.standing(ranking, query, message.version)
    crowded = NO_ROOM if recalled.room >= SMALLEST_BUDGET else "that is too few for a quotation"
    reason = standing.obstacle or f"{recalled.limit}, and {crowded}"
    made = entry("recall", message, False, reason)
    return replace(made, rank=standing.rank, signals=standing.signals)
