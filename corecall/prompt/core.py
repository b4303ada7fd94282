"""Core state and session state, as the prompt shows them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from corecall.compression.tokens import Count, shorten
from corecall.memory.changes.statements import State
from corecall.memory.records.base import Item, Note, Record
from corecall.memory.records.tasks import Constraint, Failure, Plan, Result, Subtask, Task
from corecall.memory.records.values import as_prose
from corecall.memory.view import View
from corecall.prompt.blocks import Block, Candidate, pack
from corecall.prompt.receipt import entry
from corecall.prompt.statement_lines import due_note

_MARKS = {
    "pending": "[ ]",
    "in_progress": "[>] In progress:",
    "complete": "[x]",
    "failed": "[!] Failed:",
}
_LATEST = 20  # Results and errors read for each task. Older ones come back through recall.
_FAILED = 3  # Failed subtasks that are shown however long ago they were.
_NOTE_HEADINGS = {
    "working": "Working memory:",
    "scratchpad": "Scratchpad:",
    "tool_result": "Tool results:",
}


def pinned(view: View, state: State, now: datetime, count: Count) -> Block:
    """The pinned `state`, verbatim. It is the only memory that gets the system role."""
    constrained = view.parents_of([Constraint], among=[task.id for task in state.tasks])
    task_lines: list[tuple[Record, str]] = []
    for task in state.tasks:
        task_lines.append((task, f"- {task.title}{due_note(task, now)}"))
        constraints = view.read(Constraint, parent=task.id) if task.id in constrained else []
        task_lines += [(each, f"  - Constraint: {each.text}") for each in constraints]
    sections: dict[str, Sequence[tuple[Record, str]]] = {
        "User preferences": _pinned_items(state.preferences),
        "User corrections": _pinned_items(state.corrections),
        "Facts about the user": _pinned_items(state.facts),
        "Active tasks": task_lines,
    }
    text = "\n\n".join(
        "\n".join([f"## {heading}", *(line for _, line in lines)])
        for heading, lines in sections.items()
        if lines
    )
    listed = [line for lines in sections.values() for line in lines]
    entries = [entry("pinned", record, True, "pinned", count(line)) for record, line in listed]
    return Block(text, entries, frozenset(record.version for record, _ in listed))


def progress(view: View, tasks: Sequence[Task], budget: int, count: Count) -> Block:
    """Each active task's current plan, its subtasks, and its latest results and errors."""
    busy = _with_progress(view, tasks)
    lines = [line for task in busy for line in _task_lines(view, task, budget // 3, count)]
    return pack("progress", "progress", lines, budget, count)


def notes(fresh: Sequence[Note], budget: int, count: Count) -> Block:
    """The session's fresh entries. Working memory gets room first, then the newest of the rest."""
    lines = [
        Candidate(note, _note_text(note, budget // 2, count), (type != "working", -age), (heading,))
        for type, heading in _NOTE_HEADINGS.items()
        for age, note in enumerate(fresh)
        if note.type == type
    ]
    return pack("notes", "notes", lines, budget, count)


def _pinned_items(items: Sequence[Item]) -> list[tuple[Record, str]]:
    return [(item, f"- {_keyed(item)}") for item in items]


def _keyed(item: Item) -> str:
    return f"{item.key}: {item.text}" if item.key else item.text


def _note_text(note: Note, budget: int, count: Count) -> str:
    label = f"{note.key}: " if note.key else ""
    return shorten(f"- {label}{as_prose(note.value)}", budget, count)


def _with_progress(view: View, tasks: Sequence[Task]) -> list[Task]:
    kinds = (Plan, Subtask, Result, Failure)
    parents = view.parents_of(kinds, among=[task.id for task in tasks])
    return [task for task in tasks if task.id in parents]


def _task_lines(view: View, task: Task, most: int, count: Count) -> Iterator[Candidate]:
    title = f"## Task: {task.title}"
    for plan in view.read(Plan, parent=task.id, newest_first=True, limit=1):
        reason = f" ({plan.reason})" if plan.reason else ""
        text = f"Plan, revision {plan.revision}{reason}:\n{plan.text}"
        yield Candidate(plan, shorten(text, most, count), (0, 0), (title,))

    subtasks = view.read(Subtask, parent=task.id)
    done = sum(subtask.status == "complete" for subtask in subtasks)
    headings = (title, f"Subtasks, {done} of {len(subtasks)} complete:")
    front = next((n for n, s in enumerate(subtasks) if s.status == "pending"), len(subtasks))
    failed = [subtask.id for subtask in subtasks if subtask.status == "failed"][-_FAILED:]
    for n, subtask in enumerate(subtasks):
        text = shorten(f"{_MARKS[subtask.status]} {subtask.text}", most, count)
        distance = 0 if subtask.status == "in_progress" or subtask.id in failed else abs(n - front)
        yield Candidate(subtask, text, (distance, 1), headings)

    for model, heading in ((Result, "Latest results:"), (Failure, "Latest errors:")):
        latest = view.read(model, parent=task.id, newest_first=True, limit=_LATEST)
        for age, part in reversed(list(enumerate(latest, 1))):
            yield Candidate(
                part, shorten(f"- {part.text}", most, count), (age, 0), (title, heading)
            )
