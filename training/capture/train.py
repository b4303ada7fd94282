"""Trains the capture classifier on the examples in this folder, and scores it on held-out ones.

    python training/capture/train.py

Every example is model-labelled. The run is seeded, and needs scikit-learn.
"""

import random
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from corecall.capture import classifier, statements
from corecall.capture.classifier import BUCKETS, KINDS, Embed, Floats, Weights
from corecall.capture.sentences import Sentence, own_sentences
from corecall.capture.words import plain
from corecall.retrieval.embedders import OnnxEmbedder

HERE = Path(__file__).parent
LABELS = (*KINDS, "passing")
FILLS_A_FRAME = 6
FILLED_WEIGHT = 0.35
VECTOR_SCALE = 3.0  # A unit vector would be drowned out by some fifty features of wording.
REGULARISATION = 1.0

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


def wording(texts: Sequence[str]) -> sparse.csr_matrix:
    rows = [classifier.features(plain(text)) for text in texts]
    starts = np.cumsum([0, *map(len, rows)])
    values = [classifier.feature_value(len(row)) for row in rows for _ in row]
    return sparse.csr_matrix((values, np.concatenate(rows), starts), shape=(len(rows), BUCKETS))


def fit(inputs: sparse.csr_matrix, data: Sequence[Example]) -> Floats:
    """A row of weights for each input, with zeros for those that no example has."""
    used = np.flatnonzero(inputs.getnnz(axis=0))
    model = LogisticRegression(C=REGULARISATION, fit_intercept=False, max_iter=1000)
    model.fit(
        inputs[:, used],
        [LABELS.index(label) for _, label, _ in data],
        sample_weight=[weight for _, _, weight in data],
    )
    weights = np.zeros((inputs.shape[1], len(LABELS)), np.float32)
    weights[used] = model.coef_.T
    return weights


def train(data: Sequence[Example], embed: Embed) -> Weights:
    texts = [text for text, _, _ in data]
    words = wording(texts)
    joint = fit(sparse.hstack([words, embed(texts) * VECTOR_SCALE], format="csr"), data)
    return Weights(fit(words, data), joint[:BUCKETS], joint[BUCKETS:] * VECTOR_SCALE)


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
    halved = {name: array.astype(np.float16) for name, array in asdict(train(data, embed)).items()}
    np.savez_compressed(classifier.WEIGHTS, **halved)
    print(f"{len(data)} examples, {classifier.WEIGHTS.stat().st_size // 1024} KB of weights.")
    report(embed)


if __name__ == "__main__":
    main()
