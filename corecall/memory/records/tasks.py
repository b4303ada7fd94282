"""A task and its parts. Each part is a record, so agents can change different parts at once."""

from datetime import date, datetime, time, timedelta
from typing import Any, Literal

from pydantic import field_validator

from corecall.memory.records import values
from corecall.memory.records.base import CURRENT, ENDED, POSSIBLE, Record, Statement
from corecall.memory.records.values import When

TaskStatus = Literal["active", "done", "cancelled"]
SubtaskStatus = Literal["pending", "in_progress", "complete", "failed"]

_DATE_LENGTH = len("2026-03-14")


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

    def time_left(self, now: datetime) -> timedelta | None:
        """Below zero once it is overdue. A date lasts to its end, in the time zone of `now`."""
        if isinstance(self.due, datetime):
            return values.moment(self.due) - now
        return datetime.combine(self.due, time.max, now.tzinfo) - now if self.due else None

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


def checked_due(due: When | None) -> datetime | date | None:
    """A date stays a date, since a task that is due on a day is not late until the day is over."""
    if due is None:
        return None
    at = values.moment(due)
    whole_day = len(due) <= _DATE_LENGTH if isinstance(due, str) else not isinstance(due, datetime)
    return at.date() if whole_day else at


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
    """A step of a task. Its `text` is its title, which is unique within the task."""

    kind = "subtask"

    status: SubtaskStatus = "pending"

    @property
    def searchable(self) -> str:
        return f"{self.text} ({self.status.replace('_', ' ')})"


class Constraint(TaskPart):
    """A rule of a task. It is in every prompt until it is lifted or the task ends."""

    kind = "constraint"

    @property
    def searchable(self) -> str:
        return ""  # It is in every prompt for as long as it holds.


class Result(TaskPart):
    """`data` is the JSON value as it was given, and `text` the same as prose."""

    kind = "result"

    data: Any = None


class Failure(TaskPart):
    """An error that was met while working on a task."""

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
