"""The timed loop, an add and then a question, for Corecall and for a peer.

Each loop lives in a process of its own, so that its peak memory is its own.
"""

import gc
import multiprocessing
import random
import resource
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path

from benchmarks import peers, talk
from corecall import Memory

BUDGET = 2000
PEER_HITS = 40  # About as many of these messages as fit in the budget.
PEERS = {"mem0": peers.Mem0, "mempalace": peers.MemPalaceByTurn, "chroma": peers.Chroma}


def timed(work: Callable[..., object], *arguments: object) -> float:
    """In milliseconds."""
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


class Loop:
    """Every loop gets the same messages and questions, and none of them twice."""

    def __init__(self) -> None:
        self._messages, self._chance = talk.fresh("loop"), random.Random("questions")

    def add(self, message: dict[str, str]) -> None:
        raise NotImplementedError

    def ask(self, question: str) -> None:
        raise NotImplementedError

    def question(self) -> str:
        return talk.text("question", self._chance)

    def rounds(self, number: int) -> list[tuple[float, float]]:
        return [
            (timed(self.add, message), timed(self.ask, self.question()))
            for message in islice(self._messages, number)
        ]

    def peak_megabytes(self) -> float:
        if sys.platform == "linux":  # Its ru_maxrss starts from the parent's.
            return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 976.6
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


class PeerLoop(Loop):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._peer = PEERS[name]()
        history = islice(talk.pooled(talk.USER), talk.STORES["600"].messages)
        self._peer.add([f"{m['role']}: {m['content']}" for m in history], talk.START)
        self.ask(self.question())

    def add(self, message: dict[str, str]) -> None:
        self._peer.add([f"{message['role']}: {message['content']}"], datetime.now(UTC))

    def ask(self, question: str) -> None:
        assert self._peer.search(question, PEER_HITS), "The peer found nothing."


class CorecallLoop(Loop):
    """With every setting at its default, on a copy of a store."""

    def __init__(self, store: Path, scratch: Path) -> None:
        super().__init__()
        self._memory = Memory(shutil.copy(store, scratch))
        self._user = self._memory.user(talk.USER)
        self._budget = BUDGET
        self._one_session = talk.STORES[store.stem].session > talk.SESSION
        self._added, self._session = count(), "s0" if self._one_session else "today-0"
        # The models load for another user, so that the first call shows only the cold cache.
        other = self._memory.user("warm-up")
        other.add(list(islice(talk.fresh("warm-up"), talk.SESSION)), session="earlier")
        self._memory.flush()
        other.context("What about the roof?")
        self._first = timed(self.ask, self.question())

    def add(self, message: dict[str, str]) -> None:
        if not self._one_session:
            self._session = f"today-{next(self._added) // talk.SESSION}"
        self._user.add([message], session=self._session)

    def ask(self, question: str) -> None:
        context = self._user.context(question, budget=self._budget, session=self._session)
        assert context.receipt.tokens["recall"], "Nothing was recalled."

    def rounds(self, number: int) -> list[tuple[float, float]]:
        times = super().rounds(number)
        self._memory.flush()  # Leftover work would run during another system's turn.
        return times

    def first_call(self) -> float:
        return self._first

    def follow_up_work(self, number: int) -> list[float]:
        """From the return of `add` until its embedding, capture and summaries are done."""
        times = []
        for message in islice(self._messages, number):
            self.add(message)
            times.append(timed(self._memory.flush))
        return times

    def with_budget(self, budget: int, number: int) -> list[float]:
        self._budget = budget
        return [ask for _, ask in self.rounds(number)]


class Remote:
    """A loop in another process."""

    def __init__(self, kind: type[Loop], *arguments: object) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pool.submit(_open, kind, *arguments).result()

    def call(self, method: Callable[..., object], *arguments: object):
        return self._pool.submit(_call, method.__name__, *arguments).result()

    def close(self) -> None:
        self._pool.submit(_close).result()
        self._pool.shutdown()


_opened: list[Loop] = []


def _open(kind: type[Loop], *arguments: object) -> None:
    _opened.append(kind(*arguments))


def _call(method: str, *arguments: object) -> object:
    return getattr(_opened[0], method)(*arguments)


def _close() -> None:
    _opened.clear()  # A pool's process skips exit handlers, which would leave a peer's folder.
    gc.collect()
