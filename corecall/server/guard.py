"""Refuses a request before any route, or any of its body, is reached."""

from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corecall.server.access import Access, is_address, is_loopback
from corecall.server.responses import RefusedError, refusal
from corecall.server.tokens import Caller

TOKEN_HEADER = "x-corecall-token"


class Guard:
    """Checks Host, Origin, the token and the body's size, and records the `Caller`.

    `public` paths need no token. One that ends in "/*" covers all below it.
    """

    def __init__(
        self, app: ASGIApp, *, access: Access, max_body: int, public: Collection[str]
    ) -> None:
        self._app, self._access, self._max_body = app, access, max_body
        self._public = frozenset(public)
        self._public_folders = tuple(path[:-1] for path in public if path.endswith("/*"))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            self._check_source(scope, headers)
            scope["corecall.caller"] = self._caller(scope, headers)
            if (length := headers.get("content-length", "")).isdecimal():
                self._check_size(int(length[:20]))
        except RefusedError as error:
            return await refusal(error)(scope, receive, send)
        size = 0

        async def bounded() -> Message:  # A chunked body does not state its size.
            nonlocal size
            message = await receive()
            self._check_size(size := size + len(message.get("body", b"")))
            return message

        return await self._app(scope, bounded, send)

    def _check_source(self, scope: Scope, headers: Headers) -> None:
        peer = (scope.get("client") or [""])[0]
        if not self._access.needs_token and not is_loopback(peer) and is_address(peer):
            raise RefusedError(403, "This server has no token, so it serves only its own machine.")
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._access.allows_host(host):
            raise RefusedError(403, "This Host is not allowed. See --allow-host.", field="Host")
        if origin is not None and not self._access.allows_origin(origin, host):
            raise RefusedError(
                403, "This Origin is not allowed. See --allow-origin.", field="Origin"
            )

    def _caller(self, scope: Scope, headers: Headers) -> Caller | None:
        """None on a public path, whatever token came with the request."""
        if not self._access.needs_token:
            return Caller()
        if scope["path"] in self._public or scope["path"].startswith(self._public_folders):
            return None
        if (caller := next(filter(None, map(self._access.caller, _tokens(headers))), None)) is None:
            raise RefusedError(401, "Send a valid token, as Authorization: Bearer TOKEN.")
        return caller

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"The body is over the limit of {self._max_body:,} bytes."
            raise RefusedError(413, message, field="body")


def _tokens(headers: Headers) -> list[str]:
    """Where a token may be: in this server's own header, or where a client puts its API key."""
    if TOKEN_HEADER in headers:
        return [headers[TOKEN_HEADER]]
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    return [bearer.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")]
