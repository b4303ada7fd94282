"""The caller's own copy of a conversation, as it came with this request."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from corecall.memory.records.base import Message
from corecall.prompt.adapting import adapt
from corecall.prompt.cache_marks import CacheMarks
from corecall.prompt.reasoning import Seal
from corecall.prompt.request import Request
from corecall.prompt.steps import Step, group, step_of

_STORED = Message.model_fields.keys() - {"body", "format"}


@dataclass(frozen=True)
class AsSent:
    """The messages of the current `turn`, and those `before` it.

    A stored message says the same as its copy here, but may be written otherwise: a client adds
    and removes fields before it sends a reply back. The copy is what goes out.
    """

    before: Sequence[Message] = ()
    turn: Sequence[Message] = ()
    marks: CacheMarks | None = None

    @classmethod
    def of(cls, messages: Sequence[Message], marks: CacheMarks | None) -> "AsSent":
        said = [message for message in messages if message.role != "system"]
        asked = max((n for n, message in enumerate(said) if message.role == "user"), default=0)
        return cls(said[:asked], said[asked:], marks)

    def seals(self, request: Request) -> set[str]:
        """Those that its replies would have, had the model been sent this copy without memory."""
        seal = Seal(request.tools, [Step("system", (request.system,))] if request.system else [])
        seals = set()
        for each in group([*self.before, *self.turn])[0]:
            seals.add(str(seal))
            if step := adapt(step_of(each), request.format, current=True):
                seal.add(step)
        return seals


def overlaid(stored: Sequence[Message], sent: Sequence[Message]) -> Sequence[Message]:
    """The stored messages, each written as its copy is. Repeats pair up from the end."""
    if not sent:
        return stored
    copies: dict[Hashable, list[Message]] = {}
    for message in sent:
        copies.setdefault(_identity(message), []).append(message)
    written = []
    for message in reversed(stored):
        copy = same.pop() if (same := copies.get(_identity(message))) else message
        if (copy.body, copy.format) != (message.body, message.format):
            message = copy.changed({name: getattr(message, name) for name in _STORED})
        written.append(message)
    return written[::-1]


def _identity(message: Message) -> Hashable:
    """Items that say nothing, such as reasoning, all have one fingerprint."""
    body = message.body
    return message.fingerprint, "role" in body or (body["type"], str(body.get("id")))
