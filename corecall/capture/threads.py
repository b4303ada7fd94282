"""Decides what a new statement is to those that hold, and which task a report closes.

`Quick` serves inside `add`: it compares wording, and looks only at the newest statements.
`Careful` serves afterwards, and asks the model about the nearest of them all.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple, Protocol, TypeVar

from corecall.capture import certainty, completion, rules
from corecall.capture.findings import Finding, Links, wording
from corecall.capture.network import Network, Relation
from corecall.capture.subjects import Subjects
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, ENDED, POSSIBLE, Item, Message, Statement
from corecall.memory.records.tasks import Task
from corecall.text.spelling import pattern, plain
from corecall.text.terms import terms

S = TypeVar("S", Item, Task)

Verdict = Literal["repeats", "ends", "follows"]
"""What the later of two statements does. One that follows may be on the same subject."""
Related = list[tuple[Item, Verdict]]
Among = Callable[[Statement], bool]
"""Whether a statement is one that the new one could bear on at all."""


class Bar(NamedTuple):
    """What it takes to end a statement: the model's chance, and the cosine of the subjects."""

    chance: float
    cosine: float


# To end a statement wrongly hides it, while to follow one wrongly costs a line of the prompt, so
# the first takes far more certainty. Most facts have one value at a time, and most tastes do not.
ENDS = {"fact": Bar(0.4, 0.3), "taste": Bar(0.6, 0.5), "safety": Bar(0.8, 0.45)}
ENDS_OTHERWISE = Bar(0.45, 0.45)
UNANNOUNCED = Bar(0.6, 0.5)
FOLLOWS = Bar(0.1, 0.45)
"""Either is enough for this one."""
REPEATS = 0.6
_ENDS_THOUGH_POSSIBLE = 0.8
_SAME_SUBJECT = 0.8
_LIFTS_A_RULE = 0.95
_OTHER_TASTE = 0.96
_NEAR = 0.08
"""The cosine below which two subjects are not worth comparing."""
_AS_NEAR, _WORTH_ASKING = 0.1, 0.25
"""How far a cosine may be behind the nearest statement's."""
_COMPARED = 4
_NEWEST = 30
_RULES = ("rule", "conditional rule")

_DENIAL = pattern(r"\b(?:not|no|never|stop|without|avoid|hate|dislike)\b")
_SEVERAL = pattern(r"(?i)\b(?:and|or|plus)\b|&")
_VALUE = re.compile(r"""(?<!\w)['"`‘“]([^\s'"`’”]{1,40}?)[.,]?['"`’”](?!\w)""")
_CHANGE = pattern(
    r"""\b(?:instead|in its place|no more|no longer|any ?more|these days|after all|(?:gave|given) up
    |(?<!from )(?<!for )(?<=. )now(?! ,)
    |scrap|scratch|stop|switch|swap|replac|changed|correction)"""
)
_IS_NOT = pattern(r"\b(am|is|are) (?:not|no longer)\b")
_AFTER_ALL = pattern(r" (?:after all|any ?more|now)$")
_CONTRAST = pattern(r"(?:,|\band|\bbut) (?:not|never) (.+)")
_RELIEF = pattern(
    r"""\d ?(?:mc?g|ml|iu|units?|milligrams?|tablets?|pills?|puffs?)\b|\b(?:to|on|dose is) \d
    |\b(?:off|over|gone|quit|cut)\b|\b(?:not (?!(?:stop|miss|skip|forget|go|eat|have))|no longer
    |outgr|clear|finished|done with|ended|reduc|increas|doubl|halv|upped|lower|rais|born|had the)"""
)
"""A sign that a condition or a medicine has ended, or that a dose is new."""
_KEEPS_ON = pattern(r"\b(?:not|never) stop")
_AS_WELL = pattern(r"\b(?:i|we) also\b|\b(?:too|as well)$")
_ENDS_OF = [
    pattern(r"(?i)\b(?:(?:start|begin)(?! \w+ing\b)|prefix)"),
    pattern(r"(?i)\b(?:end|suffix)"),
]
_COMPARES = pattern(r"\b(?:prefer|rather|never|not)\b")
_MOVES = pattern(r"\b(?:moved?|push(?:ed)?|instead|now|actually|changed?|make (?:that|it))\b")
_EMPHASIS = frozenset(
    terms("always please really remember told said last time already still reminder btw like")
)


class Judge(Protocol):
    def related(self, draft: Draft, new: Item, links: Links | None, among: Among) -> Related:
        """The items that may be on the new one's subject."""

    def same_task(self, draft: Draft, new: Task, among: Among) -> Task | None:
        """The open task that the new one only repeats, or gives a new date."""

    def reported(self, draft: Draft, report: Finding, message: Message) -> list[tuple[Task, float]]:
        """The tasks that a report in this message may be about, with the chance of each."""


