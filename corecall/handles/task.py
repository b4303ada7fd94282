"""A task across many steps: subtasks, constraints, a plan, results and errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar, get_args

from corecall.errors import InputError, NotFoundError
from corecall.handles.stream import Stream
from corecall.memory.changes import statements
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.tasks import (
    Constraint,
    Failure,
    Plan,
    Result,
    Subtask,
    SubtaskStatus,
    Task,
    TaskPart,
    TaskStatus,
    checked_due,
)
from corecall.memory.records.values import When

P = TypeVar("P", bound=TaskPart)


@dataclass(frozen=True)
class TaskState:
    """Each list is oldest first, so the last of `plans` is the current one."""

    id: str
    title: str
    status: TaskStatus
    subtasks: list[Subtask]
    constraints: list[Constraint]
    plans: list[Plan]
    results: list[Result]
    errors: list[Failure]
    due: datetime | date | None = None


class TaskHandle:
    """Each subtask and constraint is a key of its own, as are the plan and the task itself."""

    def __init__(self, stream: Stream, id: str) -> None:
        self._stream = stream
        self.id = id

    def __repr__(self) -> str:
        return f"<Task {self.id}>"

    def state(self) -> TaskState:
        """The task with all of its subtasks, constraints, plans, results and errors."""
        draft = self._stream.read()
        task = self._find(draft)
        return TaskState(
            id=task.id,
            title=task.title,
            status=task.status,
            subtasks=draft.read(Subtask, parent=task.id),
            constraints=draft.read(Constraint, parent=task.id),
            plans=draft.read(Plan, parent=task.id),
            results=draft.read(Result, parent=task.id),
            errors=draft.read(Failure, parent=task.id),
            due=task.due,
        )

    def update(
        self, *, title: str | None = None, status: TaskStatus | None = None, due: When | None = None
    ) -> None:
        """Renames it, sets when it is due, or makes it "active", "done" or "cancelled".

        An empty `due` takes its date away.
        """
        if title is None and status is None and due is None:
            raise InputError("Give the task a new title, a new status or a due date.")
        with self._stream.write() as draft:
            task = self._find(draft)
            if title is not None:
                task = statements.edited(task, values.text(title, "title"))
            if due is not None:
                task = task.changed({"due": None if due == "" else checked_due(due)})
            if status is not None:
                values.choice(status, "status", get_args(TaskStatus))
                task = statements.with_status(draft, task, status)
            draft.put(task, "changed" if task.status == "active" else "finished")

    def finish(self) -> None:
        """It leaves the prompt. Its results can still be recalled."""
        self.update(status="done")

    def subtask(self, title: str, status: SubtaskStatus = "pending") -> None:
        """Adds a subtask, or sets the status of the one with this title."""
        values.choice(status, "status", get_args(SubtaskStatus))
        with self._stream.write() as draft:
            subtask = self._part(draft, Subtask, title, key=title)
            known = draft.get(Subtask, subtask.id)
            draft.put(
                (known or subtask).changed({"status": status}), "changed" if known else "added"
            )

    def constrain(self, text: str) -> None:
        """The constraint is in every prompt, verbatim, until it is lifted. It pins the task."""
        with self._stream.write() as draft:
            constraint = self._part(draft, Constraint, text, key=text)
            if (task := self._find(draft)).origin == "captured":
                draft.put(statements.pinned(task), "pinned")
            draft.put(constraint)

    def lift(self, constraint: str) -> None:
        """Ends the constraint with this text. Raises `NotFoundError` if there is none."""
        with self._stream.write() as draft:
            id = self._part(draft, Constraint, constraint, key=constraint).id
            if not (held := draft.get(Constraint, id)):
                raise NotFoundError(f"Task {self.id} has no constraint {constraint!r}.")
            draft.remove(held, "lifted")

    def plan(self, steps: str | Sequence[str], *, reason: str | None = None) -> None:
        """Revises the plan. Earlier revisions are kept, and can be recalled."""
        if isinstance(steps, list | tuple):
            steps = "\n".join(f"{n}. {values.text(s, 'step')}" for n, s in enumerate(steps, 1))
        reason = None if reason is None else values.text(reason, "reason")
        with self._stream.write() as draft:
            task = self._find(draft)
            revision = 1 + max((p.revision for p in draft.read(Plan, parent=task.id)), default=0)
            plan = Plan(
                id=values.derived_id(Plan.kind, task.id, revision),
                at=draft.now(),
                scope=task.scope,
                task=task.id,
                text=values.text(steps, "plan"),
                revision=revision,
                reason=reason,
            )
            draft.put(plan, "revised")

    def result(self, value: object) -> None:
        """Adds any JSON value. It is kept as `.data`, and shown and searched as `.text`."""
        value = values.json_copy(value, "result")
        text = plain if (plain := values.as_prose(value)).strip() else values.dump(value)
        with self._stream.write() as draft:
            draft.put(self._part(draft, Result, text).changed({"data": value}))

    def error(self, text: str) -> None:
        """Records something that went wrong. The latest errors are in the prompt."""
        with self._stream.write() as draft:
            draft.put(self._part(draft, Failure, text))

    def _find(self, draft: Draft) -> Task:
        if not (task := draft.get(Task, self.id)):
            raise NotFoundError(f"There is no task {self.id!r}.")
        return task

    def _part(self, draft: Draft, model: type[P], text: str, *, key: str | None = None) -> P:
        task, text = self._find(draft), values.text(text, model.kind)
        id = values.new_id() if key is None else values.derived_id(model.kind, task.id, key)
        return model(id=id, at=draft.now(), scope=task.scope, task=task.id, text=text)
