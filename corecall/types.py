"""What calls return, for type annotations. Their constructors are not public."""

from corecall.capture.recapture import RecaptureReport
from corecall.handles.compaction import CompactionReport
from corecall.handles.erasing import Loss
from corecall.handles.folders import FolderReport
from corecall.handles.owner import Difference
from corecall.handles.session import Session
from corecall.handles.task import TaskHandle, TaskState
from corecall.handles.user import SessionInfo
from corecall.memory.changes.statements import State
from corecall.memory.changes.withholding import Withheld
from corecall.memory.records.base import Item, Knowledge, Message, Note, Outdated, Record
from corecall.memory.records.events import Event
from corecall.memory.records.tasks import Constraint, Failure, Plan, Result, Subtask, Task
from corecall.prompt.receipt import Entry, Receipt
from corecall.retrieval.hits import Hit

__all__ = [
    "CompactionReport",
    "Constraint",
    "Difference",
    "Entry",
    "Event",
    "Failure",
    "FolderReport",
    "Hit",
    "Item",
    "Knowledge",
    "Loss",
    "Message",
    "Note",
    "Outdated",
    "Plan",
    "RecaptureReport",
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
    "Withheld",
]
