"""Read CSV with a row for each message or for each exchange, however a spreadsheet saved it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from corecall.errors import InputError
from corecall.transfer.readers.names import find_fields, find_role, folded
from corecall.transfer.readers.order import oldest_first
from corecall.transfer.readers.reading import (
    MAX_ROW,
    BrokenError,
    NoHistoryError,
    Reading,
    ReadMessage,
    quoted,
)
from corecall.transfer.readers.times import Times, looks_dated

_HEADER_WITHIN = 100
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class _Header:
    separator: str
    names: list[str]
    columns: dict[str, int]


def read_table(
    chunks: Iterator[str], name: str, reading: Reading, times: Times
) -> Iterator[ReadMessage]:
    """Yield the messages below the header, oldest first and as yet without ids."""
    lines = _Lines(chunks, name)
    header = _find_header(lines, name, reading)
    reading.formats.add("CSV")
    yield from oldest_first(_read_rows(lines, header, reading, times), reading)


def _read_rows(
    lines: "_Lines", header: _Header, reading: Reading, times: Times
) -> Iterator[list[ReadMessage]]:
    for cells, place in _rows(lines, header.separator, reading):
        try:
            if entries := _entries(cells, header, place, reading, times):
                yield entries
        except BrokenError as error:
            reading.broken(place, error)


class _Lines:
    """The file's lines, counted, without the spaces that trail a row."""

    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self._lines = self._split(chunks)
        self._name = name
        self.number = 0
        self.start_row()

    def start_row(self) -> str:
        """Say where the next row starts."""
        self._quotes = self._length = 0
        self.place = f"{self._name}, line {self.number + 1}"
        return self.place

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = next(self._lines)
        self.number += 1
        self._quotes += line.count('"')
        return (line if self._quotes % 2 else line.rstrip(" ")).lstrip("\ufeff") + "\n"

    def _split(self, chunks: Iterator[str]) -> Iterator[str]:
        pieces: list[str] = []
        for chunk in chunks:
            for index, piece in enumerate(chunk.split("\n")):
                if index:
                    yield "".join(pieces)
                    pieces.clear()
                pieces.append(piece)
                self._length += len(piece) + 1
                if self._length > MAX_ROW:
                    raise InputError(
                        f"{self.place}: this row is past the limit of {MAX_ROW:,} "
                        "characters. Look for a quotation mark that is never closed."
                    )
        yield "".join(pieces)


def _find_header(lines: _Lines, name: str, reading: Reading) -> _Header:
    closest: list[str] = []
    above = 0
    for line in islice(lines, _HEADER_WITHIN):
        for separator in _SEPARATORS:
            names = next(csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True))
            names = [name.strip() for name in names]
            fields = find_fields(names, reading.options.columns)
            if "question" in fields or {"role", "content"} <= fields.keys():
                if above:
                    reading.notes["lines above the header"] += above
                columns = {field: names.index(name) for field, name in fields.items()}
                return _checked(_Header(separator, names, columns), lines.place, reading)
            if len(closest) < 2 and any(names):
                closest = max(closest, names, key=len)
        above += bool(line.strip(_SEPARATORS + " \n"))
        lines.start_row()
    raise NoHistoryError(
        f"{name} is not JSON, and has no CSV header with role and content columns in its first "
        f"{_HEADER_WITHIN} lines (found {', '.join(map(quoted, closest[:8]))}). Name the columns, "
        "as in --column role=Who --column content=Said, or for a row that holds an exchange, "
        "--column question=Asked --column answer=Replied."
    )


def _checked(header: _Header, place: str, reading: Reading) -> _Header:
    names = [folded(name) for name in header.names]
    for field, name in reading.options.columns.items():
        if name and field not in header.columns:
            raise InputError(f"{place}: there is no column {name!r} for --column {field}.")
    for index in header.columns.values():
        if names.count(names[index]) > 1:
            raise InputError(
                f"{place}: two columns are called {quoted(header.names[index])}. Rename one."
            )
    if "date" in names and "time" in names and header.columns.get("time") == names.index("time"):
        header.columns["date"] = names.index("date")
    while not header.names[-1]:
        header.names.pop()
    return header


def _rows(lines: _Lines, separator: str, reading: Reading) -> Iterator[tuple[list[str], str]]:
    # The limit is the whole process's, and its default is shorter than a long message.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    # Without `strict`, one stray quotation mark would swallow the following rows unnoticed.
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = lines.start_row()
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error:
            problem = "a quotation mark is not closed, or not doubled inside a quoted cell"
            reading.broken(place, BrokenError(f"{problem} (unreadable to line {lines.number})"))
        else:
            # A table copied from a chat or a page ends with its code fence.
            if any(cell.strip() for cell in cells) and cells != ["```"]:
                yield cells, place


def _entries(
    cells: list[str], header: _Header, place: str, reading: Reading, times: Times
) -> list[ReadMessage]:
    width = len(header.names)
    needed = 1 + max(header.columns.get(field, 0) for field in ("role", "content", "question"))
    if len(cells) < needed or any(cell.strip() for cell in cells[width:]):
        raise BrokenError(
            f"the header has {width} columns but this row has {len(cells)}",
            f"Put quotation marks around any cell that holds {header.separator!r} or a line break",
        )
    if [cell.strip() for cell in cells[:width]] == header.names:
        reading.notes["repeats of the header"] += 1
        return []
    row = {field: cells[index] for field, index in header.columns.items() if index < len(cells)}
    if not (messages := _messages(row, reading)):
        return []
    at = times.read(f"{row.get('date', '')} {row.get('time', '')}".strip(), place)
    for index, cell in enumerate(cells[:width]):
        if cell.strip() and index not in header.columns.values():
            _check_unused(cell, header.names[index], header, place, reading)
            reading.notes[f"cells in the column {quoted(header.names[index])} left out"] += 1
    session = row.get("session", "").strip() or reading.options.session or ""
    user = row.get("user", "").strip() or None
    return [ReadMessage(message, "", session, at, place, user=user) for message in messages]


def _messages(row: dict[str, str], reading: Reading) -> list[dict[str, str]]:
    if "question" in row:
        said = {"user": row["question"], "assistant": row.get("answer", "")}
    else:
        said = {find_role(row["role"], reading.options.roles): row["content"]}
    messages = [{"role": role, "content": text} for role, text in said.items() if text.strip()]
    reading.skip("empty", len(said) - len(messages))
    for message in messages:
        if message["role"] in ("tool", "function"):  # A table does not say which call it answers.
            message |= {"role": "tool", "tool_call_id": "unknown"}
    return messages


def _check_unused(cell: str, name: str, header: _Header, place: str, reading: Reading) -> None:
    """Stored without their times, the messages would be stored again once the column was named."""
    settled = "time" in header.columns or "time" in reading.options.columns
    if name and not settled and looks_dated(cell.strip()):
        raise InputError(
            f"{place}: the column {quoted(name)} holds a date. Pass --column "
            f"{quoted(f'time={name}')} if that is the message's time, or else --column time=."
        )
