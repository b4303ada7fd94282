"""`corecall session`: a session's working memory, scratchpad and tool results."""

from datetime import timedelta

import click

from corecall import User
from corecall.cli import options
from corecall.cli.output import print_json, say, table, when
from corecall.memory.records.values import as_prose

_ttl = click.option(
    "--ttl",
    type=click.IntRange(1, 10**9),
    default=3600,
    show_default=True,
    callback=lambda context, option, seconds: timedelta(seconds=seconds),
    help="Seconds until it expires.",
)


@click.group("session")
def session_() -> None:
    """Keep short-lived state for a session."""


@session_.command("set")
@click.argument("key", callback=options.filled)
@click.argument("value", callback=options.filled)
@click.option("--tool-result", is_flag=True, help="It is what a tool returned.")
@_ttl
@options.session
@options.with_user(create=True)
@options.as_batch
def set_(
    user: User, key: str, value: str, tool_result: bool, ttl: timedelta, session: str | None
) -> None:
    """Put a value in working memory."""
    held = user.session(session)
    (held.cache if tool_result else held.set)(key, value, ttl=ttl)


@session_.command()
@click.argument("text", callback=options.filled)
@_ttl
@options.session
@options.with_user(create=True)
@options.as_batch
def note(user: User, text: str, ttl: timedelta, session: str | None) -> None:
    """Add a line to the scratchpad."""
    user.session(session).note(text, ttl=ttl)


@session_.command()
@click.argument("key", callback=options.filled)
@options.session
@options.as_json
@options.with_user()
def get(user: User, key: str, session: str | None, as_json: bool) -> None:
    """Print a value."""
    value = user.session(session).get(key)
    if as_json:
        print_json(value)
    else:
        say(as_prose(value))


@session_.command()
@click.argument("key", callback=options.filled)
@options.session
@options.with_user()
@options.as_batch
def remove(user: User, key: str, session: str | None) -> None:
    """Remove a value."""
    user.session(session).remove(key)


@session_.command()
@options.session
@options.as_of
@options.as_json
@options.with_user()
def show(user: User, session: str | None, as_json: bool) -> None:
    """List the fresh entries."""
    entries = user.session(session).entries()
    if as_json:
        print_json(entries)
    else:
        rows = ((e.type, when(e.expires_at), e.key, as_prose(e.value)) for e in entries)
        table(("type", "expires", "key", "value"), rows)


@session_.command()
@options.session
@options.with_user()
def end(user: User, session: str | None) -> None:
    """Drop the entries. The messages stay."""
    user.session(session).end()
