"""The same API for asyncio. Each call runs its blocking twin on a thread.

A call that is cancelled still runs to its end, so a write is either whole or absent.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Sequence
from contextlib import asynccontextmanager
from functools import wraps
from types import TracebackType
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Self, TypeVar, overload

from pydantic import BaseModel

from corecall import runs, transfer
from corecall.errors import InputError
from corecall.handles.erasing import Loss
from corecall.handles.memory import Memory
from corecall.handles.owner import Owner
from corecall.handles.session import Session
from corecall.handles.task import TaskHandle
from corecall.handles.turn import Turn
from corecall.handles.user import User
from corecall.handles.world import World
from corecall.memory.changes.conversation import Sent
from corecall.memory.records.values import When
from corecall.prompt.prompt import Context
from corecall.runs import Run, RunStatus

__all__ = [
    "AsyncMemory",
    "AsyncRun",
    "AsyncSession",
    "AsyncTask",
    "AsyncTurn",
    "AsyncUser",
    "AsyncWorld",
    "export_user",
    "import_file",
    "list_runs",
]

P = ParamSpec("P")
B = TypeVar("B")
R = TypeVar("R")
H = TypeVar("H", bound=Owner)
S = TypeVar("S", bound=BaseModel)
C = TypeVar("C", bound="_Block")


class _Twin(Generic[B]):
    """`blocking` is the handle that does the work, for code that is not async."""

    def __init__(self, blocking: B) -> None:
        self.blocking = blocking

    def __repr__(self) -> str:
        return f"<async {self.blocking!r}>"


class _Block:
    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        pass


class _Opening(Generic[C]):
    """Await it, or use it in `async with`."""

    def __init__(self, open_: Callable[[], C]) -> None:
        self._open = open_

    def __await__(self) -> Generator[Any, None, C]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> C:
        self._opened = await asyncio.to_thread(self._open)
        return self._opened

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._opened.__aexit__(kind, error, traceback)


def _threaded(
    method: Callable[Concatenate[B, P], R],
) -> Callable[Concatenate[_Twin[Any], P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Twin[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.blocking, *args, **kwargs)

    return call


def _opens_memory(make: Callable[P, Memory]) -> "Callable[P, _Opening[AsyncMemory]]":
    @wraps(make, updated=())
    def open_(*args: P.args, **kwargs: P.kwargs) -> "_Opening[AsyncMemory]":
        return _Opening(lambda: AsyncMemory(make(*args, **kwargs)))

    return open_


def _opens_turn(
    method: Callable[Concatenate[User, P], Turn],
) -> "Callable[Concatenate[_Twin[User], P], _Opening[AsyncTurn]]":
    @wraps(method)
    def turn(self: _Twin[User], /, *args: P.args, **kwargs: P.kwargs) -> "_Opening[AsyncTurn]":
        return _Opening(lambda: AsyncTurn(method(self.blocking, *args, **kwargs)))

    return turn


class AsyncTurn(_Twin[Turn], _Block):
    """`add` also prepares the next prompt, so reading it never waits."""

    @property
    def context(self) -> Context:
        return self.blocking.context

    @property
    def messages(self) -> list[Any]:
        return self.blocking.messages

    async def add(
        self, messages: Sent | Sequence[Sent], *, ids: Sequence[str] | None = None
    ) -> list[str]:
        """Commits a completed step: the model's reply, or the results of its calls."""

        def add() -> list[str]:
            added = self.blocking.add(messages, ids=ids)
            _ = self.blocking.context  # Built here, so that reading it later does not block.
            return added

        return await asyncio.to_thread(add)


class AsyncTask(_Twin[TaskHandle]):
    state = _threaded(TaskHandle.state)
    update = _threaded(TaskHandle.update)
    finish = _threaded(TaskHandle.finish)
    subtask = _threaded(TaskHandle.subtask)
    constrain = _threaded(TaskHandle.constrain)
    lift = _threaded(TaskHandle.lift)
    plan = _threaded(TaskHandle.plan)
    result = _threaded(TaskHandle.result)
    error = _threaded(TaskHandle.error)

    @property
    def id(self) -> str:
        return self.blocking.id


class AsyncSession(_Twin[Session]):
    set = _threaded(Session.set)
    note = _threaded(Session.note)
    cache = _threaded(Session.cache)
    get = _threaded(Session.get)
    remove = _threaded(Session.remove)
    entries = _threaded(Session.entries)
    end = _threaded(Session.end)

    @overload
    async def forget(self, *, dry_run: Literal[False] = False) -> bool: ...
    @overload
    async def forget(self, *, dry_run: Literal[True]) -> list[Loss]: ...
    async def forget(self, *, dry_run: bool = False) -> bool | list[Loss]:
        """Erases for good. A `dry_run` erases nothing, and returns all that would go."""
        forget: Callable[..., bool | list[Loss]] = self.blocking.forget
        return await asyncio.to_thread(forget, dry_run=dry_run)

    @property
    def name(self) -> str:
        return self.blocking.name


