"""Find the text in a file, a zip or a folder, and read it a piece at a time."""

import codecs
import io
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, NamedTuple

from corecall.errors import InputError
from corecall.memory.databases.live_files import refuse_live
from corecall.transfer.readers import choosing
from corecall.transfer.readers.reading import (
    FREE_EXPANSION,
    MAX_BYTES,
    MAX_EXPANSION,
    NoHistoryError,
)

_CHUNK = 2**18
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_NOT_TEXT = {
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"%PDF-": "is a PDF. Import reads JSON, JSON Lines, CSV and zips of them",
    b"\xd0\xcf\x11\xe0": "is an Office document. Save it as CSV",
    b"SQLite format 3\0": "is a database. If it is a store, run `corecall export` on it first",
}


@dataclass(frozen=True)
class TextFile:
    """One file of text, which can be read any number of times."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    encoding: str | None

    def chunks(self, advance: Callable[[int], None]) -> Iterator[str]:
        """Yield the text with every line end as `\\n`, telling `advance` of the bytes read."""
        try:
            with self.open() as stream:
                yield from self._decode(stream, advance)
        except _ZIP_ERRORS as error:
            raise InputError(f"{self.name} is damaged ({error}). Download it again.") from error
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror or error}.") from error

    def _decode(self, stream: IO[bytes], advance: Callable[[int], None]) -> Iterator[str]:
        data = stream.read(_CHUNK)
        for magic, problem in _NOT_TEXT.items():
            if data.startswith(magic):
                raise InputError(f"{self.name} {problem}.")
        encoding = self.encoding or json.detect_encoding(data)
        decoder = codecs.getincrementaldecoder(encoding)()
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        line = 1
        while True:
            try:
                text = newlines.decode(decoder.decode(data, not data), not data)
            except UnicodeError as error:
                raise self._undecodable(error, encoding, line) from error
            line += text.count("\n")
            advance(len(data))
            if text:
                yield text
            if not data:
                return
            data = stream.read(_CHUNK)

    def _undecodable(self, error: UnicodeError, encoding: str, line: int) -> InputError:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        return InputError(
            f"{self.name}, line {line}: this is not {encoding.removesuffix('-sig')} text. Name "
            "the file's encoding, such as --encoding cp1252 for Excel in Western languages."
        )


class FoundFile(NamedTuple):
    """The files to read in what `name` names, and how many `others` lie beside them."""

    name: str
    files: list[TextFile]
    others: int = 0


@contextmanager
def text_files(
    source: str | os.PathLike[str] | BinaryIO, *, encoding: str | None
) -> Iterator[FoundFile]:
    """Open a path or a stream as the files in it that hold conversations."""
    _check_encoding(encoding)
    with ExitStack() as stack:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"
        try:
            path = _rereadable(source, stack)
            found = (_in_folder if path.is_dir() else _in_file)(path, name, encoding, stack)
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
        _check_size(sum(file.size for file in found.files), name)
        yield found


def _in_file(path: Path, name: str, encoding: str | None, stack: ExitStack) -> FoundFile:
    size = path.stat().st_size
    if archive := _open_zip(path, name):
        return _in_zips(
            _unwrapped(stack.enter_context(archive), size, name, stack), size, name, encoding
        )
    return FoundFile(name, [TextFile(name, size, partial(io.FileIO, path), encoding)])


def _in_folder(folder: Path, name: str, encoding: str | None, stack: ExitStack) -> FoundFile:
    chosen, others = choosing.in_folder(folder)
    files = []
    for path in chosen:
        try:
            found = _in_file(path, str(name / path.relative_to(folder)), encoding, stack)
        except NoHistoryError:
            others += 1
        else:
            files += found.files
            others += found.others
    if not files:
        raise choosing.nothing_in(name)
    return FoundFile(name, files, others)


def _rereadable(source: str | os.PathLike[str] | BinaryIO, stack: ExitStack) -> Path:
    """A pipe can be read only once, so it is copied to a temporary file."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        refuse_live(path)
        if path.is_file() or path.is_dir():
            return path
        source = stack.enter_context(path.open("rb"))
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise InputError("Import needs a path, or a file that is open in binary mode.")
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
    with path.open("wb") as copy:
        while data := source.read(_CHUNK):
            copy.write(data)
            _check_size(copy.tell(), "the input")
    return path


def _check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding called {encoding!r}. Try cp1252, shift_jis or gb18030."
        ) from None


def _open_zip(path: Path, name: str) -> zipfile.ZipFile | None:
    with path.open("rb") as stream:
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return None
    try:
        return zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, ValueError) as error:
        raise _incomplete(name) from error


def _incomplete(name: str) -> InputError:
    return InputError(f"{name} is a damaged or incomplete zip. Download it again.")


def _unwrapped(
    archive: zipfile.ZipFile, size: int, name: str, stack: ExitStack
) -> dict[str, zipfile.ZipFile]:
    """The exports inside a zip by name, or else the zip itself. It goes only one level down."""
    names = {member: PurePosixPath(member.filename).name for member in archive.infolist()}
    inner = [member for member in names if choosing.EXPORT_ZIP.fullmatch(names[member])]
    if not inner or choosing.conversations(archive.namelist()):
        return {name: archive}
    _check_members(inner, size, name)
    found = {}
    for member in inner:
        label = f"{name}/{member.filename}"
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            with archive.open(member) as packed:
                shutil.copyfileobj(packed, copy)
            found[label] = stack.enter_context(zipfile.ZipFile(copy))
        except (*_ZIP_ERRORS, ValueError) as error:
            raise _incomplete(label) from error
    return found


def _in_zips(
    archives: dict[str, zipfile.ZipFile], size: int, name: str, encoding: str | None
) -> FoundFile:
    members = [
        (label, archive, archive.getinfo(member))
        for label, archive in archives.items()
        for member in _choose_in(archive, label, among_several=len(archives) > 1)
    ]
    if not members:
        raise NoHistoryError(f"{name} holds no conversations.json.")
    _check_members([member for _, _, member in members], size, name)
    files = [
        TextFile(f"{label}/{m.filename}", m.file_size, partial(archive.open, m), encoding)
        for label, archive, m in members
    ]
    held = sum(not m.is_dir() for archive in archives.values() for m in archive.infolist())
    return FoundFile(name, files, held - len(files))


def _choose_in(archive: zipfile.ZipFile, name: str, *, among_several: bool) -> list[str]:
    """Of an export in several zips, some hold only images."""
    members = archive.namelist()
    return choosing.conversations(members) if among_several else choosing.in_zip(members, name)


def _check_members(members: list[zipfile.ZipInfo], size: int, name: str) -> None:
    for member in members:
        if member.flag_bits & 1:
            raise InputError(f"{name} needs a password. Unzip it, and import the folder.")
        # zipfile stops at a member's stated size, but bounds each step only for these methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} uses unusual compression. Unzip it, and import the folder.")
    packed = min(size, sum(member.compress_size for member in members))
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(FREE_EXPANSION, packed * MAX_EXPANSION):
        raise InputError(
            f"{name} would expand from {packed:,} to {unpacked:,} bytes, past the limit of "
            f"{MAX_EXPANSION} times. If you trust it, unzip it and import the folder."
        )
    _check_size(unpacked, name)


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds {size:,} bytes, past the limit of {MAX_BYTES // 2**30} GiB "
            "for one import. Split it."
        )
