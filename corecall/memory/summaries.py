"""The stored summary of one block of a session."""

from datetime import datetime

from pydantic import BaseModel

from corecall.memory.records import InSession, Message


class Line(BaseModel, frozen=True):
    speaker: str
    text: str
    source: str | None = None
    score: float = 0


class Summary(InSession):
    """Covers the session's messages from `at` to `end`. Higher levels merge lower ones."""

    kind = "summary"

    level: int
    end: datetime
    lines: tuple[Line, ...]

    def depends_on(self, message: Message) -> bool:
        return message.session == self.session and self.at <= message.at <= self.end