class AsyncRun(_Twin[Run[S]]):
    """Wraps a `Run`. Its reducer and handlers stay plain functions, and run on the thread."""

    start = _threaded(Run.start)
    pause = _threaded(Run.pause)
    resume = _threaded(Run.resume)
    status = _threaded(Run.status)
    forget = _threaded(Run.forget)

    # Written out, since `_threaded` would lose the type of the state.
    async def send(self, event: BaseModel) -> S:
        return await asyncio.to_thread(self.blocking.send, event)

    async def drive(self, *, limit: int | None = None) -> S:
        return await asyncio.to_thread(self.blocking.drive, limit=limit)

    async def state(self) -> S:
        return await asyncio.to_thread(self.blocking.state)

    async def replay(self, step: int) -> S:
        return await asyncio.to_thread(self.blocking.replay, step)


class _AsyncOwner(_Twin[H]):
    log = _threaded(Owner.log)
    diff = _threaded(Owner.diff)
    revisions = _threaded(Owner.revisions)

    async def version(self) -> int:
        """The number of the latest event, or 0 before the first."""
        return await asyncio.to_thread(lambda: self.blocking.version)

    def in_scope(self, scope: str | None) -> Self:
        return type(self)(self.blocking.in_scope(scope))

    async def as_of(self, point: int | When) -> Self:
        return type(self)(await asyncio.to_thread(self.blocking.as_of, point))

    @asynccontextmanager
    async def batch(self, version: int, *, agent: str) -> AsyncIterator[Self]:
        """A handle whose changes are committed together when the block ends."""
        batch = self.blocking.batch(version, agent=agent)
        handle = await asyncio.to_thread(batch.__enter__)
        try:
            yield type(self)(handle)
        except BaseException as error:
            batch.__exit__(type(error), error, error.__traceback__)  # It only drops the draft.
            raise
        await asyncio.to_thread(batch.__exit__, None, None, None)


class AsyncWorld(_AsyncOwner[World]):
    set = _threaded(World.set)
    add_folder = _threaded(World.add_folder)
    get = _threaded(World.get)
    entries = _threaded(World.entries)
    search = _threaded(World.search)
    remove = _threaded(World.remove)
    forget = _threaded(World.forget)


class AsyncUser(_AsyncOwner[User]):
    add = _threaded(User.add)
    sync = _threaded(User.sync)
    context = _threaded(User.context)
    turn = _opens_turn(User.turn)
    search = _threaded(User.search)
    history = _threaded(User.history)
    sessions = _threaded(User.sessions)
    summarize = _threaded(User.summarize)
    erase = _threaded(User.erase)
    state = _threaded(User.state)
    prefer = _threaded(User.prefer)
    correct = _threaded(User.correct)
    edit = _threaded(User.edit)
    pin = _threaded(User.pin)
    remove = _threaded(User.remove)
    tasks = _threaded(User.tasks)
    recapture = _threaded(User.recapture)
    unpin = _threaded(User.unpin)
    confirm = _threaded(User.confirm)
    possible = _threaded(User.possible)
    thread = _threaded(User.thread)
    withheld = _threaded(User.withheld)
    restore = _threaded(User.restore)

    @property
    def id(self) -> str:
        return self.blocking.id

    def session(self, name: str | None = None) -> AsyncSession:
        return AsyncSession(self.blocking.session(name))

    @overload
    async def forget(self, *ids: str, dry_run: Literal[False] = False) -> bool: ...
    @overload
    async def forget(self, *ids: str, dry_run: Literal[True]) -> list[Loss]: ...
    async def forget(self, *ids: str, dry_run: bool = False) -> bool | list[Loss]:
        """Erases for good. A `dry_run` erases nothing, and returns all that would go."""
        forget: Callable[..., bool | list[Loss]] = self.blocking.forget
        return await asyncio.to_thread(forget, *ids, dry_run=dry_run)

    async def add_task(self, title: str, *, due: When | None = None) -> AsyncTask:
        return AsyncTask(await asyncio.to_thread(self.blocking.add_task, title, due=due))

    async def task(self, id: str) -> AsyncTask:
        return AsyncTask(await asyncio.to_thread(self.blocking.task, id))


class AsyncMemory(_Twin[Memory], _Block):
    """`AsyncMemory.open(...)` takes the arguments of `Memory`. `AsyncMemory(memory)` wraps one."""

    open = staticmethod(_opens_memory(Memory))
    users = _threaded(Memory.users)
    flush = _threaded(Memory.flush)
    compact = _threaded(Memory.compact)
    verify = _threaded(Memory.verify)
    backup = _threaded(Memory.backup)
    close = _threaded(Memory.close)

    def __init__(self, blocking: Memory) -> None:
        if not isinstance(blocking, Memory):
            raise InputError("AsyncMemory wraps a Memory. To open a store, use AsyncMemory.open.")
        super().__init__(blocking)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await asyncio.to_thread(self.blocking.__exit__, kind, error, traceback)

    def user(self, id: str, *, scope: str | None = None) -> AsyncUser:
        return AsyncUser(self.blocking.user(id, scope=scope))

    @property
    def world(self) -> AsyncWorld:
        return AsyncWorld(self.blocking.world)


import_file = _threaded(transfer.import_file)
export_user = _threaded(transfer.export_user)


async def list_runs(owner: AsyncUser | AsyncWorld) -> list[RunStatus]:
    """The runs in the owner's scope, the most recently active last."""
    return await asyncio.to_thread(runs.list_runs, owner.blocking)
