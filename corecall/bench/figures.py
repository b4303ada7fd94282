"""Shares with their confidence intervals, percentiles, and tables of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Share:
    """A mean from 0 to 1, and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low * 100:.0f}-{self.high * 100:.0f})"


def share(scores: Sequence[float]) -> Share:
    """Wilson's interval, which keeps a width at 0 and 1. For part scores it is conservative."""
    mean, prior = fmean(scores), _Z**2 / len(scores)
    middle = (mean + prior / 2) / (1 + prior)
    reach = math.sqrt(prior * mean * (1 - mean) + prior**2 / 4) / (1 + prior)
    return Share(mean, max(min(middle - reach, mean), 0), min(max(middle + reach, mean), 1))


def milliseconds(seconds: Sequence[float], percentile: int) -> float:
    return round(1000 * sorted(seconds)[math.ceil(len(seconds) * percentile / 100) - 1], 2)


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}"


def printable(text: str) -> str:
    """On one line, with nothing that a terminal or an XML parser would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned, so that it reads in a terminal, and Markdown, so that it can be pasted."""
    cells = [[printable(str(c)).replace("|", "\\|") for c in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = (
        " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )
    return "\n".join([printable(title), "", *(f"| {line} |" for line in lines)])
