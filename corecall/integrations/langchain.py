"""Memory for LangChain's agents, and for a model in any LangGraph graph."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from corecall.handles.exchange import Exchange
from corecall.handles.options import Now, OnError, OnReceipt, Options, Zone
from corecall.handles.owner import stream_of
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.integrations import binding
from corecall.integrations.originals import restore
from corecall.memory.records.content import Json, read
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


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Changes what the model is sent, and never the graph's state.

    Given the whole memory, it reads each run's user from `user_id` in the config's
    `configurable`. Unless `session` is given, the session is the `thread_id` there. A run may
    also give its own `scope`, `metadata`, `now`, `timezone` and `on_receipt` there.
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
    ) -> None:
        super().__init__()
        self._memory = binding.source(user)
        self._options = Options(
            session, budget, strategy, on_error, metadata, now, timezone, on_receipt
        )

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        call = self._call(get_config(), _messages(request), request.tools)
        response = handler(call.override(request))
        call.record(response.result)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        call = await asyncio.to_thread(self._call, get_config(), _messages(request), request.tools)
        response = await handler(call.override(request))
        await asyncio.to_thread(call.record, response.result)
        return response

    def after_agent(self, state: Any, runtime: Any) -> None:
        """A run that stops at a tool's result has no further model call to store it with."""
        if isinstance(state["messages"][-1], ToolMessage):
            self._call(get_config(), state["messages"], ())

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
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
            system = [SystemMessage(context.system)] if context.system else []
            self.prompt = [*system, *restore(context.messages, sent, _from_chat)]

    def override(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        system = next((m for m in self.prompt[:1] if isinstance(m, SystemMessage)), None)
        return request.override(system_message=system, messages=self.prompt[bool(system) :])

    def record(self, messages: Sequence[BaseMessage]) -> None:
        self._exchange.record([_as_chat(message) for message in messages])


def _messages(request: ModelRequest[Any]) -> list[BaseMessage]:
    return [*filter(None, [request.system_message]), *request.messages]


def _as_list(messages: Any) -> list[BaseMessage]:
    return convert_to_messages([messages] if isinstance(messages, str) else messages)


def _as_chat(message: BaseMessage) -> Json:
    if isinstance(message, AIMessage):
        # Its blocks repeat its calls, each in the form of its own provider.
        message = message.model_copy(update={"content": message.text})
    return convert_to_openai_messages([message])[0]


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
