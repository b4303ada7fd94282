"""Which steps to keep when they do not all fit, and how to cut one that is too large."""

import json
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, takewhile

from corecall.compression.tokens import shorten
from corecall.memory.records.content import Json, ToolCall, ToolResult
from corecall.prompt import media, reasoning
from corecall.prompt.adapting import is_built_in, rebuilt, reworded
from corecall.prompt.bodies import parts_of, without
from corecall.prompt.formats import content_of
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

    Results are cut first, then reasoning, attachments, words and arguments. Signatures and unknown
    fields go last, since a provider may refuse the step without them.
    """
    if meter(step) <= budget:
        return step
    lighter = reasoning.cut(step)
    cuts = [cut_results, _cut_words, _cut_arguments]
    if shown := _attachments_within(lighter, budget, meter):
        cuts.insert(1, partial(_cut_words, shown=shown))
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
    bared = (old for old, new in zip(step.results, results, strict=True) if not new.media)
    lost = (part["type"] for result in bared for part in result.media)
    step = replace(step, results=results, lost=(*step.lost, *lost), shortened=True)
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


def _attachments_within(step: Step, budget: int, meter: Meter) -> int:
    """How many of a user's first attachments fit beside the words, which may claim half."""
    attached = sum(isinstance(part, dict) for part in step.parts) if step.role == "user" else 0
    counts = range(1, attached + 1)
    return bisect(counts, budget, key=lambda n: meter(_cut_words(step, budget // 2, meter, n)))


def _cut_words(step: Step, most: int, meter: Meter, shown: int = 0) -> Step:
    """Each attachment after the first `shown` becomes a note."""
    hidden = dict([(n, p) for n, p in enumerate(step.parts) if isinstance(p, dict)][shown:])
    noted = (media.placeholder(hidden[n]) if n in hidden else p for n, p in enumerate(step.parts))
    parts: list[str | Json] = []
    for is_text, run in groupby(noted, lambda part: isinstance(part, str)):
        if is_text:
            parts.append(shorten("\n".join(map(str, run)), most, meter.count))
        else:
            parts += run
    step = cut_results(step, most, meter)
    lost = (*step.lost, *(part["type"] for part in hidden.values()))
    step = replace(step, parts=tuple(filter(None, parts)), lost=lost, shortened=True)
    if step.format == "chat" and step.native:  # Its calls keep their signatures.
        content = content_of(step.parts, "text") or None
        return replace(step, native=(without(step.native[0], "images") | {"content": content},))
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
