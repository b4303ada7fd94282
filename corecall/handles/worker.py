"""Runs the work that follows a write: embedding, capture by a model, and summaries."""

import atexit
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import cache

from corecall.errors import CorecallError, CorecallWarning
from corecall.memory.store import StaleError, Store
from corecall.memory.view import View
from corecall.process.forks import Part, on_fork
from corecall.process.priority import give_way
from corecall.process.tracing import traced

Job = Callable[[View, int], int]
"""Does one bounded batch after a version, and returns the version reached. It may run twice."""

_LULL_SECONDS = 0.05
_GATHER_SECONDS = 1
_GATHER_EVENTS = 200
_CHORE_SECONDS = 2
_SEARCH_SECONDS = 5
_SEARCH_SECONDS_AT_MOST = 120  # A search can also be slow because the store was out of reach.
_PATIENCE_SECONDS = 10
# How long to wait for another process that has claimed a stream and makes no progress on it.
_STALL_SECONDS = 3
_FLUSH_STALL_SECONDS = 120
_ROUNDS = 3
_INLINE_BACKLOG = 1000
_STALLED = (
    "Another process has held a user's background work for {} seconds with no progress. It may be "
    "stopped or slow. The writes are stored, and the work goes on when that process does, or ends."
)

_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()
_held_for_fork = threading.local()


class _Outcome(Enum):
    MORE = auto()
    CLAIMED = auto()  # By another worker, which may yet die.
    REACHED = auto()  # The goal, though the stream has grown since.
    DONE = auto()  # Or stalled, as when there is no model.


