"""Prints stored text as text: tidy in a terminal, plain in a pipe, and never as control codes."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

# Control codes but for tab and newline, marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PASSWORD = re.compile(r"(:/+[^\s:/@]*:)\S*(?=@)|(\bpassword=)[^\s&]+")


def safe(text: str) -> str:
    """With anything that a terminal would act on written as an escape, such as \\x1b."""
    text = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def one_line(text: str) -> str:
    return " ".join(safe(text).split())


def without_password(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


def say(text: str = "", *, bold: bool = False, dim: bool = False) -> None:
    click.secho(safe(text), bold=bold or None, dim=dim or None)


def show_warnings_plainly() -> None:
    warnings.formatwarning = lambda message, *_: f"Warning: {one_line(str(message))}\n"


def when(at: datetime) -> str:
    return at.isoformat(" ", "minutes").replace("+00:00", "Z")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned under a header in a terminal. In a pipe, one tab-separated line for each row."""
    cells = [["" if cell is None else one_line(str(cell)) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        for row in cells:
            click.echo("\t".join(row))
        return
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    widths[-1] = 0
    for number, line in enumerate([header, *cells] if cells else []):
        padded = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        say("  ".join(padded), bold=not number)


def print_json(value: object) -> None:
    from corecall.handles.jsonable import jsonable  # Too slow to load for `hook`.

    click.echo(json.dumps(jsonable(value), indent=2))


def print_id(id: str, as_json: bool) -> None:
    click.echo(json.dumps({"id": id}) if as_json else id)
