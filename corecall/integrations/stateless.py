"""Memory for agents that take all their state in the request, as `process(input)` does."""

import asyncio
import copy
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from corecall.errors import InputError
from corecall.handles.exchange import Exchange
from corecall.handles.memory import Memory
from corecall.handles.options import Now, OnReceipt, Options, Zone
from corecall.handles.owner import stream_of
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.handles.user import User
from corecall.integrations import answers, binding
from corecall.integrations.functions import wrap_function
from corecall.memory.records import values
from corecall.memory.records.content import Json
from corecall.prompt.formats import sendable
from corecall.prompt.prompt import Context
from corecall.prompt.request import STRATEGIES, Strategy


def export_metadata(
    user: binding.AnyUser,
    query: str | None = None,
    *,
    session: str | None = None,
    budget: int = DEFAULT_BUDGET,
    strategy: Strategy = "hybrid",
    now: Now | None = None,
    timezone: Zone | None = None,
    on_receipt: OnReceipt | None = None,
    recall_metadata: Mapping[str, object] | None = None,
) -> Json:
    """A user's context as JSON, for the metadata of a request. It writes nothing.

    `preferences` are the pinned ones. `history` is the prompt up to `query`, in Chat Completions
    form. With the query, the two fit the budget. `prompt` is all of it as one string.
    """
    user = binding.bound(user)
    options = Options(session, budget, strategy, now=now, timezone=timezone, on_receipt=on_receipt)
    preferences, cost = _preferences(user, options)
    context = user.context(
        query,
        session=session,
        budget=budget,
        now=options.time(),
        strategy=strategy,
        reserve=cost,
        recall_metadata=recall_metadata,
    )
    if on_receipt:
        on_receipt(context.receipt)
    return _metadata(user, options, preferences, context, asked=query is not None)


async def export_metadata_async(
    user: binding.AnyUser,
    query: str | None = None,
    *,
    session: str | None = None,
    budget: int = DEFAULT_BUDGET,
    strategy: Strategy = "hybrid",
    now: Now | None = None,
    timezone: Zone | None = None,
    on_receipt: OnReceipt | None = None,
    recall_metadata: Mapping[str, object] | None = None,
) -> Json:
    """`export_metadata`, without blocking the event loop."""
    return await asyncio.to_thread(
        export_metadata,
        user,
        query,
        session=session,
        budget=budget,
        strategy=strategy,
        now=now,
        timezone=timezone,
        on_receipt=on_receipt,
        recall_metadata=recall_metadata,
    )


class Processor:
    """The agent, with a `process` that has memory. All else is the agent's own."""

    def __init__(self, agent: Any, memory: Memory | User, options: Options) -> None:
        self._agent = agent
        self.process = wrap_function(agent.process, partial(_ProcessCall, memory, options))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_agent"), name)


class _ProcessCall:
    def __init__(self, memory: Memory | User, options: Options, request: Any) -> None:
        message, given = _get(request, "message"), _get(request, "metadata") or {}
        if not isinstance(message, str) or not isinstance(given, Mapping):
            raise InputError("The input needs a text `message`, and `metadata` a dict or None.")
        user, options = binding.requested(memory, options, given, "metadata")
        if (session := binding.name(given.get("conversation_id"))) is not None:
            options = replace(options, session=session)
        preferences: Json = {}

        def reserve() -> int:
            found, cost = _preferences(user, options)
            preferences.update(found)
            return cost

        self._exchange = Exchange(stream_of(user), message, options, reserve=reserve)
        self.request = request
        if prompt := self._exchange.prompt():
            ours = _metadata(user, options, preferences, prompt, asked=True)
            ids = {key: given[key] for key in ("user_id", "conversation_id") if given.get(key)}
            self.request = _with_metadata(request, {**given, **ours, **ids})

    def finish(self, answer: Any) -> Any:
        recorder = answers.Recorder(self._exchange.record, self._exchange.after_reply)
        return answers.recorded(answer, recorder)


def _preferences(user: User, options: Options) -> tuple[Json, int]:
    items = user.state().preferences if STRATEGIES[options.strategy].core else []
    pinned = {item.key: item.text for item in items if item.key and item.origin == "pinned"}
    return pinned, stream_of(user).engine.count(values.dump(pinned)) if pinned else 0


def _metadata(
    user: User, options: Options, preferences: Json, context: Context, *, asked: bool
) -> Json:
    metadata = {
        "user_id": user.id,
        "conversation_id": stream_of(user).session(options.session),
        "preferences": preferences,
        "history": context.messages[:-1] if asked else context.messages,
        "prompt": context.text,
    }
    return dict(sendable(metadata))


def _get(request: Any, name: str) -> Any:
    return request.get(name) if isinstance(request, Mapping) else getattr(request, name, None)


def _with_metadata(request: Any, metadata: Json) -> Any:
    """A copy, so that a caller who reuses the input never sends one user's memory to another."""
    if isinstance(request, Mapping):
        return {**request, "metadata": metadata}
    if isinstance(request, BaseModel):
        return request.model_copy(update={"metadata": metadata})
    if is_dataclass(request) and not isinstance(request, type):
        return replace(request, metadata=metadata)
    twin = copy.copy(request)
    twin.metadata = metadata
    return twin
