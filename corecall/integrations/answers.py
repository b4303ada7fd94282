"""Stores what a function returned: text, messages, a provider's response, or a stream of them."""

import asyncio
import inspect
import json
import warnings
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from corecall.errors import CorecallWarning, InputError
from corecall.integrations.replies import as_json, format_of, whole
from corecall.integrations.streams import STREAMED, StreamedReply
from corecall.memory.records.content import Json, quotes_memory, read


class Recorder(NamedTuple):
    """`store` takes the reply's messages. Whatever reads the reply runs within `guard()`."""

    store: Callable[[list[Json]], None]
    guard: Callable[[], AbstractContextManager[None]]


# Where an object that wraps a reply keeps its words.
_TEXT_FIELDS = (
    *("content", "text", "reply", "response", "answer", "output", "message"),
    *("llm_response", "agent_message"),
)


def recorded(answer: Any, recorder: Recorder) -> Any:
    """The answer. A stream is wrapped, and stored only if it is read to its end."""
    if inspect.isawaitable(answer):
        return _awaited(answer, recorder)
    if isinstance(answer, AsyncIterable):
        return _tap_async(answer, recorder)
    if isinstance(answer, Iterator):
        return _tap(answer, recorder)
    with recorder.guard():
        recorder.store(messages(answer))
    return answer


def messages(answer: object) -> list[Json]:
    """An answer of no known shape is structured output, and is stored as JSON text."""
    if isinstance(answer, tuple) and answer:  # The reply, and such things as its cost.
        return messages(answer[0])
    if answer is None:
        return []
    if (text := _attribute(answer)) is not None and not hasattr(answer, "role"):
        return _said(text)
    try:
        body = to_jsonable_python(as_json(answer), inf_nan_mode="strings")
    except ValueError as error:
        raise InputError(
            f"The reply cannot be stored. Return text, messages or JSON. {error}"
        ) from None
    if isinstance(body, dict) and (format := format_of(body)):
        return whole(body, format)
    items = body if isinstance(body, list) else [body]
    if all(map(_is_message, items)):
        return _own(items)
    text = _field(body)
    return _data(body) if text is None else _said(text)


def _data(body: object) -> list[Json]:
    """An agent's whole state holds the prompt, which must not be stored with the reply."""
    if isinstance(body, dict):
        held = body.get("messages")
        if isinstance(held, list) and held and all(map(_is_message, held)):
            return _own(held)
    if quotes_memory(text := json.dumps(body, ensure_ascii=False)):
        why = "The reply was not stored: it holds the prompt. Return the reply's text or messages."
        warnings.warn(why, CorecallWarning, stacklevel=2)
        return []
    return _said(text)


def _is_message(body: object) -> bool:
    if not isinstance(body, dict):
        return False
    if body.get("role") in ("system", "developer", "user", "assistant", "tool"):
        return "content" in body or "tool_calls" in body
    return "type" in body and ("call_id" in body or body["type"] == "reasoning")


def _own(messages: list[Json]) -> list[Json]:
    """What follows the last question. All before it may be the prompt, with its injected text."""
    roles = [read(message).role for message in messages]
    start = max((n for n, role in enumerate(roles, 1) if role in ("system", "user")), default=0)
    return messages[start:]


def _said(text: str) -> list[Json]:
    return [{"role": "assistant", "content": text}] if text else []


def _attribute(value: object) -> str | None:
    if isinstance(value, str):
        return value
    return _first_text([getattr(value, name, None) for name in _TEXT_FIELDS])


def _field(body: object) -> str | None:
    return _first_text([body.get(name) for name in _TEXT_FIELDS] if isinstance(body, dict) else [])


def _first_text(values: Sequence[object]) -> str | None:
    return next((value for value in values if isinstance(value, str)), None)


class _Pieces:
    """Joins a stream of text, or of a provider's events. Anything else in it is passed over."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._texts: list[str] = []
        self._reply: StreamedReply | None = None

    def feed(self, piece: object) -> None:
        with self._recorder.guard():
            body = as_json(piece)
            if isinstance(body, dict) and (format := format_of(body)):
                self._reply = self._reply or STREAMED[format]()
                self._reply.feed(body)
            else:
                self._texts.append(_field(body) or _attribute(piece) or "")

    def store(self) -> None:
        with self._recorder.guard():
            reply = self._reply.messages() if self._reply else _said("".join(self._texts))
            self._recorder.store(reply)


async def _awaited(answer: Awaitable[Any], recorder: Recorder) -> Any:
    return await asyncio.to_thread(recorded, await answer, recorder)


def _tap(stream: Iterator[Any], recorder: Recorder) -> Iterator[Any]:
    pieces = _Pieces(recorder)
    with ExitStack() as stack:
        if close := getattr(stream, "close", None):
            stack.callback(close)
        for piece in stream:
            pieces.feed(piece)
            yield piece
    pieces.store()


async def _tap_async(stream: AsyncIterable[Any], recorder: Recorder) -> AsyncIterator[Any]:
    pieces = _Pieces(recorder)
    async with AsyncExitStack() as stack:
        if close := getattr(stream, "aclose", None) or getattr(stream, "close", None):
            stack.push_async_callback(close)
        async for piece in stream:
            pieces.feed(piece)
            yield piece
    await asyncio.to_thread(pieces.store)
