"""Commands for what users have asked, in conversation, to have forgotten."""

from typing import get_args

import click

from corecall import Memory, User
from corecall.cli import options
from corecall.cli.output import print_json, say, table, when
from corecall.handles import withheld as setting
from corecall.handles.display import readable
from corecall.handles.memory import engine_of
from corecall.handles.withheld import OnForget


@click.command()
@options.as_of
@options.as_json
@options.with_user()
def withheld(user: User, as_json: bool) -> None:
    """List what the user asked to have forgotten. Give an id to `restore` or `forget`."""
    found = user.withheld()
    if as_json:
        print_json(found)
        return
    rows = (
        (each.id, when(message.at), message.session, message.speaker, readable(message))
        for each in found
        for message in each.messages
    )
    table(("id", "said", "session", "speaker", "text"), rows)


@click.command()
@click.argument("id")
@options.with_user()
def restore(user: User, id: str) -> None:
    """Put back what was withheld, or what a model's `forget` took out."""
    user.restore(id)


@click.command("on-forget")
@click.argument(
    "choice", metavar="[withhold|erase]", required=False, type=click.Choice(get_args(OnForget))
)
@options.with_memory()
def on_forget(memory: Memory, choice: OnForget | None) -> None:
    """Show or set what the store does when a user says "forget that"."""
    store = engine_of(memory).store
    if choice:
        setting.set_on_forget(store, choice)
    say(setting.on_forget(store))
