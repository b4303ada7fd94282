"""Trains the capture classifier on the examples in this folder, and scores it on held-out ones.

    python training/capture/train.py

Every example is model-labelled. The run is seeded, and needs scikit-learn.
"""

import random
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from corecall.capture import classifier, statements
from corecall.capture.classifier import KINDS, Embed, Floats, Weights
from corecall.capture.own_words import Sentence, own_sentences
from corecall.retrieval.embedders import OnnxEmbedder
from corecall.text.spelling import plain

HERE = Path(__file__).parent
LABELS = (*KINDS, "passing")
FILLS_A_FRAME = 6
FILLED_WEIGHT = 0.35
VECTOR_SCALE = 5.0  # A unit vector would be drowned out by some fifty features of wording.
REGULARISATION = 0.4
JOINT_SHARE, NETWORK_SHARE = 0.75, 0.35  # Of the second stage's score.

Example = tuple[str, str, float]
"""A sentence, its label and its weight."""


def lines(name: str) -> list[str]:
    text = (HERE / name).read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def examples() -> Iterator[Example]:
    for label in LABELS:
        yield from ((line, label, 1.0) for line in lines(f"{label}.txt"))
    chance = random.Random(0)
    source = tomllib.loads((HERE / "frames.toml").read_text(encoding="utf-8"))
    fillers = source["fillers"]
    for label, frames in source["frames"].items():
        for frame in frames * FILLS_A_FRAME:
            a, b = chance.sample(fillers["topic"], 2)
            slots = {name: chance.choice(choices) for name, choices in fillers.items()}
            yield frame.format(a=a, b=b, **slots), label, FILLED_WEIGHT


def as_read(text: str) -> str:
    """The spelling that the classifier is given when a user says this."""
    sentences = own_sentences(text)
    return sentences[0].plain if [s.text for s in sentences] == [text] else plain(text)


def repeated_features(spellings: Sequence[str]) -> NDArray[np.uint32]:
    """A feature of only one example would be learned by rote."""
    uses = Counter(feature for each in spellings for feature in classifier.features(each))
    return np.array(sorted(feature for feature in uses if uses[feature] > 1), np.uint32)


def wording(spellings: Sequence[str], known: NDArray[np.uint32]) -> sparse.csr_matrix:
    found = [classifier.inputs(spelling, known) for spelling in spellings]
    columns = np.concatenate([rows for rows, _ in found])
    values = [value for rows, value in found for _ in rows]
    starts = np.cumsum([0, *(len(rows) for rows, _ in found)])
    return sparse.csr_matrix((values, columns, starts), shape=(len(found), len(known)))


def telling(words: sparse.csr_matrix, lasting: NDArray[np.bool_]) -> Floats:
    """How one-sided each feature is. Scaled by this, the common ones are trusted less."""
    yes, no = (1 + words[side].getnnz(axis=0) for side in (lasting, ~lasting))
    return 0.3 + np.abs(np.log((yes / yes.sum()) / (no / no.sum())))


def train(data: Sequence[Example], embed: Embed) -> Weights:
    texts, names, shares = zip(*data, strict=True)
    labels = np.array([LABELS.index(name) for name in names])
    spellings = [as_read(text) for text in texts]
    known = repeated_features(spellings)
    words, vectors = wording(spellings, known), embed(texts) * VECTOR_SCALE

    def fit(inputs: sparse.csr_matrix, scale: Floats) -> Floats:
        model = LogisticRegression(C=REGULARISATION, fit_intercept=False, max_iter=1000)
        model.fit(inputs @ sparse.diags(scale), labels, sample_weight=shares)
        return (model.coef_ * scale).T

    scale = telling(words, labels != LABELS.index("passing"))
    both = sparse.hstack([words, vectors], format="csr")
    joint = fit(both, np.concatenate([scale, np.ones(vectors.shape[1])])) * JOINT_SHARE
    network = MLPClassifier(
        (128,), alpha=0.3, learning_rate_init=0.003, max_iter=40, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopped early.
        # In single precision, rounding makes the result depend on the number of threads.
        network.fit(vectors.astype(np.float64), labels)
    return Weights(
        known=known,
        wording=fit(words, scale),
        joint_wording=joint[: len(known)],
        joint_vector=joint[len(known) :] * VECTOR_SCALE,
        hidden=network.coefs_[0] * VECTOR_SCALE,
        hidden_bias=network.intercepts_[0],
        output=network.coefs_[1] * NETWORK_SHARE,
        output_bias=network.intercepts_[1] * NETWORK_SHARE,
    )


def held_out() -> list[tuple[str, str]]:
    pairs = (line.split("\t") for line in lines("held_out.tsv"))
    return [(label, text.replace("\\n", "\n")) for label, text in pairs]


def captures(sentences: list[Sentence], embed: Embed | None) -> bool:
    by_rules = any(map(statements.by_rules, sentences))
    return by_rules or any(statements.by_classifier(sentences, embed=embed))


def report(embed: Embed) -> None:
    cases = [(label, own_sentences(text)) for label, text in held_out()]
    totals = Counter(label for label, _ in cases)
    paths = {
        "rules alone": [any(map(statements.by_rules, said)) for _, said in cases],
        "with wording": [captures(said, None) for _, said in cases],
        "with MiniLM": [captures(said, embed) for _, said in cases],
    }
    print("Held-out messages captured:")
    for name, captured in paths.items():
        hits = Counter(label for (label, _), hit in zip(cases, captured, strict=True) if hit)
        print(f"  {name:13}", ", ".join(f"{k} {hits[k]}/{totals[k]}" for k in LABELS))


def main() -> None:
    data, embed = list(examples()), OnnxEmbedder().embed
    if seen := {plain(text) for text, _, _ in data} & {plain(text) for _, text in held_out()}:
        raise SystemExit(f"These held-out messages are also training examples: {sorted(seen)}")
    arrays = asdict(train(data, embed))
    halved = {name: array.astype(np.float16) for name, array in arrays.items() if name != "known"}
    np.savez_compressed(classifier.WEIGHTS, known=arrays["known"], **halved)
    print(f"{len(data)} examples, {classifier.WEIGHTS.stat().st_size // 1024} KB of weights.")
    report(embed)


if __name__ == "__main__":
    main()
