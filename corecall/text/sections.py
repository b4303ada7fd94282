"""Divides Markdown at its headings.

Every search does this to the documents that it finds, so it is one scan and not a full parse.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST_HEADING = 200

# No heading is found inside front matter or fenced code. A text may open with a byte-order mark.
_BLOCK = re.compile(
    r"""
      \A\ufeff?---\r?\n (?P<front> [\w-]+: .*\n (?:.*\n){0,200}? ) ---\r?$
    | ^\ufeff?[ ]{0,3} (?P<fence>`{3,}+(?!.*`)|~{3,}+) (?s:.*?)
        (?: ^[ ]{0,3}(?P=fence)[`~]*[ \t\r]*$ | \Z )
    | ^\ufeff?[ ]{0,3} (?P<marks>\#{1,6}) [ \t] (?P<marked>.*)
    | (?: \A\ufeff? | (?<=\n\n) | (?<=\n\r\n) )
        (?P<underlined>\w.*) \n (?P<line>={2,}|-{2,}) [ \t\r]*$
    """,
    re.MULTILINE | re.VERBOSE,
)
# In YAML a value may go on in indented lines, after a ">" or a "|".
_TITLE = re.compile(r"^title:[ \t]*+(?:[>|][+-]?)?(.*(?:\n[ \t].*)*)", re.MULTILINE)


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
        if text[body:first].strip() or level <= max(above, default=-1):
            found.append(Section(start, body, first, _path(above)))
            start = first
        above = {outer: name for outer, name in above.items() if outer < level} | {level: title}
        body = last
    return [*found, Section(start, body, len(text), _path(above))]


def section_at(found: Sequence[Section], position: int) -> Section:
    return found[bisect_right(found, position, key=lambda section: section.start) - 1]


def _path(above: dict[int, str]) -> tuple[str, ...]:
    """Each name once, since the first heading often repeats the front matter's title."""
    return tuple(dict.fromkeys(filter(None, above.values())))


def _headings(text: str) -> Iterator[tuple[tuple[int, int], int, str]]:
    """The span, level and title of each."""
    for block in _BLOCK.finditer(text):
        if block["marks"]:
            yield block.span(), len(block["marks"]), _title(block["marked"])
        elif block["line"]:
            yield block.span(), 1 if "=" in block["line"] else 2, _title(block["underlined"])
        elif title := _TITLE.search(block["front"] or ""):
            # It is above every heading. Its span is empty, so the other fields stay searchable.
            yield (0, 0), 0, _title(title[1].strip().strip("\"'"))


def _title(line: str) -> str:
    """Without the marks that may close it, as in "## Plans ##", though "C#" keeps its own."""
    words = line.split()
    if words and not words[-1].strip("#"):
        words.pop()
    return " ".join(words)[:_LONGEST_HEADING]
