"""A line plot as SVG, written directly so that it needs no plotting library."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from itertools import cycle

from corecall.bench.figures import Share, printable

Line = Sequence[tuple[float, Share]]

_WIDTH, _HEIGHT = 680, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 520, 68, 364
_INK, _FAINT, _GRID = "#1f2328", "#59636e", "#e4e7eb"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#56b4e9", "#999999", "#cc79a7", "#009e73", "#d55e00", "#000000")
_DASHES = ("none", "6 3", "2 3")
_LONGEST_NAME = 18


def svg(title: str, measure: str, lines: Mapping[str, Line]) -> str:
    """Shares against tokens, on a log scale. The first line is drawn boldest, and on top."""
    sizes = [math.log(max(tokens, 1)) for line in lines.values() for tokens, _ in line]
    least, most = min(sizes) - 0.25, max(sizes) + 0.25

    def x(tokens: float) -> float:
        across = (math.log(max(tokens, 1)) - least) / (most - least)
        return round(_LEFT + across * (_RIGHT - _LEFT), 1)

    drawn = [
        "\n".join(_line(n, name, line, colour, x))
        for n, ((name, line), colour) in enumerate(zip(lines.items(), cycle(_COLOURS)))
    ]
    ticks = sorted({tokens for line in lines.values() for tokens, _ in line})
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="system-ui, sans-serif" role="img">',
        f"<title>{escape(printable(f'{title}. {measure}, by token budget.'))}</title>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>',
        _text(_LEFT, 28, title, size=16, colour=_INK),
        _text(_LEFT, 48, f"{measure}, with 95% intervals"),
        *_axes(ticks, x),
        *reversed(drawn),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _y(value: float) -> float:
    return round(_BOTTOM - value * (_BOTTOM - _TOP), 1)


def _axes(ticks: Sequence[float], x: Callable[[float], float]) -> Iterator[str]:
    for value in (0, 0.2, 0.4, 0.6, 0.8, 1):
        yield f'<path d="M{_LEFT} {_y(value)}H{_RIGHT}" stroke="{_GRID}"/>'
        yield _text(_LEFT - 8, _y(value) + 4, f"{value:.0%}", anchor="end")
    free = 0.0
    for tokens in ticks:
        label = f"{tokens:,.0f}"
        yield f'<path d="M{x(tokens)} {_TOP}V{_BOTTOM}" stroke="{_GRID}"/>'
        if x(tokens) - 3.6 * len(label) >= free:
            yield _text(x(tokens), _BOTTOM + 18, label, anchor="middle")
            free = x(tokens) + 3.6 * len(label)
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "Tokens allowed (log scale)", anchor="middle")


def _line(n: int, name: str, line: Line, colour: str, x: Callable[[float], float]) -> Iterator[str]:
    stroke = (
        f'fill="none" stroke="{colour}" stroke-width="{1.6 if n else 3}" '
        f'stroke-dasharray="{_DASHES[n % len(_DASHES)]}"'
    )
    edge = [f"{x(tokens)},{_y(share.high)}" for tokens, share in line]
    edge += [f"{x(tokens)},{_y(share.low)}" for tokens, share in reversed(line)]
    # A lone point's band has no width, so it needs an outline.
    paint = f'fill="{colour}"' if len(line) > 1 else f'stroke="{colour}" stroke-width="8"'
    yield f'<polygon points="{" ".join(edge)}" {paint} opacity="0.1"/>'
    points = " ".join(f"{x(tokens)},{_y(share.value)}" for tokens, share in line)
    yield f'<polyline points="{points}" {stroke}/>'
    for tokens, share in line:
        hint = f"<title>{escape(printable(name))}, {tokens:,.0f} tokens: {share}</title>"
        place = f'cx="{x(tokens)}" cy="{_y(share.value)}" r="{3 if n and len(line) > 1 else 4}"'
        yield f'<circle {place} fill="{colour}">{hint}</circle>'
    row = _TOP + 20 * n
    if len(line) > 1:
        yield f'<path d="M{_RIGHT + 14} {row}h28" {stroke}/>'
    yield f'<circle cx="{_RIGHT + 28}" cy="{row}" r="3.5" fill="{colour}"/>'
    label = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    yield _text(_RIGHT + 48, row + 4, label, colour=_INK)


def _text(
    x: float, y: float, text: str, *, size: int = 12, colour: str = _FAINT, anchor: str = "start"
) -> str:
    style = f'font-size="{size}" fill="{colour}" text-anchor="{anchor}"'
    return f'<text x="{x}" y="{y}" {style}>{escape(printable(text))}</text>'
