"""Turns labelled talk into examples: passages to tag, and pairs of statements to relate.

Each call gives a new draw of the joins, typos and swapped values that vary them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from conversations import Label, Turn, User, unmarked

from corecall.text.terms import STOP_WORDS

SENTENCES = Path(__file__).parent.parent / "sentences"
UNRELATED, ADDS, ENDS, BOTH_HOLD = range(4)
"""The last is either of the first two."""

Tags = dict[str, float]
"""The tags that a word may have. A weight below 1 makes one tolerated but not sought."""

PASSING: Tags = {"passing": 1}
_PASSING_OR_FACT: Tags = {"passing": 1, "fact": 0.5}
_IN_DOUBT: Tags = dict.fromkeys(("passing", "fact", "taste", "task"), 1) | {"rule": 0.3}
_PREFERENCE: Tags = {"taste": 1, "rule": 1, "when": 1, "safety": 0.5, "fact": 0.1}
_CORRECTION: Tags = {"fix": 1, "safety": 1, "rule": 0.5, "when": 0.5, "taste": 0.5}

OF_ONESELF = re.compile(r"\b(?:i|we|my|our)\b", re.IGNORECASE)
_PROTESTS = re.compile(r"\b(?:no|not|wrong|you|your|told|said|correction)\b", re.IGNORECASE)
_QUOTED = re.compile(r"(?<!\w)(['\"`])([^\s'\"`]{1,24})\1(?!\w)")
LONGEST_PASSAGE = 450
_ONE_AT_A_TIME = {
    name: names.split("/")[0]
    for names in """home/city job/work/employer car/van/truck phone bank manager/boss doctor/gp
    laptop/computer commute/transport major/degree salary/pay hosting gym""".split()  # noqa: SIM905
    for name in names.split("/")
}
"""The talk's names for subjects that have one value at a time."""


class Piece(NamedTuple):
    """A run of words with one label. `exact` says that its edges and its leaning are labelled."""

    text: str
    tags: Tags
    exact: bool = False
    leans: bool = False


Passage = list[Piece]
Family = list[list[list[str]]]
"""Lookalike subjects. Each has its values in order, and each value has its wordings."""


class Pair(NamedTuple):
    earlier: str
    later: str
    relation: int


def passages(users: Sequence[User], others: Sequence[Passage], chance: Random) -> list[Passage]:
    """Every message once, some of them joined to the next or to a sentence from elsewhere."""
    messages = [part for user in users for turn in user.said for part in _parts(pieces(turn))]
    for other in others:
        messages.insert(chance.randrange(len(messages)), other)
    joined: list[Passage] = []
    for message in messages:
        last = joined[-1] if joined else []
        if last and chance.random() < 0.3 and _size(last + message) < LONGEST_PASSAGE:
            gap = " " if last[-1].text.endswith((".", "!", "?")) else chance.choice((". ", "\n"))
            last += [Piece(gap, PASSING), *message]
        else:
            joined.append(list(message))
    return [_untidy(passage, chance) for passage in joined]


def pieces(turn: Turn) -> Passage:
    found, done = [], 0
    for label in turn.labels:
        found.append(Piece(turn.text[done : label.start], PASSING))
        if label.kind == "maybe":
            found.append(Piece(turn.words(label), _IN_DOUBT))
        else:
            found.append(Piece(turn.words(label), {label.kind: 1}, exact=True, leans=label.leans))
        done = label.end
    return [piece for piece in (*found, Piece(turn.text[done:], PASSING)) if piece.text]


def _parts(message: Passage) -> Iterator[Passage]:
    """A long message in runs of whole sentences, as the reader will meet it."""
    part: Passage = []
    for piece in message:
        texts = [piece.text] if piece.exact else re.split(r"(?<=[.!?] )|(?<=\n)", piece.text)
        for text in filter(None, texts):
            at_an_end = part and part[-1].text.rstrip(" ").endswith((".", "!", "?", "\n"))
            if at_an_end and _size(part) + len(text) > LONGEST_PASSAGE:
                yield part
                part = []
            part.append(piece._replace(text=text))
    yield from filter(None, [part])


