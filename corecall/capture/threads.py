"""Decides what a new statement is to those that hold, and which task a report closes.

`Quick` serves inside `add`: it compares wording, and looks only at the newest statements.
`Careful` serves afterwards, and asks the model about the nearest of them all.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Literal, Protocol, TypeVar

from corecall.capture import completion, rules
from corecall.capture.findings import Finding, Links, wording
from corecall.capture.network import Network, Relation
from corecall.capture.subjects import Subjects
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, ENDED, POSSIBLE, Item, Message
from corecall.memory.records.tasks import Task
from corecall.text.spelling import pattern, plain
from corecall.text.terms import terms

S = TypeVar("S", Item, Task)

Verdict = Literal["repeats", "ends", "follows"]
"""What the later of two statements does. One that follows may be on the same subject."""

# Chosen on the held-out users. To end a statement wrongly hides it, while to follow one wrongly
# costs a line of the prompt, so the first takes far more certainty.
ENDS, ENDS_SAFETY, FOLLOWS, REPEATS, CLOSES = 0.6, 0.85, 0.15, 0.6, 0.5
_NEAR = 0.25
"""The cosine below which two subjects are not worth comparing."""
_COMPARED = 5
_NEWEST = 30

_DENIAL = pattern(r"\b(?:not|no|never|stop|without|avoid|hate|dislike)\b")
_SEVERAL = pattern(r"(?i)\b(?:and|or|plus)\b|&")
_MOVES = pattern(r"\b(?:moved?|push(?:ed)?|instead|now|actually|changed?|make (?:that|it))\b")
_EMPHASIS = frozenset(
    terms("always please really remember told said last time already still reminder btw like")
)


class Judge(Protocol):
    def related(self, draft: Draft, new: Item, links: Links | None) -> list[tuple[Item, Verdict]]:
        """The items that may be on the new one's subject."""

    def same_task(self, draft: Draft, new: Task) -> Task | None:
        """The open task that the new one only repeats, or gives a new date."""

    def reported(self, draft: Draft, report: Finding, message: Message) -> list[tuple[Task, float]]:
        """The tasks that a report in this message may be about, with the chance of each."""


class Quick:
    def related(self, draft: Draft, new: Item, links: Links | None) -> list[tuple[Item, Verdict]]:
        verdicts = ((held, _by_wording(held, new)) for held in _newest(draft, Item))
        return [(held, verdict) for held, verdict in verdicts if verdict]

    def same_task(self, draft: Draft, new: Task) -> Task | None:
        return next((held for held in _newest(draft, Task) if _same_errand(held, new)), None)

    def reported(self, draft: Draft, report: Finding, message: Message) -> list[tuple[Task, float]]:
        done = completion.errand(report.text)
        tasks = _newest(draft, Task) if done else []
        return [(task, 1) for task in tasks if completion.errand(task.title) == done]


class Careful:
    """Lives for one piece of work, and asks the model nothing twice."""

    def __init__(self, network: Network, subjects: Subjects) -> None:
        self._subjects = subjects
        self._relate = cache(network.relate)
        self._subject = cache(network.subject)

    def related(self, draft: Draft, new: Item, links: Links | None) -> list[tuple[Item, Verdict]]:
        self._subjects.add(new, self._subject(wording(new)))
        verdicts = (
            (held, _by_wording(held, new) or (None if links else self._verdict(held, new)))
            for held in self.nearest(draft, Item, wording(new), apart_from=new)
        )
        found = [(held, verdict) for held, verdict in verdicts if verdict]
        return [*found, *_named(draft, links)] if links else found

    def same_task(self, draft: Draft, new: Task) -> Task | None:
        self._subjects.add(new, self._subject(wording(new)))
        for held in self.nearest(draft, Task, wording(new), apart_from=new):
            moved = new.due and _MOVES.search(plain(new.title))
            if _same_errand(held, new) or (moved and self._relation(held, new).unrelated < 0.2):
                return held
        return None

    def reported(self, draft: Draft, report: Finding, message: Message) -> list[tuple[Task, float]]:
        if not self._subjects.has_any(Task):
            return []
        if report.links:
            tasks = _holding(draft, Task)
            return [(task, 1) for task in tasks if same_words(task.title, report.links.ends)]
        if not completion.errand(report.text):
            return _spoken_of(draft, message, report)
        words = f"{report.before} {report.text}" if report.before else report.text
        tasks = [*self.nearest(draft, Task, words, near=0), *_closed_by(draft, message)]
        return [(task, self._relate(wording(task), words).ends) for task in tasks]

    def nearest(
        self,
        draft: Draft,
        model: type[S],
        text: str,
        *,
        apart_from: S | None = None,
        near: float = _NEAR,
    ) -> Iterator[S]:
        """The few statements that are nearest in subject, of those that the draft's view sees."""
        found = self._subjects.nearest(draft, model, self._subject(text), near)
        own = apart_from.id if apart_from else None
        return islice((held for held in found if held.id != own), _COMPARED)

    def _relation(self, held: S, new: S) -> Relation:
        earlier, later = (held, new) if held.at <= new.at else (new, held)
        return self._relate(wording(earlier), wording(later))

    def _verdict(self, held: Item, new: Item) -> Verdict | None:
        relation = self._relation(held, new)
        if relation.adds >= REPEATS and _adds_nothing(held.text, new.text):
            return "repeats"
        earlier = held if held.at <= new.at else new
        if earlier.importance == "safety":
            shares_a_word = not set(terms(held.text)).isdisjoint(terms(new.text))
            # Outgrowing one of two allergies must not take the other with it.
            ends = (
                relation.ends >= ENDS_SAFETY and shares_a_word and not _SEVERAL.search(earlier.text)
            )
        else:
            ends = relation.ends >= ENDS
        if ends:
            return "ends"
        return "follows" if relation.ends + relation.adds / 4 >= FOLLOWS else None


