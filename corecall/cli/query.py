"""The commands that look things up: `search`, `history`, `sessions`, `users` and `stats`."""

import os
import re
import shutil
import sys
from collections import Counter
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from shlex import quote
from typing import cast, get_args

import click

from corecall import Memory, NotFoundError, User
from corecall.cli import options
from corecall.cli.excerpts import Excerpt, excerpt, print_excerpts, with_marks
from corecall.cli.metadata import metadata_option
from corecall.cli.output import one_line, print_json, table, when
from corecall.cli.periods import Dates, with_dates
from corecall.handles.display import like_text, like_words, session_title
from corecall.handles.jsonable import jsonable
from corecall.handles.memory import engine_of
from corecall.handles.owner import stream_of
from corecall.handles.user import By
from corecall.memory.records.base import CURRENT, Item, Knowledge, Message, session_id
from corecall.memory.records.content import Role
from corecall.memory.records.tasks import Task
from corecall.memory.store import WORLD
from corecall.retrieval.hits import Hit
from corecall.retrieval.query import Overview

_SCREEN = 50
_WHOLE_HIT = 600
_BESIDE_TITLE = len("  Messages  2025-03-04 09:30Z  ")

Around = tuple[list[Message], list[Message]]

_filters = options.combined(
    with_dates,
    click.option("--session", help="Only this conversation."),
    click.option("--role", type=click.Choice(get_args(Role), case_sensitive=False)),
    metadata_option("--metadata", "Only messages with this value."),
    click.option("--all-scopes", is_flag=True, help="Look in every scope of the user's."),
    click.option("--page", type=click.IntRange(1, 10**9), default=1, help="Of --limit results."),
    click.option(
        "-C",
        "--context",
        type=click.IntRange(0, 1000),
        default=0,
        metavar="N",
        help="Show N turns before and after each.",
    ),
    options.as_of,
    options.as_json,
)


@click.command()
@click.argument("query")
@click.option("--limit", type=click.IntRange(1, 10**9), default=10, show_default=True)
@click.option("--by", type=click.Choice(get_args(By)), default="both", show_default=True)
@click.option("--min-similarity", type=float, help="Leave out hits below this cosine.")
@click.option(
    "--overview",
    type=click.Choice(get_args(Overview)),
    help="Cover a period or subject, the first or last conversation, or the user, in time order.",
)
@_filters
@options.with_user()
def search(
    user: User,
    query: str,
    limit: int,
    by: By,
    min_similarity: float | None,
    overview: Overview | None,
    dates: Dates,
    session: str | None,
    role: Role | None,
    metadata: dict[str, object],
    all_scopes: bool,
    page: int,
    context: int,
    as_json: bool,
) -> None:
    """Find what was said about QUERY, best first."""
    stream = stream_of(user)
    hits = user.search(
        query,
        limit=limit,
        offset=(page - 1) * limit,
        session=session,
        role=role,
        since=dates.since,
        until=dates.until,
        min_similarity=min_similarity,
        by=by,
        metadata=metadata,
        all_scopes=all_scopes,
        overview=overview,
        now=None if dates.zone is UTC else stream.clock(stream.view()).astimezone(dates.zone),
    )
    found = [(hit, _around(user, hit.id, context)) for hit in hits]
    if as_json:
        print_json([_with_neighbours(hit, around, context) for hit, around in found])
        return
    excerpts = [
        Excerpt(
            hit.id,
            hit.at,
            hit.session,
            hit.speaker,
            with_marks(_best_part(hit), hit.outdated),
            *around,
        )
        for hit, around in found
    ]
    print_excerpts(excerpts, marker=like_words(query), zone=dates.zone, grouped=context > 0)
    _footer(user, shown=len(hits), more=len(hits) == limit, page=page)


