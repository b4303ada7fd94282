"""Puts the routes behind the guards."""

import threading
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer

from corecall import Memory, ModelError
from corecall.handles.memory import engine_of
from corecall.server import api, monitoring
from corecall.server.access import Access
from corecall.server.guard import Guard
from corecall.server.metrics import Metrics
from corecall.server.proxy import Proxy
from corecall.server.reach import check_reach
from corecall.server.responses import answer_errors
from corecall.server.schemas import Failure
from corecall.server.writers import Writers

MAX_BODY = 16 * 1024 * 1024

_FAILURES: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure}, "5XX": {"model": Failure}}


def create_app(
    memory: Memory | Callable[[], Memory],
    *,
    access: Access | None = None,
    proxy: Proxy | None = None,
    max_body: int = MAX_BODY,
    routers: Sequence[APIRouter] = (api.router,),
    public: Collection[str] = (),
) -> FastAPI:
    """An ASGI app. Given a function, it opens the memory when it starts and closes it at the end.

    Every path needs the token, if there is one, but for /health, /ready and those in `public`.
    """
    access = access or Access()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if not isinstance(memory, Memory):
                app.state.memory = await run_in_threadpool(memory)
                stack.push_async_callback(run_in_threadpool, app.state.memory.close)
            app.state.loading = threading.Thread(target=_load, args=[app.state.memory], daemon=True)
            app.state.loading.start()
            yield

    app = FastAPI(
        title="Corecall",
        version="1",
        lifespan=lifespan,
        dependencies=[Depends(check_reach)],
        # Its own spans would hold the query string, which names the user.
        telemetry={"logs": False, "tracing": False, "metrics": False, "auto_configure": False},
        docs_url=None,  # These pages load their scripts from other sites.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.memory, app.state.access = memory, access
    app.state.metrics, app.state.writers = Metrics(), Writers()
    answer_errors(app)
    # The guard checks the token. This only tells the schema of it.
    documented = [Depends(HTTPBearer(auto_error=False))] if access.needs_token else []
    for router in [proxy.router(), *routers] if proxy else routers:  # The first matches soonest.
        app.include_router(router, dependencies=documented, responses=_FAILURES)
    app.include_router(monitoring.router)

    app.add_middleware(
        Guard, access=access, max_body=max_body, public=["/health", "/ready", *public]
    )
    if access.origins:  # Outside the guard, since a browser's preflight carries no token.
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
        )
    app.add_middleware(monitoring.Observer, metrics=app.state.metrics)
    return app


def _load(memory: Memory) -> None:
    """So that the first caller does not wait. A missing model is reported when it is needed."""
    with suppress(ModelError):
        engine_of(memory).count("Ready?")
        engine_of(memory).retriever.embedder.embed(["Ready?"], query=True)
