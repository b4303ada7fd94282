"""Recognises a question about the conversation itself, such as "Where did we leave off?"

A small English classifier reads the wording, and the question's vector where the embedder is the
default one. `training/recall/recognise.py` makes its weights.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np

from corecall.retrieval.arrays import Floats
from corecall.retrieval.cues import Question
from corecall.retrieval.embedders import DEFAULT
from corecall.retrieval.meaning import Probe
from corecall.retrieval.query import Overview
from corecall.text.periods import asked_about, today_if_named, without_dates
from corecall.text.terms import terms

WEIGHTS = Path(__file__).with_name("overviews.npz")
LABELS: tuple[Overview | None, ...] = (*get_args(Overview), None)
DATE, UNKNOWN = "DATE", "UNKNOWN"

_LONGEST = 400  # Characters. A longer message brings its own material.
_WORD = re.compile(r"[^\W_]+|[?:]")
_WHOLE_WORD = re.compile(r"\S+")
# Together these say when, even where no period can be read from them.
_OF_TIME = frozenset(
    terms(
        "moment minute hour night weekend week fortnight month year ages ago prior till around "
        "early half couple several"
    )
)
_ABOUT_ONESELF = (
    "I am, I live in, I work as, my job, my age, my home, my partner, my kids, my family, my pet, "
    "my health, my hobby, I love, I prefer"
)


def asked_for(question: Question, probe: Probe | None) -> Overview | None:
    """A follow-up's vector is mostly that of the turns before it, so there only wording counts."""
    usable = probe and probe.model == DEFAULT and not question.earlier
    vector = probe.vector.astype(np.float32) if probe and usable else None
    return Classifier.shipped().recognise(question.whole, vector)


def looks_far_back(text: str, now: datetime) -> bool:
    """Whether its wording asks for an overview that the last few turns are unlikely to give."""
    classifier = Classifier.shipped()
    overview = classifier.recognise(text, None)
    if overview == "timeline":
        return bool(classifier.subject(text) or asked_about(text, now))
    return overview in ("first", "user")


def narrowed(question: Question, overview: Overview, now: datetime) -> Question:
    """The question as a request for that overview: only its subject and its period are left."""
    subject = Classifier.shipped().subject(question.meaning)
    if overview == "user":
        subject = f"{subject} {_ABOUT_ONESELF}".strip()
    return replace(
        question,
        overview=overview,
        meaning=subject,
        earlier="",
        terms=dict.fromkeys(terms(subject), 1.0),
        about_user=False,
        about_assistant=question.about_assistant and overview == "timeline" and bool(subject),
        asks_when=False,
        period=asked_about(question.whole, now),
        or_else=today_if_named(question.whole, now),
    )


@dataclass(frozen=True)
class Classifier:
    """Each table has a column for each of `LABELS`."""

    rows: dict[str, int]
    """Each known word or pair of words, with its row in `wording` and `joint_wording`."""
    wording: Floats
    joint_wording: Floats
    joint_vector: Floats
    frame: frozenset[int]
    """The terms that ask for an overview, and so are no part of its subject."""

    @classmethod
    @cache
    def shipped(cls) -> "Classifier":
        with np.load(WEIGHTS) as file:
            known, frame = (file[name].item().decode() for name in ("known", "frame"))
            tables = [file[name] for name in ("wording", "joint_wording", "joint_vector")]
        rows = {feature: row for row, feature in enumerate(known.split("\n"))}
        wording, joint_wording, joint_vector = (table.astype(np.float32) for table in tables)
        return cls(rows, wording, joint_wording, joint_vector, frozenset(terms(frame)))

    def recognise(self, text: str, vector: Floats | None) -> Overview | None:
        """`vector` is the default embedder's, of any length, if there is one."""
        if len(text) > _LONGEST or not (said := words(text)):
            return None
        rows = [self.rows[each] for each in features(said, self.rows) if each in self.rows]
        table = self.wording if vector is None else self.joint_wording
        scores = table[rows].sum(axis=0)
        if vector is not None:
            scores += vector @ self.joint_vector / max(float(np.linalg.norm(vector)), 1e-9)
        return LABELS[int(scores.argmax())]

    def subject(self, text: str) -> str:
        """Such as "Lisbon", from "Summarise our Lisbon planning last week"."""
        rest = _WHOLE_WORD.findall(without_dates(text[:_LONGEST], " "))
        left = " ".join(w.strip("?!.,:;") for w in rest if not self.frame.issuperset(terms(w)))
        return "" if _OF_TIME.issuperset(terms(left)) else left


def words(text: str) -> list[str]:
    return _WORD.findall(without_dates(text.lower(), f" {DATE} ").replace("’", "'"))


def features(said: Sequence[str], known: Collection[str]) -> list[str]:
    """Words, and pairs with up to one word between. A run of unknown words counts as one."""
    tokens = ["^"]
    for word in said:
        if word in known or tokens[-1] != UNKNOWN:
            tokens.append(word if word in known else UNKNOWN)
    tokens.append("$")
    pairs = [f"{first} {second}" for first, second in pairwise(tokens)]
    skips = [f"{first} _ {third}" for first, third in zip(tokens, tokens[2:], strict=False)]
    return list(dict.fromkeys([*tokens, *pairs, *skips]))