@click.command()
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help=f"[default: {_SCREEN} in a terminal or with --page, otherwise all]",
)
@click.option("--newest-first", is_flag=True)
@click.option("--match", metavar="TEXT", help="Only messages with this text, in any letter case.")
@click.option("--id", help="Only this message.")
@_filters
@options.with_user()
def history(
    user: User,
    limit: int | None,
    newest_first: bool,
    match: str | None,
    id: str | None,
    dates: Dates,
    session: str | None,
    role: Role | None,
    metadata: dict[str, object],
    all_scopes: bool,
    page: int,
    context: int,
    as_json: bool,
) -> None:
    """List the stored messages, oldest first."""
    if limit is None:
        limit = _SCREEN if page > 1 or (sys.stdout.isatty() and not as_json) else 10**9
    parent = None if session is None else session_id(stream_of(user).stored_session(session))
    view = stream_of(user).filtered(metadata, all_scopes)
    walk = view.walk(
        Message, parent=parent, since=dates.since, until=dates.until, newest_first=newest_first
    )
    pattern = re.compile(re.escape(match or ""), re.IGNORECASE)
    matching = (
        message
        for message in (walk if id is None else [_message(user, id)])
        if role in (None, message.role) and pattern.search(message.text)
    )
    marked = stream_of(user).threads(view).marked
    messages = map(marked, islice(matching, (page - 1) * limit, page * limit))
    found = ((message, _around(user, message.id, context)) for message in messages)
    if as_json:
        print_json([_with_neighbours(message, around, context) for message, around in found])
        return
    excerpts = (excerpt(message, *around) for message, around in found)
    marker = like_text(match) if match else None
    shown = print_excerpts(excerpts, marker=marker, zone=dates.zone, grouped=context > 0)
    _footer(user, shown=shown, more=next(matching, None) is not None, page=page)


@click.command()
@options.as_of
@options.as_json
@options.with_user()
def sessions(user: User, as_json: bool) -> None:
    """List a user's conversations, the most recently active last."""
    found = [
        (
            session,
            session_title(stream_of(user).view(), stream_of(user).stored_session(session.name)),
        )
        for session in user.sessions()
    ]
    if as_json:
        print_json([vars(session) | {"title": title} for session, title in found])
        return
    if sys.stdout.isatty():  # An imported session's name is a UUID, which leaves little room.
        names = max((len(one_line(session.name)) for session, _ in found), default=0)
        room = max(12, shutil.get_terminal_size().columns - max(names, 7) - _BESIDE_TITLE)
        rows = ((s.name, s.messages, when(s.last), _cut(title, room)) for s, title in found)
        table(("Session", "Messages", "Last", "Title"), rows)
    else:
        table((), ((s.name, s.messages, when(s.first), when(s.last), title) for s, title in found))
    _footer(user, shown=len(found), more=False, page=1)


@click.command()
@options.as_json
@options.with_memory()
def users(memory: Memory, as_json: bool) -> None:
    """List the store's users, oldest first."""
    rows = []
    for id in memory.users():
        groups = stream_of(memory.user(id)).view().everywhere().groups(Message)
        counts = {"messages": sum(group.size for group in groups), "sessions": len(groups)}
        rows.append({"user": id, **counts, "last": groups[-1].last if groups else None})
    if as_json:
        print_json(rows)
    else:
        table(("User", "Messages", "Sessions", "Last"), ([*map(_cell, r.values())] for r in rows))


@click.command()
@click.option("--user", envvar="CORECALL_USER", help="Count one user, and not the whole store.")
@options.as_json
@options.with_memory()
def stats(memory: Memory, user: str | None, as_json: bool) -> None:
    """Count what a store or a user holds, and what still waits for background work."""
    store = engine_of(memory).store
    handles = [memory.user(id) for id in (memory.users() if user is None else [user])]
    if user is not None and not handles[0].version:
        raise NotFoundError(_no_user(handles[0]))
    counts = Counter(dict.fromkeys(_COUNTS, 0))
    times = [time for handle in handles for time in _count(handle, counts)]
    figures: dict[str, object] = {"users": len(handles)} if user is None else {"user": user}
    figures |= {**counts, "first": min(times, default=None), "last": max(times, default=None)}
    if user is None:
        figures["knowledge"] = store.view(WORLD).count(Knowledge)
        figures["bytes"] = store.database.path and store.database.path.stat().st_size
    figures["embedder"] = engine_of(memory).retriever.embedder.name
    if as_json:
        print_json(figures)
    else:
        table(("Figure", "Value"), ((name, _cell(value)) for name, value in figures.items()))


