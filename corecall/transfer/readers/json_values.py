"""Read a large JSON or JSON Lines file one value at a time.

The standard decoder runs over a sliding window. Event parsers such as ijson would stream too, but
they turn lone surrogates into `?`, refuse large integers, and give no line for an error.
"""

import json
import pickle
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

from corecall.errors import InputError
from corecall.memory.records.values import MAX_DEPTH
from corecall.transfer.readers.reading import MAX_RECORD, MAX_VALUES, BrokenError, Reading

_SMALL_OBJECT = 2**21
_LONG_LISTS = ("messages", "conversations")
_CONTENT = re.compile(r"[^\s\ufeff]")  # Files joined with `cat` have byte-order marks inside.
_NEXT_RECORD = re.compile(r"\n[\[{]")
_LINE_END = re.compile(r"\n")
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])|(,)', re.DOTALL)
_DECODER = json.JSONDecoder()
_TOO_LARGE = object()


class Value(NamedTuple):
    """A top-level value, or an element of the file's `array`th top-level array."""

    data: Any
    place: str
    array: int


class LongList:
    """A JSON array that waits in a temporary file, since the keys after it may describe it."""

    def __init__(self, file: IO[bytes], items: Iterator[Any]) -> None:
        self._file = file
        self._length = 0
        for item in items:
            pickle.dump(item, file)
            self._length += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._length))


def json_values(chunks: Iterator[str], name: str, reading: Reading) -> Iterator[Value]:
    """Yield each top-level value, opening up arrays. Use each before asking for the next."""
    window = _Window(chunks, name)
    arrays = 0
    while first := window.peek():
        try:
            if first in "`#/":  # A code fence or a comment, around JSON copied from elsewhere.
                window.skip_line()
                reading.notes["comment lines"] += 1
            elif first == "[":
                for _ in window.members("]"):
                    place = window.place()
                    yield Value(window.value(), place, arrays)
                arrays += 1
            else:
                place = window.place()
                with ExitStack() as files:
                    yield Value(_top_value(window, files), place, arrays)
            window.take(",")
        except _SyntaxError as error:
            resumed = window.skip_record()
            reading.broken(error.place, BrokenError(f"{error.problem} (unreadable to {resumed})"))


def _top_value(window: "_Window", files: ExitStack) -> Any:
    if window.peek() != "{":
        return window.value()
    whole = window.value_within(_SMALL_OBJECT)
    if whole is not _TOO_LARGE:
        return whole
    found: dict[str, Any] = {}
    held = values = 0
    for _ in window.members("}"):
        key = window.value()
        if not isinstance(key, str) or not window.take(":"):
            raise window.error("a quoted key and ':' were expected")
        if key in _LONG_LISTS and window.peek() == "[":
            file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            found[key] = LongList(file, (window.value() for _ in window.members("]")))
        else:
            start, marks = window.offset, window.marks
            found[key] = window.value()
            held += window.offset - start + len(key)
            values += window.marks - marks + 1
            if held > MAX_RECORD:
                raise window.too_large()
            if values > MAX_VALUES:
                raise window.too_many()
    return found


class _SyntaxError(Exception):
    def __init__(self, place: str, problem: str) -> None:
        self.place = place
        self.problem = problem


