"""Health, readiness, metrics and the log. None holds a key, a user's id or anything they said."""

import sys
import time
import traceback

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corecall.errors import ConflictError, StoreError
from corecall.handles.memory import engine_of
from corecall.memory.store import WORLD
from corecall.process import tracing
from corecall.server.callers import WholeMemory
from corecall.server.metrics import Metrics
from corecall.server.reach import reads
from corecall.server.responses import Json, RefusedError, failure, log

CLIENT_LEFT = 499
_METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])

router = APIRouter(tags=["monitoring"])


class Observer:
    """Counts, logs and traces each request by its route, and is the last stop for any error."""

    def __init__(self, app: ASGIApp, *, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start = time.perf_counter()
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        with tracing.span(method, headers=Headers(scope=scope)) as span:
            status = await self._answer(scope, receive, send)
            route = getattr(scope.get("route"), "path", "-")
            if span:
                tracing.describe_request(span, method, route, status)
        seconds = time.perf_counter() - start
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)
        log.info("%s %s %d %.0f ms", method, route, status, seconds * 1000)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> int:
        """The status that was sent."""
        status = 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 - uvicorn would log its text, which may be a user's.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("Unexpected %s\n%s", type(error).__name__, frames)
            if not status:
                await failure(500, "The server failed. Its log says where.")(scope, receive, noting)
        return status or CLIENT_LEFT


def log_warning(message: Warning | str) -> None:
    """Without the words of the error behind it, if they may quote what someone said."""
    is_safe = isinstance(sys.exception(), StoreError | ConflictError | None)
    log.warning("%s", message if is_safe else str(message).partition(":")[0])


@router.get("/health")
async def health() -> Json:
    """The process is alive."""
    return Json({"status": "ok"})


@router.get("/ready")
def ready(request: Request) -> Json:
    """The models have loaded and the store answers. Otherwise 503."""
    if request.app.state.loading.is_alive():
        raise RefusedError(503, "The models are still loading.")
    try:
        engine_of(request.app.state.memory).store.view(WORLD)
    except StoreError as error:  # It may name the database, and this route needs no token.
        log.error("%s", error)
        raise RefusedError(503, "The store does not answer.") from None
    return Json({"status": "ok"})


@router.get("/metrics", response_class=Response)
@reads("store")
def metrics(request: Request, memory: WholeMemory) -> Response:
    """In Prometheus's text format."""
    return Response(request.app.state.metrics.text(memory), media_type=CONTENT_TYPE_LATEST)
