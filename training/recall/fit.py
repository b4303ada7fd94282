"""Fits the ranker's weights to published questions, and prints cross-validated recall.

    python training/recall/fit.py locomo10.json longmemeval_s.json BEAM/chats/100K --store fit.db

Each path is anything that `corecall bench` reads. Nearly all of the time goes to embedding the
histories, so give `--store` to keep them. It needs SciPy.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from scipy.optimize import minimize

from corecall import Memory, User
from corecall.bench.data import DataSet
from corecall.bench.histories import History, Question, letters_only
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Message
from corecall.retrieval import ranking
from corecall.retrieval.arrays import Floats, Mask
from corecall.retrieval.query import Query

BUDGETS = (500, 1000, 2000, 4000)
FOLDS = 5
MOST_EVIDENCE = 600  # Tokens. A question that needs more is about the budget, not the ranking.
REGULARISATION = 1.0

Weights = dict[str, dict[str, float]]
NAMES = [(s, name) for s, each in json.loads(ranking.WEIGHTS.read_bytes()).items() for name in each]


@dataclass(frozen=True)
class Case:
    """A question, with a row of `features` for each message of its history."""

    data: str
    fold: int
    user: User
    question: Question
    features: Floats
    needed: Mask


def stored(memory: Memory, history: History) -> User:
    """A run that was interrupted goes on from where it stopped."""
    user = memory.user(history.digest)
    held = {session.name for session in user.sessions()}
    for session in history.sessions:
        if session.id not in held:
            user.add(session.messages, session=session.id, at=session.at)
    memory.flush()
    return user


def cases(memory: Memory, data: DataSet) -> Iterator[Case]:
    """A history's questions share a fold. Those that ask for an overview are left out."""
    for number, history in enumerate(data):
        stream = stream_of(user := stored(memory, history))
        view = stream.view()
        messages = sorted(view.walk(Message), key=lambda message: message.version)
        texts = [letters_only(message.searchable) for message in messages if message.searchable]
        for question in history.questions:
            needed = np.array([text in question.evidence for text in texts])
            query = Query(question.text, question.at, budget=BUDGETS[0])
            with stream.engine.retriever.ranking(view, query) as ranked:
                size, found = ranked.index["tokens"][needed].sum(), ranked.features()
            if 0 < size <= MOST_EVIDENCE and not ranked.question.overview:
                absent = np.zeros(len(texts))
                table = np.array([found[s].get(name, absent) for s, name in NAMES], np.float32)
                yield Case(data.name, number % FOLDS, user, question, table.T, needed)


def fit(cases: Sequence[Case]) -> Weights:
    """Each turn of evidence is chosen from its history by softmax, so a score is log odds.

    A data set counts as the square root of its size, so that the largest does not decide alone.
    """
    sizes = np.array([len(case.needed) for case in cases])
    starts, features = sizes.cumsum() - sizes, np.concatenate([case.features for case in cases])
    sets = [case.data for case in cases]
    shares = np.array([(len(sets) / sets.count(name)) ** 0.5 for name in sets])
    wanted = shares @ [case.features[case.needed].sum(axis=0) for case in cases]
    shares *= [case.needed.sum() for case in cases]

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = features @ weights
        peaks = np.maximum.reduceat(scores, starts)
        odds = np.exp(scores - peaks.repeat(sizes))
        totals = np.add.reduceat(odds, starts)
        expected = (odds * (shares / totals).repeat(sizes)) @ features
        value = shares @ (peaks + np.log(totals)) - wanted @ weights
        penalty = REGULARISATION * weights
        return value + penalty @ weights / 2, expected - wanted + penalty

    fitted = minimize(loss, np.zeros(len(NAMES)), jac=True, method="BFGS", tol=0.01).x
    weights: Weights = defaultdict(dict)
    for (signal, name), weight in zip(NAMES, fitted.round(2).tolist(), strict=True):
        weights[signal][name] = weight
    return weights


def recalled(case: Case, weights: Weights) -> list[bool]:
    """At each budget, whether a prompt ranked by these weights has all of the evidence, whole."""
    question = case.question
    with mock.patch.object(ranking, "fitted", lambda: weights):
        prompts = [
            letters_only(
                case.user.context(question.text, budget=b, session="?", now=question.at).text
            )
            for b in BUDGETS
        ]
    return [all(evidence in prompt for evidence in question.evidence) for prompt in prompts]


def cross_validate(cases: Sequence[Case]) -> None:
    folds = [fit([case for case in cases if case.fold != fold]) for fold in range(FOLDS)]
    found = defaultdict(list)
    for case in cases:
        found[case.data].append(recalled(case, folds[case.fold]))
    print("Held-out recall, without core state, at", *BUDGETS)
    for name, rows in found.items():
        shares = (f"{fmean(column):.1%}" for column in zip(*rows, strict=True))
        print(f"  {name} ({len(rows)} questions):", *shares)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits the ranker's weights.")
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--limit", type=int, help="The most histories to read from each.")
    parser.add_argument("--store", type=Path, help="Where to keep the embedded histories.")
    arguments = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        Memory(arguments.store or Path(folder, "fit.db"), capture=False) as memory,
    ):
        found = [
            c for path in arguments.paths for c in cases(memory, DataSet(path, arguments.limit))
        ]
        cross_validate(found)
    ranking.WEIGHTS.write_text(json.dumps(fit(found), indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
