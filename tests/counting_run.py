"""A small run for tests. As a program it is a worker that reports each effect and awaits a line."""

import sys

from pydantic import BaseModel

from corecall import Memory
from corecall.runs import Run
from tests.fakes import ToyEmbedder, count_words


class Tally(BaseModel):
    seen: list[str] = []


class Ask(BaseModel):
    words: list[str] = []


class Heard(BaseModel):
    word: str


class Say(BaseModel):
    word: str


def tally(state, event):
    if isinstance(event, Ask):
        return state, [Say(word=word) for word in event.words]
    return Tally(seen=[*state.seen, event.word]), []


def echo(effect, key):
    return Heard(word=effect.word)


def counting(owner, name="count", *, say=echo, reducer=tally):
    return Run(
        owner, name, initial=Tally(), reducer=reducer, events=[Ask, Heard], handlers={Say: say}
    )


def _say_and_wait(effect, key):
    print(effect.word, key, flush=True)
    sys.stdin.readline()
    return echo(effect, key)


if __name__ == "__main__":
    with Memory(sys.argv[1], embedder=ToyEmbedder(), counter=count_words) as memory:
        counting(memory.user(sys.argv[2]), say=_say_and_wait).drive()
