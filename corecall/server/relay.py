"""Passes an upstream's stream on as it comes, and stores the reply in it."""

from collections.abc import AsyncIterator

import anyio
import httpx
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from corecall import CorecallError
from corecall.prompt.formats import Format
from corecall.server.call import ProxiedCall
from corecall.server.events import event_data, is_last, is_whole, whole_events
from corecall.server.responses import failure, log
from corecall.server.upstream import unreachable


class Relay(StreamingResponse):
    """The reply is stored before its last event leaves, so the caller's next request finds it."""

    def __init__(self, answer: httpx.Response, format: Format, call: ProxiedCall | None) -> None:
        self._answer, self._format = answer, format
        super().__init__(self._events(call), answer.status_code)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await self._answer.aclose()

    async def _events(self, call: ProxiedCall | None) -> AsyncIterator[bytes]:
        batches = whole_events(self._answer.aiter_bytes())
        try:
            async for events in batches if call is None else self._stored(batches, call):
                yield b"".join(events)
        except httpx.HTTPError as error:
            if call and not call.over:
                call.give_up("the stream broke off")
            yield self._error(502, unreachable(error).detail)
        except CorecallError as error:
            log.error("A reply was not stored: %s", type(error).__name__)
            yield self._error(503, str(error))

    async def _stored(
        self, batches: AsyncIterator[list[bytes]], call: ProxiedCall
    ) -> AsyncIterator[list[bytes]]:
        """The same events, and an error if they stop without a word, as if the reply were whole."""
        said_so = False
        async for events in batches:
            passing: list[bytes] = []
            for event in events:
                if call.feed(event_data(event) or {}):
                    yield passing
                    passing = []
                    await run_in_threadpool(call.finish)
                said_so = said_so or (not call.over and is_last(event))
                if call.over or said_so or is_whole(event):  # Half of one would spoil the error.
                    passing.append(event)
            yield passing
        if not call.over:
            call.give_up("the stream ended before it did")
            if not said_so:
                yield [self._error(502, "The upstream model server ended its stream in mid-reply.")]

    def _error(self, status: int, message: str) -> bytes:
        """The status has been sent by now. The official clients raise this event as an error."""
        name = b"" if self._format == "chat" else b"event: error\n"
        return b"%sdata: %s\n\n" % (name, failure(status, message).body)
