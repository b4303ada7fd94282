"""Stops waiting for work that may hang, such as a download or a caller's function.

No socket timeout covers a name lookup or a host that trickles, so the work runs on a thread.
"""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start(work: Callable[[], T], *, name: str) -> Future[T]:
    """Begins the work. Wait for it with `.result(seconds)`, which raises `TimeoutError`.

    Work that is given up on goes on, but on a daemon thread, so the process can still end.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - It is raised in the thread that waits.
            outcome.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[run], name=f"corecall-{name}", daemon=True).start()
    return outcome
