"""The handle on one run: it reduces events, and drives effects."""

import inspect
import itertools
import reprlib
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from corecall.errors import ConflictError, InputError, NotFoundError
from corecall.handles.owner import Owner, stream_of
from corecall.handles.stream import Stream
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.runs import Effect, RunHead, RunSnapshot, RunStep, Value
from corecall.runs import log as run_log
from corecall.runs.codec import Models
from corecall.runs.log import SNAPSHOT_STEPS, RunLog, RunStatus

S = TypeVar("S", bound=BaseModel)


def list_runs(owner: Owner) -> list[RunStatus]:
    """The runs in the owner's scope, the most recently active last."""
    stream = _checked(owner)
    view, found = stream.view(), []
    for head in view.read(RunHead):
        if head.scope == stream.scope:
            with suppress(NotFoundError):  # It was erased since the list was read.
                found.append(RunLog.open(view, head.name, head.scope).status())
    return sorted(found, key=lambda run: run.updated_at)


class Run(Generic[S]):
    """A handle on the owner's run of this name. Making one reads and writes nothing.

    `reducer(state, event)` returns `(state, effects)` and must be pure. `handlers` gives each
    effect class a `handler(effect, key)` that does the work and returns an event or None.
    `initial` is the state of a new run. Any number of threads and processes may hold handles.
    """

    def __init__(
        self,
        owner: Owner,
        name: str,
        *,
        initial: S,
        reducer: Callable[[S, Any], tuple[S, Sequence[BaseModel]]],
        events: Sequence[type[BaseModel]],
        handlers: Mapping[type[BaseModel], Callable[[Any, str], BaseModel | None]],
    ) -> None:
        _check_definition(initial, reducer, events, handlers)
        self.name = values.name(name, "run's name")
        self._stream = _checked(owner)
        self._reducer, self._handlers = reducer, dict(handlers)
        self._states = Models([type(initial)], "state", "initial")
        self._events = Models(events, "event", "events")
        self._effects = Models(handlers, "effect", "handlers")
        self._initial = self._states.dump(initial)
        self._latest: RunSnapshot | None = None

    def start(self, event: BaseModel) -> bool:
        """Creates the run with its first event. False, and nothing is logged, if it exists."""
        id, value = run_log.run_id(self.name, self._stream.scope), self._events.dump(event)
        if self._stream.view().get(RunHead, id):
            return False
        token, now = values.new_id(), datetime.now(UTC)
        before = RunSnapshot(at=now, run=token, step=0, state=self._initial)
        step, after = self._next(before, value, None)
        with self._write() as draft:
            if is_new := not draft.get(RunHead, id):
                head = RunHead(id=id, at=now, scope=self._stream.scope, name=self.name, token=token)
                run_log.begin(draft, head, self._initial)
                run_log.append(draft, head, step, after)
        return is_new

    def send(self, event: BaseModel) -> S:
        """Logs an event and returns the new state. Its effects wait for `drive`."""
        after = self._record(self._open().head.token, self._events.dump(event), None)
        return self._states.load(after.state)

    def drive(self, *, limit: int | None = None) -> S:
        """Does effects in order until none is left, the run is paused or `limit` are done.

        An effect is done when its result is logged. Until then, be it for a crash or an exception
        in its handler, each `drive` tries it again with the same key. Raises `ConflictError` if
        another worker is driving, and `NotFoundError` if the run is erased meanwhile.
        """
        most = None if limit is None else values.whole(limit, "limit")
        self._stream.check_writable(alone=True)  # Before an effect whose result could not be kept.
        log, database, done = self._open(), self._stream.engine.store.database, 0
        token = log.head.token
        for attempt in itertools.count():
            with database.claim(values.derived_id(log.view.stream, token)) as mine:
                while mine and done != most and (effect := self._due(token)):
                    self._record(token, self._perform(effect), effect.key)
                    done += 1
            if not mine and not attempt:
                raise ConflictError(
                    f"Another worker is driving the run {self.name!r}, and will do its effects."
                )
            # A worker that sent an event just before the lock was released was turned away.
            if not mine or done == most or not self._due(token):
                break
        return self._states.load(self._position(self._open(token)).state)

    def pause(self) -> None:
        """No effect begins until `resume`. One under way finishes, and `send` still works."""
        self._set_paused(True)

    def resume(self) -> None:
        """Undoes `pause`, so that `drive` goes on."""
        self._set_paused(False)

    def state(self) -> S:
        """The state after the last logged step."""
        return self._states.load(self._position(self._open()).state)

    def replay(self, step: int) -> S:
        """The state after a step; 0 is the initial state. It runs no effect and writes nothing."""
        log = self._open()
        if values.whole(step, "step", least=0) > log.last.step:
            raise NotFoundError(
                f"The run {self.name!r} has no step {step}; the latest is {log.last.step}."
            )
        return self._states.load(self._advance(log, log.snapshot(step), step).state)

    def status(self) -> RunStatus:
        """Whether it is working, idle or paused, with its step and its pending effects."""
        return self._open().status()

    def forget(self) -> bool:
        """Erases the run and frees its name. False, with a warning, if its bytes remain for now."""
        with self._write() as draft:
            RunLog.open(draft.view, self.name, self._stream.scope).erase(draft)
        self._latest = None
        return self._stream.engine.after_erasure(draft.view.stream)

    def _write(self) -> AbstractContextManager[Draft]:
        self._stream.check_writable(alone=True)
        return self._stream.write()

    def _open(self, token: str | None = None) -> RunLog:
        return RunLog.open(self._stream.view(), self.name, self._stream.scope, token=token)

    def _set_paused(self, paused: bool) -> None:
        with self._write() as draft:
            head = RunLog.open(draft.view, self.name, self._stream.scope).head
            if head.paused != paused:
                changed = head.changed({"paused": paused, "at": draft.now()})
                draft.put(changed, "paused" if paused else "resumed")

    def _due(self, token: str) -> Effect | None:
        log = self._open(token)
        return None if log.head.paused else next(iter(self._position(log).pending), None)

    def _perform(self, effect: Effect) -> Value | None:
        described = self._effects.load(effect)
        try:
            result = self._handlers[type(described)](described, effect.key)
            return None if result is None else self._events.dump(result)
        except Exception as error:
            error.add_note(
                f"The effect {effect.type} of the run {self.name!r} is still pending. "
                f"drive() will try it again with the key {effect.key}."
            )
            raise

    def _record(self, token: str, event: Value | None, finishes: str | None) -> RunSnapshot:
        """Reduces outside the transaction, so that a slow reducer holds up no other writer."""
        while True:
            before = self._position(self._open(token))
            if finishes and all(effect.key != finishes for effect in before.pending):
                return before  # A server dropped this worker's lock, and another did the effect.
            step, after = self._next(before, event, finishes)
            with self._write() as draft:
                log = RunLog.open(draft.view, self.name, self._stream.scope, token=token)
                if log.last.step != before.step:
                    continue
                run_log.append(draft, log.head, step, after)
            self._latest = after
            return after

    def _next(
        self, before: RunSnapshot, event: Value | None, finishes: str | None
    ) -> tuple[RunStep, RunSnapshot]:
        number, state, effects = before.step + 1, before.state, []
        if event:
            reduced, wanted = self._reduce(self._states.load(state), event, number)
            state = self._states.dump(reduced)
            for value in map(self._effects.dump, wanted):
                effects.append(Effect(type=value.type, data=value.data, key=str(uuid.uuid4())))
        step = RunStep(
            at=before.at,
            run=before.run,
            step=number,
            event=event,
            finishes=finishes,
            effects=tuple(effects),
        )
        return step, _after(before, [step], state)

    def _position(self, log: RunLog) -> RunSnapshot:
        """Where the run is now, from what this handle last saw or else from a stored snapshot."""
        known, step = self._latest, log.last.step
        if not (known and known.run == log.head.token and 0 <= step - known.step < SNAPSHOT_STEPS):
            known = log.snapshot(step)
        latest = self._latest = self._advance(log, known, step)
        return latest

    def _advance(self, log: RunLog, start: RunSnapshot, through: int) -> RunSnapshot:
        """Takes effects from the log, not the reducer, so new code cannot change a pending one."""
        if not (steps := log.steps(after=start.step, through=through)):
            return start
        state = self._states.load(start.state)
        for step in steps:
            if step.event:
                state, _ = self._reduce(state, step.event, step.step)
        return _after(start, steps, self._states.dump(state))

    def _reduce(self, state: S, event: Value, step: int) -> tuple[S, Iterable[object]]:
        where = f"on {event.type}, at step {step} of the run {self.name!r}"
        loaded = self._events.load(event)
        try:
            result = self._reducer(state, loaded)
        except Exception as error:
            raise InputError(
                f"The reducer raised {error!r} {where}. Nothing was logged."
            ) from error
        match result:
            case (BaseModel(), [*effects]):
                return result[0], effects
        raise InputError(
            f"The reducer returned {reprlib.repr(result)} {where}. "
            "It must return the state and a list of effects, as in `return state, []`."
        )


def _after(before: RunSnapshot, steps: Sequence[RunStep], state: Value) -> RunSnapshot:
    pending = run_log.still_pending(before.pending, steps)
    return before.changed({"step": steps[-1].step, "state": state, "pending": pending})


def _checked(owner: Owner) -> Stream:
    if not isinstance(owner, Owner):
        shown = reprlib.repr(owner)
        raise InputError(f"A run's owner must be memory.user(id) or memory.world, not {shown}.")
    return stream_of(owner)


def _check_definition(initial: object, reducer: object, events: object, handlers: object) -> None:
    if not isinstance(initial, BaseModel):
        raise InputError(f"`initial` must be a pydantic instance, not {reprlib.repr(initial)}.")
    if not isinstance(events, Iterable):
        raise InputError(f"`events` must be a list of classes, not {reprlib.repr(events)}.")
    if not isinstance(handlers, Mapping):
        raise InputError("`handlers` must be a dict from each effect's class to its function.")
    for function in (reducer, *handlers.values()):
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InputError(
                f"The reducer and handlers must be plain functions, not {function!r}. "
                "A handler can call async code with asyncio.run()."
            )
