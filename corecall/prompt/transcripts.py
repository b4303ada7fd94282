"""Reads a session's latest steps. What one prompt decoded and counted, the next one reuses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from corecall.memory.outline import Outline, just_before
from corecall.memory.records.base import Message, session_id
from corecall.memory.records.content import Format
from corecall.memory.records.summaries import END, START
from corecall.memory.records.values import dump, to_micros
from corecall.memory.view import View
from corecall.process.shared_cache import SharedCache
from corecall.prompt.adapting import adapt
from corecall.prompt.steps import Step, StepGroup, Stray, sendable_steps, step_of

_MOST_BYTES = 48 * 1024 * 1024
_BYTES_PER_MESSAGE = 3000  # Of the objects around its text.
_ALLOWED_PER_MESSAGE = 50_000  # Bytes, on average, in one reading.


@dataclass
class Transcript:
    """Messages by version, with their sizes in memory, and their steps in one format.

    The database says which versions hold, and a version never changes, so none can be stale.
    """

    epoch: int
    messages: dict[int, tuple[Message, int]] = field(default_factory=dict)
    steps: dict[tuple[int, ...], Step] = field(default_factory=dict)

    def size(self) -> int:
        return sum(size for _, size in self.messages.values())


class Transcripts(SharedCache[Transcript]):
    def __init__(self) -> None:
        super().__init__(_MOST_BYTES, Transcript.size)


class SessionReader:
    """One prompt's reading of a session. `keep` leaves what it used for the next."""

    def __init__(self, cache: Transcripts, view: View, session: str, format: Format) -> None:
        self._cache, self._view, self._format = cache, view, format
        self._outline = Outline(view, session_id(session))
        self._key = (view.stream, session, format)
        known = cache.get(self._key)
        # What is known is only read, since other threads may be reading the same session.
        self._known = known if known and known.epoch == view.epoch else Transcript(view.epoch)
        self._used = Transcript(view.epoch)

    def latest(self, most: int, before: Message | None) -> tuple[list[Message], bool]:
        """Oldest first, and fewer if they are very large. True if none is older."""
        end = just_before((to_micros(before.at), before.version)) if before else END
        places = self._outline.places(START, end, limit=most, newest_first=True)
        versions, known = (
            [version for _, version in places],
            self._known.messages | self._used.messages,
        )
        found = {v: known[v] for v in versions if v in known}
        room = most * _ALLOWED_PER_MESSAGE - sum(size for _, size in found.values())
        for message in self._view.each([v for v in versions if v not in found]):
            found[message.version] = _sized(cast(Message, message))
            if (room := room - found[message.version][1]) < 0:
                del versions[versions.index(message.version) + 1 :]
                break
        self._used.messages = {v: found[v] for v in reversed(versions) if v in found}
        messages = [message for message, _ in self._used.messages.values()]
        return messages, len(versions) == len(places) < most

    def steps(self, messages: Sequence[Message]) -> tuple[list[Step], list[Stray]]:
        """Ready to stand among the earlier turns of a prompt."""
        known, used = self._known.steps | self._used.steps, {}

        def ready(each: StepGroup) -> Step | None:
            # A step holds its messages, so their identities stay theirs while it is kept.
            key = (id(each.update), *map(id, each.messages))
            if step := known.get(key) or adapt(step_of(each), self._format, current=False):
                used[key] = step
            return step

        self._used.steps = used
        return sendable_steps(messages, ready)

    def keep(self) -> None:
        self._cache.put(self._key, self._used)


def _sized(message: Message) -> tuple[Message, int]:
    return message, len(dump(message.body)) + _BYTES_PER_MESSAGE
