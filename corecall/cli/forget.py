"""Commands that erase data for good."""

import click

from corecall import InputError, NotFoundError, User
from corecall.cli import options


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--session", help="Forget this whole session.")
@options.yes
@options.with_user()
def forget(user: User, ids: tuple[str, ...], session: str | None, yes: bool) -> None:
    """Erase messages, core items, tasks or a session, and all that came from them."""
    if bool(ids) == (session is not None):
        raise InputError("Give either the ids to forget, or --session.")
    what = ", ".join(map(repr, ids)) or f"the session {session!r}"
    options.confirm(f"Erase {what} for good?", yes)
    if ids:
        user.forget(*ids)
    else:
        user.session(session).forget()


@click.command()
@options.yes
@options.with_user()
def erase(user: User, yes: bool) -> None:
    """Erase a user."""
    if not user.version:
        raise NotFoundError(f"There is no user {user.id!r}.")
    options.confirm(f"Erase the user {user.id!r} for good, in every scope?", yes)
    user.erase()
