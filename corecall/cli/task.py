"""`corecall task`: tasks, with their subtasks, constraints, plans, results and errors."""

from datetime import UTC, datetime
from typing import get_args

import click

from corecall import User
from corecall.cli import options
from corecall.cli.output import print_id, print_json, say, table, when
from corecall.memory.records.tasks import SubtaskStatus, Task, TaskStatus
from corecall.prompt.statement_lines import due_note

_id = click.argument("id")
_text = click.argument("text", callback=options.filled)


@click.group()
def task() -> None:
    """Add, update, finish and show tasks."""


@task.command()
@click.argument("title", callback=options.filled)
@click.option("--due", metavar="TIME", help="A date or a time, in ISO 8601.")
@options.as_json
@options.with_user(create=True)
@options.as_batch
def add(user: User, title: str, due: str | None, as_json: bool) -> None:
    """Add a task, and print its id."""
    print_id(user.add_task(title, due=due).id, as_json)


@task.command("list")
@options.as_of
@options.as_json
@options.with_user()
def list_(user: User, as_json: bool) -> None:
    """List the tasks, finished ones too."""
    tasks = user.tasks()
    if as_json:
        print_json(tasks)
    else:
        rows = ((t.id, t.status, t.origin, when(t.at), _title(t)) for t in tasks)
        table(("id", "status", "origin", "since", "title"), rows)


@task.command()
@_id
@options.as_of
@options.as_json
@options.with_user()
def show(user: User, id: str, as_json: bool) -> None:
    """Show all of a task."""
    state = user.task(id).state()
    if as_json:
        print_json(state)
        return
    due = f", due {state.due}" if state.due else ""
    say(f"{state.title} ({state.status}{due})", bold=True)
    sections = {
        "Constraints": [constraint.text for constraint in state.constraints],
        "Plan": [plan.searchable for plan in state.plans],
        "Subtasks": [subtask.searchable for subtask in state.subtasks],
        "Results": [result.text for result in state.results],
        "Errors": [error.text for error in state.errors],
    }
    for heading, lines in sections.items():
        if lines:
            say(f"\n{heading}", bold=True)
            say("\n".join("- " + line.replace("\n", "\n  ") for line in lines))


@task.command()
@_id
@click.option("--title")
@click.option("--due", metavar="TIME", help="A date or a time. Empty to take it away.")
@click.option("--status", type=click.Choice(get_args(TaskStatus)))
@options.with_user()
@options.as_batch
def update(
    user: User, id: str, title: str | None, status: TaskStatus | None, due: str | None
) -> None:
    """Rename a task, or set its status or its date."""
    user.task(id).update(title=title, status=status, due=due)


@task.command()
@_id
@options.with_user()
@options.as_batch
def finish(user: User, id: str) -> None:
    """Mark a task as done."""
    user.task(id).finish()


@task.command()
@_id
@click.argument("title", callback=options.filled)
@click.option("--status", type=click.Choice(get_args(SubtaskStatus)), default="pending")
@options.with_user()
@options.as_batch
def subtask(user: User, id: str, title: str, status: SubtaskStatus) -> None:
    """Add a subtask, or set the status of the one with this TITLE."""
    user.task(id).subtask(title, status)


@task.command()
@_id
@_text
@options.with_user()
@options.as_batch
def constrain(user: User, id: str, text: str) -> None:
    """Set a constraint."""
    user.task(id).constrain(text)


@task.command()
@_id
@_text
@options.with_user()
@options.as_batch
def lift(user: User, id: str, text: str) -> None:
    """Lift a constraint."""
    user.task(id).lift(text)


@task.command()
@_id
@click.argument("steps", nargs=-1, required=True)
@click.option("--reason", help="Why the plan changed.")
@options.with_user()
@options.as_batch
def plan(user: User, id: str, steps: tuple[str, ...], reason: str | None) -> None:
    """Revise the plan."""
    user.task(id).plan(steps, reason=reason)


@task.command()
@_id
@_text
@options.with_user()
@options.as_batch
def result(user: User, id: str, text: str) -> None:
    """Record a result."""
    user.task(id).result(text)


@task.command()
@_id
@_text
@options.with_user()
@options.as_batch
def error(user: User, id: str, text: str) -> None:
    """Record an error."""
    user.task(id).error(text)


def _title(task: Task) -> str:
    return task.title + (due_note(task, datetime.now(UTC)) if task.status == "active" else "")
