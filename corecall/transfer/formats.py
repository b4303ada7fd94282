"""Tell what a file holds, and hand each part of it to the right reader."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Any

from corecall.transfer import archive
from corecall.transfer.readers import mem0
from corecall.transfer.readers.agent_log import AgentLog
from corecall.transfer.readers.chatgpt import is_chatgpt, read_chatgpt
from corecall.transfer.readers.chats import Chat, read_chat
from corecall.transfer.readers.claude import claude_chat
from corecall.transfer.readers.claude_code import ClaudeCodeLog, is_claude_code
from corecall.transfer.readers.codex import CodexLog, is_codex
from corecall.transfer.readers.deepseek import deepseek_chat, is_deepseek
from corecall.transfer.readers.files import FoundFile, TextFile
from corecall.transfer.readers.identity import Identities
from corecall.transfer.readers.json_values import LongList, Value, json_values
from corecall.transfer.readers.librechat import is_librechat, librechat_chat
from corecall.transfer.readers.message_lists import (
    is_message,
    messages_in,
    read_conversation,
    read_message,
)
from corecall.transfer.readers.open_webui import is_open_webui, open_webui_chat
from corecall.transfer.readers.reading import (
    BrokenError,
    NoHistoryError,
    Reading,
    ReadMessage,
    ReadStatement,
    mapping,
    quoted,
)
from corecall.transfer.readers.tables import read_table
from corecall.transfer.readers.times import Times

Read = ReadMessage | ReadStatement | archive.Archived
_Record = dict[str, Any]

_JSON_START = re.compile(r'(?:(?:```|#|//).*\n\s*+)*+(\{\s*("|\}|$)|\[\s*([\[{\]]|$))')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_WRAPPERS = ("conversations", "results", "memories")
_RECORDS_JUDGED = 20
# What exports say about a conversation. One with no messages may have nothing else.
_TITLES = {"title", "name", "uuid", "conversations", "chat"}
_LABELS = {"id", "uuid", "title", "name", "user_id", "account", "created_at", "updated_at"}
# Each chat application's name, the test for one of its conversations, and its reader.
_CHATS: list[tuple[str, Callable[[_Record], bool], Callable[[_Record, Reading], Chat]]] = [
    ("Claude", lambda record: "chat_messages" in record, claude_chat),
    ("DeepSeek", is_deepseek, deepseek_chat),
    ("LibreChat", is_librechat, librechat_chat),
    ("Open WebUI", is_open_webui, open_webui_chat),
]


def read_files(
    found: FoundFile, reading: Reading, times: Times, advance: Callable[[int], None]
) -> Iterator[Read]:
    """Yield what the files hold, in order, telling `advance` of the bytes read."""
    if found.others:
        reading.notes["other files, not read"] += found.others
    alone = len(found.files) == 1
    for file in found.files:
        try:
            yield from _read_file(file, reading, times, advance, alone=alone)
        except NoHistoryError as error:
            if alone:
                raise
            reading.skip("files that hold no history")
            reading.report(str(error).partition(". ")[0])
        reading.lenient = False


def log_reader(line: object) -> type[AgentLog] | None:
    """The reader for the coding agent's log that this line is from, if it is from one."""
    record = mapping(line)
    return ClaudeCodeLog if is_claude_code(record) else CodexLog if is_codex(record) else None


def _read_file(
    file: TextFile, reading: Reading, times: Times, advance: Callable[[int], None], *, alone: bool
) -> Iterator[Read]:
    # Each file counts repeats afresh, so that a message in two of them gets one id.
    identities = Identities()
    is_json, chunks = _sniff(file, advance)
    if not is_json:
        yield from identities.name(read_table(chunks, file.name, reading, times), loose=True)
        return
    values = _unwrapped(json_values(chunks, file.name, reading))
    opening, known = _opening(values, reading)
    values = chain(opening, values)
    if opening and "data_files" in mapping(opening[0].data):
        raise NoHistoryError(
            f"{file.name} only lists the parts of a Claude.ai export. Download them into one "
            "folder, and import that."
        )
    if not (known or alone):
        raise NoHistoryError(f"{file.name} holds no messages.")
    if known and archive.starts_export(opening[0]):
        yield from archive.read(values, reading)
    elif known and (reader := log_reader(opening[-1].data)):
        log, reading.lenient = reader(reading, times), True
        for value in values:
            yield from log.read(mapping(value.data), value.place)
    elif known and mem0.is_memory(mapping(opening[-1].data)):
        yield from _read_memories(values, reading, times)
    else:
        yield from _read_json(values, reading, times, identities)