class Worker:
    """Takes streams in turn, a batch at a time, so one user's import cannot hold up the others.

    Each job's position is in the store. What a dead process left undone, any other finds.
    The `follower` is woken when a stream has grown during a batch, since jobs write too.
    """

    def __init__(
        self,
        store: Store,
        jobs: Mapping[str, Job],
        *,
        chores: Callable[[], None] = lambda: None,
        follower: "Worker | None" = None,
    ) -> None:
        self._store, self._jobs, self._chores, self._follower = store, jobs, chores, follower
        self.closed = False
        self._warned: set[str] = set()
        self.reset()
        _workers.add(self)
        _watch_forks()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._stop = threading.Event()
        self.stepping = threading.RLock()
        self._queue: dict[int, None] = {}
        self._written: set[int] = set()
        self._gathered = 0
        self._thread: threading.Thread | None = None

    def wake(self, stream: int | None = None, events: int = 1) -> None:
        """Starts the thread if this process has none, and queues a stream that was written."""
        with self._changed:
            if stream is not None:
                self._queue[stream] = None
                self._written.add(stream)
                self._gathered += events
                self._changed.notify()
            if self._thread is None and not self.closed:
                self._thread = threading.Thread(target=self._run, name="corecall", daemon=True)
                self._thread.start()

    def finish(self, streams: Iterable[int] | None = None, *, patient: bool = True) -> None:
        """Does what is pending, here and now. A failure is raised once the rest is done."""
        patience = _FLUSH_STALL_SECONDS if patient else _STALL_SECONDS
        pending = list(self._store.behind(list(self._jobs)) if streams is None else streams)
        failures: list[Exception] = []
        for stream in pending:
            # Jobs write too, so it takes a few rounds. A busy writer cannot hold the caller longer.
            for _ in range(_ROUNDS):
                if self._reach(stream, failures.append, patience) is not _Outcome.REACHED:
                    break
        if failures and isinstance(failures[0], CorecallError):
            raise failures[0]
        if failures:
            raise CorecallError(f"Background work failed: {failures[0]!r}") from failures[0]

    def follow(self, stream: int, before: int) -> None:
        """`finish`, for a write on version `before` that has succeeded whatever happens here.

        Behind a long backlog it does one batch, or a single write could wait for a whole import.
        """

        def work() -> None:
            positions = self._store.positions(stream)
            if before - min(positions.get(job, 0) for job in self._jobs) > _INLINE_BACKLOG:
                self._step(stream, self._warn)
            else:
                self.finish([stream], patient=False)

        self._guarded(work)

    def close(self, *, wait: bool) -> None:
        """With `wait`, first finishes the streams that this process wrote."""
        with self._changed:
            was_closed, self.closed = self.closed, True
            self._stop.set()
            self._changed.notify()
        if self._thread:
            self._thread.join(None if wait else _PATIENCE_SECONDS)
        if wait and not was_closed:
            self._guarded(lambda: self.finish(self._written, patient=False))

    def _reach(self, stream: int, failed: Callable[[Exception], None], patience: float) -> _Outcome:
        """Works up to the stream's present version, or waits for the process that is doing so."""
        goal, seen, since = self._store.view(stream).version, None, 0.0
        while (outcome := self._step(stream, failed, goal)) in (_Outcome.MORE, _Outcome.CLAIMED):
            if outcome is _Outcome.MORE:
                continue
            if (positions := self._store.positions(stream)) != seen:
                seen, since = positions, time.monotonic()
            elif time.monotonic() - since > patience:
                failed(CorecallError(_STALLED.format(patience)))
                break
            time.sleep(0.02)
        return outcome

    def _run(self) -> None:
        chores_at = search_at = 0.0
        outcomes: list[_Outcome] = []
        while not self._stop.is_set():
            if (now := time.monotonic()) >= chores_at:
                with self.stepping:
                    self._guarded(self._chores)
                chores_at = now + _CHORE_SECONDS
            if now >= search_at:
                self._guarded(self._find_work)
                pause = max(_SEARCH_SECONDS, 100 * (time.monotonic() - now))
                search_at = time.monotonic() + min(pause, _SEARCH_SECONDS_AT_MOST)
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._stop.is_set(), _CHORE_SECONDS)
            if _Outcome.MORE not in outcomes:
                self._await_lull()
            with self._changed:
                turn, self._queue, self._gathered = self._queue, {}, 0
            outcomes = [self._take_turn(stream) for stream in turn if not self._stop.is_set()]

    def _await_lull(self) -> None:
        """Writes come in bursts. One batch after them costs less, and leaves the caller the CPU."""
        deadline = time.monotonic() + _GATHER_SECONDS
        while time.monotonic() < deadline:
            before = self._gathered
            stopped = self._stop.wait(_LULL_SECONDS)
            if stopped or self._gathered == before or self._gathered >= _GATHER_EVENTS:
                return

    def _take_turn(self, stream: int) -> _Outcome:
        try:
            outcome = self._step(stream, self._warn, self._store.view(stream).version)
        except Exception as error:  # noqa: BLE001 - The thread must outlive a store that is down.
            self._warn(error)
            return _Outcome.DONE
        with self._changed:
            if outcome is not _Outcome.DONE:
                self._queue[stream] = None
            elif stream not in self._queue:
                self._written.discard(stream)
        return outcome

    def _find_work(self) -> None:
        behind = self._store.behind(list(self._jobs))
        with self._changed:
            self._queue |= dict.fromkeys(behind)

    def _step(self, stream: int, failed: Callable[[Exception], None], goal: int = 0) -> _Outcome:
        lock = f"{next(iter(self._jobs))}-{stream}"
        with self.stepping, self._store.database.claim(lock) as claimed:
            if not claimed:
                return _Outcome.CLAIMED
            view, reached = self._store.view(stream), None
            with suppress(StaleError):
                reached = self._run_jobs(view, failed)
        latest = self._store.view(stream).version
        if self._follower and latest > view.version:
            self._follower.wake(stream)
        if reached is None:
            return _Outcome.MORE
        if (slowest := min(reached.values(), default=latest)) >= latest:
            return _Outcome.DONE
        return _Outcome.REACHED if 0 < goal <= slowest else _Outcome.MORE

    def _run_jobs(self, view: View, failed: Callable[[Exception], None]) -> dict[str, int]:
        """One batch of each, and where those that can go on have got to."""
        positions = dict.fromkeys(self._jobs, 0) | self._store.positions(view.stream)
        reached = {}
        for name, job in self._jobs.items():
            after = positions[name]
            try:
                position = _traced(name, job, view, after) if after < view.version else after
            except StaleError:
                raise
            except Exception as error:  # noqa: BLE001 - One job's failure must not stop the others.
                failed(error)
                continue
            if position > after or position >= view.version:
                reached[name] = position
        if moved := {name: at for name, at in reached.items() if at > positions[name]}:
            self._store.advance(view, moved)
        return reached

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:  # noqa: BLE001 - Pending work is tried again later.
            self._warn(error)

    def _warn(self, error: Exception) -> None:
        if (cause := type(error).__name__) not in self._warned:
            self._warned.add(cause)
            message = f"Background work failed and will be tried again. {cause}: {error}"
            warnings.warn(message, CorecallWarning, stacklevel=1)


def _traced(name: str, job: Job, view: View, after: int) -> int:
    give_way()
    with traced("background", job=name, behind=view.version - after):
        return job(view, after)


def _before_fork() -> None:
    """Waits for batches in flight, whose locks and half-done imports the child would inherit."""
    locks = [worker.stepping for worker in _workers]
    _held_for_fork.locks = [lock for lock in locks if lock.acquire(timeout=_PATIENCE_SECONDS)]


def _in_parent() -> None:
    for lock in _held_for_fork.locks:
        lock.release()


def _in_child() -> None:
    for worker in _workers:
        worker.reset()


@atexit.register
def _stop_all() -> None:
    """A thread that is inside a model when Python exits would crash the process."""
    for worker in list(_workers):
        worker.close(wait=False)
        worker.stepping.acquire(timeout=_PATIENCE_SECONDS)  # For a `close` on another thread.


@cache
def _watch_forks() -> None:
    """Not at import: by now more libraries are loaded, and this must run before their hooks."""
    on_fork(Part.BACKGROUND_WORK, before=_before_fork, in_parent=_in_parent, in_child=_in_child)
