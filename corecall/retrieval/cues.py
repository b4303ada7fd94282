"""What the wording of a message or a question gives away, apart from its subject.

The patterns are English. In another language they match nothing, and so favour no record.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from corecall.retrieval.passages import LONGEST
from corecall.retrieval.query import Overview, Query
from corecall.text.periods import Period, periods
from corecall.text.terms import IRREGULAR, STOP_WORDS, hashed, terms

_ME = re.compile(r"\b(?:i|me|my|we|our)\b")
_YOU = re.compile(r"\b(?:you|your)\b")
_TIME = re.compile(
    r"\b(?:ago|yesterday|today|tomorrow|last|since|just|recently|weekend|(?:week|month|year)s?)\b"
)
_PAST = (
    r"(?:['’]ve| have)?(?: just| also| \w+ly)? "
    rf"(?:\w+(?<!e)ed|was|were|had|been|{'|'.join(IRREGULAR)})"  # Not "need" or "feed".
)
_DID = re.compile(rf"\b(?:i|we){_PAST}\b")
# "Can you suggest a film?" speaks to the assistant, but is not about anything that it said.
_YOU_DID = re.compile(rf"\b(?:you{_PAST}|(?:did|didn['’]t|have|were) you|your)\b")
_DIGIT = re.compile(r"\d")
_NAME = re.compile(r"[a-z] [A-Z][a-z]|[\"“'][A-Z]")
_WHEN = re.compile(
    r"\b(?:how long|(?:what|which|how many) (?:time|date|day|week|month|year)s?"
    # "It rains when I cycle" asks for no date, but "tell me when I cycled" does.
    r"|when(?! (?:i|we|you|he|she|they|it)\b)|(?:me|know|recall|remember) when)\b"
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|that|this|those|they|them|there|then|he|she|him|her)\b"
    r"|^\W*(?:and|but|so|(?:what|how) about)\b"
)
_WORD = re.compile(r"(\w+)(?:['’]s\b)?")

_PLEASANTRIES = set(terms("hi hello hey thanks thank ok okay yes yeah sure please great good bye"))

_READ = 4000
_CARRIED = 200
_FOLLOW_UP_TERMS = 3


@dataclass(frozen=True)
class Question:
    """A query as the ranker sees it."""

    whole: str
    """Its text, of bounded length."""
    meaning: str
    """The same without speakers' names: the text to embed."""
    earlier: str
    """The turns that give a follow-up its subject. Empty for a question that stands alone."""
    terms: dict[int, float]
    """How much each term counts."""
    speakers: list[int]
    """The keys of the speakers that it names, in order."""
    about_user: bool
    about_assistant: bool
    asks_when: bool
    period: Period | None
    overview: Overview | None = None
    """If it asks for one, then `meaning` and `terms` are those of its subject, if any."""
    or_else: Period | None = None
    """Another reading of an overview's `period`, which is covered too."""


def read(query: Query, is_speaker: Callable[[int], bool]) -> Question:
    """Of a long query only the two ends are read, since that is where people put the question."""
    whole = _ends(query.text, _READ)
    text, speakers = _without_speakers(whole, is_speaker)
    lower = _ends(whole, LONGEST).lower()
    weights = dict.fromkeys(terms(text), 1.0)
    earlier = ""
    if not weights or (len(weights) <= _FOLLOW_UP_TERMS and _POINTS_BACK.search(lower)):
        earlier = " ".join(_ends(turn, _CARRIED) for turn in query.previous[-2:])
    if carried := dict.fromkeys(terms(earlier)):
        # However many they are, they must not drown the question's own words.
        weights = dict.fromkeys(carried, min(0.6, 1.5 / len(carried))) | weights
    named = list(periods(lower, query.now))
    return Question(
        whole=_ends(whole, LONGEST),
        meaning=_ends(text, LONGEST),
        earlier=earlier,
        terms=weights,
        speakers=speakers,
        about_user=bool(_ME.search(lower)) and not _YOU.search(lower),
        about_assistant=bool(_YOU_DID.search(lower)),
        asks_when=bool(_WHEN.search(lower)),
        period=Period(min(p.start for p in named), max(p.end for p in named)) if named else None,
    )


def meaning(text: str, is_speaker: Callable[[int], bool]) -> str:
    """`Question.meaning` alone, which can be known before the turns that precede it are."""
    return _ends(_without_speakers(_ends(text, _READ), is_speaker)[0], LONGEST)


def without_pleasantry(query: Query) -> Query:
    """In a prompt, "Yes please!" leaves the subject to the turns before it."""
    empty = query.budget is not None and is_pleasantry(query.text)
    return replace(query, text="") if empty else query


def is_pleasantry(text: str) -> bool:
    """Such as "Yes please!", which has no subject of its own to recall anything about."""
    return len(text) < 50 and bool(found := terms(text)) and _PLEASANTRIES.issuperset(found)


def name_key(name: str) -> int:
    """A name is known by its first word. "Will" and "Support Bot" count only with their capital."""
    first, *rest = _WORD.findall(name) or [name]
    return hashed(first if rest or first.lower() in STOP_WORDS else first.lower())


def asks(text: str) -> bool:
    """Whether the text ends on a question, which the next turn probably answers."""
    return any(mark in text[-200:] for mark in "?？؟")


def tells_time(lower: str) -> bool:
    return bool(_TIME.search(lower))


def particulars(text: str) -> int:
    """One each for a number, a name or title, and something that the speaker did."""
    return bool(_DIGIT.search(text)) + bool(_NAME.search(text)) + bool(_DID.search(text.lower()))


def _without_speakers(text: str, is_speaker: Callable[[int], bool]) -> tuple[str, list[int]]:
    """A speaker's name says whose turns to read. As a keyword it would find only greetings."""
    speakers: dict[int, None] = {}

    def drop(word: re.Match[str]) -> str:
        keys = [key for key in (hashed(word[1]), hashed(word[1].lower())) if is_speaker(key)]
        speakers.update(dict.fromkeys(keys))
        return "" if keys else word[0]

    rest = _WORD.sub(drop, text)
    return rest if not speakers or terms(rest) else text, list(speakers)


def _ends(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size // 2]} {text[-size // 2 :]}"
