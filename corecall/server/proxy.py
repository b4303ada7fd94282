"""Chat Completions with memory: an application changes only its base URL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any

import anyio
import httpx
from fastapi import APIRouter, FastAPI, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from corecall import CorecallError, InputError
from corecall.handles.options import Options
from corecall.memory.records import values
from corecall.memory.records.content import Json
from corecall.server.call import Call, whole_reply
from corecall.server.callers import permitted_user
from corecall.server.events import whole_events
from corecall.server.reach import reads, writes
from corecall.server.responses import RefusedError, about, failure, log
from corecall.server.schemas import Body, Name
from corecall.server.upstream import (
    Upstream,
    is_stream,
    send,
    unreachable,
    while_wanted,
    with_headers,
)


def _utf8(header: str) -> str:
    """The framework reads headers as Latin-1, and so do some clients write them."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeDecodeError:
        return header


NameHeader = Annotated[Annotated[Name, AfterValidator(_utf8)] | None, Header()]


class Wishes(Body):
    """The same as the X-Corecall headers, which come first. It is not sent upstream."""

    user: Name | None = None
    session: Name | None = None
    scope: Name | None = None
    budget: int | None = Field(default=None, ge=1)


class ChatRequest(BaseModel):
    """Every other field goes upstream as it is."""

    model_config = ConfigDict(extra="allow")

    messages: list[dict[str, Any]] = Field(min_length=1)
    tools: list[Any] | None = None
    functions: list[Any] | None = None
    user: str | None = Field(None, description="The user's id, if nothing else gives it.")
    corecall: Wishes = Wishes()


@dataclass(frozen=True)
class Proxy:
    """`options` apply to every request, but for a session or budget that it gives.

    With `anonymous`, a request that names no user is forwarded as it is, and nothing is stored.
    """

    upstream: Upstream
    options: Options = Options()  # noqa: RUF009 - It is frozen.
    anonymous: bool = False

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/v1", tags=["proxy"], lifespan=self._connected)
        router.post("/chat/completions")(self.chat_completions)
        router.get("/models")(self.models)
        router.post("/embeddings")(self.embeddings)
        return router

    @writes("scope")
    async def chat_completions(
        self,
        request: Request,
        body: ChatRequest,
        x_corecall_user: NameHeader = None,
        x_corecall_session: NameHeader = None,
        x_corecall_scope: NameHeader = None,
        x_corecall_budget: Annotated[int | None, Header(ge=1)] = None,
    ) -> Response:
        """Store what is new, send upstream a prompt with memory, and store the reply."""
        wishes, sent = body.corecall, dict(await request.json())
        sent.pop("corecall", None)
        with about("body"):
            forwarded = _encoded(sent)
        id = x_corecall_user or wishes.user or body.user or None
        if (user := permitted_user(request, id, x_corecall_scope or wishes.scope)) is None:
            if self.anonymous:
                return await self._forward(request, "chat/completions", forwarded)
            message = "Name the user, in the X-Corecall-User header or the `user` field."
            raise RefusedError(400, message, field="user")
        options = replace(
            self.options,
            session=x_corecall_session or wishes.session or self.options.session,
            budget=x_corecall_budget or wishes.budget or self.options.budget,
        )
        call = Call(user, options, request.app.state.metrics.memory_failures)
        tools = [*(body.tools or ()), *(body.functions or ())]
        with about("messages"):
            messages = await run_in_threadpool(call.begin, body.messages, tools)
        if messages is not None:
            forwarded = _encoded(sent | {"messages": messages})
        response = await self._forward(request, "chat/completions", forwarded, call)
        response.headers["x-corecall-memory"] = "off" if messages is None else "on"
        return response

    @reads("scope")
    async def models(self, request: Request) -> Response:
        """Forwarded as it is."""
        await request.body()
        return await self._forward(request, "models", b"")

    @reads("scope")
    async def embeddings(self, request: Request) -> Response:
        """Forwarded as it is."""
        return await self._forward(request, "embeddings", await request.body())

    async def _forward(
        self, request: Request, path: str, body: bytes, call: Call | None = None
    ) -> Response:
        outgoing = self.upstream.request(request, path, body)
        answer = await while_wanted(request, send(request.app.state.upstream, outgoing))
        if is_stream(answer):
            return with_headers(_Relay(answer, call), answer)
        if call and answer.is_success:
            await run_in_threadpool(call.finish, whole_reply(answer.content))
        return with_headers(Response(answer.content, answer.status_code), answer)

    @asynccontextmanager
    async def _connected(self, app: FastAPI) -> AsyncIterator[None]:
        async with self.upstream.client() as app.state.upstream:
            yield


class _Relay(StreamingResponse):
    """Passes events on as they come.

    The reply is stored before its last event leaves, so the caller's next request finds it.
    """

    def __init__(self, answer: httpx.Response, call: Call | None) -> None:
        self._answer = answer
        super().__init__(self._events(call), answer.status_code)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await self._answer.aclose()

    async def _events(self, call: Call | None) -> AsyncIterator[bytes]:
        try:
            async for events in whole_events(self._answer.aiter_bytes()):
                for place, event in enumerate(events):
                    if call and (reply := call.completed_by(event)):
                        yield b"".join(events[:place])
                        await run_in_threadpool(call.finish, reply)
                        events = events[place:]
                yield b"".join(events)
        except httpx.HTTPError as error:
            yield _error_event(502, unreachable(error).detail)
        except CorecallError as error:
            log.error("A reply was not stored: %s", type(error).__name__)
            yield _error_event(503, str(error))


def _encoded(body: Json) -> bytes:
    try:
        return values.dump(body).encode()
    except (ValueError, RecursionError):
        raise InputError("It is nested too deeply, or has a number that JSON does not.") from None


def _error_event(status: int, message: str) -> bytes:
    """The status has been sent by now. OpenAI's clients raise this event as an error."""
    return b"data: %s\n\n" % failure(status, message).body
