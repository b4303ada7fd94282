"""Memory for the official `openai` and `anthropic` clients, without importing either.

Every call of theirs goes through `client.request`, so that one hook covers `create`, `parse`,
`stream`, raw responses and tool runners, and the copy keeps the client's own type.
"""

import asyncio
import copy
import inspect
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

from pydantic import BaseModel

from corecall.errors import InputError
from corecall.handles.exchange import Exchange, Options
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.integrations.replies import STREAMED, plain, whole
from corecall.memory.records.content import Json, read
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context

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
        keys = ("messages", "input", "system", "instructions", "tools", "conversation", "stream")
        given = plain({key: body[key] for key in keys if key in body})
        body |= given  # An iterator among them has now been used up.
        if given.get("conversation"):
            raise InputError("`conversation` would keep the injected memory. Use `session` alone.")
        system = given.get("system") or given.get("instructions")
        self._exchange = Exchange(
            stream_of(user),
            given.get("input" if format == "responses" else "messages", []),
            settings,
            format=format,
            system=system and read({"role": "system", "content": system}).text,
            tools=given.get("tools") or (),
        )
        prompt = self._exchange.prompt()
        self.options = copy.copy(options)
        self.options.json_data = _with_prompt(body, prompt, format) if prompt else body
        self._format, self._streams = format, bool(given.get("stream"))
        self._reply = STREAMED[format]()
        self._pending = bytearray()
        self._recorded = False

    def finish(self, result: Any) -> None:
        raw = getattr(result, "http_response", None)
        body = plain(result) if raw is None else _parsed(raw.content)
        self._exchange.record(whole(body, self._format) if isinstance(body, dict) else [])

    def tap(
        self, chunks: Callable[..., Iterator[bytes]], *args: Any, **kwargs: Any
    ) -> Iterator[bytes]:
        """The body a line at a time, so that nothing is stored for a reader who stops early."""
        for chunk in chunks(*args, **kwargs):
            for piece in chunk.splitlines(keepends=True) if self._streams else [chunk]:
                self._exchange.record(self._read(piece))
                yield piece
        self._exchange.record(self._rest())

    async def tap_async(
        self, chunks: Callable[..., AsyncGenerator[bytes, None]], *args: Any, **kwargs: Any
    ) -> AsyncIterator[bytes]:
        async with aclosing(chunks(*args, **kwargs)) as body:
            async for chunk in body:
                for piece in chunk.splitlines(keepends=True) if self._streams else [chunk]:
                    if reply := self._read(piece):
                        await asyncio.to_thread(self._exchange.record, reply)
                    yield piece
        if reply := self._rest():
            await asyncio.to_thread(self._exchange.record, reply)

    def _read(self, piece: bytes) -> list[Json]:
        """The reply, once, when this piece ends the event that completes it."""
        if self._recorded:
            return []
        self._pending += piece
        if not (self._streams and piece.endswith((b"\n", b"\r"))):
            return []
        self._reply.feed(_parsed(self._pending.removeprefix(b"data:")))
        self._pending.clear()
        messages = self._reply.messages()
        self._recorded = bool(messages)
        return messages

    def _rest(self) -> list[Json]:
        return self._read(b"\n") if self._streams else whole(_parsed(self._pending), self._format)


_Begin = Callable[[Any, Format], _Call]


def _parsed(data: bytes | bytearray) -> Json:
    """Empty for what is no JSON object. The client decides whether that is an error."""
    try:
        value = json.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _with_prompt(body: Json, prompt: Context, format: Format) -> Json:
    if format == "chat":
        return body | {"messages": prompt.messages}
    if format == "anthropic":
        system = {"system": _system(prompt.system, body.get("system"))} if prompt.system else {}
        return body | system | {"messages": prompt.messages}
    # The session holds the earlier turns. The provider's copy would repeat them, past the budget.
    body = {key: value for key, value in body.items() if key != "previous_response_id"}
    if not prompt.system:
        return body | {"input": prompt.messages}
    return body | {"instructions": prompt.system, "input": prompt.messages[1:]}


def _system(text: str, given: object) -> str | list[Json]:
    """A caller who had the system prompt cached keeps that."""
    blocks = given if isinstance(given, list) else []
    marks = [block["cache_control"] for block in blocks if block.get("cache_control")]
    return [{"type": "text", "text": text, "cache_control": marks[-1]}] if marks else text
