"""The model server behind the proxy, and what passes between it and the caller."""

import asyncio
import re
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from corecall.errors import InputError
from corecall.server.access import Access
from corecall.server.responses import RefusedError, log

T = TypeVar("T")

_PER_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding "
    b"upgrade content-length content-encoding".split()
)
_NOT_SENT = _PER_HOP | {b"host", b"accept-encoding", b"content-type", b"expect"}
_NOT_SENT |= {b"cookie", b"origin", b"referer"}
_NOT_RETURNED = _PER_HOP | {b"date", b"server", b"set-cookie", b"alt-svc"}
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Upstream:
    """`url` is a base URL, as OpenAI's clients take it. Without `key`, the caller's own is sent.

    `timeout` is the longest silence, in seconds.
    """

    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    timeout: float = 600

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
            valid = url.scheme in ("http", "https") and url.host and urlsplit(self.url).port != 0
        except (httpx.InvalidURL, ValueError):
            valid = False
        if not valid:
            raise InputError("The upstream must be a URL such as https://api.openai.com/v1.")
        if self.key is not None and not re.fullmatch(r"[!-~]+", self.key):
            raise InputError("The upstream's key must be ASCII, with no spaces.")

    def client(self) -> httpx.AsyncClient:
        # A cap on connections would make short calls wait behind long streams.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        timeout = httpx.Timeout(self.timeout, connect=min(self.timeout, _CONNECT_SECONDS))
        return httpx.AsyncClient(limits=limits, timeout=timeout)

    def request(self, incoming: Request, path: str, body: bytes) -> httpx.Request:
        """The caller's request, less this server's own headers and tokens."""
        access: Access = incoming.app.state.access
        headers = httpx.Headers(
            [
                (name, value)
                for name, value in incoming.headers.raw
                if name not in _NOT_SENT and not name.startswith(b"x-corecall-")
                if not access.caller(value.decode("latin-1").rpartition(" ")[2])
            ]
        )
        if body:
            headers["content-type"] = "application/json"
        if self.key:
            for callers_own in ("authorization", "x-api-key"):
                headers.pop(callers_own, None)
            if path.startswith("messages") or "anthropic-version" in headers:
                headers["x-api-key"] = self.key
            else:
                headers["authorization"] = f"Bearer {self.key}"
        url = _address(self.url, path)
        if query := incoming.query_params.multi_items():
            url = url.copy_merge_params(tuple(query))
        return httpx.Request(incoming.method, url, headers=headers, content=body or None)


@lru_cache(maxsize=16)
def _address(base_url: str, path: str) -> httpx.URL:
    base = httpx.URL(base_url)
    folder = base.path.rstrip("/").removesuffix("/chat/completions")
    return base.copy_with(path=f"{folder}/{path}")


async def send(client: httpx.AsyncClient, outgoing: httpx.Request) -> httpx.Response:
    """The answer: read in full, unless it is a stream of events, which the caller must close."""
    try:
        answer = await client.send(outgoing, stream=True)
        if not is_stream(answer):
            try:
                await answer.aread()
            finally:
                await answer.aclose()
    except httpx.HTTPError as error:
        raise unreachable(error) from None
    return answer


async def while_wanted(request: Request, work: Awaitable[T]) -> T:
    """Gives up the work if the caller leaves, so that nobody pays for an answer nobody reads."""
    task, left = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, left], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        raise ClientDisconnect
    finally:
        task.cancel()
        left.cancel()


def is_stream(answer: httpx.Response) -> bool:
    return answer.is_success and "text/event-stream" in answer.headers.get("content-type", "")


def may_refuse_user(answer: httpx.Response) -> bool:
    """Whether it refuses the request, in words that may be about the field `user`."""
    return answer.status_code in (400, 422) and bool(re.search(rb"\buser\b", answer.content))


def unreachable(error: httpx.HTTPError) -> RefusedError:
    """By its kind alone, since its text can hold the URL or a header, and so a key."""
    message = f"The upstream model server failed: {type(error).__name__}."
    log.error(message)
    return RefusedError(504 if isinstance(error, httpx.TimeoutException) else 502, message)


def with_headers(response: Response, answer: httpx.Response) -> Response:
    for given, value in answer.headers.raw:
        name = given.lower()
        if name not in _NOT_RETURNED and not name.startswith(b"access-control-"):
            response.raw_headers.append((name, value))
    return response
