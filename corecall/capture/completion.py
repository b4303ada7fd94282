"""Recognises an English sentence which says that a task is done, or is no longer wanted."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from corecall.capture.own_words import Sentence
from corecall.text.spelling import pattern, plain, stem, word_set

Outcome = Literal["done", "cancelled"]

_IRREGULAR = dict(
    pair.split(":")
    for pair in """bought:buy paid:pay sent:send wrote:write written:write took:take taken:take
    made:make got:get gave:give given:give rang:ring spoke:speak told:tell went:go met:meet saw:see
    found:find sold:sell brought:bring built:build fed:feed ran:run left:leave hung:hang
    threw:throw put:put set:set read:read cut:cut""".split()  # noqa: SIM905
)
_CANCELS = pattern(
    r"""\b(?:never ?mind|(?<!not )(?<!me )forget (?:about|the)|no need to
    |(?:do not|no longer) (?:need|have) to
    |(?:do not|stop) remind(?:ing)?|(?:cancel|drop|delete|remove|scrap) .{0,80}
    \b(?:reminder|task|to ?do|list))\b"""
)
_FINISHES = pattern(
    r"""\b(?:done|did|finished|completed?|sorted|handled|(?:took|taken) care of|dealt with
    |(?:cross|tick|check) .{0,80}\boff)\b"""
)
_NOT_YET = pattern(
    r"""\b(?:not|never|nobody|almost|nearly|half|halfway|partly|yet|will|would|should|could|must
    |need|needs|remind|if|once|until|when|whether|tried|forgot|failed|wish|hope|think|thought
    |going to|get \w+ \w+ed|to (?:be|get|have)|last (?:year|time)|years? ago)\b"""
)
_CLAUSES = pattern(r" (?:[,:!]|and|but|so) ")
_RECURS = pattern(r"\b(?:every|each|daily|weekly|monthly)\b")
_ASIDE = word_set(
    """i me my we our you it that this the a an is are am was were be been have has had do to of for
    about on in at by with from up out off back and or please can could would will just now already
    finally all ok yes thanks also actually as remind reminding reminder let forget not no need
    remember must make sure add put list todo task tasks note self new set cancel drop delete remove
    scrap never mind nevermind stop longer anymore done did finished complete completed sorted
    handled took taken care dealt cross tick mark
    today tomorrow tonight yesterday morning afternoon evening
    next week month later earlier before monday tuesday wednesday thursday friday saturday sunday"""
)
_REQUEST = pattern(r"^.*?\b(?:remind me|forget|remember|reminder|task) (?:\S+ ){0,5}?to ")
_GETS_IN_TOUCH = word_set("called phoned rang texted emailed messaged replied asked visited")
_EVERYDAY = word_set(
    "buy get make take give send pay call read see find check fix write run use watch finish ask"
)
_OTHERS = word_set("he she they")


class Report(NamedTuple):
    """One clause that may close a task. `verbs` are the stems that it has in the past tense."""

    outcome: Outcome
    terms: frozenset[str]
    verbs: frozenset[str]
    is_explicit: bool
    says_it: bool = False


def reports(sentence: Sentence) -> list[Report]:
    """Cheap, and needs no tasks: with no report, there is no need to look any up."""
    found: list[Report] = []
    if sentence.plain.endswith("?") and not _CANCELS.search(sentence.plain):
        return found
    for clause in _CLAUSES.split(sentence.plain):
        words = clause.split()
        past = [w for w in words if (w.endswith("ed") and w != "need") or w in _IRREGULAR]
        if _CANCELS.search(clause):
            found.append(Report("cancelled", frozenset(_terms(words)), frozenset(), True))
        elif (finishes := _FINISHES.search(clause)) or past:
            if _NOT_YET.search(clause) or _by_another(words, past):
                continue
            verbs = frozenset(map(_root, past))
            terms = frozenset(_terms(words))
            found.append(Report("done", terms, verbs, bool(finishes), says_it="it" in words[1:]))
    return found


def closed_by(report: Report, titles: Sequence[str]) -> int | None:
    """The place of the one task that the report is about. None if it could be several."""
    matches = [n for n, title in enumerate(titles) if _is_about(report, plain(title))]
    return matches[0] if len(matches) == 1 else None


def same_task(first: str, second: str) -> bool:
    """Dates count: the same errand on another day is another task."""
    return _errand(plain(first)).rstrip(" !?") == _errand(plain(second)).rstrip(" !?")


def _is_about(report: Report, title: str) -> bool:
    if report.outcome == "done" and _RECURS.search(title):
        return False
    errand = _errand(title).split()
    terms = frozenset(_terms(errand))
    # "Cancel the trial" has a verb that elsewhere only speaks of the task.
    action = (
        _root(errand[0]) if errand and errand[0] == "cancel" else next(iter(_terms(errand)), "")
    )
    things, named = terms - {action}, report.terms - report.verbs - {action}
    if action in report.verbs:
        if not named and report.says_it:  # "I renewed it", though "I bought it" could be anything.
            return action not in _EVERYDAY or not things
        return things <= named or (bool(named) and named <= things)
    return report.is_explicit and bool(named) and report.terms <= terms


def _errand(title: str) -> str:
    request = _REQUEST.match(title)
    if not request:
        return title
    when = request[0].partition("remind me ")[2].removesuffix("to ")
    return f"{title[request.end() :]} {when}".strip().removesuffix(" please").removesuffix(" ,")


def _by_another(words: list[str], past: list[str]) -> bool:
    """ "My sister renewed her passport" closes nothing, but "the passport is renewed" does."""
    before = words[: words.index(past[0])] if past else words[:1]
    clipped = words[-1] in past and words[-1] not in _GETS_IN_TOUCH  # "Domain renewed."
    passive = clipped or not word_set("is are was were been got").isdisjoint(before)
    subject = [word for word in before if word not in _ASIDE and not word.endswith("'s")]
    mine = "i" in before or "we" in before
    return bool(_OTHERS.intersection(before)) or bool(past and subject and not (passive or mine))


def _terms(words: list[str]) -> list[str]:
    return [_root(word) for word in words if word not in _ASIDE and word[0].isalnum()]


def _root(word: str) -> str:
    return stem(_IRREGULAR.get(word, word))
