"""Memory for the official `openai` and `anthropic` clients, without importing either.

Every call of theirs goes through `client.request`, so that one hook covers `create`, `parse`,
`stream`, raw responses and tool runners, and the copy keeps the client's own type.
"""

import asyncio
import copy
import inspect
import json
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

from pydantic import BaseModel

from corecall.handles.options import Options
from corecall.handles.user import User
from corecall.integrations.calls import ModelCall
from corecall.integrations.replies import as_json
from corecall.memory.records.content import Json
from corecall.prompt.formats import Format

# The fields that memory reads. They may hold the client's own objects, or iterators.
_READ = (
    *("messages", "input", "system", "instructions", "tools", "functions"),
    *("conversation", "cache_control"),
)
_PATHS: Mapping[str, Format] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/v1/messages": "anthropic",
}


def is_client(value: object) -> bool:
    bases = (base.__module__ for base in type(value).__mro__)
    return not {"openai._base_client", "anthropic._base_client"}.isdisjoint(bases)


def wrap_client(client: Any, user: User, options: Options) -> Any:
    """A copy that shares the client's connections. Its own copies have the memory too."""

    def hooked(source: Any, /, **changes: Any) -> Any:
        twin = type(source).copy(source, **changes)
        hook = _request_async if inspect.iscoroutinefunction(twin.request) else _request
        twin.request = partial(hook, twin.request, partial(_Call, user, options))
        twin.copy = twin.with_options = partial(hooked, twin)
        return twin

    return hooked(client)


def _request(
    send: Callable[..., Any], begin: "_Begin", cast_to: object, options: Any, **rest: Any
) -> Any:
    if not (format := _format(options)):
        return send(cast_to, options, **rest)
    call = begin(options, format)
    result = send(cast_to, call.options, **rest)
    if response := _unread(result):
        response.iter_bytes = partial(call.tap, response.iter_bytes)
    else:
        call.finish(result)
    return result


async def _request_async(
    send: Callable[..., Any], begin: "_Begin", cast_to: object, options: Any, **rest: Any
) -> Any:
    if not (format := _format(options)):
        return await send(cast_to, options, **rest)
    call = await asyncio.to_thread(begin, options, format)
    result = await send(cast_to, call.options, **rest)
    if response := _unread(result):
        response.aiter_bytes = partial(call.tap_async, response.aiter_bytes)
    else:
        await asyncio.to_thread(call.finish, result)
    return result


def _format(options: Any) -> Format | None:
    return _PATHS.get(options.url.partition("?")[0]) if options.method == "post" else None


def _unread(result: Any) -> Any:
    """The HTTP response behind a stream or a raw response, if its body is still to come."""
    if isinstance(result, BaseModel):
        return None
    response = getattr(result, "http_response", None) or getattr(result, "response", None)
    return None if response is None or response.is_stream_consumed else response


class _Call:
    """One request to a model. `options` is the client's request, with the prompt in it."""

    def __init__(self, user: User, settings: Options, options: Any, format: Format) -> None:
        body = dict(options.json_data)
        body |= as_json({key: body[key] for key in _READ if key in body})
        body |= as_json(
            {k: v for k, v in (options.extra_json or {}).items() if k == "cache_control"}
        )
        self._call = ModelCall(user, body, format, settings)
        self.options = copy.copy(options)
        self.options.json_data = self._call.request
        self._streams = body.get("stream") is True
        self._pending = bytearray()

    def finish(self, result: Any) -> None:
        raw = getattr(result, "http_response", None)
        body = as_json(result) if raw is None else _parsed(raw.content)
        self._call.finish(body if isinstance(body, dict) else {})

    def tap(
        self, chunks: Callable[..., Iterator[bytes]], *args: Any, **kwargs: Any
    ) -> Iterator[bytes]:
        """The body a line at a time, so that nothing is stored for a reader who stops early."""
        for chunk in chunks(*args, **kwargs):
            for piece in chunk.splitlines(keepends=True) if self._streams else [chunk]:
                if self._completes(piece):
                    self._call.finish()
                yield piece
        self._finish_rest()

    async def tap_async(
        self, chunks: Callable[..., AsyncGenerator[bytes, None]], *args: Any, **kwargs: Any
    ) -> AsyncIterator[bytes]:
        async with aclosing(chunks(*args, **kwargs)) as body:
            async for chunk in body:
                for piece in chunk.splitlines(keepends=True) if self._streams else [chunk]:
                    if self._completes(piece):
                        await asyncio.to_thread(self._call.finish)
                    yield piece
        await asyncio.to_thread(self._finish_rest)

    def _completes(self, piece: bytes) -> bool:
        """Whether this piece ends the event that ends a streamed reply."""
        self._pending += piece
        if not (self._streams and piece.endswith((b"\n", b"\r"))):
            return False
        line, self._pending = self._pending, bytearray()
        return self._call.feed(_parsed(line.removeprefix(BOM_UTF8).removeprefix(b"data:")))

    def _finish_rest(self) -> None:
        if not self._streams:
            self._call.finish(_parsed(self._pending))
        elif self._completes(b"\n"):
            self._call.finish()


_Begin = Callable[[Any, Format], _Call]


def _parsed(data: bytes | bytearray) -> Json:
    """Empty for what is no JSON object. The client decides whether that is an error."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
