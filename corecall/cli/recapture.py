"""The command that reads old conversations again for core state."""

import click

from corecall import Memory
from corecall.cli import options
from corecall.cli.output import one_line, print_json, say
from corecall.cli.progress import ProgressBar
from corecall.errors import NotFoundError


@click.command()
@click.option("--user", envvar="CORECALL_USER", help="This user alone.  [default: every user]")
@click.option("--dry-run", is_flag=True, help="Report, and change nothing.")
@options.as_json
@options.with_memory()
def recapture(memory: Memory, user: str | None, dry_run: bool, as_json: bool) -> None:
    """Read the history again for core state, with today's reader."""
    everyone = memory.users()
    if user is not None and user not in everyone:
        raise NotFoundError(f"There is no user {user!r}.")
    reports = {}
    for id in everyone if user is None else [user]:
        with ProgressBar() as meter:
            reports[id] = memory.user(id).recapture(dry_run=dry_run, progress=meter.show)
    if as_json:
        print_json(reports)
        return
    if dry_run:
        say("A dry run: nothing was changed.", bold=True)
    for id, report in reports.items():
        groups = {name: getattr(report, name) for name in ("added", "changed", "ended", "doubted")}
        say(f"{id}: " + ", ".join(f"{len(group)} {name}" for name, group in groups.items()))
        for name, group in groups.items():
            for statement in group:
                say(f"  {name:<8} {one_line(statement.text)}")
