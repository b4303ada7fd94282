"""Turning messages into lines that a summary may quote, each weighted by its kind.

The patterns are English. Sentences in other languages all get about the same weight.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from corecall.compression.clauses import one_line, sentences, tighten
from corecall.memory.records.base import Message
from corecall.memory.records.searchable import spoken_text
from corecall.memory.records.summaries import Line, place_of
from corecall.text.redaction import redact

_OWN = re.compile(r"\b(?:i|my|me|we|our)\b")
_LISTENER = re.compile(r"\byour?\b")
_EVENT = re.compile(
    r"\b(?:i|we)(?:['’]ve| have)? (?:\w+ )?(?:\w+ed|was|were|been|had|did|went|got|took|made|met|"
    r"saw|won|lost|found|began|ran|read|wrote|built|bought|sold|paid|spent|left|gave|sent)\b"
)
_NEWS = re.compile(r"\b(?:just|recently|lately|last|new|favou?rite)\b")
_DECISION = re.compile(
    r"\b(?:decid|decision|agreed|chose|settled on|go(?:ing)? with|let['’]s use|we['’]ll|deadline|"
    r"instead|switch(?:ed|ing)? to|open question|unresolved|tbd|todo|still (?:need|have) to)"
)
_UNSURE = re.compile(
    r"\b(?:not sure|do(?:n['’]t| not) know|no idea|find out|get back to|(?:will|['’]ll) check)\b"
)
_LEAD_IN = re.compile(r"(?:Here(?:['’]s| is| are)|For (?:example|instance))\b")

_FEW_SENTENCES = 6  # Each sentence of a longer message counts for less.
_SHORT_ANSWER = 40  # Characters. An answer this short means nothing without its question.
_TOOL_TEXT, _TOOL_READ = 200, 1000


def quote(messages: Sequence[Message], *, final: bool = False) -> list[Line]:
    """Every line of consecutive messages. `final` says that nobody has replied to the last."""
    said = [message for message in messages if message.role != "system"]
    lines = []
    question, asker = None, None
    for message, following in zip(said, [*said[1:], None], strict=False):
        spoken = sentences(spoken_text(message.content))
        unanswered = _leaves_open(message, following) if following else final
        weighed = _weigh(spoken, question if asker != message.speaker else None, unanswered)
        speaker = one_line(message.speaker, 60)
        parts = [(speaker, text, weight) for text, weight in weighed] + list(_tools(message))
        place = place_of(message)
        lines += [Line(place, order, message.id, *part) for order, part in enumerate(parts)]
        question = next(filter(_asks, reversed(spoken)), None)
        asker = message.speaker
    return _balance(lines)


def _balance(lines: list[Line]) -> list[Line]:
    """Or an assistant's long lists of names would drown the few sentences of its user."""
    talk: Counter[str] = Counter()
    for line in lines:
        talk[line.speaker] += len(line.text)
    total, balanced = talk.total(), []
    for line in lines:
        own = talk[line.speaker]
        factor = max(min(2 * (total - own) / own, 1) ** 0.5, 0.4) if own < total else 1
        balanced.append(line._replace(weight=round(line.weight * factor, 2)))
    return balanced


def _weigh(spoken: list[str], question: str | None, unanswered: bool) -> list[tuple[str, float]]:
    if question and 0 < sum(map(len, spoken)) <= _SHORT_ANSWER and not _asks(spoken[-1]):
        return [(f"{' '.join(spoken)} (Asked: {tighten(question)})", 1.0)]
    share = (_FEW_SENTENCES / max(len(spoken), _FEW_SENTENCES)) ** 0.5
    weighed = []
    for order, text in enumerate(map(tighten, spoken)):
        answers = 1.5 if question and order < 3 else 1.0
        if not _only_leads_in(text):
            whole = f"{text[:-1]}." if text.endswith(":") else text
            weighed.append((whole, _weight(text, unanswered) * share * answers))
    return weighed


def _weight(sentence: str, unanswered: bool) -> float:
    lower = sentence.lower()
    own, listener = _OWN.search(lower), _LISTENER.search(lower)
    weight = 1.3 if own else 1.0
    if listener:
        weight *= 0.5  # Mostly praise, advice and offers of help.
    if _asks(sentence):
        weight *= 1.5 if unanswered else 0.8 if own else 0.5
    if _EVENT.search(lower):
        weight *= 1.3
    if _NEWS.search(lower):
        weight *= 1.25
    if _DECISION.search(lower):
        weight *= 1.7
    if sentence[0] in "([":
        weight *= 0.5  # An aside.
    return weight


def _only_leads_in(sentence: str) -> bool:
    """ "Here is an example:" would seem to introduce whichever line is quoted next."""
    return sentence.endswith(":") and _LEAD_IN.match(sentence) is not None


def _asks(sentence: str) -> bool:
    return sentence.endswith(("?", "？", "؟"))


def _leaves_open(message: Message, following: Message) -> bool:
    if following.speaker == message.speaker:
        return True
    return bool(_UNSURE.search(following.content.text[:200].lower()))


def _tools(message: Message) -> Iterator[tuple[str, str, float]]:
    """Calls are what was done. Results are dense with ids, and would crowd out the talk."""
    for call in message.content.calls[:_FEW_SENTENCES]:
        arguments = one_line(redact(call.arguments[:_TOOL_READ]), _TOOL_TEXT)
        text = f"Called {one_line(call.name, 60)}({arguments})."
        yield one_line(message.speaker, 60), text, 0.9
    for result in message.content.results[:_FEW_SENTENCES]:
        if text := one_line(redact(result.text[:_TOOL_READ]), _TOOL_TEXT):
            yield (
                "tool",
                f"Failed: {text}" if result.failed else text,
                0.8 if result.failed else 0.2,
            )
