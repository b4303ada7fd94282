"""Runs an app in one process or several, until a signal stops it."""

import os
import signal
import socket
import tempfile
import warnings
from collections.abc import Callable
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from corecall.errors import CorecallError, InputError
from corecall.server.access import Access
from corecall.server.metrics import SHARED_METRICS
from corecall.server.monitoring import log_warning

GRACE = 60


def listen(host: str, port: int, access: Access) -> tuple[socket.socket, str]:
    """A listening socket and its URL. Port 0 takes a free one. Only loopback needs no token."""
    access.check_listening(host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Unless the protocol is named, asyncio leaves Nagle's 40 ms delay on each connection.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(2048)
    except (OSError, TypeError) as error:
        listener.close()
        raise InputError(f"Cannot listen on {host} port {port}: {error}.") from None
    name = f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def run(
    make_app: Callable[[], FastAPI],
    listener: socket.socket,
    *,
    workers: int = 1,
    grace: int = GRACE,
    log_level: str = "INFO",
) -> None:
    """On SIGTERM or Ctrl-C, gives the requests in hand `grace` seconds to finish, then returns.

    With several workers, `make_app` must be picklable. One that dies is replaced.
    """
    config = uvicorn.Config(
        partial(_in_worker, make_app),
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        access_log=False,  # It would show query strings, which name users.
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=grace,
        timeout_keep_alive=75,  # Longer than clients keep one, or they meet it as it closes.
        timeout_worker_healthcheck=60,
        log_config=_logging(log_level),
    )
    if workers > 1:
        with tempfile.TemporaryDirectory(prefix="corecall-metrics-") as folder:
            os.environ[SHARED_METRICS] = folder
            supervisor = Multiprocess(config, sockets=[listener])
            supervisor.run()
        failed = any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes)
    else:
        server = uvicorn.Server(config)
        for stop in (signal.SIGTERM, signal.SIGINT):
            # uvicorn raises the signal again when it is done, but a clean stop is a success.
            signal.signal(stop, lambda number, frame: setattr(server, "should_exit", True))
        server.run([listener])
        failed = not server.started
    if failed:
        raise CorecallError("The server could not start. The log above says why.")


def _in_worker(make_app: Callable[[], FastAPI]) -> FastAPI:
    warnings.showwarning = lambda message, *_: log_warning(message)
    return make_app()


def _logging(level: str) -> dict[str, object]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "loggers": {
            name: {"handlers": ["stderr"], "level": level, "propagate": False}
            for name in ("corecall", "uvicorn")
        },
    }
