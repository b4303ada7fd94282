"""Memory for Pydantic AI."""

import asyncio
import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from corecall.handles.exchange import Exchange
from corecall.handles.options import Now, OnError, OnReceipt, Options, Zone
from corecall.handles.owner import stream_of
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.integrations import binding
from corecall.integrations.originals import restore, with_extras
from corecall.memory.records.content import Json, read
from corecall.prompt.media import placeholder
from corecall.prompt.request import Strategy

with binding.extra("pydantic-ai"):
    from pydantic_ai import AgentRunResult, RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import (
        BinaryContent,
        CachePoint,
        ImageUrl,
        InstructionPart,
        ModelMessage,
        ModelRequest,
        ModelResponse,
        SystemPromptPart,
        TextContent,
        TextPart,
        ThinkingPart,
        ToolCallPart,
        ToolReturnPart,
        UserContent,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext

__all__ = ["MemoryCapability"]

_Pair = tuple[Json, ModelMessage]


class MemoryCapability(AbstractCapability[Any]):
    """Give it to a run, or to an agent that serves one user. The run's history is not changed.

    The answer is stored when the run ends, so one that an output validator refused never is.
    """

    def __init__(
        self,
        user: binding.AnyUser,
        *,
        session: str | None = None,
        budget: int = DEFAULT_BUDGET,
        strategy: Strategy = "hybrid",
        on_error: OnError = "raise",
        metadata: Mapping[str, object] | None = None,
        now: Now | None = None,
        timezone: Zone | None = None,
        on_receipt: OnReceipt | None = None,
        recall_metadata: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__()
        self._user = binding.bound(user)
        self._options = Options(
            session,
            budget,
            strategy,
            on_error,
            metadata,
            now,
            timezone,
            on_receipt,
            recall_metadata,
        )
        self._exchange: Exchange | None = None
        self._called = False

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds an open store, so no agent spec can describe it."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """A copy for each run, so that runs at the same time share no state."""
        return copy.copy(self)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Sends the model the prompt in place of the run's messages."""
        return await asyncio.to_thread(self._with_prompt, request_context)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Stores a reply that calls tools. An answer waits for `after_run`."""
        self._called = bool(response.tool_calls)
        if self._exchange and self._called and response.state == "complete":
            await asyncio.to_thread(self._exchange.record, [_reply(response)])
        return response

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        """Stores the answer, which has now passed any output validator."""
        messages = result.all_messages()
        last = max(n for n, message in enumerate(messages) if isinstance(message, ModelResponse))
        if self._exchange and messages[last].state == "complete":
            rest = [body for body, _ in _pairs(messages[last:])[self._called :]]
            await asyncio.to_thread(self._exchange.record, rest)
        return result

    def _with_prompt(self, request: ModelRequestContext) -> ModelRequestContext:
        parameters = request.model_request_parameters
        accepted, refused = _without_refused(request.messages)
        sent, retry = _pairs(accepted), _retry_text(refused)
        tools = [*parameters.function_tools, *parameters.output_tools]
        schemas: list[object] = [
            {"name": t.name, "description": t.description, "parameters": t.parameters_json_schema}
            for t in tools
        ]
        schemas += [parameters.output_object.json_schema] if parameters.output_object else []
        self._exchange = Exchange(
            stream_of(self._user),
            [body for body, _ in sent],
            self._options,
            system=InstructionPart.join(parameters.instruction_parts or []),
            tools=schemas,
            reserve=lambda: stream_of(self._user).engine.count(retry),
        )
        if not (prompt := self._exchange.prompt()):
            return request
        names = {c.id: c.name for body in prompt.messages for c in read(body).calls}
        messages = restore(
            prompt.messages, sent, lambda body: _from_chat(body, names), _unsigned, _has_no_files
        )
        instructions = [InstructionPart(prompt.system)] if prompt.system else []
        return replace(
            request,
            messages=_merged([*messages, *refused]),
            model_request_parameters=replace(parameters, instruction_parts=instructions),
        )


def _without_refused(
    messages: Sequence[ModelMessage],
) -> tuple[list[ModelMessage], list[ModelMessage]]:
    """The conversation, and the refused answers at its end with the framework's feedback."""
    accepted: list[ModelMessage] = []
    refused: list[ModelMessage] = []
    for message in messages:
        answered = accepted and isinstance(accepted[-1], ModelResponse)
        if answered and isinstance(message, ModelRequest) and not any(map(_as_chat, message.parts)):
            refused += [accepted.pop(), message]
        else:
            accepted.append(message)
            refused = refused if isinstance(message, ModelResponse) else []
    return accepted, refused


def _retry_text(refused: Sequence[ModelMessage]) -> str:
    # With the field names, which stand in for the framework's own wording around the feedback.
    return "".join(repr(part) for message in refused for part in message.parts)


def _pairs(messages: Sequence[ModelMessage]) -> list[_Pair]:
    """Each part of a request is a message. One of no known kind stays with the one before it."""
    pairs: list[_Pair] = []
    for message, before in zip(messages, [None, *messages], strict=False):
        if isinstance(message, ModelResponse):
            pairs.append((_reply(message), message))
            continue
        from_tools = isinstance(before, ModelResponse) and before.run_id == message.run_id
        for part in message.parts:
            body, (last, request) = _as_chat(part), pairs[-1] if pairs else ({}, None)
            if from_tools and last["role"] == "tool" and body and body["role"] == "user":
                # A tool's extra content comes as a prompt, but must not pass for the user's words.
                last["content"] += f"\n{read(body).text}"
                body = None
            if body:
                pairs.append((body, ModelRequest([part])))
            elif isinstance(request, ModelRequest):
                request.parts = [*request.parts, part]
    return pairs


def _reply(response: ModelResponse) -> Json:
    reply: Json = {"role": "assistant", "content": response.text}
    for call in response.tool_calls:
        function = {"name": call.tool_name, "arguments": call.args_as_json_str()}
        described = {"id": call.tool_call_id, "type": "function", "function": function}
        reply.setdefault("tool_calls", []).append(described)
    extras = [part for part in response.parts if not isinstance(part, TextPart | ToolCallPart)]
    others = [part for part in extras if not _is_signed(part)]
    return with_extras(reply, signed=list(filter(_is_signed, extras)), others=others)


def _is_signed(part: object) -> bool:
    """Whether it is Anthropic's thinking, from Anthropic or through a gateway."""
    if not (isinstance(part, ThinkingPart) and part.signature):
        return False
    form = str((part.provider_details or {}).get("format"))
    return part.provider_name in ("anthropic", "bedrock") or form.startswith("anthropic")


def _unsigned(message: ModelMessage) -> ModelMessage:
    parts: Any = [part for part in message.parts if not _is_signed(part)]
    return replace(message, parts=parts)


def _has_no_files(result: ModelMessage) -> bool:
    """A tool's files are in its result, or in a prompt after it."""
    return all(isinstance(part, ToolReturnPart) and not part.files for part in result.parts)


def _as_chat(part: object) -> Json | None:
    if isinstance(part, SystemPromptPart):
        return {"role": "system", "content": part.content}
    if isinstance(part, ToolReturnPart):
        text = part.model_response_str()
        return {"role": "tool", "tool_call_id": part.tool_call_id, "content": text}
    if not isinstance(part, UserPromptPart):
        return None
    if isinstance(part.content, str):
        return {"role": "user", "content": part.content}
    items = [item for item in part.content if not isinstance(item, CachePoint)]
    return {"role": "user", "content": [_chat_part(item) for item in items]}


def _chat_part(item: UserContent) -> Json:
    if isinstance(item, str | TextContent):
        return {"type": "text", "text": item if isinstance(item, str) else item.content}
    if isinstance(item, ImageUrl):
        return {"type": "image_url", "image_url": {"url": item.url}}
    if isinstance(item, BinaryContent) and item.is_image:
        return {"type": "image_url", "image_url": {"url": item.data_uri}}
    return {"type": "file", "file": {"filename": getattr(item, "identifier", "")}}


def _from_chat(body: Json, names: dict[str, str]) -> ModelMessage:
    content = read(body)
    if content.role == "assistant":
        calls = [ToolCallPart(call.name, call.arguments, call.id) for call in content.calls]
        return ModelResponse([*([TextPart(content.text)] if content.text else []), *calls])
    if content.role == "tool":
        results = content.results
        return ModelRequest([ToolReturnPart(names[r.call_id], r.text, r.call_id) for r in results])
    items = [part if isinstance(part, str) else _attachment(part) for part in content.parts]
    return ModelRequest([UserPromptPart(items or content.text)])


def _attachment(part: Json) -> UserContent:
    if part["type"] != "image_url":
        return placeholder(part)
    url = part["image_url"]["url"]
    return BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url)


def _merged(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Some providers want all the results of one reply in one request."""
    merged: list[ModelMessage] = []
    for message in messages:
        if merged and isinstance(message, ModelRequest) and isinstance(merged[-1], ModelRequest):
            merged[-1] = ModelRequest([*merged[-1].parts, *message.parts])
        else:
            merged.append(message)
    return merged
