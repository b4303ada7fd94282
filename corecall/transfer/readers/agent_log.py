"""The model that coding agents' logs are mapped onto, by an import and by a hook alike.

Ids depend on nothing that only the log knows, since a hook is told of a prompt or a reply before
the log has it. A call and its result are named by the call's id. Words are named by themselves,
and by how often the session has had them.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from corecall.transfer.readers.chats import in_turn
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.reading import BrokenError, Reading, ReadMessage
from corecall.transfer.readers.times import Times
from corecall.transfer.repositories import repository

HOSTS_TEXT = "the host's own text"
BOOKKEEPING = "the host's bookkeeping"
REASONING = "the model's reasoning"
OWN_TOOLS = "Corecall's own tools"
SUBAGENT = "/subagent"
"""Follows the name of its parent's session in that of a subagent's."""

_OWN_TOOL_PREFIX = "mcp__corecall"
_ID_PREFIXES = ("said-", "call-", "result-")


@dataclass
class Seen:
    """What a reader has met so far in its log. It holds no text.

    `said` has, by a hash of some words, the lines that held them. `own_calls` are the calls to
    Corecall, whose results must not be stored again. `last_words` is the hash of the newest
    message if that was words. `prompts_as_events` is for Codex's reader.
    """

    said: dict[str, list[str]] = field(default_factory=dict)
    own_calls: list[str] = field(default_factory=list)
    last_words: str = ""
    ends_in_reply: bool = False
    prompts_as_events: bool = False


class AgentLog:
    """One log file. A host's reader says where each line stands, and then what it holds."""

    def __init__(self, reading: Reading, times: Times) -> None:
        self.reading, self._times, self.seen = reading, times, Seen()
        self.session = reading.options.session or ""
        self.folder = self.place = ""
        self._at: datetime | None = None

    def read(self, line: dict[str, Any], place: str) -> Iterator[ReadMessage]:
        raise NotImplementedError

    def move(self, place: str, time: object) -> None:
        """Go to a line that holds a message. One without a sound time takes the last one's."""
        self.place = place
        with suppress(BrokenError):
            self._at = in_turn(self._times.read(time, place), self._at, self.reading)

    def words(self, role: str, text: str, line: object) -> Iterator[ReadMessage]:
        """`line` tells a line that is written twice from the same words said again."""
        if not text.strip():
            self.reading.skip(HOSTS_TEXT if role == "user" else "empty")
            return
        self.seen.last_words = key = self.key(role, text)
        self.seen.ends_in_reply = role == "assistant"
        lines, mark = self.seen.said.setdefault(key, []), fingerprint(line).hex()[:8]
        if mark not in lines:
            lines.append(mark)
        yield self._entry({"role": role, "content": text}, f"said-{key}-{lines.index(mark) + 1}")

    def announced(self, role: str, text: str, at: datetime) -> ReadMessage:
        """Words that a hook is told of: the log's last ones, or those that it will have next."""
        key, self._at = self.key(role, text), at
        number = len(self.seen.said.get(key, ())) + (key != self.seen.last_words)
        return self._entry({"role": role, "content": text}, f"said-{key}-{number}")

    def call(self, id: str, name: str, message: dict[str, Any]) -> Iterator[ReadMessage]:
        self.seen.last_words, self.seen.ends_in_reply = "", False
        if name.startswith(_OWN_TOOL_PREFIX):
            self.seen.own_calls.append(id)
            self.reading.skip(OWN_TOOLS)
        else:
            yield self._entry(message, f"call-{id}")

    def result(self, id: str, message: dict[str, Any]) -> Iterator[ReadMessage]:
        if id in self.seen.own_calls:
            self.reading.skip(OWN_TOOLS)
        else:
            yield self._entry(message, f"result-{id}")

    def key(self, role: str, text: str) -> str:
        return fingerprint(self.session, role, text.split()).hex()

    def _entry(self, message: dict[str, Any], id: str) -> ReadMessage:
        self.session = self.session or f"imported-{fingerprint(str(self._at), message).hex()[:12]}"
        scope = repository(self.folder)
        return ReadMessage(
            message, id, self.session, self._at, self.place, coding=True, scope=scope
        )


def is_log_id(id: str | None) -> bool:
    return id is not None and id.startswith(_ID_PREFIXES)
