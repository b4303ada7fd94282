"""The `import`, `export`, `backup` and `copy` commands."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from corecall import Memory
from corecall.cli import options
from corecall.cli.indexes import wait_for_indexes
from corecall.cli.output import one_line, print_json, say
from corecall.cli.progress import ProgressBar
from corecall.errors import InputError
from corecall.memory.copy import copy as copy_store
from corecall.memory.databases.location import connect
from corecall.memory.records import values
from corecall.memory.store import WORLD, Store
from corecall.transfer import ImportReport, export_user
from corecall.transfer.exporting import ExportFormat
from corecall.transfer.importing import check, checked_options
from corecall.transfer.readers.files import text_files
from corecall.transfer.readers.times import DATE_ORDERS


def _pairs(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter(f"write it as {option.metavar}.")
    return {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in given)}


@click.command("import")
@click.argument("file")
@click.option("--user", envvar="CORECALL_USER", help="Leave out if the file names its users.")
@options.scope
@click.option("--session", help="For messages that the file gives none.")
@click.option("--timezone", default="UTC", help="For times without one.  [default: UTC]")
@click.option("--date-order", type=click.Choice(DATE_ORDERS), help="How to read 03/04/2025.")
@click.option("--encoding", help="If the file is not UTF-8 or UTF-16, such as cp1252.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    callback=_pairs,
    help="The column or key for role, content, question, answer, time, session or user.",
)
@click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="NAME=ROLE",
    callback=_pairs,
    help="A speaker's role, as in Ada=user.",
)
@click.option("--skip-broken", is_flag=True, help="Count broken records, and import the rest.")
@click.option("--no-wait", is_flag=True, help="Leave vectors and summaries for later.")
@options.as_json
@options.with_opener
def import_(
    opener: Callable[..., Memory],
    file: str,
    user: str | None,
    scope: str | None,
    session: str | None,
    timezone: str,
    date_order: str | None,
    encoding: str | None,
    columns: dict[str, str],
    roles: dict[str, str],
    skip_broken: bool,
    no_wait: bool,
    as_json: bool,
) -> None:
    """Add the history in FILE, or - for standard input.

    FILE may be a zip or a folder. It reads the exports of ChatGPT, Claude, DeepSeek, Open WebUI,
    LibreChat, mem0 and Corecall, the logs of Claude Code and Codex, OpenAI, Anthropic, LangChain
    and ShareGPT messages, and CSV. Running it again adds only what is new.
    """
    if scope is not None and user is None:
        raise click.UsageError("--scope needs --user.")
    user = None if user is None else values.name(user, "user id")
    chosen = checked_options(session, timezone, date_order, columns, roles, skip_broken)
    source = sys.stdin.buffer if file == "-" else file
    with ProgressBar() as meter, text_files(source, encoding=encoding) as found:
        checked = check(found, chosen, user, meter.show)  # First, so a refusal leaves no store.
        if checked.nothing:
            raise InputError(checked.nothing)
        with opener(create=True, background=False) as memory:
            with _if_stopped("Stopped. Run the same command again to add the rest."):
                report = checked.store(memory if user is None else memory.user(user, scope=scope))
            meter.clear()
            (print_json if as_json else _print_report)(report)
            if not no_wait:
                with _if_stopped("All is stored. Run the same command again for the vectors."):
                    wait_for_indexes(memory, meter, report.users)


@contextmanager
def _if_stopped(advice: str) -> Iterator[None]:
    """Ctrl-C loses nothing here, so it is not reported as an error."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo(f"\n{advice}", err=True)
        sys.exit(130)


def _print_report(report: ImportReport) -> None:
    added = f"Added {_counted(report.added, 'message')} in {_counted(report.sessions, 'session')}"
    if report.statements:
        stated = _counted(report.statements, "statement")
        added = f"{added} and {stated}" if report.added else f"Added {stated}"
    if report.other_events:
        added += f" and {_counted(report.other_events, 'other event')}"
    if len(report.users) > 1:
        added += f" for {len(report.users):,} users"
    formats = f" (format: {', '.join(report.formats)})" if report.formats else ""
    say(f"{added}{formats}.", bold=True)
    say(f"Skipped {sum(report.skipped.values()):,}{':' if report.skipped else '.'}")
    _print_counts(report.skipped)
    for problem in report.problems:
        say(f"    {one_line(problem)}")
    if report.notes:
        say("Notes:")
        _print_counts(report.notes)
    if report.scopes:
        say("To search a repository's sessions, give its path as --scope:")
        for scope in report.scopes:
            say(f"  {one_line(scope)}")


def _print_counts(counts: dict[str, int]) -> None:
    # Broken records go last, with their places below them.
    for reason in sorted(counts, key=lambda reason: (reason == "broken", -counts[reason])):
        say(f"  {one_line(reason)}: {counts[reason]:,}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@click.command()
@click.argument("file", default="-")
@click.option("--user", envvar="CORECALL_USER", required=True, help="The user's id.")
@click.option(
    "--format",
    type=click.Choice(["jsonl", "markdown"]),
    help="[default: markdown for a .md file, otherwise jsonl]",
)
@options.with_memory()
def export(memory: Memory, file: str, user: str, format: ExportFormat | None) -> None:
    """Write all of a user's data to FILE, or to standard output."""
    format = format or ("markdown" if file.lower().endswith((".md", ".markdown")) else "jsonl")
    if file == "-" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Import reads UTF-8, whatever the locale.
    export_user(memory.user(user), sys.stdout if file == "-" else file, format=format)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.with_memory()
def backup(memory: Memory, file: Path) -> None:
    """Copy the whole store to a new FILE, consistently, while it is in use."""
    memory.backup(file)
    say(f"Copied the store to {one_line(str(file))} ({file.stat().st_size:,} bytes).")


@click.command()
@click.argument("source")
@click.argument("target")
@options.as_json
def copy(source: str, target: str, as_json: bool) -> None:
    """Copy a whole store into an empty one, and verify it.

    SOURCE and TARGET are each a file or a postgresql:// URL. SOURCE is not changed, and what is
    written to it after the copy starts is left out.
    """
    with (
        closing(connect(source, create=False)) as old,
        closing(connect(target, create=True)) as new,
    ):
        events = copy_store(old, new)["events"]
        users = len(Store(new).streams().keys() - {WORLD})
    if as_json:
        print_json({"users": users, "events": events})
    else:
        say(f"Copied and verified {events:,} event(s) of {users:,} user(s) and the world.")
