"""Commands that show durable runs. They read the log alone, and need none of the run's code."""

from collections.abc import Iterable

import click

from corecall.cli import options
from corecall.cli.output import one_line, print_json, say, table, when
from corecall.handles.owner import Owner, stream_of
from corecall.memory.records import values
from corecall.memory.records.runs import Value
from corecall.runs import list_runs
from corecall.runs.log import RunLog

_WIDTH = 80


@click.group()
def runs() -> None:
    """List and show durable runs."""


@runs.command("list")
@options.as_json
@options.with_owner
def list_(owner: Owner, as_json: bool) -> None:
    """List the runs, the most recently active last."""
    found = list_runs(owner)
    if as_json:
        print_json(found)
        return
    rows = ((when(r.updated_at), r.status, r.step, len(r.pending), r.name) for r in found)
    table(("updated", "status", "step", "pending", "name"), rows)


@runs.command()
@click.argument("name")
@click.option("--limit", default=20, show_default=True, help="Show this many of the last steps.")
@options.as_json
@options.with_owner
def show(owner: Owner, name: str, limit: int, as_json: bool) -> None:
    """Show a run's last steps and its pending effects."""
    log = RunLog.open(stream_of(owner).view(), name, stream_of(owner).scope)
    run = log.status()
    steps = log.steps(after=max(0, run.step - values.whole(limit, "limit")), through=run.step)
    if as_json:
        shown = ("step", "at", "event", "finishes", "effects")
        print_json(vars(run) | {"steps": [{key: getattr(s, key) for key in shown} for s in steps]})
        return
    say(f"{one_line(run.name)}: {run.status} at step {run.step}", bold=True)
    rows = ((s.step, when(s.at), _gist([s.event]), _gist(s.effects)) for s in steps)
    table(("step", "at", "event", "effects"), rows)
    if run.pending:
        say("\nPending", bold=True)
        table(("key", "effect"), ((effect.key, _gist([effect])) for effect in run.pending))


def _gist(models: Iterable[Value | None]) -> str:
    text = ", ".join(f"{model.type} {values.dump(model.data)}" for model in models if model)
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
