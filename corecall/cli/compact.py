"""The command that tidies a store."""

import re
from datetime import timedelta

import click

from corecall import InputError, Memory
from corecall.cli import options
from corecall.cli.output import print_json, say
from corecall.compaction import CompactionReport

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


@click.command()
@click.option("--user", envvar="CORECALL_USER", help="This user alone.  [default: the whole store]")
@click.option(
    "--retention",
    metavar="AGE",
    help="Erase messages and finished tasks older than this, such as 30d, 12h or 8w.",
)
@click.option("--dry-run", is_flag=True, help="Report, and change nothing.")
@options.yes
@options.as_json
@options.with_memory()
def compact(
    memory: Memory, user: str | None, retention: str | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Update summaries, merge duplicate knowledge and drop what has expired."""
    age = None if retention is None else _age(retention)
    if age and not (dry_run or yes):
        planned = memory.compact(user=user, retention=age, dry_run=True)
        if planned.erased:
            options.confirm(f"Erase {_erased(planned)} for good?", yes)
    report = memory.compact(user=user, retention=age, dry_run=dry_run)
    if as_json:
        print_json(report)
        return
    if dry_run:
        say("A dry run: nothing was changed.", bold=True)
    say(f"Summaries written: {report.summaries_written}")
    say(f"Duplicates merged: {sum(len(merge.dropped) for merge in report.merged)}")
    for merge in report.merged:
        scope = "" if merge.scope is None else f" in scope {merge.scope!r}"
        say(f"  {', '.join(map(repr, merge.dropped))} into {merge.kept!r}{scope}")
    say(f"Expired session entries pruned: {report.entries_pruned}")
    if age:
        say(f"Erased: {_erased(report)}")


def _age(text: str) -> timedelta:
    found = re.fullmatch(r"([1-9][0-9]{0,5}) ?(h|hours?|d|days?|w|weeks?|)", text.strip().lower())
    if not found:
        raise InputError(f"--retention {text!r} is not an age. Write it like 30d, 12h or 8w.")
    return timedelta(hours=int(found[1]) * _HOURS[found[2][:1] or "d"])


def _erased(report: CompactionReport) -> str:
    counts = (
        (report.messages_erased, "message", "messages"),
        (report.tasks_erased, "finished task", "finished tasks"),
        (report.entries_erased, "session entry", "session entries"),
    )
    return ", ".join(f"{number:,} {one if number == 1 else many}" for number, one, many in counts)
