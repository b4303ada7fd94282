"""The wording of tasks, and of the reports that close them."""

from typing import Literal

from corecall.text.spelling import pattern, plain
from corecall.text.terms import IRREGULAR, terms

Outcome = Literal["done", "cancelled"]

_CALLS_OFF = pattern(
    r"""\b(?:never ?mind|forget (?:about|the)|no need|(?:do not|no longer) (?:need|have) to
    |(?:do not|stop) remind|not (?:doing|going|happening|bothering|needed)|called off|is off
    |scrap|scratch|drop (?:the|that|it)|(?:cancel|delete|remove) .{0,80}\b(?:reminder|task|list))"""
)
_RECURS = pattern(r"\b(?:every|each|daily|weekly|monthly)\b")
_DID = pattern(r"(?:i|we) (?:(?:have|just|already|finally) )*(?P<verb>\w+) [^,?]*$")
_ABOUT_ANY_TASK = frozenset(
    terms(
        """remind reminder remember forget let please need must add put list todo task note done
        sorted finished complete completed handled dealt taken care tick cross mark ok btw already
        finally one thing thanks yes yep yeah never mind scrap drop actually well way last"""
    )
)


def outcome(report: str) -> Outcome:
    return "cancelled" if _CALLS_OFF.search(plain(report)) else "done"


def errand(text: str) -> frozenset[int]:
    """The terms that say which task is meant. There are none in "that's sorted"."""
    return frozenset(terms(plain(text))) - _ABOUT_ANY_TASK


def recurs(title: str) -> bool:
    """Doing it once does not finish such a task."""
    return bool(_RECURS.search(plain(title)))


def plainly_did(words: str) -> bool:
    """Whether a sentence, in plain spelling, is as simple as "I renewed the domain"."""
    did = _DID.match(words)
    if not did or " not " in words:
        return False
    return did["verb"] in IRREGULAR or (did["verb"].endswith("ed") and did["verb"] != "need")
