"""Writes all of a user's data to a file."""

import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TextIO

from corecall.errors import InputError, NotFoundError
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.memory.databases.live_files import refuse_live
from corecall.memory.records import values
from corecall.transfer import archive, markdown

ExportFormat = Literal["jsonl", "markdown"]


def export_user(
    user: User, file: str | os.PathLike[str] | TextIO, *, format: ExportFormat = "jsonl"
) -> None:
    """Writes the user's data in every scope, as of one version.

    "jsonl" holds the whole log, and imports to an equal state. "markdown" is for reading. A file
    at the path is replaced only once the export is complete.
    """
    if not isinstance(user, User):
        raise InputError("Export one user, from `memory.user(id)`.")
    if isinstance(file, str | os.PathLike):
        values.path(file, "file")
    elif isinstance(file, io.RawIOBase | io.BufferedIOBase) or not hasattr(file, "writelines"):
        raise InputError("Export needs a path, or a file that is open in text mode.")
    values.choice(format, "format", ("jsonl", "markdown"))
    # Positions come first, so that all that the jobs had written by then is in the view.
    positions = stream_of(user).engine.store.positions(stream_of(user).view().stream)
    view = stream_of(user).view().everywhere()
    if not view.version:
        raise NotFoundError(f"There is no user {user.id!r} to export.")
    if format == "jsonl":
        text = archive.write(view, user.id, positions)
    else:
        text = markdown.write(view, user.id)
    if not isinstance(file, str | os.PathLike):
        file.writelines(text)
        return
    try:
        _save(text, Path(file))
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror or error}.") from error


def _save(text: Iterator[str], path: Path) -> None:
    refuse_live(path)
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(text)
        return
    path = path.resolve()
    if path.exists():
        with path.open("rb") as existing:
            if existing.read(16) == b"SQLite format 3\0":
                raise InputError(f"{path} is a database. Export to another file.")
    descriptor, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(text)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