_COUNTS = (
    "messages",
    "sessions",
    "preferences",
    "corrections",
    "active_tasks",
    "events",
    "pending",
    "stale",
)


def _count(user: User, counts: Counter[str]) -> list[datetime]:
    """Adds the user's figures to `counts`, and returns when their history starts and ends."""
    view = stream_of(user).view().everywhere()
    groups = view.groups(Message)
    positions = stream_of(user).engine.store.positions(view.stream)
    counts.update(f"{item.type}s" for item in view.read(Item, parent=CURRENT))
    counts.update(
        messages=sum(group.size for group in groups),
        sessions=len(groups),
        active_tasks=view.count(Task, parent=CURRENT),
        events=view.version,
        pending=max(0, view.version - min(positions.get("vectors", 0), *positions.values(), 2**62)),
        stale=stream_of(user).engine.retriever.upkeep.count_stale(view),
    )
    return [min(group.first for group in groups), groups[-1].last] if groups else []


def _cell(value: object) -> object:
    return when(value) if isinstance(value, datetime) else value


def _message(user: User, id: str) -> Message:
    if (message := stream_of(user).view().get(Message, id)) is None:
        raise NotFoundError(f"There is no message {id!r}.")
    return message


def _around(user: User, id: str, turns: int) -> Around:
    """The turns of the same session on each side, whatever the filters."""
    if (
        not turns
        or (message := (view := stream_of(user).view().everywhere()).get(Message, id)) is None
    ):
        return [], []
    place, parent = (message.at, message.version), message.parent
    before = view.read(Message, parent=parent, before=place, newest_first=True, limit=turns)
    return before[::-1], view.read(Message, parent=parent, after=place, limit=turns)


def _with_neighbours(found: Hit | Message, around: Around, turns: int) -> dict[str, object]:
    fields = cast(dict[str, object], jsonable(found))
    return fields | ({"before": around[0], "after": around[1]} if turns else {})


def _best_part(hit: Hit) -> str:
    if len(hit.text) <= _WHOLE_HIT or not hit.passage:
        return hit.text
    start = "" if hit.text.startswith(hit.passage) else "... "
    return f"{start}{hit.passage}{'' if hit.text.endswith(hit.passage) else ' ...'}"


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _no_user(user: User) -> str:
    return f"There is no user {user.id!r}. `corecall users` lists them."


def _footer(user: User, *, shown: int, more: bool, page: int) -> None:
    """Hints go to standard error, so that a pipe gets only results."""
    if not shown:
        click.echo("Nothing found." if user.version else one_line(_no_user(user)), err=True)
    elif more and sys.stdout.isatty():
        click.secho(f"\nFor more, add --page {page + 1}.", dim=True, err=True)
    if stored := _repositorys_scope(user):
        hint = f"A scope is matched as written. For this repository, give --scope {quote(stored)}"
        click.echo(one_line(hint), err=True)


def _repositorys_scope(user: User) -> str | None:
    """The stored scope, if the one given holds nothing and is another path into its repository."""
    given = stream_of(user).scope
    # Path.is_dir would raise for a name that is too long to be a file's.
    if given is None or not (Path(given).is_absolute() or os.path.isdir(given)):  # noqa: PTH112
        return None
    names = stream_of(user).view().scope_names()
    if given in names:
        return None
    from corecall.transfer.repositories import repository  # Loads every reader, which is slow.

    root = repository(str(Path(given).absolute()))
    return root if root in names else None
