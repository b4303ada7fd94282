"""Commands that store messages and core state, and show the state."""

import json
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import click

from corecall import InputError, Memory, User
from corecall.cli import options
from corecall.cli.metadata import metadata_option
from corecall.cli.output import print_id, print_json, say, table, when
from corecall.memory.changes import conversation
from corecall.memory.records import values
from corecall.prompt.statement_lines import due_note
from corecall.types import Item, Task

_MAX_INPUT = 64 * 1024 * 1024


@click.command()
@click.argument("text", required=False)
@click.option("--role", default="user", show_default=True, help="Who said TEXT.")
@options.session
@click.option("--at", metavar="TIME", help="When it was said, in ISO 8601.  [default: now]")
@click.option("--id", "ids", multiple=True, help="Your id for each message, for safe retries.")
@click.option("--sync", is_flag=True, help="The input is the whole history: store what is new.")
@click.option("--no-capture", is_flag=True, help="Take no core state from these messages.")
@metadata_option("--metadata", "Store this value with each message.")
@options.as_json
@options.user_id
@options.scope
@options.with_opener
def add(
    opener: Callable[..., Memory],
    text: str | None,
    role: str,
    session: str | None,
    at: str | None,
    ids: tuple[str, ...],
    sync: bool,
    no_capture: bool,
    metadata: dict[str, object],
    as_json: bool,
    user: str,
    scope: str | None,
) -> None:
    """Store a message, or JSON messages from standard input.

    The input is one message, a list of them, or one on each line.
    """
    # Checked before the store is opened, so that bad input does not create one.
    messages = conversation.checked(_piped() if text is None else {"role": role, "content": text})
    said = None if at is None else values.moment(at)
    own = ids or None
    conversation.refs(own, len(messages))
    if sync and (at or ids or no_capture or metadata):
        raise InputError("--sync cannot be used with --at, --id, --no-capture or --metadata.")
    with opener(create=True, background=False) as memory:
        handle = memory.user(user, scope=scope)
        if sync:
            stored = handle.sync(messages, session=session)
        else:
            stored = handle.add(
                messages,
                session=session,
                at=said,
                ids=own,
                metadata=metadata or None,
                capture=not no_capture,
            )
    if as_json:
        print_json(stored)
    elif stored:
        say("\n".join(stored))


@click.command()
@click.argument("key", callback=options.filled)
@click.argument("value", callback=options.filled)
@options.as_json
@options.with_user(create=True)
@options.as_batch
def prefer(user: User, key: str, value: str, as_json: bool) -> None:
    """Pin a preference, in place of the one with its KEY."""
    print_id(user.prefer(key, value), as_json)


@click.command()
@click.argument("text", callback=options.filled)
@options.as_json
@options.with_user(create=True)
@options.as_batch
def correct(user: User, text: str, as_json: bool) -> None:
    """Pin a correction."""
    print_id(user.correct(text), as_json)


@click.command()
@click.argument("item")
@click.argument("text", callback=options.filled)
@options.with_user()
@options.as_batch
def edit(user: User, item: str, text: str) -> None:
    """Rewrite a preference, correction, fact or task. ITEM is its id or key."""
    user.edit(item, text)


@click.command()
@click.argument("item")
@options.with_user()
@options.as_batch
def pin(user: User, item: str) -> None:
    """Pin a captured item."""
    user.pin(item)


@click.command()
@click.argument("item")
@options.with_user()
@options.as_batch
def unpin(user: User, item: str) -> None:
    """Hand a captured item back to capture."""
    user.unpin(item)


@click.command()
@click.argument("item")
@options.with_user()
@options.as_batch
def confirm(user: User, item: str) -> None:
    """Make a possible statement sure, without pinning it."""
    user.confirm(item)


@click.command()
@click.argument("item")
@options.with_user()
@options.as_batch
def remove(user: User, item: str) -> None:
    """Remove a pinned item, or reject a captured one. It stays in the log."""
    user.remove(item)


@click.command()
@click.option("--possible", is_flag=True, help="Show what capture is unsure of instead.")
@options.as_of
@options.as_json
@options.with_user()
def state(user: User, possible: bool, as_json: bool) -> None:
    """Show the preferences, corrections, facts and active tasks."""
    held = user.state()
    if as_json:
        print_json(user.possible() if possible else held)
    elif possible:
        _print_statements(user.possible())
    else:
        _print_statements([*held.preferences, *held.corrections, *held.facts, *held.tasks])


@click.command()
@click.argument("item")
@options.as_of
@options.as_json
@options.with_user()
def thread(user: User, item: str, as_json: bool) -> None:
    """Show all the statements on ITEM's subject, oldest first."""
    if as_json:
        print_json(user.thread(item))
    else:
        _print_statements(user.thread(item))


def _print_statements(statements: Sequence[Item | Task]) -> None:
    table(("id", "type", "origin", "since", "key", "text"), map(_row, statements))


def _row(statement: Item | Task) -> tuple[str | None, ...]:
    origin: str = statement.origin if statement.sure else "possible"
    text = f"{statement.said_by}: " * bool(statement.said_by) + statement.in_context(statement.text)
    if isinstance(statement, Task):
        text += due_note(statement, datetime.now(UTC))
        return (statement.id, "task", origin, when(statement.at), None, text)
    origin = "superseded" if statement.superseded_by else origin
    return (statement.id, statement.type, origin, when(statement.at), statement.key, text)


def _piped() -> Any:
    stdin = sys.stdin.buffer
    if stdin.isatty():
        raise InputError("Give the message's TEXT, or pipe JSON messages in.")
    if len(data := stdin.read(_MAX_INPUT + 1)) > _MAX_INPUT:
        raise InputError(f"The input is over {_MAX_INPUT >> 20} MiB. Use `corecall import`.")
    messages = []
    try:
        text = data.decode(json.detect_encoding(data), "surrogatepass").strip()
        place = 0
        while place < len(text):
            value, place = json.JSONDecoder().raw_decode(text, place)
            messages += value if isinstance(value, list) else [value]
            while place < len(text) and text[place].isspace():
                place += 1
    except (ValueError, RecursionError) as error:
        raise InputError(f"Standard input is not JSON: {error}.") from None
    if not text:
        raise InputError("Standard input is empty. Give the message's TEXT, or pipe JSON in.")
    return messages
