"""Gives a framework back its own messages.

Memory works on their Chat Completions form. The originals hold what that cannot, such as
reasoning and images from tools, and a provider refuses a tool loop that has lost them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic_core import to_jsonable_python

from corecall.memory.records.content import Json, read
from corecall.prompt.bodies import UNSTORED, without
from corecall.prompt.formats import sendable

M = TypeVar("M")

_SIGNED = "thinking_blocks"


def with_extras(body: Json, *, signed: Sequence[object], others: Sequence[object]) -> Json:
    """With what else its original holds, so that the budget counts it.

    `signed` is Anthropic's thinking, which the prompt has only where it is still valid.
    """
    extras = {_SIGNED: signed, UNSTORED: others}
    return body | {key: as_json(values) for key, values in extras.items() if values}


def as_json(value: object) -> object:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="strings", fallback=str)


def restore(
    prompt: Sequence[Json],
    sent: Sequence[tuple[Json, M]],
    convert: Callable[[Json], M],
    unsigned: Callable[[M], M],
    is_counted: Callable[[M], bool] = lambda _: True,
) -> list[M]:
    """The prompt without its system message. `sent` pairs each message with its original.

    What was not sent, or has been shortened, is converted instead. So is a result of an earlier
    turn, unless all that it holds `is_counted` in the budget.
    """
    originals: dict[str, list[tuple[Json, M]]] = defaultdict(list)
    for body, original in sent:
        originals[_identity(body)].append((body, original))
    messages, current = [], True
    for shown in reversed(prompt):
        if (role := read(shown).role) == "system":
            continue
        same = originals[_identity(shown)]
        if same and (current or role != "tool" or is_counted(same[-1][1])):
            body, original = same.pop()
            lost_thinking = _SIGNED in body and _SIGNED not in shown
            messages.append(unsigned(original) if lost_thinking else original)
        else:
            messages.append(convert(without(shown, UNSTORED, _SIGNED)))
        current &= role != "user"
    return messages[::-1]


def _identity(body: Json) -> str:
    """Equal for a message and its place in the prompt, unless something was cut from it."""
    said = read(sendable(body))
    results = [(result.call_id, result.text, len(result.media)) for result in said.results]
    return repr((said.role, said.text, len(said.media), said.calls, results, UNSTORED in body))
