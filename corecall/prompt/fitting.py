"""What steps cost, and which of them to keep when they do not all fit."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from corecall.compression.tokens import Count, shorten
from corecall.memory.records.content import Json, ToolCall, ToolResult
from corecall.prompt import media
from corecall.prompt.steps import Step

REPLY_TOKENS = 3
_MESSAGE_TOKENS = 3
_LEAST_FIELD = 8  # Room for the mark that shows a cut.
_OPAQUE = ("signature", "encrypted_content", "data")


@dataclass(frozen=True)
class Meter:
    """The customary Chat Completions estimate, with tool ids counted too."""

    count: Count
    image_tokens: int

    def wrapper(self, role: str) -> int:
        return _MESSAGE_TOKENS + self.count(role)

    def __call__(self, step: Step) -> int:
        count = self.count
        tokens = self.wrapper(step.role) + max(len(step.parts) - 1, 0)
        tokens += sum(count(p) if isinstance(p, str) else self.attachment(p) for p in step.parts)
        tokens += 1 + count(step.name) if step.name else 0
        for call, result in zip(step.calls, step.results, strict=True):
            tokens += _MESSAGE_TOKENS + count(call.name) + count(call.arguments)
            tokens += 2 * (count(call.id) + 2)  # It may be replaced by a short one.
            tokens += self.wrapper("tool") + count(result.text)
            tokens += sum(map(self.attachment, result.media))
        return tokens + sum(map(self._private, step.private))

    def attachment(self, part: Json) -> int:
        """A document that is given as text can be counted, and may be far larger than an image."""
        source = part.get("source")
        if isinstance(source, dict) and source.get("type") in ("text", "content"):
            return self.count(json.dumps(part, ensure_ascii=False))
        return self.image_tokens

    def total(self, steps: Sequence[Step]) -> int:
        return sum(map(self, steps))

    def _private(self, block: Json) -> int:
        """Encrypted reasoning is billed as the text that it hides, at about four bytes a token."""
        hidden = sum(len(str(block[key])) for key in _OPAQUE if key in block) // 4
        shown = {key: value for key, value in block.items() if key not in _OPAQUE}
        return hidden + self.count(json.dumps(shown, ensure_ascii=False))


def tails(steps: Sequence[Step], meter: Meter, limit: int) -> dict[int, int]:
    """The cost of the steps from each start to the end, for the starts within `limit`."""
    sizes = {}
    for start, size in zip(
        reversed(range(len(steps))), accumulate(map(meter, reversed(steps))), strict=True
    ):
        if size > limit:
            break
        sizes[start] = size
    return sizes


def steady_start(steps: Sequence[Step], starts: Sequence[int]) -> int:
    """The start that later prompts will choose too, so that providers' caches keep hitting.

    Places in a session rank like the marks on a ruler: a multiple of 64 outranks one of 32. The
    highest mark in range stays the highest for many turns, with no state kept between them.
    """

    def rank(start: int) -> int:
        earlier = (s for s in reversed(steps[max(start - 64, 0) : start]) if s.role == role)
        before = next(earlier, None)
        here = steps[start].messages[0].position
        return (here ^ (before.messages[0].position if before else here - 1)).bit_length()

    role = steps[starts[0]].role
    return max(sorted(starts), key=rank)


def squeeze(step: Step, budget: int, meter: Meter) -> Step | None:
    """The step within the budget, or None. Results are cut first, and arguments last."""
    if meter(step) <= budget:
        return step
    step = replace(step, native=(), private=())
    for cut in (cut_results, _cut_words, _cut_arguments):
        if fitted := _largest(step, cut, budget, meter):
            return fitted
    return None


def cut_results(step: Step, most: int, meter: Meter) -> Step:
    if not step.results:
        return step
    results = tuple(_cut_result(result, most, meter) for result in step.results)
    return step if results == step.results else replace(step, results=results, shortened=True)


def _largest(
    step: Step, cut: Callable[[Step, int, Meter], Step], budget: int, meter: Meter
) -> Step | None:
    """One limit for every field, so that a long result cannot crowd out a short one."""
    low, high = _LEAST_FIELD, budget
    best = cut(step, low, meter)
    if meter(best) > budget:
        return None
    while high - low > 1 + low // 64:
        middle = (low + high) // 2
        if meter(attempt := cut(step, middle, meter)) <= budget:
            low, best = middle, attempt
        else:
            high = middle
    return best


def _cut_result(result: ToolResult, most: int, meter: Meter) -> ToolResult:
    images = sum(map(meter.attachment, result.media))
    if images < most:
        return replace(result, text=shorten(result.text, most - images, meter.count))
    text = "\n".join([*map(media.placeholder, result.media), result.text])
    return replace(result, text=shorten(text, most, meter.count), media=())


def _cut_words(step: Step, most: int, meter: Meter) -> Step:
    whole = "\n".join(p if isinstance(p, str) else media.placeholder(p) for p in step.parts)
    text = shorten(whole, most, meter.count)
    return replace(cut_results(step, most, meter), parts=(text,) if text else (), shortened=True)


def _cut_arguments(step: Step, most: int, meter: Meter) -> Step:
    def cut(call: ToolCall) -> ToolCall:
        start = shorten(call.arguments, most, meter.count)
        if start == call.arguments:
            return call
        # Still JSON, since providers parse it.
        return replace(call, arguments=json.dumps({"shortened": start}, ensure_ascii=False))

    return replace(_cut_words(step, most, meter), calls=tuple(map(cut, step.calls)))
