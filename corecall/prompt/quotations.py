"""How recalled records read in a prompt: each on a line, under its day and its conversation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo

from corecall.memory.records.base import InSession, Item, Knowledge, Record
from corecall.prompt.blocks import delimit, quote
from corecall.retrieval.documents import Document
from corecall.retrieval.passages import Span

GAP = "…"
ANOTHER = "(another conversation)"

Spans = tuple[Span, ...]


@dataclass
class Quotation:
    """A record, and the `spans` of its `text` that have been given room so far.

    `mark` is a warning that goes beside the speaker, such as "since changed".
    """

    record: Record
    text: str
    zone: tzinfo | None
    mark: str | None = None
    spans: Spans = ()
    line: str = ""
    tokens: int = 0

    def __post_init__(self) -> None:
        record = self.record
        self.tag = "knowledge" if isinstance(record, Knowledge) else "recalled"
        self.session = record.session if isinstance(record, InSession) else ""
        # UTC stands for a zone that is not known. The record's own is then the better guess.
        at = record.at if self.zone is UTC else record.at.astimezone(self.zone)
        self.day = at.date().isoformat()

    @property
    def whole(self) -> Spans:
        return ((0, len(self.text)),)

    def excerpt(self, spans: Spans) -> str:
        """These parts of the text, with `GAP` where something is left out."""
        if isinstance(self.record, Knowledge):
            return Document(self.record).excerpt(spans, GAP)
        parts, reached = [], 0
        for start, end in spans:
            parts += [f" {GAP} " if start > reached else "", self.text[start:end]]
            reached = end
        return "".join(parts).strip() + (f" {GAP}" if reached < len(self.text) else "")

    def write(self, spans: Spans) -> str:
        return quote(f"{self._label()}: {self.excerpt(spans)}")

    def withdraw(self) -> None:
        self.spans, self.line, self.tokens = (), "", 0

    def _label(self) -> str:
        record = self.record
        if isinstance(record, Knowledge):
            return Document(record).name
        if isinstance(record, Item):
            return f"noted {record.type}"  # Its words may be a model's, not the user's own.
        return f"{record.speaker} [{self.mark}]" if self.mark else record.speaker


def joined(spans: Iterable[Span]) -> Spans:
    """In order, with those that touch or overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return tuple(result)


def render(quotations: Sequence[Quotation]) -> str:
    """In time order, but conversations that ran side by side on one day are not interleaved."""
    days: dict[tuple[str, str], dict[str, list[str]]] = {}
    for each in sorted(quotations, key=lambda q: (q.day, q.record.at, q.record.version)):
        days.setdefault((each.tag, each.day), {}).setdefault(each.session, []).append(each.line)
    rows: dict[str, list[str]] = {"knowledge": [], "recalled": []}
    for (tag, day), conversations in days.items():
        for number, lines in enumerate(conversations.values()):
            rows[tag] += [ANOTHER if number else day, *lines]
    return "\n".join(delimit(tag, "\n".join(lines)) for tag, lines in rows.items() if lines)