def sentences() -> Iterator[Passage]:
    """The single sentences. Those sorted by kind have coarser labels, which ignore facts."""
    for line in _lines("passing"):
        yield [one_off(line)]
    for line in _lines("preference"):
        yield [Piece(line, _PREFERENCE)]
    for line in _lines("correction"):
        yield [Piece(line, _CORRECTION | {"fact": 0.05 if _PROTESTS.search(line) else 1})]
    for line in _lines("task"):
        yield [Piece(line, {"task": 1})]
    for line in 2 * _lines("messages"):  # Twice, since they are there to make up numbers.
        yield pieces(Turn("user", "", *unmarked(line)))
    for kind, family in _families():
        for values in family:
            for n, wordings in enumerate(values):
                yield from ([_of_family(text, kind, n)] for text in wordings)


def pairs(users: Sequence[User], chance: Random) -> list[Pair]:
    found = [pair for user in users for pair in _pairs_of(user, chance)]
    found += [pair for user in users for pair in _with_passing_talk(user, chance)]
    found += _across_users(users, chance)
    found += _compatible(users, chance)
    found += [pair for kind, family in _families() for pair in _pairs_in(kind, family, chance)]
    return found


def subjects(users: Sequence[User], chance: Random) -> Iterator[list[tuple[str, object]]]:
    """Each user's statements, and each family's, with the subject of each."""
    for user in users:
        said = [(turn, label) for turn, label in user.labels() if label.kind != "forget"]
        yield [(_worded(turn, label, chance), label.subject) for turn, label in said]
    shared = _values_by_subject(users)
    for _ in range(len(users) // 8):  # Made-up users, with other users' homes, jobs and cars.
        yield [
            (text, subject)
            for subject in chance.sample(sorted(shared), 8)
            for *_, text in chance.sample(shared[subject], min(3, len(shared[subject])))
        ]
    for _, family in _families():
        yield [
            (text, n)
            for n, values in enumerate(family)
            for wordings in values
            for text in wordings
            if not text.startswith("~")
        ]


def _pairs_of(user: User, chance: Random) -> Iterator[Pair]:
    """Each statement with the earlier ones on its subject, and with lookalikes that are not."""
    said = [(label, _worded(turn, label, chance)) for turn, label in user.labels()]
    said = [(label, text) for label, text in said if label.kind != "forget"]
    nouns = [_noun(label) for label, text in said if _noun(label) in text.lower()]
    holding: dict[str, list[str]] = defaultdict(list)
    for label, text in said:
        relation = ENDS if label.ends_earlier else ADDS
        for earlier in holding[label.subject][-2:]:
            yield Pair(earlier, text, relation)
            if relation == ADDS:
                yield Pair(text, earlier, ADDS)
            if other := _on_another_subject(label, earlier, text, nouns, chance):
                yield other
        others = [
            (_likeness(label, text, other, words) + chance.random() * 0.15, words)
            for other, words in said
            if other.subject != label.subject and other.kind != "done"
            if (other.kind == "task") == (label.kind in ("task", "done"))
        ]
        for _, words in sorted(others, reverse=True)[: 1 + 3 * label.ends_earlier]:
            yield Pair(words, text, UNRELATED)
        if label.kind in ("rule", "when") and len(_QUOTED.findall(text)) == 1:
            yield Pair(_QUOTED.sub(lambda _: _value(chance), text), text, ENDS)
            for earlier in holding[label.subject][-1:] if label.replaces else ():
                if len(_QUOTED.findall(earlier)) == 1:  # The same value in other words is a repeat.
                    same = _QUOTED.sub(_QUOTED.search(text)[0].replace("\\", ""), earlier)
                    yield Pair(text, same, ADDS)
        if label.kind in ("rule", "when") and chance.random() < 0.4:
            yield from filter(None, [_on_another_subject(label, text, text, nouns, chance)])
        if label.kind != "done" and chance.random() < 0.1:
            yield Pair(text, _clipped(_mistyped(text, chance), chance), ADDS)
        holding[label.subject] = [text] if label.ends_earlier else [*holding[label.subject], text]


def _on_another_subject(
    label: Label, earlier: str, later: str, nouns: Sequence[str], chance: Random
) -> Pair | None:
    """Two rules that differ in what they are about both hold, however alike they read."""
    noun, other = _noun(label), chance.choice(nouns or [""])
    named = re.compile(rf"\b{re.escape(noun)}", re.IGNORECASE)
    in_both = len(noun) > 2 and named.search(earlier) and named.search(later)
    if label.kind not in ("rule", "when") or not in_both or other in (earlier + later).lower():
        return None
    return Pair(named.sub(lambda _: other, earlier), later, UNRELATED)


def _noun(label: Label) -> str:
    """What a subject such as "branch-prefix" is about."""
    return label.subject.split("-")[0].removesuffix("s")


def _with_passing_talk(user: User, chance: Random) -> Iterator[Pair]:
    """Talk that only touches on a statement or a task does not end it."""
    passing = [
        sentence
        for turn in user.said
        for piece in pieces(turn)
        for sentence in re.findall(r"\w[^.!?\n]{12,140}[.!?]?", piece.text)
        if not piece.exact
    ]
    for turn, label in user.labels() if passing else ():
        if label.kind not in ("done", "forget"):
            text = turn.statement(label)
            likeness, like = max((overlap(text, s) + chance.random() / 20, s) for s in passing)
            if likeness > (0.12 if label.kind == "task" else 0.2) and like not in text:
                yield Pair(text, like, UNRELATED)


def _compatible(users: Sequence[User], chance: Random) -> Iterator[Pair]:
    """A person has many tastes and conditions, so two that are merely alike both hold."""
    said = [
        (label, _worded(turn, label, chance))
        for user in users
        for turn, label in user.labels()
        if label.kind in ("taste", "safety") and not label.replaces
    ]
    for label, text in said:
        others = (pair for pair in chance.sample(said, min(300, len(said))) if pair[1] != text)
        other, words = max(others, key=lambda pair: _likeness(label, text, *pair))
        if other.subject != label.subject:
            yield Pair(words, text, UNRELATED)


def _across_users(users: Sequence[User], chance: Random) -> Iterator[Pair]:
    """One user's new home would end another's old home just as well, announced or not."""
    for subject, values in _values_by_subject(users).items():
        for user, label, text in values:
            theirs = [words for other, _, words in values if other is not user]
            draws = 2 if label.replaces else subject != "job"  # A trade and an employer both hold.
            for earlier in chance.sample(theirs, min(draws, len(theirs))):
                yield Pair(earlier, text, ENDS)


def _values_by_subject(users: Sequence[User]) -> dict[str, list[tuple[User, Label, str]]]:
    """The facts that give a first or a new value to a subject that most users have."""
    found = defaultdict(list)
    for user in users:
        met = set()
        for turn, label in user.labels():
            if label.kind == "fact" and (label.replaces or label.subject not in met):
                subject = _ONE_AT_A_TIME.get(label.subject)
                found[subject].append((user, label, turn.statement(label)))
            met.add(label.subject)
    return {subject: values for subject, values in found.items() if subject}


def _pairs_in(kind: str, family: Family, chance: Random) -> Iterator[Pair]:
    def pick(wordings: list[str]) -> str:
        return chance.choice([text for text in wordings if not text.startswith("~")])

    for values in family:
        for n, wordings in enumerate(values):
            for text in wordings:
                words = text.removeprefix("~")
                if n:
                    yield Pair(pick(chance.choice(values[:n])), words, ENDS)
                if kind == "task" and text.startswith("~"):
                    yield Pair(pick(wordings), words, UNRELATED)
                elif (same := pick(wordings)) != text and not (kind == "task" and n):
                    yield Pair(same, words, ADDS)
                    yield from [Pair(words, same, ADDS)] * (words == text)
            others = [other for other in family if other is not values]
            for other in chance.sample(others, min(2, len(others))):
                earlier = other[0] if kind == "task" else chance.choice(other)
                yield Pair(pick(earlier), pick(wordings), UNRELATED)


def _families() -> Iterator[tuple[str, Family]]:
    for block in (SENTENCES / "subjects.txt").read_text(encoding="utf-8").split("\n## ")[1:]:
        kind, *lines = block.strip().splitlines()
        yield kind, [[value.split(" = ") for value in line.split(" > ")] for line in lines]


def _of_family(text: str, kind: str, changes: int) -> Piece:
    if text.startswith("~"):
        return Piece(text[1:], {"passing": 1, "fix": 0.3})
    if kind == "task":
        return Piece(text, {"done": 1} if changes else {"task": 1, "passing": 0.3})
    return Piece(text, {"taste": 0.2, "rule": 0.2, "fact": 0.2, kind: 1})


def _worded(turn: Turn, label: Label, chance: Random) -> str:
    return turn.statement(label, whole=chance.random() < 0.4)


def _likeness(label: Label, text: str, other: Label, other_text: str) -> float:
    same_kind = 0.1 * (label.kind == other.kind)
    return overlap(text, other_text) + overlap(label.subject, other.subject) / 2 + same_kind


def overlap(first: str, second: str) -> float:
    a, b = _stems(first), _stems(second)
    return len(a & b) / (len(a | b) or 1)


@cache
def _stems(text: str) -> frozenset[str]:
    words = re.findall(r"[a-z']{3,}", text.lower())
    return frozenset(word[:5] for word in words if word not in STOP_WORDS)


def _clipped(text: str, chance: Random) -> str:
    words = text.split()
    size = chance.randint(min(2, len(words)), len(words))
    start = chance.choice((0, len(words) - size))
    return " ".join(words[start : start + size])


def with_other_values(pair: Pair, chance: Random) -> Pair:
    """Swaps each quoted value for a made-up one, the same on both sides, so none is memorised."""
    if chance.random() < 0.5:
        return pair
    values: dict[str, str] = defaultdict(lambda: _value(chance))
    earlier, later = (_QUOTED.sub(lambda found: values[found[2]], text) for text in pair[:2])
    return pair._replace(earlier=earlier, later=later)


def _value(chance: Random) -> str:
    letters = "".join(chance.choices("abcdefghiklmnoprstuvwxz", k=chance.randint(1, 4)))
    mark, quote = chance.choice(("", "_", "_", "-", "/", ".")), chance.choice("''\"`")
    return quote + chance.choice((letters + mark, mark + letters)) + quote


def _untidy(passage: Passage, chance: Random) -> Passage:
    """So that a full stop, an apostrophe or good spelling is no evidence of anything."""
    draw = chance.random()
    if draw < 0.1:
        return [p._replace(text=re.sub(r"['’,]|\.$", "", p.text)) for p in passage]
    if draw < 0.2:
        return [p._replace(text=_mistyped(p.text, chance)) for p in passage]
    if draw < 0.4 and passage[-1].text[-1].isalnum():
        return [*passage, Piece(".", PASSING)]
    return passage


def _mistyped(text: str, chance: Random) -> str:
    def slip(word: re.Match[str]) -> str:
        at = chance.randrange(1, len(word[0]) - 1)
        return word[0][:at] + word[0][at + 1 :] if chance.random() < 0.15 else word[0]

    return re.sub(r"[a-z]{5,}", slip, text)


def one_off(text: str) -> Piece:
    return Piece(text, _PASSING_OR_FACT if OF_ONESELF.search(text) else PASSING)


def _size(passage: Passage) -> int:
    return sum(len(piece.text) for piece in passage)


def _lines(name: str) -> list[str]:
    lines = (SENTENCES / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
