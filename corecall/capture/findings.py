"""What the rules, the reader or an LLM found in a message, and the record that it becomes."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from corecall.capture.due import due_date
from corecall.capture.personal import holds_everywhere
from corecall.memory.records.base import Importance, Item, ItemType, Message
from corecall.memory.records.tasks import Task
from corecall.memory.records.values import derived_id

Kind = ItemType | Literal["task", "done", "cancelled", "forget"]
"""A statement, a report that closes a task, or a request to forget."""

REPORTS = ("done", "cancelled")


class Place(NamedTuple):
    """The words of a message that the statement with this id was made from."""

    id: str
    start: int
    end: int


@dataclass(frozen=True)
class Links:
    """The words of the earlier statements that an LLM says a finding ends, or only adds to."""

    ends: str = ""
    adds_to: str = ""


@dataclass(frozen=True)
class Finding:
    """`text` stands at `start` in the message. Without `links`, the reader works them out."""

    kind: Kind
    text: str
    start: int
    extractor: str
    importance: Importance | None = None
    sure: bool = True
    confidence: float | None = None
    before: str | None = None
    due: date | None = None
    due_words: str = ""
    """The heading of a task's list, which may hold its date: "by Friday:"."""
    links: Links | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def may_be_news(self) -> bool:
        """Whether it is the reader's report, which could be of a change and not of a task."""
        return self.kind == "done" and self.confidence is not None

    def overlaps(self, other: "Finding | Place") -> bool:
        return self.start < other.end and other.start < self.end

    def place(self, message: Message) -> Place:
        return Place(statement_id(message, self.start, self.end), self.start, self.end)

    def record(self, message: Message) -> Item | Task:
        shared = {
            "id": self.place(message).id,
            "at": message.at,
            "scope": message.scope,
            "sources": (message.id,),
            "origin": "captured",
            "extractor": self.extractor,
            "sure": self.sure,
            "confidence": self.confidence,
            "said_by": message.content.name,
            "before": self.before,
        }
        if self.kind != "task":
            own = {"type": self.kind, "text": self.text, "importance": self.importance}
            item = Item.model_validate(shared | own)
            everywhere = message.shares_facts and holds_everywhere(item)
            return item.changed({"scope": None}) if everywhere else item
        due = self.due or due_date(self.text, message.at) or due_date(self.due_words, message.at)
        return Task.model_validate(shared | {"title": self.text}).changed({"due": due})


def statement_id(message: Message, start: int, end: int) -> str:
    """Made from the words' place, not from the words, since an id outlives an erasure."""
    return derived_id("statement", message.id, start, end - start)


def wording(statement: Item | Task) -> str:
    """All the words that it takes to understand a statement."""
    return statement.in_context(statement.text)
