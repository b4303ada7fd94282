"""Three providers' APIs with memory: an application changes only its base URL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated

import httpx
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from corecall import InputError, StoreError, User
from corecall.handles.options import Options
from corecall.memory.records import values
from corecall.memory.records.content import Json
from corecall.prompt.formats import Format
from corecall.server.call import ProxiedCall
from corecall.server.callers import permitted_user, writing
from corecall.server.events import json_object
from corecall.server.model_requests import (
    ChatRequest,
    MessagesRequest,
    ModelRequest,
    ResponsesRequest,
    Wishes,
    wishes_in_headers,
)
from corecall.server.reach import reads, writes
from corecall.server.relay import Relay
from corecall.server.responses import RefusedError, about, log
from corecall.server.upstream import (
    Upstream,
    is_stream,
    may_refuse_user,
    send,
    while_wanted,
    with_headers,
)

InHeaders = Annotated[Wishes, Depends(wishes_in_headers)]


@dataclass(frozen=True)
class Proxy:
    """`options` apply to every request, but for those that it gives itself.

    With `anonymous`, a request that names no user is forwarded as it is, and nothing is stored.
    """

    upstream: Upstream
    options: Options = Options()  # noqa: RUF009 - It is frozen.
    anonymous: bool = False
    _refusing_user: set[str] = field(default_factory=set, init=False, compare=False)

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/v1", tags=["proxy"], lifespan=self._connected)
        router.post("/chat/completions")(self.chat_completions)
        router.post("/responses")(self.responses)
        router.post("/messages")(self.messages)
        router.post("/messages/count_tokens")(self.count_tokens)
        router.get("/models")(self.models)
        router.post("/embeddings")(self.embeddings)
        return router

    @writes("scope")
    async def chat_completions(
        self, request: Request, body: ChatRequest, wishes: InHeaders
    ) -> Response:
        """OpenAI's Chat Completions, with memory."""
        return await self._with_memory(request, body, wishes)

    @writes("scope")
    async def responses(
        self, request: Request, body: ResponsesRequest, wishes: InHeaders
    ) -> Response:
        """OpenAI's Responses, with memory."""
        return await self._with_memory(request, body, wishes)

    @writes("scope")
    async def messages(
        self, request: Request, body: MessagesRequest, wishes: InHeaders
    ) -> Response:
        """Anthropic's Messages, with memory."""
        return await self._with_memory(request, body, wishes)

    @reads("scope")
    async def count_tokens(self, request: Request) -> Response:
        """Forwarded as it is."""
        return await self._forward(request, "messages/count_tokens")

    @reads("scope")
    async def models(self, request: Request) -> Response:
        """Forwarded as it is."""
        return await self._forward(request, "models")

    @reads("scope")
    async def embeddings(self, request: Request) -> Response:
        """Forwarded as it is."""
        return await self._forward(request, "embeddings")

    async def _with_memory(self, request: Request, body: ModelRequest, headers: Wishes) -> Response:
        """Stores what is new, sends upstream a prompt with memory, and stores the reply."""
        wishes = body.corecall.model_copy(update=headers.model_dump(exclude_none=True))
        sent = {key: value for key, value in (await request.json()).items() if key != "corecall"}
        with about("body"):
            _encoded(sent)  # Before anything is stored.
        user = permitted_user(request, wishes.user or body.user_id() or None, wishes.scope)
        if user is None and not self.anonymous:
            message = f"Name the user, in the X-Corecall-User header or `{body.user_field}`."
            raise RefusedError(400, message, field=body.user_field)
        call = await self._begin(request, user, sent, body.format, wishes) if user else None
        answer = await self._ask(request, body.path, call.request if call else sent)
        if call and answer.is_success and not is_stream(answer):
            await run_in_threadpool(call.finish, json_object(answer.content) or {})
        response = _passed_on(answer, body.format, call)
        if user:
            response.headers["x-corecall-memory"] = "on" if call and call.has_memory else "off"
        return response

    async def _begin(
        self, request: Request, user: User, body: Json, format: Format, wishes: Wishes
    ) -> ProxiedCall | None:
        """None if its turn to write never came, and it may go on without memory."""
        metrics = request.app.state.metrics
        with about("corecall"):
            given = {name: value for name, value in wishes if name not in ("user", "scope")}
            options = replace(self.options, **{name: v for name, v in given.items() if v})
        try:
            async with writing(request, user):
                with about("input" if format == "responses" else "messages"):
                    return await run_in_threadpool(
                        ProxiedCall, user, body, format, options, metrics
                    )
        except StoreError as error:
            if options.on_error == "raise":
                raise
            log.warning("Going on without memory: %s", error)
            metrics.memory_failures.inc()
            return None

    async def _ask(self, request: Request, path: str, body: Json) -> httpx.Response:
        """Some servers refuse OpenAI's field `user`. A model that has is not sent it again."""
        model = str(body.get("model"))
        if "user" in body and model not in self._refusing_user:
            answer = await self._send(request, path, _encoded(body))
            if not may_refuse_user(answer):
                return answer
        rest = {key: value for key, value in body.items() if key != "user"}
        answer = await self._send(request, path, _encoded(rest))
        if "user" in body and answer.is_success:
            self._refusing_user.add(model)
        return answer

    async def _forward(self, request: Request, path: str) -> Response:
        return _passed_on(await self._send(request, path, await request.body()), "chat", None)

    async def _send(self, request: Request, path: str, body: bytes) -> httpx.Response:
        outgoing = self.upstream.request(request, path, body)
        return await while_wanted(request, send(request.app.state.upstream, outgoing))

    @asynccontextmanager
    async def _connected(self, app: FastAPI) -> AsyncIterator[None]:
        async with self.upstream.client() as app.state.upstream:
            yield


def _passed_on(answer: httpx.Response, format: Format, call: ProxiedCall | None) -> Response:
    if is_stream(answer):
        return with_headers(Relay(answer, format, call), answer)
    return with_headers(Response(answer.content, answer.status_code), answer)


def _encoded(body: Json) -> bytes:
    try:
        return values.dump(body).encode()
    except (ValueError, RecursionError):
        raise InputError("It is nested too deeply, or has a number that JSON does not.") from None
