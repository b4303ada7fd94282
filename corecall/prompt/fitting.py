"""Which steps to keep when they do not all fit, and how to cut one that is too large."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile

from corecall.compression.tokens import shorten
from corecall.memory.records.content import ToolCall, ToolResult
from corecall.prompt import media, reasoning
from corecall.prompt.adapting import is_built_in, rebuilt, reworded
from corecall.prompt.bodies import parts_of, without
from corecall.prompt.meter import Meter
from corecall.prompt.steps import Step

_LEAST_FIELD = 8  # Room for the mark that shows a cut.
_FEW_FIELDS = 100  # Tokens of unknown fields that are never worth the loss of them.


def tails(costs: Sequence[int], limit: int) -> dict[int, int]:
    """The cost from each start to the end, for the starts within `limit`."""
    sizes = takewhile(limit.__ge__, accumulate(reversed(costs)))
    return dict(zip(reversed(range(len(costs))), sizes, strict=False))


def steady_start(steps: Sequence[Step], starts: Sequence[int]) -> int:
    """The start that later prompts will choose too, so that providers' caches keep hitting.

    Places in a session rank like the marks on a ruler: a multiple of 64 outranks one of 32. The
    highest mark in range stays the highest for many turns, with no state kept between them.
    """

    def rank(start: int) -> int:
        here = steps[start].messages[0].position
        for earlier in range(start - 1, max(start - 65, -1), -1):
            if steps[earlier].role == role:
                return (here ^ steps[earlier].messages[0].position).bit_length()
        return (here ^ (here - 1)).bit_length()

    role = steps[starts[0]].role
    return max(sorted(starts), key=rank)


def squeeze(step: Step, budget: int, meter: Meter) -> Step | None:
    """The step within the budget, or None.

    Results are cut first, then reasoning, words and arguments. Signatures and unknown fields go
    last, since a provider may refuse the step without them.
    """
    if meter(step) <= budget:
        return step
    lighter = reasoning.cut(step)
    cuts = (cut_results, _cut_words, _cut_arguments)
    attempts = [(step, cut_results)] if meter.unread(step) <= budget // 2 else []
    attempts += [(each, cut) for each in (lighter, rebuilt(lighter)) for cut in cuts]
    return next(filter(None, (_largest(each, cut, budget, meter) for each, cut in attempts)), None)


def trim(step: Step, most: int, meter: Meter) -> Step:
    """A step of an earlier turn, without results or reasoning that would crowd out the others."""
    if meter(step) <= most // 2:
        return step
    if meter.unread(step) > most // 2:
        step = reasoning.cut(step)
    if meter.unread(step) > max(most, _FEW_FIELDS) and (step.parts or step.calls):
        step = rebuilt(step)
    return cut_results(step, most, meter)


def cut_results(step: Step, most: int, meter: Meter) -> Step:
    results = tuple(_cut_result(result, most, meter) for result in step.results)
    changed = [old for old, new in zip(step.results, results, strict=True) if new is not old]
    if not changed:
        return step
    step = replace(step, results=results, shortened=True)
    return rebuilt(step) if any(map(is_built_in, changed)) else step


def lighter_questions(question: Step) -> Iterator[Step]:
    """The question, and then with ever less of what is neither text, an image nor a file.

    Unknown fields go first. Then a part such as a video becomes a note, and last the note goes.
    """
    yield question
    yield rebuilt(question)
    if odd := [p for p in question.parts if isinstance(p, dict) and not media.is_usual(p)]:
        cut = replace(question, lost=(*question.lost, *(p["type"] for p in odd)), shortened=True)
        noted = (media.placeholder(p) if isinstance(p, dict) and p in odd else p for p in cut.parts)
        yield rebuilt(replace(cut, parts=tuple(noted)))
        yield rebuilt(replace(cut, parts=tuple(p for p in cut.parts if p not in odd)))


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
    if images >= most:
        text = "\n".join([*map(media.placeholder, result.media), result.text])
        return reworded(result, shorten(text, most, meter.count))
    text = shorten(result.text, most - images, meter.count)
    return result if text == result.text else reworded(result, text, result.media)


def _cut_words(step: Step, most: int, meter: Meter) -> Step:
    whole = "\n".join(p if isinstance(p, str) else media.placeholder(p) for p in step.parts)
    text = shorten(whole, most, meter.count)
    step = replace(cut_results(step, most, meter), parts=(text,) if text else (), shortened=True)
    if step.format == "chat" and step.native:  # Its calls keep their signatures.
        return replace(
            step, native=(without(step.native[0], "images") | {"content": text or None},)
        )
    return rebuilt(step)


def _cut_arguments(step: Step, most: int, meter: Meter) -> Step:
    def cut(call: ToolCall) -> ToolCall:
        start = shorten(call.arguments, most, meter.count)
        if start == call.arguments:
            return call
        # Still JSON, since providers parse it.
        return replace(call, arguments=json.dumps({"shortened": start}, ensure_ascii=False))

    step = _cut_words(step, most, meter)
    calls = [call for body in step.native for call in parts_of(body, "tool_calls")]
    if sum("function" in call for call in calls) < len(step.calls):
        step = rebuilt(step)
    return replace(step, calls=tuple(map(cut, step.calls)))
