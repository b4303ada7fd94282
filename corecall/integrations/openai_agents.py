"""Memory for the OpenAI Agents SDK."""

import asyncio
import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from corecall.errors import InputError
from corecall.handles.exchange import Exchange
from corecall.handles.options import Now, OnError, OnReceipt, Options, Zone
from corecall.handles.owner import stream_of
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.integrations import binding
from corecall.integrations.replies import as_json
from corecall.memory.records.content import Json
from corecall.prompt.request import Strategy

with binding.extra("openai-agents"):
    from agents import (
        Agent,
        FunctionTool,
        Handoff,
        ModelResponse,
        RunConfig,
        RunContextWrapper,
        RunHooks,
        handoff,
    )
    from agents.run import CallModelData, ModelInputData

__all__ = ["MemoryHooks"]


class MemoryHooks(RunHooks[Any]):
    """Give a run both `hooks=hooks` and `run_config=hooks.run_config()`.

    It serves one run at a time. A subclass that adds hooks of its own must call `super()`.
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
        self._context: RunContextWrapper[Any] | None = None
        self._exchange: Exchange | None = None
        self._results: list[Json] = []

    def run_config(self, config: RunConfig | None = None) -> RunConfig:
        """A copy of `config` that puts the memory in each prompt, before any filter of its own."""
        config = config or RunConfig()
        then = config.call_model_input_filter

        async def with_memory(data: CallModelData[Any]) -> ModelInputData:
            prompt = await self._prompt(data)
            filtered = then(replace(data, model_data=prompt)) if then else prompt
            return await filtered if inspect.isawaitable(filtered) else filtered

        return replace(config, call_model_input_filter=with_memory)

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        """Notes the run's context, for the calls to the model that follow."""
        self._context = context

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        """Stores the model's reply."""
        if self._exchange is None:
            raise InputError("The prompt had no memory. Pass run_config=hooks.run_config() too.")
        await asyncio.to_thread(self._exchange.record, as_json(response.to_input_items()))

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Any, result: object) -> None:
        """Keeps a function tool's result, in case the run ends with no further model call."""
        if isinstance(tool, FunctionTool):
            call = context.tool_call_id
            self._results += [
                {"type": "function_call_output", "call_id": call, "output": str(result)}
            ]

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        """A run that stops at a tool's result has no further model call to store it with."""
        if self._exchange and self._results:
            await asyncio.to_thread(self._exchange.record, self._results)
        self._exchange = None

    async def _prompt(self, data: CallModelData[Any]) -> ModelInputData:
        if self._context is None:
            raise InputError("The reply would not be stored. Pass hooks=hooks too.")
        given = data.model_data
        tools = await _schemas(data.agent, self._context)
        self._results = []
        self._exchange = await asyncio.to_thread(
            Exchange,
            stream_of(self._user),
            as_json(given.input),
            self._options,
            format="responses",
            system=given.instructions,
            tools=tools,
        )
        if not (prompt := await asyncio.to_thread(self._exchange.prompt)):
            return given
        return ModelInputData(prompt.messages[bool(prompt.system) :], prompt.system or None)


async def _schemas(agent: Agent[Any], context: RunContextWrapper[Any]) -> list[Json]:
    schemas: list[Json] = []
    for tool in await agent.get_all_tools(context):
        schemas.append({"type": "function", "name": tool.name})
        if isinstance(tool, FunctionTool):
            schemas[-1] |= {"description": tool.description, "parameters": tool.params_json_schema}
    for target in agent.handoffs:
        to = target if isinstance(target, Handoff) else handoff(target)
        described = {"description": to.tool_description, "parameters": to.input_json_schema}
        schemas.append({"type": "function", "name": to.tool_name, **described})
    return schemas
