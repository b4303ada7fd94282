"""Commands that read and check the log."""

import click

from corecall import Memory, StoreError
from corecall.cli import options
from corecall.cli.output import print_json, say, table, when
from corecall.handles.owner import Owner
from corecall.memory.records.base import Record
from corecall.memory.records.values import as_prose

_WIDTH = 100


@click.command()
@click.option("--after", type=int, default=0, metavar="VERSION", help="Start after this version.")
@click.option("--limit", type=int, help="Show at most this many.")
@options.as_json
@options.with_owner
def log(owner: Owner, after: int, limit: int | None, as_json: bool) -> None:
    """List the events, oldest first."""
    events = owner.log(after=after, limit=limit)
    if as_json:
        print_json(events)
        return
    rows = (
        (e.version, when(e.recorded_at), e.actor, e.kind, e.subject, _gist(e.payload))
        for e in events
    )
    table(("version", "recorded", "actor", "event", "id", "text"), rows)


@click.command()
@click.argument("start")
@click.argument("end", required=False)
@options.as_json
@options.with_owner
def diff(owner: Owner, start: str, end: str | None, as_json: bool) -> None:
    """Show what changed between two versions or times. END defaults to now."""
    differences = owner.diff(options.point(start), options.point(end) if end else None)
    if as_json:
        print_json(differences)
        return
    rows = (
        (sign, difference.key, _gist(record))
        for difference in differences
        for sign, record in (("-", difference.before), ("+", difference.after))
        if record
    )
    table(("", "key", "text"), rows)


@click.command()
@options.as_json
@options.with_memory()
def verify(memory: Memory, as_json: bool) -> None:
    """Replay every log, and compare it with the views."""
    problems = memory.verify()
    if as_json:
        print_json({"problems": problems})
    else:
        say("\n".join(problems) or "The views agree with the log.")
    if problems:
        stale = all("reindex --pending" in problem for problem in problems)
        remedy = "No data is damaged." if stale else "`corecall reindex` rebuilds its views."
        if any("damaged" in problem for problem in problems):
            remedy = "Restore a backup."
        raise StoreError(f"The store failed the check. {remedy}")


def _gist(record: Record | None) -> str:
    fields = [getattr(record, name, None) for name in ("text", "title", "value", "status")]
    return " - ".join(as_prose(field)[:_WIDTH] for field in fields if field is not None)
