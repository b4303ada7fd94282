"""Memory for LangChain's agents, and for a model in any LangGraph graph."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from corecall.handles.exchange import Exchange
from corecall.handles.options import Now, OnError, OnReceipt, Options, Zone
from corecall.handles.owner import stream_of
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.integrations import binding
from corecall.integrations.instructions import system_content
from corecall.integrations.originals import as_json, restore, with_extras
from corecall.memory.records.content import Json, read
from corecall.prompt.bodies import UNSTORED
from corecall.prompt.request import Strategy

with binding.extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
        convert_to_openai_messages,
    )
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config

__all__ = ["MemoryMiddleware"]

# The blocks and fields of a reply that say what its text and its calls do.
_IN_CHAT_FORM = {
    *("text", "refusal", "parsed", "tool_use", "tool_call", "tool_calls", "function_call"),
    "custom_tool_call",
}
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "non_standard")


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Changes what the model is sent, and never the graph's state.

    Given the whole memory, it reads each run's user from `user_id` in the config's
    `configurable`. Unless `session` is given, the session is the `thread_id` there. A run may
    also give its own `scope`, `metadata`, `recall_metadata`, `now`, `timezone` and `on_receipt`.
    """

    def __init__(
        self,
        user: binding.AnyUser | binding.AnyMemory,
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
        self._memory = binding.source(user)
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

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Sends the model the prompt in place of the graph's messages, and stores its reply."""
        call = self._call(get_config(), _messages(request), request.tools)
        response = handler(call.override(request))
        call.record(response.result)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """`wrap_model_call`, with the store's work on a thread."""
        call = await asyncio.to_thread(self._call, get_config(), _messages(request), request.tools)
        response = await handler(call.override(request))
        await asyncio.to_thread(call.record, response.result)
        return response

    def after_agent(self, state: Any, runtime: Any) -> None:
        """A run that stops at a tool's result has no further model call to store it with."""
        if isinstance(state["messages"][-1], ToolMessage):
            self._call(get_config(), state["messages"], ())

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        """`after_agent`, on a thread."""
        await asyncio.to_thread(self.after_agent, state, runtime)

    def around(self, model: Runnable[Any, BaseMessage]) -> Runnable[Any, BaseMessage]:
        """The chat model with memory, for a node of your own graph. Bind its tools first."""
        tools = getattr(model, "kwargs", {}).get("tools") or ()

        def invoke(messages: Any, config: RunnableConfig) -> BaseMessage:
            call = self._call(config, _as_list(messages), tools)
            reply = model.invoke(call.prompt, config)
            call.record([reply])
            return reply

        async def ainvoke(messages: Any, config: RunnableConfig) -> BaseMessage:
            call = await asyncio.to_thread(self._call, config, _as_list(messages), tools)
            reply = await model.ainvoke(call.prompt, config)
            await asyncio.to_thread(call.record, [reply])
            return reply

        return RunnableLambda(invoke, ainvoke, name="with_memory")

    def _call(
        self, config: RunnableConfig, messages: Sequence[BaseMessage], tools: Sequence[Any]
    ) -> "_Call":
        named = config.get("configurable") or {}
        user, options = binding.requested(self._memory, self._options, named, "configurable")
        if options.session is None:
            options = replace(options, session=binding.name(named.get("thread_id")))
        schemas = [t if isinstance(t, Mapping) else convert_to_openai_tool(t) for t in tools]
        sent = [(_as_chat(message), message) for message in messages]
        return _Call(
            Exchange(stream_of(user), [body for body, _ in sent], options, tools=schemas), sent
        )


class _Call:
    def __init__(self, exchange: Exchange, sent: Sequence[tuple[Json, BaseMessage]]) -> None:
        self._exchange = exchange
        self.prompt: list[Any] = [message for _, message in sent]
        if context := exchange.prompt():
            given = [message for _, message in sent if isinstance(message, SystemMessage)]
            content = system_content(context.system, [message.content for message in given])
            first = given[0] if given else SystemMessage("")
            system = [first.model_copy(update={"content": content})] if context.system else []
            self.prompt = [*system, *restore(context.messages, sent, _from_chat, _unsigned)]

    def override(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        system = next((m for m in self.prompt[:1] if isinstance(m, SystemMessage)), None)
        return request.override(system_message=system, messages=self.prompt[bool(system) :])

    def record(self, messages: Sequence[BaseMessage]) -> None:
        with self._exchange.after_reply():
            self._exchange.record([_as_chat(message) for message in messages])


def _messages(request: ModelRequest[Any]) -> list[BaseMessage]:
    return [*filter(None, [request.system_message]), *request.messages]


def _as_list(messages: Any) -> list[BaseMessage]:
    return convert_to_messages([messages] if isinstance(messages, str) else messages)


def _as_chat(message: BaseMessage) -> Json:
    if isinstance(message, AIMessage):
        return _reply(message)
    if isinstance(message.content, str):
        return _converted(message, message.content)
    try:
        body = _converted(message, message.content)
    except (ValueError, KeyError):  # LangChain cannot convert every attachment that it can send.
        parts = [_part(message, block) for block in message.content]
        body = _converted(message, "") | {"content": parts}
    if isinstance(body["content"], str):
        return body
    return body | {"content": as_json(body["content"]), UNSTORED: []}


def _converted(message: BaseMessage, content: Any) -> Json:
    return convert_to_openai_messages([message.model_copy(update={"content": content})])[0]


def _part(message: BaseMessage, block: str | Json) -> Json:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    with suppress(ValueError, KeyError):
        if isinstance(parts := _converted(message, [block])["content"], list):
            block = parts[0]
    return {"type": "attachment", **block}


def _reply(message: AIMessage) -> Json:
    blocks = [block for block in message.content if isinstance(block, dict)]
    signed = [block for block in blocks if _is_signed(block, message)]
    others = [b for b in blocks if b not in signed and b.get("type") not in _IN_CHAT_FORM]
    fields = message.additional_kwargs.items()
    others += [{key: value} for key, value in fields if value and key not in _IN_CHAT_FORM]
    return with_extras(_converted(message, message.text), signed=signed, others=others)


def _is_signed(block: str | Json, message: BaseMessage) -> bool:
    """Google's thinking looks like Anthropic's, but must always go back."""
    if isinstance(block, str) or "google" in str(message.response_metadata.get("model_provider")):
        return False
    signs = ("'signature'", "'redacted_thinking'")
    return block.get("type") in _THINKING and any(sign in repr(block) for sign in signs)


def _unsigned(message: BaseMessage) -> BaseMessage:
    blocks = [block for block in message.content if not _is_signed(block, message)]
    return message.model_copy(update={"content": blocks})


def _from_chat(body: Json) -> BaseMessage:
    try:
        return convert_to_messages([body])[0]
    except ValueError:
        # Another model wrote, or the budget left, arguments that are no JSON object.
        content = read(body)
        calls = [
            {"id": c.id, "name": c.name, "args": {"input": c.arguments}} for c in content.calls
        ]
        return AIMessage(content.text, tool_calls=calls)
