"""Reads a session's latest steps. What one prompt decoded and counted, the next one reuses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from corecall.memory.outline import Outline, just_before
from corecall.memory.records.base import Message, session_id
from corecall.memory.records.content import Format
from corecall.memory.records.summaries import END, START
from corecall.memory.records.values import dump, to_micros
from corecall.memory.view import View
from corecall.process.shared_cache import SharedCache
from corecall.prompt.adapting import adapt
from corecall.prompt.steps import Group, Step, Stray, sendable_steps, step_of

_MOST_BYTES = 48 * 1024 * 1024
_BYTES_PER_MESSAGE = 3000  # Of the objects around its text.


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
        # A copy, since other threads may be reading the same session.
        self._known = (
            replace(known) if known and known.epoch == view.epoch else Transcript(view.epoch)
        )

    def latest(self, most: int, before: Message | None) -> list[Message]:
        """Oldest first."""
        end = just_before((to_micros(before.at), before.version)) if before else END
        places = self._outline.places(START, end, limit=most, newest_first=True)
        versions = [version for _, version in reversed(places)]
        known = self._known
        new = self._view.fetch([version for version in versions if version not in known.messages])
        found = known.messages | {v: _sized(m) for v, m in new.items() if isinstance(m, Message)}
        known.messages = {version: found[version] for version in versions if version in found}
        return [message for message, _ in known.messages.values()]

    def steps(self, messages: Sequence[Message]) -> tuple[list[Step], list[Stray]]:
        """Ready to stand among the earlier turns of a prompt."""
        known, used = self._known.steps, {}

        def ready(each: Group) -> Step | None:
            # A step holds its messages, so their identities stay theirs while it is kept.
            key = (id(each.update), *map(id, each.messages))
            if step := known.get(key) or adapt(step_of(each), self._format, current=False):
                used[key] = step
            return step

        self._known.steps = used
        return sendable_steps(messages, ready)

    def keep(self) -> None:
        self._cache.put(self._key, self._known)


def _sized(message: Message) -> tuple[Message, int]:
    return message, len(dump(message.body)) + _BYTES_PER_MESSAGE
