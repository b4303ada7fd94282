"""The verbatim parts of a prompt: the current turn, and the recent turns before it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from corecall.memory.records.base import Message, session_id
from corecall.memory.view import View
from corecall.prompt.fitting import Meter, cut_results, squeeze, steady_start, tails
from corecall.prompt.formats import Format, adapt
from corecall.prompt.receipt import Entry, entry
from corecall.prompt.steps import Step, Stray, group

LEAST_MESSAGES = 10


@dataclass(frozen=True)
class Window:
    """Steps that go in verbatim. `cut` says whether older ones were left out.

    `shown` has the versions that recall should pass over.
    """

    steps: Sequence[Step]
    entries: Sequence[Entry]
    shown: set[int]
    cut: bool


@dataclass(frozen=True)
class Limits:
    """A window swings between `least` and `most` tokens, so that old turns leave in large steps.

    It stretches to `stretch` for the last ten messages.
    """

    least: int
    most: int
    stretch: int


def current_turn(view: View, session: str) -> list[Message]:
    """The session's newest user message and all after it. Empty if the user has not spoken."""
    return last_turn(view.walk(Message, parent=session_id(session), newest_first=True, page=16))


def last_turn(newest_first: Iterable[Message]) -> list[Message]:
    messages = []
    for message in newest_first:
        messages.append(message)
        if message.role == "user":
            return messages[::-1]
    return []


def fit_loop(messages: Sequence[Message], format: Format, room: int, meter: Meter) -> Window:
    """All of the tool loop if it fits. If not, its newest steps, leaving a third to the rest."""
    steps, strays = group(messages)
    steps = [adapt(step, format, current=True) for step in steps]
    if not steps or 0 in tails(steps, meter, room):
        return _window("loop", steps, steps, strays, meter)
    # A provider refuses reasoning once anything before it has changed.
    steps = [replace(step, native=(), private=()) for step in steps]
    sizes = tails(steps, meter, room * 2 // 3)
    if starts := [start for start, size in sizes.items() if size >= room // 3] or list(sizes)[-1:]:
        kept = steps[steady_start(steps, starts) :]
    else:
        kept = _last(steps, room, meter)
    return _window("loop", steps, kept, strays, meter)


def recent_turns(
    view: View,
    session: str,
    question: Message | None,
    format: Format,
    limits: Limits,
    meter: Meter,
) -> Window:
    """The turns before the question. Long tool results in them are shortened."""
    before = (question.at, question.version) if question and question.version else None
    # Anthropic's user message may open with the results of the calls before it.
    answers = [question] if question and question.content.results else []
    size = 2 * LEAST_MESSAGES + limits.most // 30
    while True:
        messages = view.read(
            Message, parent=session_id(session), before=before, newest_first=True, limit=size
        )[::-1]
        steps, strays = group(messages + answers)
        steps = [
            cut_results(adapt(step, format, current=False), max(limits.most // 4, 32), meter)
            for step in steps[: len(steps) - len(answers)]
        ]
        sizes = tails(steps, meter, limits.stretch)
        if len(messages) < size or (steps and 0 not in sizes):
            break
        size *= 4
    if not steps or sizes.get(0, limits.most + 1) <= limits.most:
        return _window("recent", steps, steps, strays, meter)
    start = _start(steps, sizes, limits)
    kept = _last(steps, limits.most, meter) if start is None else steps[start:]
    if kept:
        place = {message.id: n for n, message in enumerate(messages)}
        first = place[kept[0].messages[0].id]
        strays = [s for s in strays if place.get(s.message.id, first) >= first]
    older = steps[: len(steps) - len(kept)][-1:]
    return _window("recent", [*older, *kept], kept, strays, meter)


def _start(steps: Sequence[Step], sizes: dict[int, int], limits: Limits) -> int | None:
    """At a user's turn if it can be, and before the last ten messages if they fit."""
    messages, tenth = 0, len(steps)
    while tenth and messages < LEAST_MESSAGES:
        tenth -= 1
        messages += len(steps[tenth].messages)
    latest = tenth if tenth in sizes else len(steps)
    fitting = [start for start, size in sizes.items() if size <= limits.most and start <= latest]
    if not fitting:
        return tenth if tenth in sizes else None
    full = [start for start in fitting if sizes[start] >= limits.least] or fitting[-1:]
    turns = [start for start in full if steps[start].role == "user"]
    return steady_start(steps, turns or full)


def _last(steps: Sequence[Step], room: int, meter: Meter) -> list[Step]:
    squeezed = squeeze(steps[-1], room, meter)
    return [squeezed] if squeezed else []


def _window(
    part: str, steps: Sequence[Step], kept: Sequence[Step], strays: list[Stray], meter: Meter
) -> Window:
    older = steps[: len(steps) - len(kept)]
    reason = "no room for this message or those before it; search still finds them"
    entries = [entry(part, m, False, reason) for step in older for m in step.messages]
    for step in kept:
        reason = "shortened to fit" if step.shortened else "verbatim"
        sources = tuple(message.id for message in step.messages)
        entries.append(Entry(part, Message.kind, sources[0], True, reason, meter(step), sources))
    entries += [entry(part, message, False, why) for message, why in strays]
    whole = [message for step in kept if not step.shortened for message in step.messages]
    shown = {message.version for message in (*whole, *(stray.message for stray in strays))}
    return Window(kept, entries, shown, cut=bool(older))
