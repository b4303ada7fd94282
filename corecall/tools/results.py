"""Stored records as a tool's result: each with its id, delimited as data, within a budget."""

from collections.abc import Sequence
from datetime import UTC, datetime

from corecall.compression.tokens import Count, shorten
from corecall.memory.records.base import Item, Knowledge, Message, Outdated, Record, Statement
from corecall.memory.records.tasks import Task
from corecall.prompt.blocks import delimit, quote
from corecall.prompt.statement_lines import due_note
from corecall.text.unicode import encodable

_LEAST_LINE = 80  # Tokens. Fewer results that can be read are better than many stubs.


def line(record: Record, text: str | None = None, outdated: Sequence[Outdated] = ()) -> str:
    """`text` is the part of the record to show, if not all of it."""
    label = record.speaker if isinstance(record, Message) else record.kind
    if isinstance(record, Statement):
        kind = record.type if isinstance(record, Item) else "task"
        standing = "pinned " if record.origin == "pinned" else "" if record.sure else "possible "
        label = standing + kind + (f" of {record.said_by}" if record.said_by else "")
    elif isinstance(record, Knowledge):
        label = f"shared knowledge, {record.key}"
    mark = f" [{outdated[0].mark}]" if outdated else ""
    due = due_note(record, datetime.now(UTC)) if isinstance(record, Task) else ""
    now = "".join(f" [now: {each.now}]" for each in outdated if each.now)
    return f"[{record.id}] {record.at:%Y-%m-%d} {label}{mark}: {text or words(record)}{due}{now}"


def listing(lines: Sequence[str], budget: int, count: Count, *, lead: str = "") -> str:
    """The first lines that fit, each shortened to a fair share, and how many do not."""
    share = max(budget // max(len(lines), 1), min(_LEAST_LINE, budget // 2))
    shown: list[str] = []
    room = budget - count(_render(lead, [" "], len(lines)))
    for text in lines:
        row = quote(shorten(encodable(text), min(share, room - 2), count))
        if not row or (room := room - count(f"{row}\n")) < 0:
            break
        shown.append(row)
    # Counts need not add up, least of all with a caller's own counter.
    while count(result := _render(lead, shown, len(lines) - len(shown))) > budget and shown:
        shown.pop()
    return result


def _render(lead: str, rows: Sequence[str], left_out: int) -> str:
    more = f"{left_out} more did not fit." if left_out else ""
    return "\n".join(filter(None, (lead, delimit("recalled", "\n".join(rows)), more)))


def words(record: Record) -> str:
    if isinstance(record, Item):
        return f"{record.key}: {record.text}" if record.key else record.in_context(record.text)
    return record.in_context(record.title) if isinstance(record, Task) else record.searchable
