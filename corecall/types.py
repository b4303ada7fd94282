"""What calls return, for type annotations. Their constructors are not public."""

from corecall.compaction import CompactionReport
from corecall.hits import Hit
from corecall.memory.events import Event
from corecall.memory.records import Item, Knowledge, Message, Note, Record
from corecall.memory.state import State
from corecall.memory.tasks import Constraint, Failure, Plan, Result, Subtask, Task
from corecall.owner import Difference
from corecall.prompt.receipt import Entry, Receipt
from corecall.session import Session
from corecall.task import TaskHandle, TaskState
from corecall.user import SessionInfo

__all__ = [
    "CompactionReport",
    "Constraint",
    "Difference",
    "Entry",
    "Event",
    "Failure",
    "Hit",
    "Item",
    "Knowledge",
    "Message",
    "Note",
    "Plan",
    "Receipt",
    "Record",
    "Result",
    "Session",
    "SessionInfo",
    "State",
    "Subtask",
    "Task",
    "TaskHandle",
    "TaskState",
]
