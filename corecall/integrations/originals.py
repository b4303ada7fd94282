"""Gives a framework back its own messages for the current turn.

They hold what the Chat Completions form cannot, such as signed reasoning and images from tools,
and a provider refuses a tool loop that has lost them.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from corecall.memory.records.content import Content, Json, read

M = TypeVar("M")


def restore(
    prompt: Sequence[Json], sent: Sequence[tuple[Json, M]], convert: Callable[[Json], M]
) -> list[M]:
    """The prompt without its system message. `sent` pairs each message with its original.

    What is older than the question, or was shortened to fit, is converted instead.
    """
    pool = []
    for body, original in reversed(sent):
        pool.append((content := read(body), original))
        if content.role == "user":
            break
    messages = []
    for body in reversed(prompt):
        if (shown := read(body)).role == "system":
            continue
        place = next((n for n, (given, _) in enumerate(pool) if _is_whole(shown, given)), None)
        messages.append(convert(body) if place is None else pool.pop(place)[1])
        pool = [] if shown.role == "user" else pool
    return messages[::-1]


def _is_whole(shown: Content, given: Content) -> bool:
    """A note in place of an attachment may follow the text."""
    if (shown.role, shown.calls) != (given.role, given.calls):
        return False
    if shown.role == "tool":
        ours, theirs = shown.results[0], given.results[0]
        return ours.call_id == theirs.call_id and ours.text.startswith(theirs.text)
    return shown.role == "user" or shown.text.startswith(given.text)
