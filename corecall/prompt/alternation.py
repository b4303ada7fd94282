"""Makes the user speak first and the two sides take turns, as many chat templates demand."""

from collections.abc import Iterable, Sequence

from corecall.memory.records.content import FIXED_PROMPT, FIXED_REPLY, Format
from corecall.prompt.meter import Meter
from corecall.prompt.steps import Step

REPLY = Step("assistant", (FIXED_REPLY,))
PROMPT = Step("user", (FIXED_PROMPT,))


def between(before: Step | None, step: Step, format: Format) -> Step | None:
    """The fixed message that must stand between the two, if any."""
    if before is None or before.role == "system":
        return PROMPT if step.role == "assistant" else None
    assistant_spoke_last = before.role == "assistant" and not before.results
    if step.role == "user":
        shares_message = (
            format == "anthropic" and step.answers and (before.results or before.answers)
        )
        return None if assistant_spoke_last or shares_message else REPLY
    # Anthropic reads two replies in a row as one, and must when the second resumes the first.
    return PROMPT if assistant_spoke_last and format != "anthropic" else None


def most_joints(run: Sequence[Step], meter: Meter) -> int:
    """What the fixed messages at its two ends may cost, if the user speaks after it."""
    ends = (between(None, run[0], "chat"), between(run[-1], PROMPT, "chat")) if run else ()
    return meter.total(filter(None, ends))


def joined(runs: Iterable[Sequence[Step]], format: Format) -> tuple[list[Step], list[Step]]:
    """The runs of steps one after another, and the fixed messages that had to go between them."""
    steps: list[Step] = []
    added = []
    for run in filter(None, runs):
        if fixed := between(steps[-1] if steps else None, run[0], format):
            steps.append(fixed)
            added.append(fixed)
        steps += run
    return steps, added
