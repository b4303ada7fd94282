"""Divides Markdown at its headings.

Every search does this to the documents that it finds, so it is one scan and not a full parse.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST_HEADING = 200

# Front matter and fenced code are matched only so that no heading is found inside them.
_BLOCK = re.compile(
    r"""
      \A---\r?\n (?: [\w-]+: .*\n ) (?:.*\n){0,200}? ---\r?$
    | ^[ ]{0,3} (?P<fence>`{3,}+(?!.*`)|~{3,}+) (?s:.*?)
        (?: ^[ ]{0,3}(?P=fence)[`~]*[ \t\r]*$ | \Z )
    | ^[ ]{0,3} (?P<marks>\#{1,6}) [ \t] (?P<marked>.*)
    | (?: \A | (?<=\n\n) | (?<=\n\r\n) ) (?P<underlined>\w.*) \n (?P<line>={2,}|-{2,}) [ \t\r]*$
    """,
    re.MULTILINE | re.VERBOSE,
)


class Section(NamedTuple):
    """Its heading lines run from `start` to `body`. `headings` has the outermost first."""

    start: int
    body: int
    end: int
    headings: tuple[str, ...]


def sections(text: str) -> list[Section]:
    """They cover the text exactly. A heading with only a subheading under it joins that one."""
    found = []
    above: dict[int, str] = {}
    start = body = 0
    for (first, last), level, title in _headings(text):
        if text[body:first].strip() or level <= max(above, default=0):
            found.append(Section(start, body, first, tuple(filter(None, above.values()))))
            start = first
        above = {outer: name for outer, name in above.items() if outer < level} | {level: title}
        body = last
    return [*found, Section(start, body, len(text), tuple(filter(None, above.values())))]


def section_at(found: Sequence[Section], position: int) -> Section:
    return found[bisect_right(found, position, key=lambda section: section.start) - 1]


def _headings(text: str) -> Iterator[tuple[tuple[int, int], int, str]]:
    """The span, level and title of each."""
    for block in _BLOCK.finditer(text):
        if block["marks"]:
            yield block.span(), len(block["marks"]), _title(block["marked"])
        elif block["line"]:
            yield block.span(), 1 if "=" in block["line"] else 2, _title(block["underlined"])


def _title(line: str) -> str:
    """Without the marks that may close it, as in "## Plans ##", though "C#" keeps its own."""
    words = line.split()
    if words and not words[-1].strip("#"):
        words.pop()
    return " ".join(words)[:_LONGEST_HEADING]
