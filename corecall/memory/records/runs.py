"""What a durable run keeps in its owner's stream.

No record is rewritten as a run advances, so finding its latest step costs the same at any length.
"""

from typing import Any

from pydantic import BaseModel

from corecall.memory.records.base import Record


class Value(BaseModel, frozen=True):
    """One of the caller's models, as JSON. The name of its class is never used to import it."""

    type: str
    data: Any = None


class Effect(Value, frozen=True):
    """`key` is chosen once and logged, so every attempt at the effect gets the same one."""

    key: str


class RunHead(Record):
    """`token` is the parent of the run's other records. A later run of this name gets a new one."""

    kind = "run"

    name: str
    token: str
    paused: bool = False

    @property
    def label(self) -> str:
        return f"run:{self.name}"


class RunPart(Record):
    run: str
    step: int

    @property
    def parent(self) -> str:
        return self.run


class RunStep(RunPart):
    """An event and the effects that it led to.

    `finishes` is the key of the effect whose result this is. A handler may return no event.
    """

    kind = "run_step"

    event: Value | None = None
    finishes: str | None = None
    effects: tuple[Effect, ...] = ()


class RunSnapshot(RunPart):
    """The state after a step, and the effects that were still to do."""

    kind = "run_snapshot"

    state: Value
    pending: tuple[Effect, ...] = ()


RUN_KINDS: tuple[type[Record], ...] = (RunHead, RunStep, RunSnapshot)
