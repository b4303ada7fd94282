"""Core state as a profile, and each statement with its thread and its sources."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Literal, cast, get_args

from fastapi import APIRouter

from corecall import User
from corecall.handles.display import like_text
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Importance, Item, Message
from corecall.memory.records.tasks import Task
from corecall.memory.threads import Threads
from corecall.memory.view import View
from corecall.server.inspector.markdown import marked
from corecall.server.inspector.messages import Shaper
from corecall.server.inspector.shapes import (
    CLIP,
    Filtered,
    One,
    Shape,
    ShownUser,
    clipped,
    excerpt,
    last_known,
    noun,
    page,
)
from corecall.server.inspector.tasks import parts_of, urgency
from corecall.server.reach import reads
from corecall.server.responses import Json

_SOURCES = 3
_AROUND = 200  # The characters of a source that are shown on each side of the statement.

router = APIRouter()

Core = Item | Task
Group = Literal["facts", "rules", "tasks", "possible"]


class Listing(Filtered):
    group: Group


@router.post("/items")
@reads("scope")
def list_items(user: ShownUser, body: Listing) -> Json:
    view = stream_of(user).view()
    threads = stream_of(user).threads(view)
    found = [each for each in _group(user, body.group) if body.admits(f"{_key(each)} {each.text}")]
    return Json(page(found, body.cursor, lambda each: _row(view, threads, each)))


@router.post("/statement")
@reads("scope")
def one_statement(user: ShownUser, body: One) -> Json:
    """All of its text, and a page of its thread: each wording on its subject, the newest first."""
    view, shaper, thread = stream_of(user).view(), Shaper(user), user.thread(body.id)
    own = next((each for each in thread if each.id == body.id), thread[-1])
    entries = [(each, run) for each in thread for run in _wordings(view, each)][::-1]
    parts = parts_of(user, own.id) if isinstance(own, Task) else {}
    return Json(
        page(entries, body.cursor, lambda entry: _entry(view, shaper, *entry))
        | {"text": own.text, "version": own.version, "due": getattr(own, "due", None)}
        | {"work": {group: len(found) for group, found in parts.items() if found}}
    )


def _group(user: User, group: Group) -> Sequence[Core]:
    """Tasks by due date, and the rest by importance. Possible ones, the newest first."""
    if group == "possible":
        return user.possible()[::-1]
    state = user.state()
    if group == "tasks":
        return sorted(state.tasks, key=urgency)
    items = state.facts if group == "facts" else [*state.preferences, *state.corrections]
    return sorted(items, key=_importance)


def _importance(item: Item) -> int:
    """Pinning does not count, so that a statement stays where it is when it is pinned."""
    usual = "rule" if item.type == "correction" or item.key else "taste"
    return get_args(Importance).index(item.importance or usual)


def _row(view: View, threads: Threads, statement: Core) -> Shape:
    later = threads.later(statement) if isinstance(statement, Item) else []
    fields = ("id", "version", "scope", "origin", "extractor", "sure", "said_by")
    return {
        **{name: getattr(statement, name) for name in fields},
        **{name: getattr(statement, name, None) for name in ("key", "importance", "due")},
        "noun": noun(statement),
        "text": clipped(statement.text),
        "clipped": len(statement.text) > CLIP,
        "before": statement.before and clipped(statement.before, 300),
        "at": _date(view, _wordings(view, statement)[-1]),
        "later": clipped(later[-1].text, 300) if later else None,
    }


def _wordings(view: View, statement: Core) -> list[list[Core]]:
    """Its revisions, oldest first, in runs that have the same words."""
    revisions = cast(list[Core], view.revisions(statement.id)) or [statement]
    return [list(run) for _, run in groupby(revisions, lambda each: each.text)]


def _date(view: View, run: list[Core]) -> datetime:
    """When these words were last said, or else written. An edit leaves `at` as it was."""
    first = run[0]
    if first.origin == "captured":
        return first.at if isinstance(first, Task) else run[-1].at
    [written] = view.events(after=first.version - 1, limit=1)
    return written.recorded_at


def _entry(view: View, shaper: Shaper, statement: Core, run: list[Core]) -> Shape:
    worded = run[-1]
    if worded.version != statement.version:
        standing = "earlier wording"
    elif isinstance(statement, Item) and statement.superseded_by:
        standing = "replaced"
    else:
        standing = "holds" if statement.sure else "possible"
    # An edit keeps the sources, but they belong with the words that were captured from them.
    cited = worded.sources if run[0].origin == "captured" else ()
    said = (last_known(view, id) for id in cited[:_SOURCES])
    return {
        "id": statement.id,
        "scope": statement.scope,
        "noun": noun(statement),
        "text": clipped(worded.text),
        "standing": standing,
        "extractor": run[0].extractor if run[0].origin == "captured" else None,
        "at": _date(view, run),
        "version": run[0].version,
        "cited": len(cited),
        "sources": [_source(shaper, each, worded) for each in said if isinstance(each, Message)],
    }


def _source(shaper: Shaper, message: Message, statement: Core) -> Shape:
    words = statement.text[:CLIP]
    start = max(message.text.find(words) - _AROUND, 0)
    text = excerpt(message.text, start, len(words) + 2 * _AROUND)
    return shaper.heading(message) | {"nodes": marked(text, like_text(words)), "start": start}


def _key(statement: Core) -> str:
    return statement.key or "" if isinstance(statement, Item) else ""
