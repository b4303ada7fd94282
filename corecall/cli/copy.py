"""The command that moves a store to another database."""

from contextlib import closing

import click

from corecall.cli import options
from corecall.cli.output import print_json, say
from corecall.memory.copy import copy as copy_store
from corecall.memory.location import connect
from corecall.memory.store import WORLD, Store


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
