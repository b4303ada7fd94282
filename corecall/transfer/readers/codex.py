"""Read Codex's log of a session: Responses items, among events that mostly repeat them."""

import json
from collections.abc import Iterator
from typing import Any

from corecall.transfer.readers import host_text
from corecall.transfer.readers.agent_log import (
    BOOKKEEPING,
    HOSTS_TEXT,
    REASONING,
    SUBAGENT,
    AgentLog,
)
from corecall.transfer.readers.chats import FILES_LEFT_OUT, result_text
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.reading import ReadMessage, decoded, items, mapping, words

_LINES = ("session_meta", "response_item", "event_msg", "turn_context")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
_REVIEW_MARKS = ("entered_review_mode", "exited_review_mode", "task_complete", "turn_aborted")
_RESULTS = ("function_call_output", "custom_tool_call_output")


def is_codex(line: dict[str, Any]) -> bool:
    return (line.get("type") in _LINES and "payload" in line) or _is_early_header(line)


def _is_early_header(line: dict[str, Any]) -> bool:
    """The first logs opened with this, and had their items bare."""
    return {"id", "timestamp"} <= line.keys() <= {"id", "timestamp", "instructions", "git"}


class CodexLog(AgentLog):
    _opened = _reviewing = False

    def read(self, line: dict[str, Any], place: str) -> Iterator[ReadMessage]:
        self.reading.formats.add("Codex")
        kind, item = line.get("type"), mapping(line.get("payload", line))
        is_item = kind == "response_item" or "payload" not in line
        prompt = _prompt(item) if kind == "event_msg" else None
        if (kind == "session_meta" or _is_early_header(line)) and not self._opened:
            self._open(item)
            self.move(place, line.get("timestamp"))
        if item.get("type") in _REVIEW_MARKS:
            self._reviewing = item["type"] == "entered_review_mode"
        if prompt is not None:
            self.move(place, line.get("timestamp"))
            yield from self._from_event(prompt, line)
        elif is_item and item.get("type") in ("message", *_CALLS, *_RESULTS):
            self.move(place, line.get("timestamp"))
            yield from self._from_item(item, line)
        else:
            self.reading.skip(REASONING if item.get("type") == "reasoning" else BOOKKEEPING)

    @property
    def _is_hosts_turn(self) -> bool:
        """Codex writes the prompt of a subagent, and that of a review."""
        return self._reviewing or SUBAGENT in self.session

    def _open(self, header: dict[str, Any]) -> None:
        """Only the first header counts. A fork's log goes on to repeat its parent's."""
        self._opened = True
        self.session = words(header.get("id")) or words(header.get("session_id")) or self.session
        if "subagent" in (*mapping(header.get("source")), header.get("thread_source")):
            self.session += SUBAGENT
        self.folder = words(header.get("cwd")) or self.folder

    def _from_event(self, prompt: str, line: dict[str, Any]) -> Iterator[ReadMessage]:
        """The host's text has the user's role among the items, but never comes as this event.

        So once a log has shown one such event, its prompts are taken from nowhere else.
        """
        said = "" if self._is_hosts_turn else host_text.own_words(prompt)
        first, self.seen.prompts_as_events = not self.seen.prompts_as_events, True
        if first and self.seen.last_words == self.key("user", said):
            self.reading.skip(BOOKKEEPING)
        else:
            yield from self.words("user", said, _mark(line, self.place))

    def _from_item(self, item: dict[str, Any], line: dict[str, Any]) -> Iterator[ReadMessage]:
        id = words(item.get("call_id")) or words(item.get("id")) or fingerprint(line).hex()
        if item["type"] in _CALLS:
            name = words(item.get("name")) or item["type"].removesuffix("_call")
            called = f"{words(item.get('namespace'))}{name}"
            yield from self.call(id, called, _call(id, name, item))
        elif item["type"] in _RESULTS:
            output = self._output(item.get("output"))
            yield from self.result(id, {"type": item["type"], "call_id": id, "output": output})
        elif mapping(line.get("metadata")).get("compaction_output"):
            self.reading.skip(HOSTS_TEXT)
        elif item.get("role") == "assistant":
            text = "\n".join(_texts(item.get("content"))).strip()
            yield from self.words("assistant", text, _mark(line, self.place))
        elif item.get("role") != "user" or self._is_hosts_turn or _is_labelled_hosts(item):
            self.reading.skip(HOSTS_TEXT)
        elif self.seen.prompts_as_events:
            self.reading.skip(BOOKKEEPING)
        else:
            texts = _texts(item.get("content"))
            self.folder = self.folder or host_text.within("cwd", "".join(texts))
            said = "\n".join(filter(None, map(host_text.own_words, texts)))
            yield from self.words("user", said, _mark(line, self.place))

    def _output(self, output: object) -> str:
        """Some versions wrap a command's output in JSON, beside its exit code."""
        wrapped = mapping(decoded(output))
        if wrapped.keys() == {"output", "metadata"}:
            code = mapping(wrapped["metadata"]).get("exit_code")
            return f"Exit code: {code}\n{words(wrapped['output'])}"
        parts = output if isinstance(output, list) else [output]
        pictures = [part for part in parts if mapping(part).get("type") == "input_image"]
        if pictures:
            self.reading.notes[FILES_LEFT_OUT] += len(pictures)
        return result_text(["[image]" if part in pictures else part for part in parts])


def _call(id: str, name: str, item: dict[str, Any]) -> dict[str, Any]:
    if item["type"] == "custom_tool_call":
        return {
            "type": item["type"],
            "call_id": id,
            "name": name,
            "input": words(item.get("input")),
        }
    given = item.get("arguments") or item.get("action") or {}
    arguments = words(given) or json.dumps(given, ensure_ascii=False)
    return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}


def _prompt(event: dict[str, Any]) -> str | None:
    if event.get("type") == "user_message" and event.get("kind") in (None, "plain"):
        return words(event.get("message"))
    item = mapping(event.get("item"))
    if event.get("type") == "item_completed" and item.get("type") == "UserMessage":
        return "\n".join(_texts(item.get("content")))
    return None


def _texts(content: object) -> list[str]:
    texts = [words(content), *(words(mapping(part).get("text")) for part in items(content))]
    return list(filter(None, texts))


def _is_labelled_hosts(item: dict[str, Any]) -> bool:
    """Newer versions say where each part of a message came from."""
    about = mapping(item.get("internal_chat_message_metadata_passthrough"))
    kinds = [words(kind) for kind in items(about.get("content_item_kinds"))]
    return bool(kinds) and not any(kind.startswith(("user.", "unknown")) for kind in kinds)


def _mark(line: dict[str, Any], place: str) -> object:
    return (line.get("timestamp"), line.get("ordinal")) if "timestamp" in line else place
