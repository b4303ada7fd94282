"""Has background work stand aside while a caller waits for a prompt or a search.

Python runs one thread at a time. A prompt lets go of the interpreter at each database call, and a
busy thread then keeps it for 5 ms, so a prompt beside one takes many times as long.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from corecall.process.lazy import Lazy

MOST_CREDIT = 1.0
"""The longest that background work stands aside at a stretch, in seconds."""


class _Callers:
    """Each second with no caller earns a second of credit, and each with one spends it.

    So however many prompts are asked for, background work has half of the time.
    """

    def __init__(self) -> None:
        self.gone = threading.Event()
        self.gone.set()
        self._lock = threading.Lock()
        self._count, self._credit, self._at = 0, MOST_CREDIT, time.monotonic()

    def change(self, by: int) -> float:
        """Counts callers in or out, and returns the credit."""
        with self._lock:
            now = time.monotonic()
            earned = self._at - now if self._count else now - self._at
            self._credit, self._at = min(max(self._credit + earned, 0), MOST_CREDIT), now
            self._count += by
            (self.gone.clear if self._count else self.gone.set)()
            return self._credit


_callers = Lazy(_Callers)
_is_caller = ContextVar("is_caller", default=False)


@contextmanager
def urgent() -> Iterator[None]:
    """Marks work that a caller is waiting for."""
    callers, before = _callers.get(), _is_caller.set(True)
    callers.change(+1)
    try:
        yield
    finally:
        callers.change(-1)
        _is_caller.reset(before)


def give_way() -> None:
    """Waits for urgent work to end. Call it between small steps, holding no lock that it needs."""
    callers = _callers.get()
    if not (callers.gone.is_set() or _is_caller.get()):
        callers.gone.wait(callers.change(0))
