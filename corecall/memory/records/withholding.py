"""The trace of a user's request to forget."""

from corecall.memory.records.base import Record

UNANSWERED, ANSWERED = "unanswered", "answered"
WITHHELD = "withheld"
"""The verb of each event that takes a record out at the user's request."""


class Withholding(Record):
    """It holds ids and no text. `sources` are the messages that were taken out.

    `notes` are the statements that a model wrote during them, and `follows` is the last message of
    the session that stayed. `changes` is how many events, just before this one, did the work. The
    `request` itself stays in its session, which is `within`, until it has been `answered`.
    """

    kind = "withholding"

    request: str
    within: str
    follows: str | None = None
    notes: tuple[str, ...] = ()
    answered: bool = False
    changes: int = 0

    @property
    def parent(self) -> str:
        return ANSWERED if self.answered else UNANSWERED
