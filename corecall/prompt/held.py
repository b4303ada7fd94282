"""Keeps the prompts of turns in progress, for callers that send each step as a new request."""

from collections.abc import Hashable

from corecall.prompt.prompt import Prompt

_MOST_PROMPTS = 256
_MOST_TOKENS = 2_000_000


class HeldPrompts:
    """Bounded, and safe between threads because each operation on a dict is atomic."""

    def __init__(self) -> None:
        self._prompts: dict[Hashable, tuple[Prompt, tuple[str, ...]]] = {}

    def get(self, key: Hashable) -> tuple[Prompt, tuple[str, ...]] | None:
        """The prompt, and the ids of the turn's messages that it was built from."""
        return self._prompts.get(key)

    def put(self, key: Hashable, prompt: Prompt, messages: tuple[str, ...]) -> None:
        most = min(_MOST_PROMPTS, _MOST_TOKENS // prompt.request.budget)
        keys = list(self._prompts)
        for old in keys[: max(len(keys) - most, 0)]:
            self._prompts.pop(old, None)
        self._prompts[key] = (prompt, messages)

    def clear(self) -> None:
        self._prompts.clear()
