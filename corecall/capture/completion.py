"""The wording of tasks, and of the reports that close them."""

from collections.abc import Sequence
from typing import Literal

from corecall.capture.findings import Finding
from corecall.memory.records.tasks import Task
from corecall.text.spelling import pattern, plain
from corecall.text.terms import IRREGULAR, terms

Outcome = Literal["done", "cancelled"]

CLOSES = 0.5
"""The chance of fitting a report that it takes to close a task."""
PLAIN_REPORT = 0.35
"""The reader's confidence above which words are a report, whichever task they are about."""
_CLEAR_LEAD = 0.15

_SEVERAL = pattern(r"\b(?:and|n|both)\b")
_CALLS_OFF = pattern(
    r"""\b(?:never ?mind|forget (?:about|the)|no need|(?:do not|no longer) (?:need|have) to
    |(?:do not|stop) remind|not (?:doing|going|happening|bothering|needed)|called off|is off
    |scrap|scratch|drop (?:the|that|it)|(?:cancel|delete|remove) .{0,80}\b(?:reminder|task|list))"""
)
_IN_DOUBT = pattern(r"\?|\bnot forget\b|\b(?:have|has|did|still) not\b|\byet\b")
_ONLY_THAT = pattern(r"\b(?:it|that|this|them|that one)\b")
_IS_DONE = pattern(r"(?:that|it) is (?:all )?(?:done|sorted|taken care of)(?: now| btw| !)*$")
_SORT = pattern(r"\b(?:the|my|our) (\w+) (\w+)")
_RECURS = pattern(r"\b(?:every|each|daily|weekly|monthly)\b")
_DID = pattern(r"(?:i|we) (?:(?:have|just|already|finally) )*(?P<verb>\w+) [^,?]*$")
_ABOUT_ANY_TASK = frozenset(
    terms(
        """remind reminder remember forget let please need must add put list todo task note done
        sorted finished complete completed handled dealt taken care tick cross mark ok btw already
        finally one thing thanks yes yep yeah never mind make jot keep track scrap drop actually
        well way last today tonight tomorrow yesterday monday tuesday wednesday thursday
        friday saturday sunday"""
    )
)


def outcome(report: str) -> Outcome:
    return "cancelled" if _CALLS_OFF.search(plain(report)) else "done"


def fit(report: Finding, task: Task, chance: float) -> float:
    """The chance that the report closes the task: the model's, weighed with their shared words."""
    if _IN_DOUBT.search(plain(report.text)) or _of_another_sort(report.text, task.title):
        return 0
    said, asked = errand(report.text), errand(task.title)
    said -= errand("cancel") if report.kind == "cancelled" else frozenset()
    verbs = errand(" ".join(filter(is_past_tense, plain(report.text).split())))
    if said & asked and said & asked <= verbs and said - verbs and asked - verbs:
        return 0  # The same was done, but to something else.
    is_plain = (report.confidence or 0) >= PLAIN_REPORT
    if asked and asked <= said and (is_plain or plainly_did(_last_clause(report.text))):
        return 1
    if not is_plain:
        return chance if said & asked and (report.confidence or chance >= 0.7) else 0
    return max(chance, 0.9 * (said <= asked), (chance > 0.15 and bool(said & asked)) * CLOSES)


def _of_another_sort(report: str, title: str) -> bool:
    """Whether they name two sorts of one thing, such as car insurance and pet insurance."""
    said, asked = (
        {
            thing: sort
            for sort, thing in _SORT.findall(plain(text))
            if errand(sort) and errand(thing)
        }
        for text in (report, title)
    )
    sorts = [errand(f"{said[thing]} {asked[thing]}") for thing in said.keys() & asked.keys()]
    return any(each.isdisjoint(errand(report) & errand(title)) for each in sorts)


def says_only_that(report: str) -> bool:
    """Whether it points back at a task without naming it, as "that's sorted" does."""
    last = _last_clause(report)
    with_a_verb = plainly_did(last) and bool(_ONLY_THAT.search(last))
    return len(errand(report)) <= with_a_verb


def _last_clause(text: str) -> str:
    return plain(text.rpartition(",")[2])


def meant(report: str, chances: Sequence[tuple[Task, float]]) -> list[Task]:
    """The tasks that a report closes. None, if it fits two as well and names neither."""
    fitting = [(task, chance) for task, chance in chances if chance >= CLOSES]
    fitting = [pair for pair in fitting if pair[0].sure] or fitting
    words = {task.id: errand(task.title) & errand(report) for task, _ in fitting}

    def is_named(task: Task) -> bool:
        return bool(words[task.id].difference(*(w for id, w in words.items() if id != task.id)))

    best = max((chance for _, chance in fitting), default=0)
    leading = [task for task, chance in fitting if best - chance < _CLEAR_LEAD]
    if _SEVERAL.search(plain(report)):
        return [task for task, _ in fitting if is_named(task) or leading == [task]]
    named = [task for task in leading if is_named(task) or leading == [task]]
    return named if len(named) == 1 else []


def errand(text: str) -> frozenset[int]:
    """The terms that say which task is meant. There are none in "that's sorted"."""
    return frozenset(terms(plain(text))) - _ABOUT_ANY_TASK


def recurs(title: str) -> bool:
    """Doing it once does not finish such a task."""
    return bool(_RECURS.search(plain(title)))


def plainly_did(words: str) -> bool:
    """Whether a sentence, in plain spelling, is as simple as "I paid the rent" or "that's done"."""
    if _IS_DONE.match(words):
        return True
    did = _DID.match(words)
    return bool(did and " not " not in words and is_past_tense(did["verb"]))


def is_past_tense(word: str) -> bool:
    return word in IRREGULAR or (word.endswith("ed") and word != "need")
