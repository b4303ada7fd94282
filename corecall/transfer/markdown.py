"""A user's memory as a document for people to read."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from corecall.memory.changes.withholding import Withheld, withheld
from corecall.memory.records.base import Item, ItemType, Message, Record, Tombstone
from corecall.memory.records.events import KINDS
from corecall.memory.records.summaries import Summary
from corecall.memory.records.tasks import TASK_PARTS, Task
from corecall.memory.records.withholding import Withholding
from corecall.memory.view import View
from corecall.transfer.fences import fenced

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*<\[\]]")
# Whatever could load or link to something, or run on past the message.
_ACTIVE = re.compile(r"<|\][(:\[]|```|~~~")
_SHOWN_ELSEWHERE = (Item, Task, *TASK_PARTS, Message, Summary, Tombstone, Withholding)


def write(view: View, user: str) -> Iterator[str]:
    """The paragraphs of what holds now. Stored text is never markup that a viewer would act on."""
    yield f"# Memory of {_inline(user)}\n"
    items = [item for item in view.read(Item) if not item.superseded_by]
    for kind in get_args(ItemType):
        sure = [_item(item) for item in items if item.type == kind and item.sure]
        yield from _section(f"{kind.title()}s", sure)
    yield from _section("Possible statements", [_item(item) for item in items if not item.sure])
    yield from _section("Tasks", [line for task in view.read(Task) for line in _task(view, task)])
    yield from _section("Withheld at the user's request", list(map(_withheld, withheld(view))))
    for group in view.groups(Message):
        for number, message in enumerate(view.walk(Message, parent=group.parent)):
            if number == 0:
                yield _heading(message)
            yield from _message(message)
    for model in KINDS.values():
        if model not in _SHOWN_ELSEWHERE:
            for number, record in enumerate(view.walk(model)):
                if number == 0:
                    yield f"\n## Records of the kind {model.kind}\n"
                yield f"\n{_fenced(_as_json(record))}"


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n## {title}\n\n"
        yield from lines


def _item(item: Item) -> str:
    key = f"{_inline(item.key)}: " if item.key else ""
    by = f" from {_inline(item.said_by)}" if item.said_by else ""
    return f"- {key}{_inline(item.in_context(item.text))} {_about(item, item.origin + by)}\n"


def _withheld(held: Withheld) -> str:
    return f"- {len(held.messages)} messages, on {held.at:%Y-%m-%d} (id {held.id})\n"


def _task(view: View, task: Task) -> Iterator[str]:
    box = " " if task.status == "active" else "x"
    status = (task.status if task.sure else "possible") + (f", due {task.due}" if task.due else "")
    yield f"- [{box}] {_inline(task.title)} {_about(task, status)}\n"
    for model in TASK_PARTS:
        for part in view.read(model, parent=task.id):
            yield f"  - {part.kind.title()}: {_inline(part.searchable or part.text)}\n"


def _about(record: Record, status: str) -> str:
    scope = f", in {_inline(record.scope)}" if record.scope else ""
    return f"({status}{scope}, {record.at:%Y-%m-%d})"


def _heading(first: Message) -> str:
    title = (first.metadata or {}).get("title")
    named = f": {_inline(title)}" if isinstance(title, str) else ""
    scope = f" (in {_inline(first.scope)})" if first.scope else ""
    return f"\n## Session {_inline(first.session)}{named}{scope}\n"


def _message(message: Message) -> Iterator[str]:
    said = message.content
    yield f"\n**{_inline(message.speaker)}**, {_time(message.at)}\n"
    if said.text.strip():
        yield f"\n{_fenced(said.text) if _ACTIVE.search(said.text) else _quoted(said.text)}"
    for part in said.media:
        yield f"\n(Attached: {_inline(part['type'])})\n"
    for call in said.calls:
        yield f"\n{_fenced(f'{call.name}({call.arguments})')}"
    for result in said.results:
        yield f"\n{_fenced(result.text)}"


def _time(at: datetime) -> str:
    return at.isoformat(sep=" ", timespec="minutes").replace("+00:00", " UTC")


def _as_json(record: Record) -> str:
    fields = {name: value for name, value in record.model_dump().items() if value not in (None, ())}
    return json.dumps(fields, ensure_ascii=False, indent=2, default=str)


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _inline(text: str) -> str:
    return _visible(_MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def _quoted(text: str) -> str:
    return "".join(f"> {line}\n" if line else ">\n" for line in _visible(text).split("\n"))


def _fenced(text: str) -> str:
    return fenced(_visible(text)) + "\n"