def same_words(one: str, other: str) -> bool:
    """But for case, punctuation and an opening such as "again," or "please"."""
    bare = rules.bare(one)
    return bool(bare) and bare == rules.bare(other)


def _by_wording(held: Item, new: Item) -> Verdict | None:
    if same_words(held.text, new.text):
        return "repeats"
    if (set_now := rules.setting(new.text)) and (set_before := rules.setting(held.text)):
        if set_now == set_before:
            return "repeats"
        return "ends" if set_now[0] == set_before[0] else None
    return None


def _adds_nothing(held: str, new: str) -> bool:
    same_sense = bool(_DENIAL.search(plain(held))) == bool(_DENIAL.search(plain(new)))
    # In the same order, or "tea over coffee" would repeat "coffee over tea".
    old = iter(terms(plain(held)))
    return same_sense and all(term in old for term in terms(plain(new)) if term not in _EMPHASIS)


def _same_errand(held: Task, new: Task) -> bool:
    errand = completion.errand(new.title)
    return bool(errand) and errand == completion.errand(held.title) and new.due in (None, held.due)


def _named(draft: Draft, links: Links) -> Iterator[tuple[Item, Verdict]]:
    for held in _holding(draft, Item) if links.ends or links.adds_to else ():
        if same_words(held.text, links.ends):
            yield held, "ends"
        elif same_words(held.text, links.adds_to):
            yield held, "follows"


def _closed_by(draft: Draft, message: Message) -> list[Task]:
    """A report that has closed its task must not go on to close the next most like it."""
    ended = draft.view.read(Task, parent=ENDED, since=message.at, limit=_NEWEST)
    return [task for task in ended if task.sources[-1:] == (message.id,)]


def _spoken_of(draft: Draft, message: Message, report: Finding) -> list[tuple[Task, float]]:
    """For "that's sorted": a task's chance is the share of its errand that was just mentioned."""
    place = (message.at, message.version)
    last = draft.view.read(Message, parent=message.parent, before=place, newest_first=True, limit=2)
    said = completion.errand(
        " ".join([message.text[: report.start], *(m.text[:500] for m in last)])
    )
    tasks = [*_newest(draft, Task), *_closed_by(draft, message)]
    errands = ((task, completion.errand(task.title)) for task in tasks)
    return [(task, len(errand & said) / len(errand)) for task, errand in errands if errand]


def _holding(draft: Draft, model: type[S]) -> list[S]:
    return [held for parent in (CURRENT, POSSIBLE) for held in draft.read(model, parent=parent)]


def _newest(draft: Draft, model: type[S]) -> list[S]:
    """A fixed number, so that the cost of `add` does not grow with the user's core state."""
    drafted = (r for r in islice(reversed(draft.latest.values()), 4 * _NEWEST) if r)
    stored = draft.view.read(model, parent=CURRENT, newest_first=True, limit=_NEWEST)
    fresh = [r for r in drafted if isinstance(r, model) and r.parent == CURRENT]
    return fresh + [held for held in stored if not draft.touches(held.id)]
