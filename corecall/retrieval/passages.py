"""Splits long text into passages, the unit that is scored and quoted."""

import math

Span = tuple[int, int]

LONGEST = 640
"""Characters. About 140 tokens of English, the length that the default embedder was trained on."""

_BREAKS = (
    ("\n\n",),
    ("\n",),
    (". ", "? ", "! ", "。", "？", "！"),
    ("; ", ", ", "，", "、"),
    (" ",),
)


def split(text: str) -> list[Span]:
    """Spans of similar size that cover the text exactly, each ending at the best break in reach."""
    spans = []
    start = 0
    while (left := len(text) - start) > LONGEST:
        even = left // math.ceil(left / LONGEST)
        end = _break(text, start + even * 3 // 5, start + min(LONGEST, even * 13 // 10))
        spans.append((start, end))
        start = end
    if left:
        spans.append((start, len(text)))
    return spans


def opening(text: str, span: Span, size: int) -> Span:
    """The start of a span, to a break within `size` characters. One a little longer stays whole."""
    start, end = span
    if end - start <= size * 5 // 4:
        return span
    return start, _break(text, start + size * 3 // 5, start + size)


def _break(text: str, earliest: int, latest: int) -> int:
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := text.rfind(mark, earliest, latest)) >= 0]
        if ends:
            return max(ends)
    return latest
