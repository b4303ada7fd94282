"""What the page sends with each read, and the forms in which records go back to it.

Reads are POSTs, since a JSON body carries any string and no cache keeps the answer.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import Depends
from pydantic import Field

from corecall import User
from corecall.handles.display import readable
from corecall.memory.records import values
from corecall.memory.records.base import Item, Knowledge, Message, Note, Record
from corecall.memory.records.summaries import Summary
from corecall.memory.records.tasks import Subtask, Task, TaskPart
from corecall.memory.view import View
from corecall.server.callers import NamedUser
from corecall.server.schemas import Body

PAGE = 50
CLIP = 1500
LONGEST_QUERY = 10_000

T = TypeVar("T")
Shape = dict[str, object]


def _shown(user: NamedUser, version: int | None = None) -> User:
    return user if version is None else user.as_of(version)


ShownUser = Annotated[User, Depends(_shown)]
"""The user that the query names, at its `version` if it gives one."""


class Paged(Body):
    """`cursor` is the `next` of the page before."""

    cursor: int = Field(0, ge=0, le=2**31)


class One(Paged):
    id: str


class Filtered(Paged):
    match: str = Field("", max_length=LONGEST_QUERY)

    def admits(self, text: str) -> bool:
        """Whether the text has each word of the filter, whatever their order, case or accents."""
        folded = _folded(text)
        return all(word in folded for word in _folded(self.match).split())


def _folded(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()


def page(
    everything: Sequence[T], start: int, shape: Callable[[T], object], size: int = PAGE
) -> Shape:
    end = start + size
    return {
        "rows": [shape(each) for each in everything[start:end]],
        "total": len(everything),
        "next": end if end < len(everything) else None,
    }


def clipped(text: str, most: int = CLIP) -> str:
    return text if len(text) <= most else text[:most] + "…"


def excerpt(text: str, start: int, most: int = CLIP) -> str:
    return ("…" if start else "") + clipped(text[start : start + most + 1], most)


def wording(record: Record) -> str:
    """What any record says, in a line or so."""
    match record:
        case Message():
            text = f"{record.speaker}: {readable(record)}"
        case Item() | Knowledge():
            text = f"{record.key}: {record.text}" if record.key else record.text
        case Task():
            text = record.title + ("" if record.status == "active" else f" ({record.status})")
        case Subtask():
            text = record.searchable
        case TaskPart():
            text = record.text
        case Note():
            text = values.as_prose({record.key: record.value} if record.key else record.value)
        case Summary():
            text = f"{record.size} messages of {record.session}"
        case _:
            text = ""
    return clipped(text, 300)


def last_known(view: View, id: str) -> Record | None:
    """The record's latest value, even if it has since been taken out."""
    return next(reversed(view.revisions(id)), None)


def noun(record: Record) -> str:
    return record.type if isinstance(record, Item) else record.kind
