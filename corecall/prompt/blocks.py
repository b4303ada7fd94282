"""Text from a conversation or a document, delimited as data and fitted to a budget."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from corecall.compression.tokens import Count, fitting_start
from corecall.memory.records.base import Record
from corecall.prompt.receipt import Entry, entry

TAGS = ("stated", "summary", "recalled", "knowledge", "progress", "notes")

_TAG = re.compile(rf"<(?=[\s/]{{0,16}}(?:{'|'.join(TAGS)})\b)", re.IGNORECASE)
_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_MAX_CHARS_PER_TOKEN = 16  # Longer text is taken not to fit, without counting it.


@dataclass(frozen=True)
class Block:
    """One part of the prompt. `shown` has the versions of the user's records that it quotes."""

    text: str = ""
    entries: Sequence[Entry] = ()
    shown: frozenset[int] = field(default_factory=frozenset)


@dataclass(frozen=True)
class Candidate:
    """A record's line under its headings. The lowest `rank` gets room first."""

    record: Record
    text: str
    rank: tuple[int, ...]
    headings: tuple[str, ...] = ()


def escape(text: str) -> str:
    """The text can no longer open or close one of the prompt's delimiters."""
    return _TAG.sub("&lt;", text)


def quote(text: str) -> str:
    """Escaped, with later lines indented so that none passes for a heading or a speaker."""
    return _BREAK.sub("\n ", escape(text.strip()))


def delimit(tag: str, body: str) -> str:
    return f"<{tag}>\n{body}\n</{tag}>" if body else ""


def pack(part: str, tag: str, lines: Sequence[Candidate], budget: int, count: Count) -> Block:
    """As many whole lines as fit, chosen by rank and shown in the order given."""
    chosen: dict[int, int] = {}
    headed: set[tuple[str, ...]] = set()
    room = budget - count(delimit(tag, " ")) if lines else 0
    for index in sorted(range(len(lines)), key=lambda index: lines[index].rank):
        line = lines[index]
        if len(line.text) > room * _MAX_CHARS_PER_TOKEN:
            continue
        paths = {line.headings[: n + 1] for n in range(len(line.headings))} - headed
        tokens = sum(count(f"{quote(text)}\n") for text in (line.text, *(p[-1] for p in paths)))
        if tokens <= room:
            chosen[index], room, headed = tokens, room - tokens, headed | paths

    def written(places: Sequence[int]) -> str:
        return _render(tag, [lines[place] for place in sorted(places)])

    kept = fitting_start(list(chosen), budget, lambda places: count(written(places)))
    text, chosen = written(kept), {place: chosen[place] for place in kept}
    entries = [
        entry(part, line.record, True, "it holds now", chosen[index])
        if index in chosen
        else entry(part, line.record, False, "no room in this part's share")
        for index, line in enumerate(lines)
    ]
    return Block(text, entries, frozenset(lines[index].record.version for index in chosen))


def _render(tag: str, lines: Sequence[Candidate]) -> str:
    rows = []
    above: tuple[str, ...] = ()
    for line in lines:
        rows += [h for n, h in enumerate(line.headings, 1) if line.headings[:n] != above[:n]]
        rows.append(line.text)
        above = line.headings
    return delimit(tag, "\n".join(map(quote, rows)))