class Quick:
    def related(self, draft: Draft, new: Item, links: Links | None, among: Among) -> Related:
        verdicts = ((held, _by_wording(held, new)) for held in _newest(draft, Item))
        return [(held, verdict) for held, verdict in verdicts if verdict and among(held)]

    def same_task(self, draft: Draft, new: Task, among: Among) -> Task | None:
        same = (held for held in _newest(draft, Task) if _same_errand(held, new))
        return next(filter(among, same), None)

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

    def related(self, draft: Draft, new: Item, links: Links | None, among: Among) -> Related:
        self._subjects.add(new, self._subject(wording(new)))
        nearest = self.nearest(draft, Item, wording(new), among)
        found: Related = [pair for pair in _named(draft, links) if among(pair[0])] if links else []
        for held, cosine in nearest:
            verdict = _by_wording(held, new)
            behind = nearest[0][1] - cosine
            if not (verdict or links) and behind <= _WORTH_ASKING:
                verdict = self._verdict(held, new, cosine)
                # A new value has one subject, so it ends only the nearest statements.
                verdict = "follows" if verdict == "ends" and behind > _AS_NEAR else verdict
            found += [(held, verdict)] if verdict else []
        return found

    def same_task(self, draft: Draft, new: Task, among: Among) -> Task | None:
        self._subjects.add(new, self._subject(wording(new)))
        for held, _ in self.nearest(draft, Task, wording(new), among):
            moved = new.due and _MOVES.search(plain(new.title))
            if _same_errand(held, new) or (moved and self._relation(held, new).unrelated < 0.2):
                return held
        return None

    def reported(self, draft: Draft, report: Finding, message: Message) -> list[tuple[Task, float]]:
        if not self._subjects.has_any(Task):
            return [(task, 1) for task in _closed_by(draft, message)]
        if report.links:
            tasks = _holding(draft, Task)
            return [(task, 1) for task in tasks if same_words(task.title, report.links.ends)]
        if completion.says_only_that(report.text):
            return _spoken_of(draft, message, report)
        words = f"{report.before} {report.text}" if report.before else report.text
        tasks = [task for task, _ in self.nearest(draft, Task, words)] + _closed_by(draft, message)
        # A task that has all of the report's words is a rival, however far its subject seems.
        said = completion.errand(report.text)
        tasks += [t for t in _newest(draft, Task) if said <= completion.errand(t.title)][:_COMPARED]
        tasks = list({task.id: task for task in tasks}.values())
        chances = ((task, self._relate(wording(task), words).ends) for task in tasks)
        return [(task, completion.fit(report, task, chance)) for task, chance in chances]

    def nearest(
        self, draft: Draft, model: type[S], text: str, among: Among = bool
    ) -> list[tuple[S, float]]:
        """The few statements in the draft's sight that are nearest in subject, with cosines."""
        found = self._subjects.nearest(draft, model, self._subject(text), _NEAR)
        return list(islice((pair for pair in found if among(pair[0])), _COMPARED))

    def _relation(self, held: S, new: S) -> Relation:
        earlier, later = (held, new) if held.at <= new.at else (new, held)
        return self._relate(wording(earlier), wording(later))

    def _verdict(self, held: Item, new: Item, cosine: float) -> Verdict | None:
        if certainty.is_an_event(held.text) and certainty.is_an_event(new.text):
            return None
        relation = self._relation(held, new)
        if relation.adds >= REPEATS and _adds_nothing(held.text, new.text):
            return "repeats"
        earlier, later = (held, new) if held.at <= new.at else (new, held)
        bar = ENDS.get(earlier.importance or "", ENDS_OTHERWISE)
        chance = bar.chance if later.sure else _ENDS_THOUGH_POSSIBLE
        ends = relation.ends
        alike = cosine >= _SAME_SUBJECT and earlier.importance != "safety"
        if _negates(later.text, earlier.text) or (
            alike and _names_as_wrong(later.text, earlier.text)
        ):
            ends = 1
        if ends >= chance and cosine >= bar.cosine and _may_end(earlier, later, ends, cosine):
            return "ends"
        if relation.ends >= bar.chance:
            return "follows"
        if not earlier.sure:
            return None  # Each link brings a line into prompts, so a guess needs a good reason.
        announced = _CHANGE.search(plain(later.text))
        if earlier.importance == "taste" and relation.unrelated >= _OTHER_TASTE and not announced:
            return None  # A user has many tastes, and they all sound alike.
        changes = announced or _denies(held.text) != _denies(new.text)
        near = (
            cosine >= FOLLOWS.cosine - 0.15 * bool(changes)
            and later.sure
            and (changes or relation.adds < 0.8)
        )
        return "follows" if near or relation.ends >= FOLLOWS.chance else None


