"""Plays random moves on a store and on a plain model of it, with kills, and compares the two.

The tests play a few short games. For the long mode:

    python -m tests.faults.machine --kills 1000
    python -m tests.faults.machine --kills 200 --postgres
"""

import argparse
import copy
import itertools
import random
from collections import Counter
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from corecall import Memory
from tests.fakes import ToyEmbedder, count_words
from tests.faults.kills import run_and_kill
from tests.faults.model import WORD, Model, Moves, shown
from tests.faults.tools import on_disk
from tests.servers import PostgresServer, sql

USERS = ("ada", "bob")
WEIGHTS = {
    "add": 4,
    "capture": 4,
    "repeat": 1,
    "sync": 3,
    "prefer": 2,
    "pin": 1,
    "edit": 2,
    "forget_message": 3,
    "forget_statement": 2,
    "forget_session": 1,
    "erase": 0.7,
    "export": 1,
    "restore": 2,
    "compact": 1.5,
    "reindex": 0.7,
    "reopen": 1,
}
RUN_AGAIN = ("compact", "restore", "reindex")  # These commit in batches. The rest are atomic.


class Game:
    """`tally` counts the moves and the kills. `lengths` estimate the steps of each kind of move."""

    def __init__(self, seed, folder, url=None, *, tally, lengths):
        self.chance, self.folder, self.url = random.Random(seed), folder, url
        self.tally, self.lengths = tally, lengths
        self.models = {name: Model() for name in USERS}
        self.ever = set()
        self.memory = self._open()

    def play(self, moves, *, kill_share):
        try:
            for name in self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=moves):
                self._move(name, killed=self.chance.random() < kill_share)
        finally:
            self.memory.close(wait=False)

    def reopen(self):
        self.memory.close()
        self.memory = self._open()

    def reindex(self):
        self._open(reindex=True).close()

    def compact(self):
        assert self.memory.compact(retention=timedelta(days=30)).cleared

    def _move(self, name, *, killed):
        actor, before = self.chance.choice(USERS), copy.deepcopy(self.models)
        # A compaction is for every user. A move of the store's own must change nobody.
        touched = USERS if name == "compact" else [actor] if hasattr(Moves, name) else []
        others = {each: self._view_of(each) for each in USERS if each not in touched}
        for each in USERS if name == "compact" else ():
            self._moves(each).expire()
        call = getattr(self, name, None) or getattr(self._moves(actor), name)()
        if not call:
            return
        self.tally[name] += 1
        version = self.memory.user(actor).version
        self.ever.update(*(model.words() for model in self.models.values()))
        if not killed or name == "reopen":
            assert call() is not False
        elif not self._survives(name, call):
            if name in RUN_AGAIN:
                call()
            elif name != "export" and self.memory.user(actor).version == version:
                self.tally["writes rolled back"] += 1
                self.models = before
            self.memory.flush()  # Nothing was promised about the bytes until now.
        self._check(f"after {name} by {actor}")
        assert {each: self._view_of(each) for each in others} == others, f"{name} touched others"

    def _survives(self, name, call):
        at = self.chance.randrange(self.lengths.get(name, 100) * 11 // 10 + 1)
        steps = run_and_kill(call, at=at)
        self.tally["kills midway" if steps is None else "kills on return"] += 1
        self.lengths[name] = steps or max(self.lengths.get(name, 100), at * 5 // 4)
        return steps is not None

    def _check(self, when):
        held = set().union(*(model.words() for model in self.models.values()))
        assert not set(WORD.findall(self._stored())) - held, f"Erased words remain {when}."
        assert self.memory.verify() == [], f"The views differ from the log {when}."
        for name, model in self.models.items():
            user = self.memory.user(name)
            assert shown(user) == model.shown(), f"A write is lost or half done {when}."
            messages = model.messages()
            latest = [bodies[-1] for bodies in model.sessions.values() if bodies]
            for body in latest + [body for _, body in self.chance.sample(messages, bool(messages))]:
                hits = user.search(WORD.search(body["content"])[0], by="keywords")
                assert body["content"] in [hit.text for hit in hits], f"Not found {when}."
            asked = " ".join(self.chance.sample(sorted(self.ever), min(len(self.ever), 30)))
            found = user.context("Crate?", budget=2000).text + repr(user.search(asked, limit=50))
            assert set(WORD.findall(found)) <= model.words(), f"Another's words are shown {when}."

    def _view_of(self, name):
        user = self.memory.user(name)
        hits = user.search("crate left, noted", by="keywords", now="2030-01-01")
        return user.version, [(hit.id, round(hit.score, 4)) for hit in hits]

    def _stored(self):
        if self.url:
            return repr(sql(self.url, "SELECT body FROM corecall.payloads"))
        return on_disk(self.folder / "store").decode("latin-1")

    def _moves(self, name):
        file = self.folder / f"{name}.jsonl"
        return Moves(self.chance, self.memory.user(name), self.models[name], file)

    def _open(self, **options):
        location = self.url or self.folder / "store" / "memory.db"
        fakes = {"embedder": ToyEmbedder(), "counter": count_words}
        return Memory(location, background=False, **fakes, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="in the middle of a call")
    parser.add_argument("--seed", type=int, default=100, help="of the first game")
    parser.add_argument("--postgres", action="store_true")
    given, tally, lengths = parser.parse_args(), Counter(), {}
    with PostgresServer() if given.postgres else nullcontext() as server:
        for seed in itertools.count(given.seed):
            print(f"Game {seed}: {tally['kills midway']} kills so far", flush=True)
            with TemporaryDirectory() as folder:
                url = server and server.create()
                Game(seed, Path(folder), url, tally=tally, lengths=lengths).play(60, kill_share=0.8)
            if tally["kills midway"] >= given.kills:
                break
    print("No promise was broken.", dict(tally))


if __name__ == "__main__":
    main()
