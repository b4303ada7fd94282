"""Memory for any function that takes a request first and returns a reply."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import wraps
from typing import Any, Protocol

from corecall.errors import InputError
from corecall.handles.exchange import Exchange
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.integrations import answers
from corecall.integrations.calls import marks_of
from corecall.integrations.instructions import system_message
from corecall.integrations.replies import as_json, objects
from corecall.memory.records.content import Json


class Call(Protocol):
    """`request` is what the function gets in place of the caller's."""

    request: Any

    def finish(self, answer: Any) -> Any: ...


def wrap_function(function: Callable[..., Any], begin: Callable[[Any], Call]) -> Callable[..., Any]:
    """The result is a coroutine function or an async generator if the original is."""
    keyword = _first_parameter(function)

    def start(args: tuple[Any, ...], kwargs: Json) -> tuple[Call, Any]:
        if args:
            call = begin(args[0])
            return call, lambda: function(call.request, *args[1:], **kwargs)
        if keyword not in kwargs:
            raise InputError("Pass the message, or the messages, as the first argument.")
        call = begin(kwargs[keyword])
        return call, lambda: function(**kwargs | {keyword: call.request})

    def blocking(*args: Any, **kwargs: Any) -> Any:
        call, ask = start(args, kwargs)
        return call.finish(ask())

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        call, ask = await asyncio.to_thread(start, args, kwargs)
        return await asyncio.to_thread(call.finish, await ask())

    async def streamed(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call, ask = await asyncio.to_thread(start, args, kwargs)
        async with aclosing(call.finish(ask())) as stream:
            async for piece in stream:
                yield piece

    forms = (function, inspect.unwrap(function), type(function).__call__)
    if any(map(inspect.isasyncgenfunction, forms)):
        return wraps(function, updated=())(streamed)
    is_async = any(map(inspect.iscoroutinefunction, forms))
    return wraps(function, updated=())(awaited if is_async else blocking)


class FunctionCall:
    """Text in gives the function the prompt as text, and messages in give it messages.

    A function may add its steps to the list that it gets, or return that list with them. Either
    way the caller gets its own messages back with those steps, and never the injected text.
    """

    def __init__(self, user: User, options: Options, request: Any) -> None:
        if not isinstance(request, str | list | tuple):
            kind = type(request).__name__
            raise InputError(f"The first argument must be text or a list of messages, not {kind}.")
        if any(hasattr(message, "additional_kwargs") for message in request[-1:]):
            raise InputError("For LangChain's messages, use corecall.integrations.langchain.")
        self._original = request
        self.request: Any = request
        sent = as_json(request)
        marks = marks_of({"messages": sent}, "chat")
        self._exchange = Exchange(stream_of(user), sent, options, marks=marks)
        self._prompt: list[Json] = []
        self._echo = ""
        if prompt := self._exchange.prompt():
            self._echo = prompt.text if isinstance(request, str) else ""
            self._prompt = [] if isinstance(request, str) else prompt.messages
            if self._prompt and prompt.system:
                self._prompt[0] = system_message(prompt.system, objects(sent))
            self.request = list(self._prompt) or prompt.text

    def finish(self, answer: Any) -> Any:
        if inspect.isawaitable(answer):
            return self._finish_later(answer)
        if not self._prompt or not isinstance(answer, list) or not (new := self._after(answer)):
            recorder = answers.Recorder(self._record, self._exchange.after_reply)
            return answers.recorded(answer, recorder)
        returned = [*self._original, *new]
        with self._exchange.after_reply():
            self._record(answers.messages(new))
        return returned

    async def _finish_later(self, answer: Any) -> Any:
        return await asyncio.to_thread(self.finish, await answer)

    def _after(self, messages: list[Any]) -> list[Any]:
        """What follows the prompt, even if the function has put messages of its own before it."""
        ends = [n for n, message in enumerate(messages, 1) if message == self._prompt[-1]]
        return messages[ends[-1] :] if ends else []

    def _record(self, reply: list[Json]) -> None:
        if self._echo and reply and isinstance(text := reply[0].get("content"), str):
            # A completion model may return its prompt with the answer after it.
            own = text.removeprefix(self._echo).lstrip() if text.startswith(self._echo) else text
            reply = [reply[0] | {"content": own}, *reply[1:]] if own else reply[1:]
        added = self._after(self.request) if self._prompt else []
        if isinstance(self._original, list):
            self._original += added
        steps = answers.messages(added)
        if reply and steps and steps[-1].get("content") == reply[-1].get("content"):
            steps = steps[: max(len(steps) - len(reply), 0)]  # It added the reply, and returned it.
        self._exchange.record([*steps, *reply])


def _first_parameter(function: Callable[..., Any]) -> str:
    try:
        return next(iter(inspect.signature(function).parameters), "")
    except ValueError:  # Some built-in callables have no signature.
        return ""
