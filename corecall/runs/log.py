"""Reads and extends a run's log. Nothing here needs the caller's reducer or types."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from corecall.errors import NotFoundError
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.runs import Effect, RunHead, RunPart, RunSnapshot, RunStep, Value
from corecall.memory.view import View

SNAPSHOT_STEPS = 50  # Part of the format: a snapshot is found by its step's number.


@dataclass(frozen=True)
class RunStatus:
    """A run is "working" while it has effects to do, whether or not a worker is driving it."""

    name: str
    status: Literal["working", "idle", "paused"]
    step: int
    pending: tuple[Effect, ...]
    updated_at: datetime


def run_id(name: str, scope: str | None) -> str:
    return values.derived_id("run", scope, name)


def still_pending(pending: Iterable[Effect], steps: Iterable[RunStep]) -> tuple[Effect, ...]:
    """The effects that are left to do after the steps, oldest first."""
    left = {effect.key: effect for effect in pending}
    for step in steps:
        left.pop(step.finishes or "", None)
        left.update((effect.key, effect) for effect in step.effects)
    return tuple(left.values())


def begin(draft: Draft, head: RunHead, state: Value) -> None:
    draft.put(head, "started")
    _put(draft, head, RunSnapshot(at=head.at, run=head.token, step=0, state=state))


def append(draft: Draft, head: RunHead, step: RunStep, after: RunSnapshot) -> None:
    _put(draft, head, step)
    if step.step % SNAPSHOT_STEPS == 0:
        _put(draft, head, after)


@dataclass(frozen=True)
class RunLog:
    """One run as a view sees it. Reads raise `NotFoundError` once it has been erased."""

    view: View
    head: RunHead
    last: RunStep

    @classmethod
    def open(cls, view: View, name: str, scope: str | None, *, token: str | None = None) -> Self:
        """With a `token`, a later run of the same name does not stand in for an erased one."""
        head = view.get(RunHead, run_id(name, scope))
        if head and token in (None, head.token):
            for last in view.read(RunStep, parent=head.token, newest_first=True, limit=1):
                return cls(view, head, last)
        if token:
            raise _erased(name)
        raise NotFoundError(f"There is no run named {name!r}. It was never started, or was erased.")

    def snapshot(self, step: int) -> RunSnapshot:
        """The latest one at or before the step."""
        id = _part_id(RunSnapshot, self.head.token, step - step % SNAPSHOT_STEPS)
        if found := self.view.get(RunSnapshot, id):
            return found
        raise _erased(self.head.name)

    def steps(self, *, after: int, through: int) -> list[RunStep]:
        """Read back from the last of them, as one range of an index."""
        if through <= after:
            return []
        token, found = self.head.token, []
        if last := self.view.get(RunStep, _part_id(RunStep, token, through)):
            place, more = (last.at, last.version), through - after - 1
            earlier = self.view.read(
                RunStep, parent=token, before=place, newest_first=True, limit=more
            )
            found = [*reversed(earlier), last]
        if [step.step for step in found] != list(range(after + 1, through + 1)):
            raise _erased(self.head.name)
        return found

    def status(self) -> RunStatus:
        head, step = self.head, self.last.step
        snapshot = self.snapshot(step)
        pending = still_pending(snapshot.pending, self.steps(after=snapshot.step, through=step))
        return RunStatus(
            name=head.name,
            status="paused" if head.paused else "working" if pending else "idle",
            step=step,
            pending=pending,
            updated_at=max(head.at, self.last.at),
        )

    def erase(self, draft: Draft) -> None:
        draft.erase(self.head)
        for model in (RunStep, RunSnapshot):
            for part in self.view.walk(model, parent=self.head.token):
                draft.erase(part)


def _put(draft: Draft, head: RunHead, part: RunPart) -> None:
    id = _part_id(type(part), head.token, part.step)
    draft.put(part.changed({"id": id, "at": draft.now(), "scope": head.scope}))


def _part_id(model: type[RunPart], token: str, step: int) -> str:
    return values.derived_id(model.kind, token, step)


def _erased(name: str) -> NotFoundError:
    return NotFoundError(f"The run {name!r} was erased while it was in use. Nothing was stored.")
