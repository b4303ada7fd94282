"""Times erasure against the size of the user and the size of the store."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from corecall import Memory, User

REPEATS = 5


class Noise:
    """Vectors of the default's size. What they mean makes no difference to erasing them."""

    name = "noise"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((len(texts), 384), np.float32)


def fill(user: User, messages: int) -> list[str]:
    ids = []
    for start in range(0, messages, 20):
        texts = (
            f"On day {n} we shipped order {n * 7} to depot {n % 13}."
            for n in range(start, start + 20)
        )
        ids += user.add([{"role": "user", "content": t} for t in texts], session=f"s{start}")
    return ids


def timed(call, *arguments) -> float:
    start = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    print("| Others' messages | The user's | Forget a message | Erase the user |")
    print("| --- | --- | --- | --- |")
    with (
        TemporaryDirectory() as folder,
        Memory(Path(folder) / "memory.db", embedder=Noise(), capture=False) as memory,
    ):
        others = 0
        for size in (1_000, 100_000):
            while others < size:
                others += len(fill(memory.user(f"other {others}"), 500))
            for own in (100, 2_000):
                forgets, erases = [], []
                for _ in range(REPEATS):
                    user = memory.user("ada")
                    ids = fill(user, own)
                    memory.flush()
                    forgets.append(timed(user.forget, ids[own // 2]))
                    erases.append(timed(user.erase))
                forget, erase = statistics.median(forgets), statistics.median(erases)
                print(f"| {size:,} | {own:,} | {forget:.0f} ms | {erase:.0f} ms |")


if __name__ == "__main__":
    main()