def _sniff(file: TextFile, advance: Callable[[int], None]) -> tuple[bool, Iterator[str]]:
    """Say whether the file is JSON, and return its text."""
    chunks = file.chunks(advance)
    first = next(chunks, "")
    second = next(chunks, "")
    start = first.replace("\ufeff", "").lstrip()
    if not start and not second:
        raise NoHistoryError(f"{file.name} is empty.")
    named_json = file.name.lower().endswith(_JSON_SUFFIXES) and start.startswith(("{", "["))
    return named_json or not start or bool(_JSON_START.match(start)), chain(
        filter(None, [first, second]), chunks
    )


def _opening(values: Iterator[Value], reading: Reading) -> tuple[list[Value], bool]:
    """The values up to the first of a known kind, and whether one came soon enough."""
    opening: list[Value] = []
    for value in values:
        opening.append(value)
        if _is_known(value, reading):
            return opening, True
        # A log may open with new kinds of bookkeeping, each of which has a type.
        may_go_on = "type" in mapping(value.data) or _is_empty_chat(mapping(value.data))
        if not may_go_on or len(opening) == _RECORDS_JUDGED:
            break
    return opening, False


def _is_known(value: Value, reading: Reading) -> bool:
    record, listed = mapping(value.data), messages_in(value.data)
    if any(test(record) for test in (is_chatgpt, mem0.is_memory, *(chat[1] for chat in _CHATS))):
        return True
    spoken = is_message(record, reading) or isinstance(next(iter(listed or ()), None), dict)
    return spoken or listed == [] or archive.starts_export(value) or bool(log_reader(record))


def _is_empty_chat(record: _Record) -> bool:
    filled = {key for key, value in record.items() if value}
    return bool(record.keys() & _TITLES) and filled <= _LABELS


def _unwrapped(values: Iterator[Value]) -> Iterator[Value]:
    """Opens an object that only wraps a list of conversations or memories."""
    for value in values:
        lists = (mapping(value.data).get(key) for key in _WRAPPERS)
        inner = next((each for each in lists if isinstance(each, list | LongList)), None)
        record = mapping(value.data)
        if inner is None or messages_in(record) is not None or record.keys() & {"role", "type"}:
            yield value
            continue
        for number, data in enumerate(inner, 1):
            yield Value(data, f"{value.place}, item {number}", value.array)


def _read_memories(
    values: Iterator[Value], reading: Reading, times: Times
) -> Iterator[ReadStatement]:
    for value in values:
        try:
            yield from mem0.read_memory(value.data, value.place, reading, times)
        except BrokenError as error:
            reading.broken(value.place, error)


def _read_json(
    values: Iterator[Value], reading: Reading, times: Times, identities: Identities
) -> Iterator[ReadMessage]:
    for array, group in groupby(values, key=lambda value: value.array):
        entries = (entry for value in group for entry in _read(value, reading, times, identities))
        # Where each line is an array of messages, each is a conversation of its own.
        yield from identities.name(entries, loose=array == 0)


def _read(
    value: Value, reading: Reading, times: Times, identities: Identities
) -> Iterator[ReadMessage]:
    data, place = value.data, value.place
    for name, is_theirs, as_chat in _CHATS:
        if is_theirs(mapping(data)):
            reading.formats.add(name)
            return _read_chat(data, as_chat, place, reading, times)
    if is_chatgpt(mapping(data)):
        return read_chatgpt(data, place, reading, times)
    if messages_in(data) is not None:
        return identities.name(read_conversation(data, place, reading, times), loose=False)
    if _is_empty_chat(mapping(data)) and not is_message(data, reading):
        reading.notes["conversations without messages"] += 1
        return iter(())
    return read_message(data, place, reading, times)


def _read_chat(
    record: _Record,
    as_chat: Callable[[_Record, Reading], Chat],
    place: str,
    reading: Reading,
    times: Times,
) -> Iterator[ReadMessage]:
    name = next(filter(None, map(record.get, ("title", "name", "uuid", "id"))), "untitled")
    place = f"{place}, conversation {quoted(name)}"
    try:
        yield from read_chat(as_chat(record, reading), place, reading, times)
    except BrokenError as error:
        reading.broken(place, error)
