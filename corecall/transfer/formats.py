"""Tell what a file holds, and hand each part of it to the right reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice

from corecall.errors import InputError
from corecall.transfer import archive
from corecall.transfer.readers.chatgpt import is_chatgpt, read_chatgpt
from corecall.transfer.readers.claude import read_claude
from corecall.transfer.readers.files import TextFile
from corecall.transfer.readers.identity import Identities
from corecall.transfer.readers.json_values import LongList, Value, json_values
from corecall.transfer.readers.message_lists import messages_in, read_conversation, read_message
from corecall.transfer.readers.reading import Reading, ReadMessage, mapping
from corecall.transfer.readers.tables import read_table
from corecall.transfer.readers.times import Times

_JSON_START = re.compile(r'(?:(?:```|#|//).*\n\s*+)*+(\{\s*("|\}|$)|\[\s*([\[{\]]|$))')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_files(
    files: Iterable[TextFile], reading: Reading, times: Times, advance: Callable[[int], None]
) -> Iterator[ReadMessage | archive.Archived]:
    """Yield the messages or events of `files` in order, telling `advance` of the bytes read."""
    for file in files:
        # Each file counts repeats afresh, so that a message in two of them gets one id.
        identities = Identities()
        is_json, chunks = _sniff(file, advance)
        if not is_json:
            yield from identities.name(read_table(chunks, file.name, reading, times), loose=True)
            continue
        values = json_values(chunks, file.name, reading)
        first = list(islice(values, 1))
        if first and archive.starts_export(first[0]):
            yield from archive.read(chain(first, values), reading)
        else:
            yield from _read_json(chain(first, values), reading, times, identities)


def _sniff(file: TextFile, advance: Callable[[int], None]) -> tuple[bool, Iterator[str]]:
    """Say whether the file is JSON, and return its text."""
    chunks = file.chunks(advance)
    first = next(chunks, "")
    second = next(chunks, "")
    start = first.replace("\ufeff", "").lstrip()
    if not start and not second:
        raise InputError(f"{file.name} is empty.")
    named_json = file.name.lower().endswith(_JSON_SUFFIXES) and start.startswith(("{", "["))
    return named_json or not start or bool(_JSON_START.match(start)), chain(
        filter(None, [first, second]), chunks
    )


def _read_json(
    values: Iterator[Value], reading: Reading, times: Times, identities: Identities
) -> Iterator[ReadMessage]:
    for array, group in groupby(_unwrapped(values), key=lambda value: value.array):
        entries = (entry for value in group for entry in _read(value, reading, times, identities))
        # Where each line is an array of messages, each is a conversation of its own.
        yield from identities.name(entries, loose=array == 0)


def _unwrapped(values: Iterator[Value]) -> Iterator[Value]:
    for value in values:
        inner = mapping(value.data).get("conversations")
        if isinstance(inner, list | LongList):
            for number, data in enumerate(inner, 1):
                yield Value(data, f"{value.place}, item {number}", value.array)
        else:
            yield value


def _read(
    value: Value, reading: Reading, times: Times, identities: Identities
) -> Iterator[ReadMessage]:
    data, place = value.data, value.place
    if is_chatgpt(mapping(data)):
        return read_chatgpt(data, place, reading, times)
    if "chat_messages" in mapping(data):
        return read_claude(data, place, reading, times)
    if messages_in(data) is not None:
        return identities.name(read_conversation(data, place, reading, times), loose=False)
    return read_message(data, place, reading, times)
