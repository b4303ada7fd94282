"""Prints messages with the turns around them, and their matches marked."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

import click

from corecall.cli.output import one_line, safe, say, when
from corecall.handles.display import Marker, readable
from corecall.memory.records.base import Message, Outdated
from corecall.prompt.receipt import Entry

_NEIGHBOUR_CHARS = 300


@dataclass(frozen=True)
class Excerpt:
    id: str
    at: datetime
    session: str | None
    speaker: str
    text: str
    before: Sequence[Message] = ()
    after: Sequence[Message] = ()


def excerpt(
    message: Message, before: Sequence[Message] = (), after: Sequence[Message] = ()
) -> Excerpt:
    text = with_marks(readable(message), message.outdated)
    return Excerpt(message.id, message.at, message.session, message.speaker, text, before, after)


def with_marks(text: str, outdated: Sequence[Outdated]) -> str:
    """The text, and then what stands in place of each of its statements that no longer holds."""
    notes = (f" [{each.mark}{f': {each.now}' if each.now else ''}]" for each in outdated)
    return text + "".join(dict.fromkeys(notes))


def print_excerpts(
    excerpts: Iterable[Excerpt], *, marker: Marker | None, zone: tzinfo, grouped: bool
) -> int:
    """Returns how many there were.

    A pipe gets a tab-separated line for each turn. If `grouped`, `--` parts the excerpts.
    """
    terminal, number = sys.stdout.isatty(), 0
    for number, main in enumerate(excerpts, 1):
        if number > 1 and (terminal or grouped):
            click.echo("" if terminal else "--")
        for turn in (*map(excerpt, main.before), main, *map(excerpt, main.after)):
            at = when(turn.at.astimezone(zone))
            cells = [one_line(cell) for cell in (at, turn.session or "", turn.speaker, turn.id)]
            if not terminal:
                kind = ["match" if turn is main else "context"] if grouped else []
                click.echo("\t".join([*kind, *cells, one_line(turn.text)]))
            elif turn is main:
                _print_main(cells, turn.text, marker)
            else:
                _print_neighbour(turn)
    return number


def print_explanation(entry: Entry) -> None:
    """A receipt's account of one message."""
    fate = f"is in the prompt ({entry.part})" if entry.included else "is not in the prompt"
    say(f"{entry.id} {fate}: {entry.reason}.")
    if entry.rank:
        signals = ", ".join(f"{name} {worth:+.1f}" for name, worth in entry.signals.items())
        say(f"Rank {entry.rank}, from {signals}.")
    if entry.passage:
        say(f"Sent: {entry.passage}")


def _print_main(cells: list[str], text: str, marker: Marker | None) -> None:
    at, session, speaker, id = cells
    heading = (click.style(speaker, bold=True), at, click.style(session, fg="cyan"))
    click.echo("  ".join([*heading, click.style(id, dim=True)]))
    for line in _wrapped(text):
        click.echo(f"  {_marked(line, marker) if marker else line}")


def _print_neighbour(turn: Excerpt) -> None:
    cut = "..." if len(turn.text) > _NEIGHBOUR_CHARS else ""
    for line in _wrapped(one_line(f"{turn.speaker}: {turn.text[:_NEIGHBOUR_CHARS]}{cut}")):
        click.secho(f"| {line}", dim=True)


def _wrapped(text: str) -> Iterator[str]:
    width = max(20, min(shutil.get_terminal_size().columns, 120) - 2)
    for line in safe(text).strip("\n").split("\n"):
        # Breaking one enormous word takes textwrap quadratic time. The terminal does it for free.
        yield from textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False) or [
            ""
        ]


def _marked(line: str, marker: Marker) -> str:
    pieces, done = [], 0
    for start, end in marker(line):
        start = max(start, done)
        pieces += [line[done:start], click.style(line[start:end], fg="yellow", bold=True)]
        done = end
    return "".join([*pieces, line[done:]])
