"""Turns a session's events into messages, with the ids that an import of its log would give them.

The host's log is the source, since it has every tool call and marks the host's own text. An event's
own words are used only where the log does not have them yet, or where the host keeps no log.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from corecall.coding.events import HookEvent
from corecall.memory.databases.live_files import refuse_live
from corecall.transfer.formats import log_reader
from corecall.transfer.readers.agent_log import AgentLog
from corecall.transfer.readers.chats import result_text, tool_call
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.reading import (
    MAX_RECORD,
    Reading,
    ReadMessage,
    ReadOptions,
    decoded,
    mapping,
    words,
)
from corecall.transfer.readers.times import Times


class Follower:
    """One session. After a restart it reads the logs from the top, and the store skips repeats."""

    def __init__(self, session: str) -> None:
        self.reading = Reading(ReadOptions(session=session), lenient=True)
        self._session = session
        self._tails: dict[str, _Tail] = {}
        self._unlogged = AgentLog(self.reading, Times(self.reading.options))
        self._waiting: list[ReadMessage] = []

    def follow(self, event: HookEvent) -> Iterator[ReadMessage]:
        """What is new since the last event."""
        tail = self._tail(event.transcript_path)
        reached = tail.offset
        yield from tail.read()
        yield from self._tail(event.agent_transcript_path).read()
        if tail.offset != reached:
            self._waiting = []
        if event.agent_id:
            return
        is_live = tail.log and tail.log.session == self._session and tail.log.seen.said
        yield from self._announced(event, tail.log if is_live else None)

    def _announced(self, event: HookEvent, log: AgentLog | None) -> Iterator[ReadMessage]:
        """A prompt waits for a live log, which alone can tell a scheduled one from a typed one.

        It is still waiting at the end of its turn only if the log has stopped growing.
        """
        is_behind = log is None or bool(self._waiting)
        if log and self._waiting and event.name in ("UserPromptSubmit", "Stop", "SessionEnd"):
            yield from self._waiting
            self._waiting, log.seen.last_words = [], ""
        if event.name == "UserPromptSubmit":
            prompt = self._words("user", event.users_words, event, log)
            self._waiting = prompt if log else []
            yield from () if log else prompt
        elif event.name == "Stop" and (is_behind or not (log and log.seen.ends_in_reply)):
            yield from self._words("assistant", event.reply, event, log)
        elif event.name == "PostToolUse" and is_behind:
            yield from self._tool_use(event)

    def _words(
        self, role: str, text: str, event: HookEvent, log: AgentLog | None
    ) -> list[ReadMessage]:
        if not text:
            return []
        now = datetime.now(UTC)
        self._unlogged.folder = self._unlogged.folder or event.cwd or ""
        if log is None and self._unlogged.seen.last_words != self._unlogged.key(role, text):
            list(self._unlogged.words(role, text, now.isoformat()))  # It only counts them.
        return [(log or self._unlogged).announced(role, text, now)]

    def _tool_use(self, event: HookEvent) -> Iterator[ReadMessage]:
        log, name, response = self._unlogged, event.tool_name or "tool", event.tool_response
        log.folder = log.folder or event.cwd or ""
        log.move(event.name, datetime.now(UTC).isoformat())
        id = event.tool_use_id or f"call_{fingerprint(name, event.tool_input, response).hex()}"
        call = tool_call(id, name, event.tool_input or {})
        yield from log.call(id, name, {"role": "assistant", "content": None, "tool_calls": [call]})
        printed = [words(mapping(response).get(stream)) for stream in ("stdout", "stderr")]
        output = result_text(printed if "stdout" in mapping(response) else response)
        yield from log.result(id, {"role": "tool", "tool_call_id": id, "content": output})

    def _tail(self, path: str | None) -> "_Tail":
        return self._tails.setdefault(path or "", _Tail(Path(path or ""), self.reading))


class _Tail:
    """A log that is still being written. `log` is its reader, once a line has shown whose it is."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._reading = path, reading
        self.offset = 0
        self.log: AgentLog | None = None

    def read(self) -> Iterator[ReadMessage]:
        if not self._path.is_file():
            return
        refuse_live(self._path)
        if self._path.stat().st_size < self.offset:  # The host has written it afresh.
            self.offset, self.log = 0, None
        with self._path.open("rb") as file:
            file.seek(self.offset)
            while line := file.readline(MAX_RECORD):
                record = mapping(decoded(line.decode("utf-8-sig", "replace")))
                if not (record or line.endswith(b"\n") or len(line) == MAX_RECORD):
                    return  # The rest of the line is still to come.
                if self.log is None and (reader := log_reader(record)):
                    self.log = reader(self._reading, Times(self._reading.options))
                if self.log and record:
                    yield from self.log.read(record, f"{self._path}, byte {self.offset}")
                self.offset += len(line)
