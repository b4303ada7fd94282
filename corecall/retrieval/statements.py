"""Weighs a user's statements against a question.

They have a ranking of their own. A statement is short, has no turns around it, and seldom shares
words with the question that needs it: "I can't eat gluten" bears on "Where shall we have lunch?"
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from corecall.memory.records.base import Item
from corecall.memory.records.tasks import Task
from corecall.memory.view import View
from corecall.retrieval import cues, keywords, meaning, overviews
from corecall.retrieval.arrays import best
from corecall.retrieval.query import Query
from corecall.retrieval.retriever import Retriever

KEYWORD_WEIGHT = 0.3
_MOST = 300
_ON_THE_USER = 0.3  # Every statement bears on "What do you know about me?"

_ABOUT_THE_PAST = re.compile(
    r"^(?:did|was|were)\b|"
    r"\b(?:(?:did|didn['’]t|was|were|had|have|has) (?:i|we|you|my|our)(?! (?:best|better)\b)"
    r"|(?:what|when|where|who|why|which|how)\b[^.?!]{0,40}\b(?:did|was|were)"
    r"|(?:i|we|you)(?:['’]ve| have)? (?:said|told|mentioned|discussed|talked|decided)"
    r"|remind me (?:what|when|where|who|which|how|of)"
    r"|how (?:many|much|long)\b[^.?!]{0,60}\b(?:between|since|ago))\b"
)
_ABOUT_A_DETAIL = re.compile(r"(?:what|when|where|who|which|how (?:many|much|long|old|often))\b")
_FOR_ADVICE = re.compile(
    r"\b(?:should|shall|(?:can|could|might) (?:i|we)|recommend\w*|suggest\w*|advi[cs]e|best|good"
    r"|ideas?|tips?|ways?|some|help|need to)\b"
)
_LAST_SENTENCE = re.compile(r"([^.?!\s][^.?!]*)[.?!\s]*$")


class Weighed(NamedTuple):
    """The statements that bear most on a question, by version. 0.3 is plainly on the subject.

    `keywords` is the part of each score that shared words gave. A question that `looks_up` a
    detail or the past is better served by turns than by statements.
    """

    scores: Mapping[int, float] = {}
    keywords: Mapping[int, float] = {}
    looks_up: bool = False

    def signals(self, version: int) -> dict[str, float]:
        if version not in self.scores:
            return {}
        words = self.keywords[version]
        return {"meaning": round(self.scores[version] - words, 3), "keywords": round(words, 3)}


def weigh(retriever: Retriever, view: View, query: Query) -> Weighed:
    query = cues.without_pleasantry(query)
    if not (query.text.strip() or query.previous):
        return Weighed()
    with retriever.index(view) as index:
        visible = index.visible(view)
        question = cues.read(
            query, lambda key: key in index.speakers and (visible & (index["speaker"] == key)).any()
        )
        stated = visible & index.among("kind", [Item.kind, Task.kind])
        places = np.flatnonzero(stated)
        probe = None
        if len(places) and len(index.vectors):
            probe = retriever.encoder.probe(question.meaning, question.earlier, query.head_start)
        near = meaning.score(index, stated, probe, meaning.vectors_of(index, places))
        words = keywords.score(index, stated, question.terms, alone=True)
        share = (words.records[places] / max(words.asked, 1e-9)).clip(max=1)
        # Until a statement has its vector, its keywords stand in for it.
        closeness = np.where(near.known[places], near.closeness[places], np.sqrt(share) / 2)
        scores = closeness.clip(min=0) + KEYWORD_WEIGHT * share  # None is less than unrelated.
        if (overview := overviews.asked_for(question, probe)) == "user":
            scores = scores.clip(min=_ON_THE_USER)
        if question.speakers:  # Others' statements are not about the person who is named.
            scores[~np.isin(index["speaker"][places], question.speakers)] = -np.inf
        top = best(scores, _MOST)
        versions = index["version"][places[top]].tolist()
    looks_up = bool(overview or question.speakers) or _looks_up(question.whole.lower())
    return Weighed(
        dict(zip(versions, scores[top].tolist(), strict=True)),
        dict(zip(versions, (KEYWORD_WEIGHT * share[top]).tolist(), strict=True)),
        looks_up=looks_up and overview != "user",
    )


def _looks_up(lower: str) -> bool:
    """The patterns are English. Any other question is taken to ask for advice or work."""
    last = found[1] if (found := _LAST_SENTENCE.search(lower[-300:])) else ""
    if _ABOUT_THE_PAST.search(last):
        return True
    return bool(_ABOUT_A_DETAIL.match(last)) and not _FOR_ADVICE.search(last)
