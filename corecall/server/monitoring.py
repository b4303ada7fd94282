"""Health, readiness, metrics and the log. None holds a key, a user's id or anything they said."""

import os
import sys
import time
import traceback

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram
from prometheus_client.exposition import generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corecall.errors import ConflictError, StoreError
from corecall.handles.memory import engine_of
from corecall.memory.store import WORLD
from corecall.server.callers import WholeMemory
from corecall.server.responses import Json, RefusedError, failure, log

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"
CLIENT_LEFT = 499
_METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

router = APIRouter(tags=["monitoring"])


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter(
            "corecall_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "corecall_request_seconds",
            "Time to the end of the response.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.memory_failures = Counter(
            "corecall_memory_failures",
            "Proxied calls that went on without memory, or whose reply was not stored.",
            registry=registry,
        )

    def text(self) -> bytes:
        """The sum over all workers, whichever of them is asked."""
        if SHARED_METRICS not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


class Observer:
    """Counts and logs each request by its route's pattern, and is the last stop for any error."""

    def __init__(self, app: ASGIApp, *, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0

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
        finally:
            self._record(scope, status or CLIENT_LEFT, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route = getattr(scope.get("route"), "path", "-")
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)
        log.info("%s %s %d %.0f ms", method, route, status, seconds * 1000)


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
def metrics(request: Request, _: WholeMemory) -> Response:
    """In Prometheus's text format."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)
