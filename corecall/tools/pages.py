"""Opens a stored message or a tool's result for a model, a page at a time."""

from dataclasses import replace
from itertools import islice

from corecall.compression.tokens import Count
from corecall.errors import InputError, NotFoundError
from corecall.memory.records.base import Knowledge, Message, Record
from corecall.memory.records.content import ToolResult, quotes_memory
from corecall.memory.records.searchable import spoken_text
from corecall.memory.view import View
from corecall.prompt.blocks import delimit, escape
from corecall.text.redaction import redact
from corecall.text.unicode import encodable
from corecall.tools.results import line, words

_REACH = 2000  # The newest messages, among which a call is looked for.
_LEAD_IN = 200  # Characters shown before the words that were asked for.
_MOST_CHARS_PER_TOKEN = 8


def whole_text(user: View, world: View, id: str) -> tuple[Record, str]:
    """`id` names a record, a tool call, or a tool whose latest result is wanted."""
    if record := user.get(Record, id) or world.get(Knowledge, id):
        return record, _all_of(record) if isinstance(record, Message) else words(record)
    results: dict[str, tuple[Message, ToolResult]] = {}
    for message in islice(user.walk(Message, newest_first=True, page=50), _REACH):
        results |= {result.call_id: (message, result) for result in message.content.results}
        for call in reversed(message.content.calls):
            if id in (call.id, call.name) and call.id in results:
                answer, result = results[call.id]
                return answer, _result(result)
    raise NotFoundError(f"There is nothing with the id {id[:40]!r}. Search for it first.")


def page(record: Record, text: str, offset: int, find: str, budget: int, count: Count) -> str:
    """As much as fits from `offset`, or from where `find` next occurs, and how to go on."""
    if not text:
        raise InputError("It has no text to show.")
    if offset >= len(text):
        raise InputError(f"The offset is past its end. It has {len(text):,} characters.")
    if find:
        if (found := text.lower().find(find.lower(), offset)) < 0:
            return f"Those words do not occur from offset {offset} on."
        offset = max(min(found, len(text) - 1) - min(_LEAD_IN, budget // 2), offset)

    outdated = (
        [replace(o, now=None) for o in record.outdated] if isinstance(record, Message) else []
    )

    def render(size: int) -> str:
        end = min(offset + size, len(text))
        heading = line(record, f"characters {offset} to {end} of {len(text)}", outdated)
        body = escape(encodable(f"{heading}\n{text[offset:end]}"))
        return delimit("recalled", body) + (f"\nGo on with offset={end}." * (end < len(text)))

    size = budget * _MOST_CHARS_PER_TOKEN
    while size > 1 and (tokens := count(render(size))) > budget:
        size = max(min(size, len(text) - offset) * budget // tokens - 1, 1)
    return render(size)


def _all_of(message: Message) -> str:
    """Without thinking, or the secrets in calls and results, as in recall."""
    if (said := message.content).role == "system":
        return ""
    calls = (redact(f"called {call.name}({call.arguments})") for call in said.calls)
    return "\n".join(filter(None, (spoken_text(said), *calls, *map(_result, said.results))))


def _result(result: ToolResult) -> str:
    """A memory tool's result may quote what has been forgotten since."""
    return "" if quotes_memory(result.text) else redact(result.text)
