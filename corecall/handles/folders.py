"""Keeps a set of the world's entries equal to the documents in a folder."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from corecall.errors import InputError
from corecall.handles.stream import Stream
from corecall.memory.databases.live_files import refuse_live
from corecall.memory.records import values
from corecall.memory.records.base import Knowledge

SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
MOST_FILES = 20_000
MOST_CHARACTERS = 128 * 1024 * 1024

_CHARACTERS_PER_WRITE = 500_000  # So that other writers get their turn during a large load.


@dataclass
class Folder:
    """`texts` are its documents by path, and `unread` has the reason for each that failed.

    `place` is a hash of where it is. `named` is whether the caller chose its name.
    """

    name: str
    texts: dict[str, str]
    unread: dict[str, str] = field(default_factory=dict)
    place: str = "sent"
    named: bool = True

    def key(self, path: str) -> str:
        return f"{self.name}/{path}"


@dataclass(frozen=True)
class FolderReport:
    """The keys that changed or, in a dry run, would.

    `skipped` has the reason for each file that could not be read. Its earlier entry stays.
    """

    added: list[str]
    updated: list[str]
    removed: list[str]
    unchanged: int
    skipped: dict[str, str]


def read(path: Path, name: str | None) -> Folder:
    """All of it, before anything is written. Hidden files and folders are left out."""
    root = Path(os.path.realpath(path))
    place = values.derived_id("folder", str(root))
    own_name = Path(os.path.normpath(path)).name  # That of a link, which outlives its targets.
    folder = Folder(own_name if name is None else name, {}, place=place, named=name is not None)
    size = 0
    for count, file in enumerate(_documents(root), 1):
        relative = file.relative_to(root).as_posix()
        try:
            values.name(folder.key(relative), "key")
            folder.texts[relative] = _text(file, root)
            size += len(folder.texts[relative])
        except InputError as error:
            folder.unread[relative] = str(error)
        if count > MOST_FILES or size > MOST_CHARACTERS:
            raise InputError(
                f"{path} is over the limit of {MOST_FILES:,} documents or "
                f"{MOST_CHARACTERS >> 20} MiB. Add its subfolders one at a time."
            )
    if not (folder.texts or folder.unread):  # Far likelier a wrong path than a wish to remove all.
        raise InputError(f"{path} has no {', '.join(SUFFIXES)} files, so nothing was changed.")
    return folder


def read_text(file: BinaryIO) -> str:
    if len(data := file.read(values.MAX_BYTES + 1)) > values.MAX_BYTES:
        limit = values.MAX_BYTES >> 20
        raise InputError(f"The file is over the limit of {limit} MiB. Split it up.")
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise InputError(
            f"The file is not Unicode text at byte {error.start}. Save it as UTF-8."
        ) from None


def mirror(stream: Stream, folder: Folder, *, source: str | None, dry_run: bool) -> FolderReport:
    """Commits in batches. If it is interrupted, running it again finishes the work."""
    if "/" in values.name(folder.name, "folder's name"):
        raise InputError(f"The folder's name cannot have a slash, as {folder.name!r} does.")
    wanted = _entries(stream, folder, source)
    held = {
        entry.key: entry
        for entry in stream.read().read(Knowledge)
        if entry.scope == stream.scope and entry.key.startswith(folder.key(""))
    }
    skipped = {folder.key(path): why for path, why in folder.unread.items()}
    loaded = [entry for entry in held.values() if entry.folder]
    gone = [entry for entry in loaded if entry.key not in wanted and entry.key not in skipped]
    _check_same_folder(folder, loaded, gone)
    changed = [entry for key, entry in wanted.items() if _differs(entry, held.get(key))]
    if not dry_run:
        _write(stream, changed, gone)
    return FolderReport(
        added=[entry.key for entry in changed if entry.key not in held],
        updated=[entry.key for entry in changed if entry.key in held],
        removed=sorted(entry.key for entry in gone),
        unchanged=len(wanted) - len(changed),
        skipped=skipped,
    )


def _documents(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:  # Or all that an unreadable folder held would be removed.
        raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(root, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)


def _text(file: Path, root: Path) -> str:
    if not Path(os.path.realpath(file)).is_relative_to(root):
        raise InputError("It is a link to something outside the folder.")
    try:
        refuse_live(file)
        if not file.is_file():
            raise InputError("It is not an ordinary file.")
        with file.open("rb") as opened:
            text = read_text(opened)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise InputError("It is not text.")
    return values.string(text, "file")


def _entries(stream: Stream, folder: Folder, source: str | None) -> dict[str, Knowledge]:
    """By key. A blank document has none."""
    now = stream.read().now()
    entries = (
        Knowledge(
            id=stream.key_id(folder.key(path), stream.scope),
            at=now,
            scope=stream.scope,
            key=folder.key(path),
            text=values.text(text, f"document {path!r}"),
            source=folder.key(path) if source is None else _address(source, path),
            folder=folder.place,
        )
        for path, text in folder.texts.items()
        if text.strip()
    )
    return {entry.key: entry for entry in entries}


def _address(source: str, path: str) -> str:
    base = values.name(source, "source").removesuffix("/")
    tail = quote(path, errors="replace") if "://" in base else path
    return values.name(f"{base}/{tail}", "source")


def _differs(entry: Knowledge, held: Knowledge | None) -> bool:
    return not (held and held.folder and (held.text, held.source) == (entry.text, entry.source))


def _check_same_folder(
    folder: Folder, loaded: Sequence[Knowledge], gone: Sequence[Knowledge]
) -> None:
    """Many folders are called "docs". One that has merely moved still has most of its files."""
    elsewhere = all(entry.folder != folder.place for entry in loaded)
    if gone and elsewhere and not folder.named and 2 * len(gone) >= len(loaded):
        raise InputError(
            f"Another folder called {folder.name!r} was loaded here, and this one would remove "
            f"{len(gone):,} of its {len(loaded):,} entries. Give a new name to keep both, or the "
            f"name {folder.name!r} to replace it."
        )


def _write(stream: Stream, changed: Sequence[Knowledge], gone: Sequence[Knowledge]) -> None:
    for batch in _batches(changed):
        with stream.write() as draft:
            for entry in batch:
                verb = "changed" if draft.get(Knowledge, entry.id) else "added"
                draft.put(entry.changed({"at": draft.now()}), verb)
    with stream.write() as draft:
        for entry in gone:
            if draft.get(Knowledge, entry.id):
                draft.remove(entry)


def _batches(entries: Sequence[Knowledge]) -> Iterator[list[Knowledge]]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        if (size := size + len(entry.text)) > _CHARACTERS_PER_WRITE:
            yield batch
            batch, size = [], 0
    yield batch
