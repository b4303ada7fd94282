"""Imports a file in two passes: the first checks all of it, and the second stores it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import BinaryIO, Literal

from corecall.errors import InputError
from corecall.handles.memory import Memory, engine_of
from corecall.handles.user import User
from corecall.memory.changes import conversation
from corecall.memory.records import values
from corecall.memory.store import user_stream
from corecall.transfer.formats import Read, read_files
from corecall.transfer.readers.files import FoundFile, text_files
from corecall.transfer.readers.names import check_names
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadMessage,
    ReadOptions,
    ReadStatement,
    quoted,
)
from corecall.transfer.readers.times import DATE_ORDERS, Times, find_zone
from corecall.transfer.storing import Batches

Progress = Callable[[str, int, int], None]
"""Is told the stage, "checking" or "storing", the bytes read, and the bytes in all."""


@dataclass(frozen=True)
class ImportReport:
    """What an import did.

    `added` counts messages, and `other_events` the rest of a Corecall export. `skipped` counts
    what was not stored, by reason. `notes` counts the parts that were left out and the times
    that were assumed. `problems` gives the places of the first 20 broken records and files
    passed over. `statements` counts the memories of a mem0 export. `scopes` are those that coding
    agents' logs are in, which is where to search for them.
    """

    formats: list[str]
    added: int
    other_events: int
    sessions: int
    users: list[str]
    skipped: dict[str, int]
    notes: dict[str, int]
    problems: list[str]
    statements: int = 0
    scopes: list[str] = field(default_factory=list)


def import_file(
    target: Memory | User,
    file: str | os.PathLike[str] | BinaryIO,
    *,
    session: str | None = None,
    timezone: str | tzinfo = "UTC",
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    roles: Mapping[str, str] | None = None,
    skip_broken: bool = False,
    progress: Progress | None = None,
) -> ImportReport:
    """Stores what is new in an export, a file of messages, or a zip or folder of them.

    Given a `Memory`, the file must name each message's user. A file that is refused changes
    nothing. An interrupted import keeps what it had stored, and running it again adds the rest.
    Keyword search works on return; vectors follow in the background.
    """
    if not isinstance(target, Memory | User):
        raise InputError("Import into a Memory, or into one user from `memory.user(id)`.")
    if isinstance(file, str | os.PathLike):
        values.path(file, "file")
    options = checked_options(session, timezone, date_order, columns, roles, skip_broken)
    with text_files(file, encoding=encoding) as found:
        user = target.id if isinstance(target, User) else None
        report = check(found, options, user, progress).store(target)
    store = engine_of(target).store
    for owner in report.users:
        view = store.view(user_stream(owner))
        store.on_commit(view.stream, 0, view.version)
    return report


def checked_options(
    session: str | None,
    timezone: str | tzinfo,
    date_order: str | None,
    columns: Mapping[str, str] | None,
    roles: Mapping[str, str] | None,
    skip_broken: bool,
) -> ReadOptions:
    if date_order is not None:
        values.choice(date_order, "date order", DATE_ORDERS)
    options = ReadOptions(
        session=None if session is None else values.name(session, "session"),
        timezone=find_zone(timezone),
        date_order=date_order,
        columns=columns or {},
        roles=roles or {},
        skip_broken=skip_broken,
    )
    check_names(options)
    return options


@dataclass(frozen=True)
class Checked:
    """Files that read to the end. `alias` is their one user, if `user` is another name for it.

    `nothing` says why there is nothing to store, if that is so.
    """

    found: FoundFile
    options: ReadOptions
    user: str | None
    alias: str | None
    progress: Progress | None
    nothing: str | None

    def store(self, target: Memory | User) -> ImportReport:
        reading = Reading(self.options)
        advance = _meter("storing", self.found, self.progress)
        batches = Batches(target, reading)
        for item in valid(read_files(self.found, reading, Times(self.options), advance), reading):
            owner = self.user if item.user in (None, self.alias) else item.user
            if owner is None:
                reading.broken(item.place, _NO_USER)
            elif self.user not in (None, owner):
                reading.skip("of other users (leave out --user to import each to its own)")
            else:
                batches.add(owner, item)
        batches.flush()
        if self.alias and self.alias != self.user:
            reading.notes[f"users renamed, {quoted(self.alias)} to {quoted(self.user)}"] += 1
        return ImportReport(
            formats=sorted(reading.formats),
            added=batches.messages,
            other_events=batches.other_events,
            sessions=len(batches.sessions),
            users=list(batches.users),
            skipped=dict(reading.skipped),
            notes=dict(reading.notes),
            problems=reading.problems,
            statements=batches.statements,
            scopes=sorted(batches.repositories),
        )


_NO_USER = BrokenError("the file does not say whose message this is", "Give the user with --user")


def check(
    found: FoundFile, options: ReadOptions, user: str | None, progress: Progress | None
) -> Checked:
    """Reads the files through, raising whatever storing them would."""
    reading, times = Reading(options), Times(options)
    named: dict[str, None] = {}
    item = None
    for item in valid(
        read_files(found, reading, times, _meter("checking", found, progress)), reading
    ):
        if item.user is not None:
            named[item.user] = None
        elif user is None:
            reading.broken(item.place, _NO_USER)
    if user is not None and len(named) > 1 and user not in named:
        some = ", ".join(map(quoted, list(named)[:5]))
        raise InputError(
            f"{found.name} names {len(named):,} users ({some}), and {user!r} is not one. Leave "
            "out --user to import each to its own, or pass --column user= to ignore the names."
        )
    alias = next(iter(named)) if user is not None and len(named) == 1 else None
    settled = replace(options, date_order=times.date_order())
    nothing = None if item else _why_nothing(found.name, reading)
    return Checked(found, settled, user, alias, progress, nothing)


def _why_nothing(name: str, reading: Reading) -> str:
    counts = (reading.skipped + reading.notes).most_common()
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in counts) or "it is an empty list"
    return " ".join([f"Found no messages in {name} ({reasons}).", *reading.problems[:1]])


def valid(read: Iterable[Read], reading: Reading) -> Iterator[Read]:
    """What a store would accept."""
    for item in read:
        try:
            if item.user is not None:
                values.name(item.user, "user id")
            if isinstance(item, ReadMessage):
                _check_entry(item)
            elif isinstance(item, ReadStatement):
                values.text(item.text, "memory")
        except InputError as error:
            problem = str(error).removeprefix("Message 1: ").removesuffix(" Split it up.")
            problem = problem.rstrip(".")
            reading.broken(item.place, BrokenError(problem[0].lower() + problem[1:]))
        else:
            yield item


def _check_entry(entry: ReadMessage) -> None:
    conversation.checked(entry.message)
    values.name(entry.session, "session")
    values.name(entry.id, "message's id")
    if entry.scope:
        values.name(entry.scope, "working folder")
    if entry.at:
        values.moment(entry.at)
    if entry.metadata:
        values.json_copy(entry.metadata, "title")


def _meter(stage: str, found: FoundFile, progress: Progress | None) -> Callable[[int], None]:
    total, done = sum(file.size for file in found.files), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress and size:
            progress(stage, done, total)

    return advance
