"""`corecall world`: knowledge that all users share."""

import functools
from pathlib import Path
from typing import BinaryIO

import click

from corecall import InputError, World
from corecall.cli import options
from corecall.cli.output import one_line, print_json, say, table, when
from corecall.handles.folders import read_text
from corecall.memory.records import values

_key = click.argument("key", callback=options.filled)


def _text_or_file(command: options.Command) -> options.Command:
    """Reads the text before the store is opened, so that bad input does not create one."""

    @click.argument("text", required=False)
    @click.option("--file", type=click.File("rb"), help="Read it from a file, or - for a pipe.")
    @functools.wraps(command)
    def run(text: str | None, file: BinaryIO | None, **given: object) -> None:
        if (text is None) == (file is None):
            raise InputError("Give either TEXT or --file.")
        command(text=values.text(read_text(file) if file else text, "text"), **given)

    return run


@click.group()
def world() -> None:
    """Keep facts and documents for all users."""


@world.command("set")
@_key
@_text_or_file
@click.option("--source", callback=options.filled, help="Where it came from.")
@options.with_world(create=True)
@options.as_batch
def set_(shared: World, key: str, text: str, source: str | None) -> None:
    """Add an entry, or replace the one with its KEY."""
    shared.set(key, text, source=source)


@world.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", callback=options.filled, help="What keys start with.  [default: FOLDER's]")
@click.option("--source", callback=options.filled, metavar="URL", help="Where it is published.")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@options.as_json
@options.with_world(create=True)
def add(
    shared: World, folder: Path, name: str | None, source: str | None, dry_run: bool, as_json: bool
) -> None:
    """Load FOLDER's Markdown and text files. Again, to update them and remove what went."""
    report = shared.add_folder(folder, name=name, source=source, dry_run=dry_run)
    if as_json:
        print_json(report)
        return
    changes = {"added": report.added, "updated": report.updated, "removed": report.removed}
    for verb, keys in changes.items():
        for key in keys:
            say(one_line(f"{verb} {key}"))
    for key, why in report.skipped.items():
        click.echo(one_line(f"skipped {key}: {why}"), err=True)
    counts = [f"{len(keys):,} {verb}" for verb, keys in changes.items()]
    ending = " This was a dry run: nothing changed." if dry_run else ""
    say(f"{', '.join(counts)}, {report.unchanged:,} unchanged.{ending}")


@world.command()
@_key
@options.as_json
@options.with_world()
def get(shared: World, key: str, as_json: bool) -> None:
    """Print an entry."""
    entry = shared.get(key)
    if as_json:
        print_json(entry)
    else:
        say(entry.text)


@world.command("list")
@options.as_of
@options.as_json
@options.with_world()
def list_(shared: World, as_json: bool) -> None:
    """List the entries."""
    entries = shared.entries()
    if as_json:
        print_json(entries)
    else:
        rows = ((e.key, when(e.at), e.source, e.text[:80]) for e in entries)
        table(("key", "updated", "source", "text"), rows)


@world.command()
@click.argument("query")
@click.option("--limit", type=int, default=10, show_default=True)
@options.as_json
@options.with_world()
def search(shared: World, query: str, limit: int, as_json: bool) -> None:
    """Search the entries."""
    hits = shared.search(query, limit=limit)
    if as_json:
        print_json(hits)
    else:
        rows = ((h.speaker, when(h.at), h.passage, " > ".join(h.headings)) for h in hits)
        table(("key", "updated", "passage", "headings"), rows)


@world.command()
@_key
@options.with_world()
@options.as_batch
def remove(shared: World, key: str) -> None:
    """Remove an entry. It stays in the log."""
    shared.remove(key)


@world.command()
@_key
@options.yes
@options.with_world()
def forget(shared: World, key: str, yes: bool) -> None:
    """Erase an entry and its past values."""
    options.confirm(f"Erase the entry {key!r} for good?", yes)
    shared.forget(key)
