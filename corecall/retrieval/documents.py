"""Gives each passage of a world entry its place: the entry's name, and the headings above it.

"You have 60 days" answers a question on one plan only under that plan's heading. So a passage
never runs across a heading, and it is indexed and quoted with its headings.
"""

from collections.abc import Sequence
from functools import cached_property

from corecall.memory.records.base import Knowledge, Record
from corecall.retrieval.passages import Span, split
from corecall.text.sections import Section, section_at, sections

_SEPARATOR = " > "


class Document:
    def __init__(self, entry: Knowledge) -> None:
        self._entry, self._text = entry, entry.searchable

    @cached_property
    def _sections(self) -> list[Section]:
        return sections(self._text)

    @property
    def name(self) -> str:
        """Its key, with its source if that says more."""
        key, source = self._entry.key, self._entry.source
        return key if source in (None, key) else f"{key} ({source})"

    def spans(self) -> list[Span]:
        """Passages that cover the text exactly."""
        return [
            (section.start + start, section.start + end)
            for section in self._sections
            for start, end in split(self._text[section.start : section.end])
        ]

    def headings(self, span: Span) -> tuple[str, ...]:
        return section_at(self._sections, span[0]).headings

    def indexed(self) -> list[str]:
        """Each passage as it is ranked: the entry's name, the headings, and then its own words."""
        return [
            f"{_SEPARATOR.join((self.name, *self.headings(span)))}: {self._words(span)}"
            for span in self.spans()
        ]

    def excerpt(self, spans: Sequence[Span], gap: str) -> str:
        """These passages in order, under their headings, with `gap` where text is left out."""
        if list(spans) == [(0, len(self._text))]:
            return self._text
        parts, above = [], None
        for start, end in spans:
            section = section_at(self._sections, start)
            if section.headings and section != above:
                parts.append(f"[{_SEPARATOR.join(section.headings)}]")
            if start > section.body and parts[-1:] != [gap]:
                parts.append(gap)
            parts.append(self._words((start, end)))
            above = section_at(self._sections, end - 1)
            if end < above.end:
                parts.append(gap)
        return " ".join(filter(None, parts))

    def _words(self, span: Span) -> str:
        """Without the heading lines that it opens with, which are given in another form."""
        start, end = span
        return self._text[max(start, section_at(self._sections, start).body) : end].strip()


def spans_of(record: Record) -> list[Span]:
    """The passages of any record's searchable text."""
    return Document(record).spans() if isinstance(record, Knowledge) else split(record.searchable)
