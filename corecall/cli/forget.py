"""Commands that erase data for good."""

import textwrap

import click

from corecall import InputError, NotFoundError, User
from corecall.cli import options
from corecall.cli.output import one_line, print_json, table
from corecall.types import Loss

_NAMED_IN_THE_QUESTION = 10


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--session", help="Forget this whole session.")
@click.option("--dry-run", is_flag=True, help="List all that would go, and erase nothing.")
@options.yes
@options.as_json
@options.with_user()
def forget(
    user: User, ids: tuple[str, ...], session: str | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Erase messages, core items, tasks or a session, and all that came from them."""
    if bool(ids) == (session is not None):
        raise InputError("Give either the ids to forget, or --session.")

    def losses() -> list[Loss]:
        return (
            user.forget(*ids, dry_run=True) if ids else user.session(session).forget(dry_run=True)
        )

    if dry_run:
        _print(losses(), as_json)
        return
    if not yes:
        what = ", ".join(map(repr, ids)) or f"the session {session!r}"
        options.confirm(f"{_side_effects(losses())}Erase {what} for good?", yes)
    cleared = user.forget(*ids) if ids else user.session(session).forget()
    if as_json:
        print_json({"cleared": cleared})


@click.command()
@options.yes
@options.with_user()
def erase(user: User, yes: bool) -> None:
    """Erase a user."""
    if not user.version:
        raise NotFoundError(f"There is no user {user.id!r}.")
    options.confirm(f"Erase the user {user.id!r} for good, in every scope?", yes)
    user.erase()


def _print(losses: list[Loss], as_json: bool) -> None:
    if as_json:
        print_json(losses)
    else:
        rows = ((loss.id, _kind(loss), loss.cause, loss.text) for loss in losses)
        table(["ID", "KIND", "WHY", "TEXT"], rows)


def _side_effects(losses: list[Loss]) -> str:
    """Lines on what goes without having been named. Summaries are left out: they are made again."""
    others = [loss for loss in losses if loss.cause != "named" and loss.kind != "summary"]
    distinct = {(loss.kind, loss.text): loss for loss in others}.values()
    others = sorted(distinct, key=lambda loss: not loss.pinned)
    lines = [
        f"  {_kind(loss)}: {textwrap.shorten(one_line(loss.text[:200]), 80, placeholder='...')}\n"
        for loss in others[:_NAMED_IN_THE_QUESTION]
    ]
    if rest := len(others) - len(lines):
        lines.append(f"  and {rest:,} more, which --dry-run lists\n")
    return "This also erases:\n" + "".join(lines) if lines else ""


def _kind(loss: Loss) -> str:
    return f"pinned {loss.kind}" if loss.pinned else loss.kind
