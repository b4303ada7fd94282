"""Read Claude Code's log of a session: Anthropic messages, among lines of bookkeeping."""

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
from corecall.transfer.readers.chats import FILES_LEFT_OUT, Block, result_text, text_block
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.names import is_role
from corecall.transfer.readers.reading import ReadMessage, items, mapping, quoted, words

# Each of these marks a line under the user's role that the user did not write.
_NOT_THE_USERS = ("isMeta", "isSidechain", "isCompactSummary", "isVisibleInTranscriptOnly")
_PEOPLE = (None, "human", "cli")


def is_claude_code(line: dict[str, Any]) -> bool:
    kind = words(line.get("type"))
    if not kind or "role" in line:
        return False
    if is_role(kind) or kind == "message":
        return "parentUuid" in line or (
            "sessionId" in line and "role" in mapping(line.get("message"))
        )
    return bool(line.keys() & {"sessionId", "parentUuid", "leafUuid", "snapshot"})


class ClaudeCodeLog(AgentLog):
    def read(self, line: dict[str, Any], place: str) -> Iterator[ReadMessage]:
        self.reading.formats.add("Claude Code")
        line = _as_prompt(line) or line
        role, message = line.get("type"), mapping(line.get("message"))
        if role not in ("user", "assistant") or not message:
            self.reading.skip(BOOKKEEPING)
            return
        self._locate(line)
        self.move(place, line.get("timestamp"))
        content = message.get("content")
        blocks = [text_block(content)] if isinstance(content, str) else items(content)
        if role == "user":
            yield from self._from_user(line, list(map(mapping, blocks)))
        elif message.get("model") == "<synthetic>" or line.get("isApiErrorMessage"):
            self.reading.skip(HOSTS_TEXT)
        else:
            yield from self._from_assistant(line, list(map(mapping, blocks)))

    def _locate(self, line: dict[str, Any]) -> None:
        session = words(line.get("sessionId")) or self.session.partition(SUBAGENT)[0]
        agent = f"{SUBAGENT}-{words(line.get('agentId'))}".removesuffix("-")
        self.session = session + agent if line.get("isSidechain") else session
        self.folder = self.folder or words(line.get("cwd"))

    def _from_user(self, line: dict[str, Any], blocks: list[Block]) -> Iterator[ReadMessage]:
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            id = words(block.get("tool_use_id")) or _call_id(line.get("parentUuid"))
            yield from self._result(id, block.get("content"), failed=bool(block.get("is_error")))
        self._count_media(blocks)
        texts = [words(block.get("text")) for block in blocks if block.get("type") == "text"]
        if results and not texts:
            return
        whole = "\n".join(texts)
        if not _is_the_users(line):
            self.reading.skip(HOSTS_TEXT)
        elif whole.startswith("<bash-input>"):  # The user ran a command with "!".
            command = {"command": host_text.within("bash-input", whole)}
            yield from self._call(_call_id(line.get("uuid")), "user_shell", command)
        elif whole.startswith(("<bash-stdout>", "<bash-stderr>")):
            output = [host_text.within(tag, whole) for tag in ("bash-stdout", "bash-stderr")]
            yield from self._result(_call_id(line.get("parentUuid")), output, failed=False)
        else:
            # A block that follows a slash command is the text that the command stands for.
            typed = texts[:1] if whole.startswith("<command-") else texts
            said = "\n".join(filter(None, map(host_text.own_words, typed)))
            yield from self.words("user", said, _mark(line))

    def _from_assistant(self, line: dict[str, Any], blocks: list[Block]) -> Iterator[ReadMessage]:
        if texts := [words(block.get("text")) for block in blocks if block.get("type") == "text"]:
            yield from self.words("assistant", "\n".join(texts).strip(), _mark(line))
        for block in blocks:
            kind = words(block.get("type"))
            if kind == "tool_use":
                id = words(block.get("id")) or _call_id(line.get("uuid"))
                yield from self._call(id, words(block.get("name")), mapping(block.get("input")))
            elif kind != "text":
                self.reading.skip(
                    REASONING if "thinking" in kind else f"of the kind {quoted(kind)}"
                )

    def _call(self, id: str, name: str, arguments: dict[str, Any]) -> Iterator[ReadMessage]:
        block = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        return self.call(id, name, {"role": "assistant", "content": [block]})

    def _result(self, id: str, content: object, *, failed: bool) -> Iterator[ReadMessage]:
        parts: list[Any] = content if isinstance(content, list) else [content]
        self._count_media(parts)
        text = result_text([f"[{part['type']}]" if _is_media(part) else part for part in parts])
        block: Block = {"type": "tool_result", "tool_use_id": id, "is_error": failed}
        block["content"] = host_text.without_additions(text).rstrip()
        return self.result(id, {"role": "user", "content": [block]})

    def _count_media(self, blocks: list[Any]) -> None:
        if count := sum(map(_is_media, blocks)):
            self.reading.notes[FILES_LEFT_OUT] += count


def _as_prompt(line: dict[str, Any]) -> dict[str, Any] | None:
    """What the user types while the agent is working is logged as an attachment."""
    queued = mapping(line.get("attachment"))
    if queued.get("type") != "queued_command" or queued.get("commandMode", "prompt") != "prompt":
        return None
    return queued | line | {"type": "user", "message": {"content": queued.get("prompt")}}


def _is_the_users(line: dict[str, Any]) -> bool:
    by_host = line.get("promptSource") == "system" or line.get("rowSource") == "harness"
    flagged = by_host or any(map(line.get, _NOT_THE_USERS))
    return not flagged and mapping(line.get("origin")).get("kind") in _PEOPLE


def _is_media(block: object) -> bool:
    return mapping(block).get("type") in ("image", "document")


def _mark(line: dict[str, Any]) -> object:
    return line.get("uuid") or line.get("timestamp")


def _call_id(uuid: object) -> str:
    """For a call that has no id. Its result names the call's line as its parent."""
    return f"call_{fingerprint(uuid).hex()}"