def _may_end(earlier: Item, later: Item, chance: float, cosine: float) -> bool:
    """False in the cases where the model's word is not enough."""
    is_fact = earlier.importance == "fact"
    if later.text.endswith("?") or not (later.sure or (is_fact and (later.confidence or 0) > 0.35)):
        return False
    shares_a_word = not set(terms(earlier.text)).isdisjoint(terms(later.text))
    if earlier.importance == "safety":
        # Outgrowing one of two allergies must not take the other with it.
        words = _KEEPS_ON.sub("", plain(later.text))
        says_so = _CHANGE.search(words) or _RELIEF.search(words)
        return bool(shares_a_word and says_so) and not _SEVERAL.search(earlier.text)
    if _CHANGE.search(plain(later.text)) and shares_a_word:
        return True
    if _AS_WELL.search(plain(later.text)):
        return False
    if earlier.importance in _RULES and later.importance not in _RULES and chance < _LIFTS_A_RULE:
        return False  # What the user has done or likes seldom lifts an instruction.
    if is_fact:  # The model has seen little talk that is not about the speaker.
        return shares_a_word or certainty.is_personal(earlier.text) or not later.sources
    return _gives_a_new_value(
        earlier.text, later.text, chance >= UNANNOUNCED.chance and cosine >= UNANNOUNCED.cosine
    )


def _negates(later: str, earlier: str) -> bool:
    """As "I'm not allergic to soy after all" does: the very same words, with a "not"."""
    rest, count = _IS_NOT.subn(r"\1", _AFTER_ALL.sub("", rules.bare(later)))
    return count == 1 and rest == rules.bare(earlier)


def _names_as_wrong(later: str, earlier: str) -> bool:
    """As "German, not French" does, whatever the model thinks of two statements so alike."""
    contrast = _CONTRAST.search(plain(later))
    wrong = set(terms(contrast[1])) if contrast else set()
    return bool(wrong) and not _denies(earlier) and wrong <= set(terms(earlier))


def _gives_a_new_value(earlier: str, later: str, very_likely: bool) -> bool:
    """For a rule or a taste that does not say that it is a change."""
    before, now = ({found[1] for found in _VALUE.finditer(text)} for text in (earlier, later))
    if not (before or now):
        return very_likely or _denies(earlier) != _denies(later)
    # How a name starts is another subject than how it ends.
    ends_of = [{n for n, end in enumerate(_ENDS_OF) if end.search(t)} for t in (earlier, later)]
    return bool(before and now) and before.isdisjoint(now) and ends_of[0] <= ends_of[1]


def same_words(one: str, other: str) -> bool:
    """But for case, punctuation and an opening such as "again," or "please"."""
    bare = rules.bare(one)
    return bool(bare) and bare == rules.bare(other)


def _by_wording(held: Item, new: Item) -> Verdict | None:
    if same_words(held.text, new.text) or same_words(held.text.partition(", n")[0], new.text):
        return "repeats"  # The second is for "Use tabs" after "Use tabs, not spaces".
    if sorted(words := rules.bare(new.text).split()) == sorted(rules.bare(held.text).split()):
        return (
            "ends" if _COMPARES.search(" ".join(words)) else None
        )  # "Tea over coffee", turned round.
    if (set_now := rules.setting(new.text)) and (set_before := rules.setting(held.text)):
        if set_now == set_before:
            return "repeats"
        return "ends" if set_now[0] == set_before[0] else None
    return None


def _adds_nothing(held: str, new: str) -> bool:
    # Terms ignore accents, which may be the whole point: "Zoe" is not "Zoë".
    same_sense = _denies(held) == _denies(new) and plain(held).isascii() == plain(new).isascii()
    # In the same order, or "tea over coffee" would repeat "coffee over tea".
    old = iter(terms(plain(held)))
    return same_sense and all(term in old for term in terms(plain(new)) if term not in _EMPHASIS)


def _denies(text: str) -> bool:
    return bool(_DENIAL.search(plain(text)))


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
    tasks = [*_newest(draft, Task), *_closed_by(draft, message)]
    errands = [(task, errand) for task in tasks if (errand := completion.errand(task.title))]
    # In "I've cancelled it", the verb may say enough.
    verb = completion.errand(report.text)
    errands = [(task, errand) for task, errand in errands if verb <= errand]
    if verb and len(errands) == 1:
        return [(errands[0][0], 1)]
    for text in (message.text[: report.start], *(each.text[:500] for each in last)):
        said = completion.errand(text)
        chances = [(task, len(errand & said) / len(errand)) for task, errand in errands]
        if any(chance for _, chance in chances):
            return chances
    return []


def _holding(draft: Draft, model: type[S]) -> list[S]:
    return [held for parent in (CURRENT, POSSIBLE) for held in draft.read(model, parent=parent)]


def _newest(draft: Draft, model: type[S]) -> list[S]:
    """A fixed number, so that the cost of `add` does not grow with the user's core state."""
    drafted = (r for r in islice(reversed(draft.latest.values()), 4 * _NEWEST) if r)
    stored = draft.view.read(model, parent=CURRENT, newest_first=True, limit=_NEWEST)
    fresh = [r for r in drafted if isinstance(r, model) and r.parent == CURRENT]
    return fresh + [held for held in stored if not draft.touches(held.id)]
