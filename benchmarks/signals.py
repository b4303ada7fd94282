"""What each ranking signal is worth: evidence recall with one signal at a time set to zero.

    python -m benchmarks.signals [DATA] [--budget 1000]

DATA is any file that `corecall bench` reads. The built-in set takes a few seconds.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest import mock

from corecall import Memory, User
from corecall.bench.data import DataSet
from corecall.bench.histories import Question, letters_only
from corecall.retrieval.arrays import Floats
from corecall.retrieval.query import Query
from corecall.retrieval.ranking import Ranking

SIGNALS = ("meaning", "keywords", "context", "speaker", "date", "substance", "echo")


def recalled(user: User, question: Question, budget: int, without: str) -> bool:
    signals = Ranking.signals

    def ablated(ranking: Ranking, query: Query) -> dict[str, Floats]:
        return {name: worth * (name != without) for name, worth in signals(ranking, query).items()}

    with mock.patch.object(Ranking, "signals", ablated):
        context = user.context(question.text, budget=budget, session="new", now=question.at)
    prompt = letters_only(context.text)
    return all(evidence in prompt for evidence in question.evidence)


def stored(data: DataSet) -> Iterator[tuple[User, Question]]:
    for history in data:
        with TemporaryDirectory() as folder, Memory(f"{folder}/memory.db") as memory:
            user = memory.user("bench")
            for session in history.sessions:
                user.add(session.messages, session=session.id, at=session.at)
            memory.flush()
            yield from ((user, question) for question in history.questions)


def report(asked: Iterable[tuple[User, Question]], budget: int) -> None:
    found = defaultdict(list)
    for user, question in asked:
        for without in ("nothing", *SIGNALS):
            found[without].append(recalled(user, question, budget, without))
    for without, hits in found.items():
        print(f"without {without:10} {fmean(hits):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Evidence recall without each ranking signal.")
    parser.add_argument("data", nargs="?")
    parser.add_argument("--budget", type=int, default=1000)
    arguments = parser.parse_args()
    report(stored(DataSet(arguments.data, None)), arguments.budget)
