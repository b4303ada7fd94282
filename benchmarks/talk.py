"""Made-up conversations, and the stores of them that the benchmarks measure."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from corecall import Memory
from corecall.capture.network import Network
from corecall.retrieval.embedders import OnnxEmbedder

USER = "ada"
SESSION = 20
POOL = 1500  # Distinct texts for each role. Large stores repeat them, and so embed them once.
START = datetime(2022, 1, 3, 9, tzinfo=UTC)

SLOTS = {
    "thing": "lease roof printer harvest sermon ferry quilt server ledger kiln orchard podcast "
    "canoe grant playlist greenhouse compiler audit trailer sculpture pension festival dashboard "
    "aquarium manuscript freezer tournament staircase payroll beehive mural router syllabus "
    "bakery drone passport chimney rehearsal spreadsheet vineyard scooter warranty banquet "
    "firewall hammock clinic brochure campsite turbine wardrobe survey pottery elevator auction",
    "quality": "old new cheap noisy shared rented broken spare urgent tiny second annual wooden "
    "digital borrowed unfinished local private heavy quiet",
    "who": "Noor Mateo Ines Kofi Yuki Priya Tomas Leila Oskar Wanjiru Diego Maeve Ravi Sunniva "
    "Hugo Zainab Felix Mei Anton Carmen",
    "where": "Porto Kyoto Lagos Bergen Austin Cusco Gdansk Hanoi Cork Tunis Dunedin Ghent Kochi "
    "Halifax Graz Recife Izmir Busan Malmo Durban",
    "did": "inspected ordered moved sold painted tested booked insured replaced cleaned planned "
    "recorded delivered upgraded returned designed borrowed checked shared translated",
    "month": "January February March April May June July August September October November",
    "worry": "cost delay noise paperwork weather size deadline colour safety weight storage "
    "licence battery schedule parking humidity",
}
SENTENCES = {
    "user": (
        "I {did} the {quality} {thing} with {who} in {where} last {month}.",
        "{who} thinks the {worry} of our {thing} will be a problem by {month}.",
        "We paid {n} for the {thing}, which was more than the {quality} {thing} in {where}.",
        "How would you deal with the {worry} of a {quality} {thing}?",
        "Yesterday {who} {did} the {thing} and then asked me about the {worry}.",
        "Can you compare the {thing} in {where} with the one that {who} {did}?",
    ),
    "assistant": (
        "A {quality} {thing} tends to last about {n} weeks if the {worry} is kept in check.",
        "Ask {who} whether the {thing} was {did} before {month}, because that affects the {worry}.",
        "In {where}, most people have the {thing} {did} first and leave the {thing} until later.",
        "The main risk with the {thing} is the {worry}, followed at some distance by the {worry}.",
        "Set aside roughly {n} for the {quality} {thing}, and review that figure in {month}.",
        "Once the {thing} has been {did}, write down the {worry} so that {who} can follow it up.",
    ),
    "question": (
        "What did {who} say about the {worry} of the {thing}?",
        "How much did we pay for the {quality} {thing} in {where}?",
        "Who {did} the {thing} in {month}, and what did you advise?",
    ),
}
LENGTHS = {"user": (1, 2), "assistant": (2, 5), "question": (1, 1)}


class Shape(NamedTuple):
    messages: int
    session: int = SESSION
    other_users: int = 0


STORES = {
    "600": Shape(460),  # The timed loop takes it to 760.
    "1k": Shape(1_000),
    "10k": Shape(10_000),
    "100k": Shape(100_000),
    "crowd": Shape(1_000, other_users=1_000),
    "session": Shape(50_000, session=50_000),
}


class _Slots(dict):
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance

    def __missing__(self, slot: str) -> object:
        chance = self.chance
        return chance.randrange(3, 990) if slot == "n" else chance.choice(SLOTS[slot].split())


def text(kind: str, chance: random.Random) -> str:
    forms = chance.choices(SENTENCES[kind], k=chance.randint(*LENGTHS[kind]))
    return " ".join(form.format_map(_Slots(chance)) for form in forms)


def fresh(seed: str) -> Iterator[dict[str, str]]:
    """Messages that no store or cache has seen, the user and the assistant taking turns."""
    chance = random.Random(seed)
    while True:
        for role in ("user", "assistant"):
            yield {"role": role, "content": text(role, chance)}


def pooled(seed: str) -> Iterator[dict[str, str]]:
    """The pool's exchanges, shuffled anew each time that they run out."""
    chance, pool = random.Random(seed), _pool()
    while True:
        for exchange in chance.sample(range(POOL), POOL):
            yield from pool[2 * exchange : 2 * exchange + 2]


@cache
def _pool() -> list[dict[str, str]]:
    return list(islice(fresh("pool"), 2 * POOL))


class _EmbedOnce(OnnxEmbedder):
    """The default embedder, which is never asked about the same text twice."""

    def __init__(self) -> None:
        super().__init__()
        self._known = {}

    def embed(self, texts: Sequence[str], *, query: bool = False) -> np.ndarray:
        if new := list(set(texts) - self._known.keys()):
            self._known.update(zip(new, super().embed(new), strict=True))
        return np.array([self._known[text] for text in texts])


_embedder = cache(_EmbedOnce)
_READ_ONCE = {name: cache(getattr(Network, name)) for name in ("tag", "subject", "relate")}


@contextmanager
def building(path: Path) -> Iterator[Memory]:
    """A new store, which gets its name only once it is whole."""
    print(f"Building {path}", file=sys.stderr, flush=True)
    partial = path.with_suffix(".partial")
    for leftover in path.parent.glob(f"{partial.name}-*"):
        leftover.unlink()
    partial.unlink(missing_ok=True)
    with patch.multiple(Network, **_READ_ONCE), Memory(partial, embedder=_embedder()) as memory:
        yield memory
        memory.flush()
    partial.rename(path)


def build(folder: Path, names: Sequence[str]) -> None:
    """Makes each NAME.db that the folder lacks."""
    for name in names:
        if not (path := folder / f"{name}.db").exists():
            with building(path) as memory:
                _fill(memory, STORES[name])


def _fill(memory: Memory, shape: Shape) -> None:
    """Other users' writes are spread among the user's own, as they would be in a shared store."""
    own, others = pooled(USER), pooled("others")
    step = min(shape.session, 500)
    for done in range(0, shape.messages, step):
        at = START + timedelta(minutes=20 * done)
        memory.user(USER).add(list(islice(own, step)), session=f"s{done // shape.session}", at=at)
        for other in range(shape.other_users * step // shape.messages):
            memory.user(f"user-{done}-{other}").add(list(islice(others, SESSION)), at=at)