class _Window:
    """The unread text that is in memory, and where it lies in the file.

    `offset` counts the characters that have been read, and `marks` those that could start a value.
    """

    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self._chunks = chunks
        self._name = name
        self._text = ""
        self._at = 0
        self._line = 1
        self._line_start = 0
        self._marks_loaded = 0
        self.offset = self.marks = 0

    def place(self) -> str:
        column = self.offset - self._line_start + 1
        # Indentation is no help in finding a place, but an export is often one enormous line.
        return f"{self._name}, line {self._line}" + (f", column {column}" if column > 20 else "")

    def peek(self) -> str:
        """Move past white space and return the next character, or nothing at the end."""
        while not (found := _CONTENT.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._fill(1):
                return ""
        self._move(found.start())
        return found.group()

    def take(self, character: str) -> bool:
        taken = self.peek() == character
        if taken:
            self._move(self._at + 1)
        return taken

    def members(self, closer: str) -> Iterator[None]:
        """Enter an array or an object, and pause at the start of each member."""
        self._move(self._at + 1)
        while not self.take(closer):
            yield
            if not self.take(",") and self.peek() != closer:
                raise self.error(f"',' or '{closer}' was expected")

    def value(self) -> Any:
        value = self.value_within(MAX_RECORD)
        if value is _TOO_LARGE:
            raise self.too_large()
        return value

    def value_within(self, limit: int) -> Any:
        """Decode the next value, or consume nothing if `limit` characters do not hold it."""
        self.peek()
        while True:
            held = len(self._text) - self._at
            if self._marks_loaded - self.marks > MAX_VALUES:
                self._check_values()
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if cut and held > limit:
                    return _TOO_LARGE
                if not (cut and self._fill(min(held, limit - held) + 1)):
                    raise self._invalid(error) from None
            except RecursionError:
                raise InputError(
                    f"{self.place()}: the JSON nests past the limit of {MAX_DEPTH} levels."
                ) from None
            except ValueError:
                raise self.error("a number has thousands of digits") from None
            else:
                # A number at the window's edge may go on in the next chunk.
                at_edge = type(value) in (int, float) and end > len(self._text) - 3
                if not (at_edge and self._fill(1)):
                    self._move(end)
                    return value

    def skip_record(self) -> str:
        """Move to the next line that could start a record, and say where that is."""
        found = self._skip_past(_NEXT_RECORD)
        return f"the end of line {self._line - 1}" if found else "the end of the file"

    def skip_line(self) -> None:
        self._skip_past(_LINE_END)

    def _skip_past(self, line_end: re.Pattern[str]) -> bool:
        while not (found := line_end.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - 1))
            if not self._fill(1):
                self._move(len(self._text))
                return False
        self._move(found.start() + 1)
        return True

    def error(self, problem: str) -> _SyntaxError:
        if not self.peek():
            problem = "the file is cut short"
        return _SyntaxError(self.place(), f"this is not valid JSON: {problem}")

    def too_large(self) -> InputError:
        return InputError(
            f"{self.place()}: this value is past the limit of {MAX_RECORD:,} characters "
            "for one conversation or line. Split it."
        )

    def too_many(self) -> InputError:
        return InputError(
            f"{self.place()}: this is past the limit of {MAX_VALUES:,} JSON values for one "
            "conversation or line. Split it."
        )

    def _check_values(self) -> None:
        """Count what the next value holds without decoding it, which could take gigabytes."""
        if self._text[self._at : self._at + 1] not in ("[", "{"):
            return
        depth = values = 0
        for found in _STRUCTURE.finditer(self._text, self._at):
            opens, closes, comma = found.groups()
            depth += 1 if opens else -1 if closes else 0
            values += bool(opens or comma)
            if depth == 0:
                return
            if values > MAX_VALUES:
                raise self.too_many()

    def _invalid(self, error: json.JSONDecodeError) -> _SyntaxError:
        lines = self._text.count("\n", self._at, error.pos)
        column = error.colno if lines else self.offset - self._line_start + error.pos - self._at + 1
        problem = f"{error.msg.removesuffix(' at')} at line {self._line + lines}, column {column}"
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text):
            problem = "the file is cut short"
        return self.error(problem[0].lower() + problem[1:])

    def _move(self, to: int) -> None:
        if lines := self._text.count("\n", self._at, to):
            self._line += lines
            self._line_start = self.offset + self._text.rindex("\n", self._at, to) - self._at + 1
        self.marks += _marks(self._text, self._at, to)
        self.offset += to - self._at
        self._at = to

    def _fill(self, wanted: int) -> bool:
        """Read at least `wanted` more characters if the file has them. False if it had none."""
        pieces = []
        while wanted > 0 and (chunk := next(self._chunks, "")):
            pieces.append(chunk)
            wanted -= len(chunk)
            self._marks_loaded += _marks(chunk, 0, len(chunk))
        if pieces:
            self._text = "".join([self._text[self._at :], *pieces])
            self._at = 0
        return bool(pieces)


def _marks(text: str, start: int, end: int) -> int:
    return text.count(",", start, end) + text.count("{", start, end) + text.count("[", start, end)
