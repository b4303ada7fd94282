"""Reads what a provider's message says, in Chat Completions, Responses or Anthropic form."""

import json
import re
import reprlib
from dataclasses import dataclass, field
from typing import Any, Literal

from corecall.errors import InputError

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
Format = Literal["chat", "responses", "anthropic"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXT = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
MEDIA = {"image_url", "input_image", "image", "input_audio", "file", "input_file", "document"}
READ_PARTS = {*_TEXT, "tool_use"}
_RESPONSES_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
PLAIN_RESULT_ITEMS = {"function_call_output", "custom_tool_call_output"}
# Built-in tools that the caller runs. Each is answered by an item of its type plus "_output".
_BUILT_IN_CALLS = ("computer_call", "shell_call", "local_shell_call", "apply_patch_call")
_APPROVAL = "mcp_approval_request"
CALL_ITEMS = {*_RESPONSES_CALLS, *_BUILT_IN_CALLS, _APPROVAL}
# What is often passed in place of a message: one of its parts, or a LangChain message's fields.
_NOT_ITEMS = {*_TEXT, *MEDIA, *_ROLES, "tool_use", "tool_result", "thinking", "human", "ai"}

FIXED_REPLY, FIXED_PROMPT = "(ok)", "(go on)"
"""What the library says for the assistant, and for the user, so that the two take turns."""
_PAUSE_NOTE = re.compile(r"\(A pause, from [\d-]+ to [\d-]+\)")
_DATE_AND_BLOCKS = re.compile(
    r"(Today: \w{3} \d{4}-\d\d-\d\d(?:\nThe turn before this one was on [\d-]+\.)?)?"
    r"(?>\n*<(stated|summary|recalled|knowledge|progress|notes)>\n.*?\n</\2>)*",
    re.DOTALL,
)
# Anyone may use these tags. The heading after one shows that the library did.
_OWN_HEADING = re.compile(
    r"^<(?:summary>\n(?:Earlier in this conversation|Conversation of [\d-]+):"
    r"|stated>\n.* \d{4}-[\d-]+:|recalled>\n\d{4}-\d\d-\d\d)\n",
    re.MULTILINE,
)
_QUOTED_MEMORY = re.compile(r"<(?:recalled|stated)>(?:\n|\\n)")


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class ToolResult:
    """`native` is the message, block or item that it came as."""

    call_id: str
    text: str
    media: tuple[Json, ...] = ()
    failed: bool = False
    native: Json | None = field(default=None, compare=False)


@dataclass(slots=True)
class Content:
    """One message, whoever's format it came in.

    `text` is what the speaker wrote: never a tool's result, and never reasoning. `private` holds
    the blocks that only their own provider understands, such as reasoning and hosted tools.
    `parts` is the text and the media in their order, and is empty if there is no media. A user's
    part of any unknown type counts as media. `spoken` text is the transcript of an audio reply.
    """

    role: Role
    name: str | None = None
    text: str = ""
    media: list[Json] = field(default_factory=list)
    parts: list[str | Json] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    private: list[Json] = field(default_factory=list)
    spoken: bool = False


def read(body: object) -> Content:
    """Raises `InputError` for anything that no provider would have written."""
    if not isinstance(body, dict):
        raise InputError(f"A message must be a dict with a role, not {reprlib.repr(body)}.")
    if "role" not in body:
        return _responses_item(body)
    role = _ROLES.get(body["role"]) if isinstance(body["role"], str) else None
    if role is None:
        known = ", ".join(_ROLES)
        raise InputError(f"Unknown role {reprlib.repr(body['role'])}. Use one of: {known}.")
    if role != "tool" and len(body) == 2 and isinstance(body.get("content"), str):
        return Content(role, text=body["content"])  # Most messages, and every prompt reads many.
    if role == "tool":
        call_id = _string(body, "name" if body["role"] == "function" else "tool_call_id")
        return Content("tool", results=[_result(body, call_id, body.get("content"))])
    if body.get("type") == "additional_tools":
        return Content("system", private=[body])
    if role != "assistant" and body.get("content") is None:
        raise InputError(f"A {role} message needs 'content'.")
    content = Content(role, name=_string(body, "name") if body.get("name") else None)
    _add_parts(content, body.get("refusal") if body.get("content") is None else body["content"])
    if role == "assistant":
        _add_generated(content, body)
    if "tool_calls" in body or "function_call" in body:
        content.calls += _chat_calls(body)
    if content.calls and role != "assistant":
        raise InputError(f"Only the assistant calls tools, but a {role} message has a call.")
    if role == "user" and content.results and not (content.text.strip() or content.media):
        content.role = "tool"  # Anthropic sends results under the user's role.
    return content


def quotes_memory(text: str) -> bool:
    """Whether a block that Corecall wrote for a model is in the text, as it is or within JSON."""
    return _QUOTED_MEMORY.search(text) is not None


def is_injected(said: Content) -> bool:
    """Whether the library wrote this message, to judge by its words."""
    text = said.text
    if said.role != "user":
        return text == FIXED_REPLY and not said.calls
    if text == FIXED_PROMPT or _PAUSE_NOTE.fullmatch(text):
        return True
    whole = _DATE_AND_BLOCKS.fullmatch(text)
    return bool(whole and (whole[1] or _OWN_HEADING.search(text)))


def is_parts(output: object) -> bool:
    """Whether a tool's output is a list of content parts, and not data that looks like one."""
    if not isinstance(output, list) or not all(isinstance(part, dict) for part in output):
        return False
    kinds = [part.get("type") for part in output]
    return all(isinstance(kind, str) for kind in kinds) and any(
        kind in _TEXT or kind in MEDIA or kind == "search_result" for kind in kinds
    )


def _add_generated(content: Content, body: Json) -> None:
    """Chat Completions has a reply's audio, and its images, beside the content."""
    audio, images = body.get("audio"), body.get("images")
    if isinstance(audio, dict) and not content.text:
        content.spoken = isinstance(audio.get("transcript"), str)
        content.text = audio["transcript"] if content.spoken else ""
        content.private += [] if content.spoken else [audio]
    if isinstance(images, list) and is_parts(images):
        content.parts = [*(content.parts or [content.text]), *images]


def _responses_item(item: Json) -> Content:
    kind = item.get("type")
    if not isinstance(kind, str) or kind == "message" or kind in _NOT_ITEMS:
        raise InputError("A message needs a 'role', such as 'user' or 'assistant'.")
    if kind in _RESPONSES_CALLS:
        arguments = _string(item, _RESPONSES_CALLS[kind])
        call = ToolCall(_string(item, "call_id"), _string(item, "name"), arguments)
        return Content("assistant", calls=[call])
    if kind in PLAIN_RESULT_ITEMS:
        return Content(
            "tool", results=[_result(item, _string(item, "call_id"), item.get("output"))]
        )
    if kind in _BUILT_IN_CALLS:
        action = {key: item[key] for key in ("action", "actions", "operation") if key in item}
        call = ToolCall(_string(item, "call_id"), kind.removesuffix("_call"), _as_text(action))
        return Content("assistant", calls=[call], private=[item])
    if kind.removesuffix("_output") in _BUILT_IN_CALLS:
        call_id, output = (
            _string(item, "call_id" if "call_id" in item else "id"),
            item.get("output"),
        )
        if isinstance(output, dict) and output.get("type") == "computer_screenshot":
            output = [output | {"type": "input_image"}]
        return Content("tool", results=[_result(item, call_id, output)])
    if kind == "image_generation_call":
        return Content("assistant", parts=[item], private=[item])
    return _approval(item, kind) or Content("assistant", private=[item])


def _approval(item: Json, kind: str) -> Content | None:
    """A hosted MCP tool waits for the caller's consent as a call waits for its result."""
    if kind == _APPROVAL:
        call = ToolCall(_string(item, "id"), "ask_approval", _as_text({"tool": item.get("name")}))
        return Content("assistant", calls=[call], private=[item])
    if kind == "mcp_approval_response":
        verdict = "approved" if item.get("approve") else "refused"
        return Content(
            "tool", results=[_result(item, _string(item, "approval_request_id"), verdict)]
        )
    return None


def _chat_calls(body: Json) -> list[ToolCall]:
    calls = []
    for call in _dicts(body.get("tool_calls") or [], "tool_calls"):
        custom = call.get("type") == "custom"
        tool = call.get("custom" if custom else "function")
        if not isinstance(tool, dict):
            raise InputError("A tool call needs a 'function' with a name and arguments.")
        arguments = _as_text(tool.get("input" if custom else "arguments"))
        calls.append(ToolCall(_string(call, "id"), _string(tool, "name"), arguments))
    if isinstance(legacy := body.get("function_call"), dict):
        name = _string(legacy, "name")
        calls.append(ToolCall(name, name, _as_text(legacy.get("arguments"))))
    return calls


def _add_parts(content: Content, parts: object) -> None:
    if parts is None or isinstance(parts, str):
        content.text = parts or ""
        return
    ordered: list[str | Json] = []
    for part in _dicts(parts, "content"):
        kind = _string(part, "type")
        if kind in _TEXT:
            ordered.append(_string(part, _TEXT[kind]))
        elif kind == "search_result":
            found = _result(part, "", part.get("content")).text
            ordered.append(f"{part.get('title')} ({part.get('source')}):\n{found}")
        elif kind == "tool_use":
            arguments = _as_text(part.get("input", {}))
            content.calls.append(ToolCall(_string(part, "id"), _string(part, "name"), arguments))
        elif kind == "tool_result":
            call_id, failed = _string(part, "tool_use_id"), bool(part.get("is_error"))
            content.results.append(_result(part, call_id, part.get("content"), failed=failed))
        elif kind in MEDIA or content.role == "user":
            # Without its cache mark, which moves from one request to the next.
            ordered.append({key: value for key, value in part.items() if key != "cache_control"})
        elif content.role == "tool":
            ordered.append(_as_text(part))
        else:
            content.private.append(part)
    content.text = "\n".join(part for part in ordered if isinstance(part, str))
    content.media = [part for part in ordered if isinstance(part, dict)]
    content.parts = ordered if content.media else []


def _result(native: Json, call_id: str, output: object, *, failed: bool = False) -> ToolResult:
    """Tools return anything, so what is not a list of content parts is read as JSON text."""
    failed |= native.get("status") == "failed"
    if not is_parts(output):
        return ToolResult(call_id, _as_text(output), (), failed, native)
    content = Content("tool")
    _add_parts(content, output)
    return ToolResult(call_id, content.text, tuple(content.media), failed, native)


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _string(holder: Json, key: str) -> str:
    value = holder.get(key)
    if not isinstance(value, str):
        raise InputError(f"'{key}' must be a string, not {reprlib.repr(value)}.")
    return value


def _dicts(value: object, key: str) -> list[Json]:
    if not isinstance(value, list) or not all(isinstance(part, dict) for part in value):
        wanted = "a string or a list of parts" if key == "content" else "a list of calls"
        raise InputError(f"'{key}' must be {wanted}, not {reprlib.repr(value)}.")
    return value
