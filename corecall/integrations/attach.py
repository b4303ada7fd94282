"""One call for a client, a function or a `process(input)` agent."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar, cast

from corecall.errors import InputError
from corecall.handles.options import Now, OnError, OnReceipt, Options, Zone
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.integrations import binding, clients
from corecall.integrations.functions import FunctionCall, wrap_function
from corecall.integrations.stateless import Processor
from corecall.prompt.request import Strategy

A = TypeVar("A")


def with_memory(
    agent: A,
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
) -> A:
    """The agent with this user's memory, to be called as before. The original is unchanged.

    `agent` is an `openai` or `anthropic` client, a function of text or of messages, or an object
    with `process(input)`. That last kind can take the whole memory in place of a user, and then
    reads the user from each input's metadata. Wrapping reads nothing, so do it for each request.

    `metadata` is stored with each message. `now`, or a function that gives it, and `timezone` set
    the user's clock, for the prompt's date and the messages' times. `on_receipt` is called with
    the receipt of each prompt, before it is sent. With `recall_metadata`, only messages that have
    all of those values are recalled.
    """
    options = Options(
        session, budget, strategy, on_error, metadata, now, timezone, on_receipt, recall_metadata
    )
    if clients.is_client(agent):
        return cast(A, clients.wrap_client(agent, binding.bound(user), options))
    if isinstance(agent, type):
        raise InputError(f"Pass an instance of {agent.__name__}, not the class.")
    if callable(getattr(agent, "process", None)):
        return cast(A, Processor(agent, binding.source(user), options))
    if callable(agent):
        return cast(A, wrap_function(agent, partial(FunctionCall, binding.bound(user), options)))
    raise InputError(
        f"A {type(agent).__name__} is no openai or anthropic client, function or process(input) "
        "agent. For a framework's agent, use its module in corecall.integrations: "
        "openai_agents, langchain or pydantic_ai."
    )
