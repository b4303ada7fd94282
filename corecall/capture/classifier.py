"""A small English classifier for the statements that the rules miss.

It has two stages. The first reads the wording alone and settles most sentences in microseconds.
The second adds the sentence's vector, so only doubtful sentences cost an embedding.
`training/capture/train.py` makes the weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from corecall.capture.own_words import Sentence
from corecall.capture.rules import Kind
from corecall.capture.word_classes import class_of
from corecall.text.spelling import word_set

VERSION = "classifier/1"
WEIGHTS = Path(__file__).with_name("weights.npz")

KINDS: tuple[Kind, ...] = ("preference", "correction", "task")

# The probability needed to capture. A sentence in the midst of other talk is less often meant to
# last than one that is sent alone, so the bar rises with the length of the rest of the message.
_BAR_ALONE, _BAR_IN_TALK = 0.3, 0.95
_ALONE, _IN_TALK = 0, 100
_BAR_WITHOUT_VECTORS = 0.6
# A vector is not worth its cost once the wording is this far under the bar, or this certain.
_OUT_OF_REACH, _CERTAIN = 0.25, 0.97

Floats = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Floats]
Inputs = tuple[NDArray[np.intp], float]

# A correction or a task nearly always has one of these words or classes: "We shipped it in build 7"
# corrects nothing, however like the examples it is. With one, a miss costs more than a false alarm.
_CUES = {
    "correction": word_set(
        """NOT NO NEVER ACTUALLY WRONG AGAIN CHANGED STOP TOLD OVER SPELL YOU now but sorry meant
        should remember days used clear record fix update scratch wait date back"""
    ),
    "task": word_set("REMIND remember forget note list do track chase"),
}
_ODDS_WITH_CUE, _ODDS_WITHOUT = 2.0, 0.5


@dataclass(frozen=True)
class Weights:
    """Scores have a column for each of `KINDS`, and a last one for "passing"."""

    known: NDArray[np.uint32]
    """The features that were trained, sorted. The next two have a row for each."""
    wording: Floats
    joint_wording: Floats
    joint_vector: Floats
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats


def classify(
    sentences: Sequence[Sentence], *, embed: Embed | None, weights: Weights | None = None
) -> list[Kind | None]:
    """What each sentence states, if anything. `embed` must give MiniLM's vectors."""
    if not sentences:
        return []
    weights = weights or _shipped()
    found = [inputs(sentence.plain, weights.known) for sentence in sentences]
    leanings = np.log([_odds(sentence) for sentence in sentences])
    chances = _softmax(_scores(weights.wording, found) + leanings)
    bars = np.interp([s.beside for s in sentences], (_ALONE, _IN_TALK), (_BAR_ALONE, _BAR_IN_TALK))
    lasts = 1 - chances[:, -1]
    if embed is None:
        bars = np.maximum(bars, _BAR_WITHOUT_VECTORS)
    elif doubtful := np.flatnonzero((lasts >= bars - _OUT_OF_REACH) & (lasts < _CERTAIN)).tolist():
        scores = _scores(weights.joint_wording, [found[n] for n in doubtful])
        scores += _vector_scores(weights, embed([sentences[n].text for n in doubtful]))
        chances[doubtful] = _softmax(scores + leanings[doubtful])
    kept = 1 - chances[:, -1] >= bars
    return [KINDS[k] if kept[n] else None for n, k in enumerate(chances[:, :-1].argmax(axis=1))]


def features(plain: str) -> list[int]:
    """Hashed words, and runs and pairs of word classes, which carry over to unseen wording."""
    words = ["^", *plain.split(), "$"]
    classes = [class_of(word) for word in words]
    shape = [now for before, now in pairwise(["", *classes]) if now != before]
    marked = sorted({name for name in shape if name.isupper()})
    opening = next((name for name in shape[1:] if name not in ("FILLER", ",", "DEGREE")), "")
    names = {"bias", *words, *marked}
    names.update(f"{a} {b}" for a, b in pairwise(words))
    names.update(f"{a}_{b}" for a, b in pairwise(shape))
    names.update(f"{a}_{b}_{c}" for a, b, c in zip(shape, shape[1:], shape[2:], strict=False))
    names.update(f"{a}&{b}" for n, a in enumerate(marked) for b in marked[:n])
    names.update(f"{opening}>{name}" for name in marked)
    return sorted({crc32(name.encode(errors="replace")) for name in names})


def inputs(plain: str, known: NDArray[np.uint32]) -> Inputs:
    """The rows of a sentence's known features, and their value: mere length is not evidence."""
    found = np.array(features(plain), np.uint32)
    rows = np.searchsorted(known, found) % len(known)
    return rows[known[rows] == found], (50 / len(found)) ** 0.5


def _odds(sentence: Sentence) -> list[float]:
    """By how much each column's odds are multiplied."""
    words = sentence.plain.split()
    said = {*words, *map(class_of, words)}
    odds = {kind: _ODDS_WITH_CUE if said & cues else _ODDS_WITHOUT for kind, cues in _CUES.items()}
    return [*(odds.get(kind, 1.0) for kind in KINDS), 1.0]


def _scores(weights: Floats, found: Sequence[Inputs]) -> Floats:
    return np.stack([weights[rows].sum(axis=0) * value for rows, value in found])


def _vector_scores(weights: Weights, vectors: Floats) -> Floats:
    hidden = np.maximum(vectors @ weights.hidden + weights.hidden_bias, 0)
    return vectors @ weights.joint_vector + hidden @ weights.output + weights.output_bias


@cache
def _shipped() -> Weights:
    with np.load(WEIGHTS) as arrays:
        floats = {name: arrays[name].astype(np.float32) for name in arrays.files if name != "known"}
        return Weights(known=arrays["known"], **floats)


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances: Floats = powers / powers.sum(axis=1, keepdims=True)
    return chances
