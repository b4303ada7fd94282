"""The tools as an application holds them."""

import asyncio
import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, get_args

from corecall.errors import CorecallWarning, InputError, ModelError, StoreError
from corecall.handles.options import OnError
from corecall.handles.owner import stream_of
from corecall.integrations.binding import AnyUser, bound
from corecall.memory.changes import undo
from corecall.memory.records import values
from corecall.memory.records.base import Record
from corecall.prompt.formats import Format
from corecall.text.unicode import encodable
from corecall.tools.actions import Actions
from corecall.tools.tool import Tool

RESULT_BUDGET = 1000
LEAST_BUDGET = 100

Arguments = str | Mapping[str, object] | None


class Tools:
    """Bound to one user, in that handle's scope. No tool takes a user.

    What the model writes is captured, never pinned, and it can change nothing that is pinned.
    Each result has at most `budget` tokens. A model's mistake comes back as a result that begins
    "Error:". A store's failure is raised, or with `on_error="warn"` comes back in the same way.
    """

    def __init__(
        self, user: AnyUser, *, budget: int = RESULT_BUDGET, on_error: OnError = "raise"
    ) -> None:
        user = bound(user)
        values.choice(on_error, "value of on_error", get_args(OnError))
        self._user, self._on_error = user, on_error
        does = Actions(user, values.whole(budget, "budget", least=LEAST_BUDGET))
        reading = (does.search_memory, does.open_memory, does.list_memory)
        writing = (does.remember, does.correct, does.forget, does.restore)
        functions = (*reading, *writing, does.add_task, does.update_task)
        self._tools = {function.__name__: Tool(function) for function in functions}

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def schemas(self, format: Format = "chat") -> list[Any]:
        """For the `tools` of a Chat Completions, Responses or Anthropic request."""
        values.choice(format, "format", get_args(Format))
        return [_schema(tool, format) for tool in self._tools.values()]

    def functions(self) -> list[Callable[..., str]]:
        """Plain functions, with docstrings and annotations, for a framework to call."""
        return [self._plain(tool) for tool in self._tools.values()]

    def call(self, name: str, arguments: Arguments = None) -> str:
        """Runs a model's call, whose arguments are a dict or JSON text, and gives the result."""
        try:
            if name not in self._tools:
                raise InputError(f"There is no such tool. Use one of: {', '.join(self._tools)}.")
            return self._tools[name].run(arguments)
        except InputError as error:
            return encodable(f"Error: {error}")
        except (StoreError, ModelError) as error:
            if self._on_error == "raise":
                raise
            warnings.warn(f"Going on without memory: {error}", CorecallWarning, stacklevel=2)
            return "Error: Memory is not available now."

    async def call_async(self, name: str, arguments: Arguments = None) -> str:
        """`call`, on a thread."""
        return await asyncio.to_thread(self.call, name, arguments)

    def forgotten(self) -> list[Record]:
        """The messages, items and tasks that a model has forgotten, and that can be restored."""
        return undo.withdrawn(stream_of(self._user).view())

    async def forgotten_async(self) -> list[Record]:
        """`forgotten`, on a thread."""
        return await asyncio.to_thread(self.forgotten)

    def restore(self, id: str) -> None:
        """Undoes a model's `forget`. Raises `NotFoundError` if there was none, or it was erased."""
        self._user.restore(id)

    async def restore_async(self, id: str) -> None:
        """`restore`, on a thread."""
        await asyncio.to_thread(self.restore, id)

    def _plain(self, tool: Tool) -> Callable[..., str]:
        signature = inspect.signature(tool.function)

        @functools.wraps(tool.function)
        def function(*given: object, **named: object) -> str:
            return self.call(
                tool.name, dict(zip(signature.parameters, given, strict=False)) | named
            )

        return function


def _schema(tool: Tool, format: Format) -> dict[str, Any]:
    about = {"name": tool.name, "description": tool.description}
    if format == "anthropic":
        return {**about, "input_schema": tool.parameters()}
    function = {**about, "parameters": tool.parameters()}
    if format == "responses":  # Strict is its default, and would make every argument required.
        return {"type": "function", **function, "strict": False}
    return {"type": "function", "function": function}
