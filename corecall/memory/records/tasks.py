"""A task and its parts. Each part is a record, so agents can change different parts at once."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import field_validator

from corecall.memory.records.base import CURRENT, ENDED, POSSIBLE, Record, Statement

TaskStatus = Literal["active", "done", "cancelled"]
SubtaskStatus = Literal["pending", "in_progress", "complete", "failed"]


class Task(Statement):
    """`at` is when it was added or, once it is no longer active, when it ended.

    `due` is a date, or a time if one was given.
    """

    kind = "task"

    title: str
    status: TaskStatus = "active"
    due: datetime | date | None = None

    @field_validator("due", mode="before")
    @classmethod
    def _keep_a_date(cls, due: object) -> object:
        """Pydantic would read a stored date as that day's midnight."""
        return date.fromisoformat(due) if isinstance(due, str) and "T" not in due else due

    @property
    def text(self) -> str:
        """The title, under the name that every other statement has for its words."""
        return self.title

    @property
    def parent(self) -> str:
        if self.status != "active":
            return ENDED
        return CURRENT if self.sure else POSSIBLE

    @property
    def searchable(self) -> str:
        indexed = self.origin == "captured" and self.status == "active"
        return self.in_context(self.title) if indexed else ""

    @property
    def speaker(self) -> str:
        return "task"


class TaskPart(Record):
    task: str
    text: str

    @property
    def parent(self) -> str:
        return self.task

    @property
    def searchable(self) -> str:
        return self.text

    @property
    def speaker(self) -> str:
        return f"task {self.kind}"

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.text}"


class Subtask(TaskPart):
    kind = "subtask"

    status: SubtaskStatus = "pending"

    @property
    def searchable(self) -> str:
        return f"{self.text} ({self.status.replace('_', ' ')})"


class Constraint(TaskPart):
    kind = "constraint"

    @property
    def searchable(self) -> str:
        return ""  # It is in every prompt for as long as it holds.


class Result(TaskPart):
    """`data` is the JSON value as it was given, and `text` the same as prose."""

    kind = "result"

    data: Any = None


class Failure(TaskPart):
    kind = "error"


class Plan(TaskPart):
    """One revision of a task's plan, with the reason for it."""

    kind = "plan"

    revision: int
    reason: str | None = None

    @property
    def searchable(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"Revision {self.revision}{reason}: {self.text}"

    @property
    def label(self) -> str:
        return f"plan:{self.task}"


TASK_PARTS: tuple[type[TaskPart], ...] = (Subtask, Constraint, Result, Failure, Plan)
