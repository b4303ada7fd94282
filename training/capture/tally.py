"""Prints the figures of a run over labelled talk."""

from collections import defaultdict
from collections.abc import Collection, Iterable

Outcome = tuple[str, bool, str]
"""A figure's name, whether this case counts towards it, and the words concerned."""


def report(
    heading: str, outcomes: Iterable[Outcome], faults: Collection[str], *, misses: bool
) -> None:
    """`faults` are the figures that should be low. With `misses`, each bad case comes first."""
    seen = defaultdict(list)
    for name, counts, words in outcomes:
        seen[name].append(counts)
        if misses and counts == (name in faults):
            print(f"{name}: {words!r}")
    print(heading)
    for name, cases in sorted(seen.items()):
        print(f"{name}: {sum(cases) / len(cases):.1%} ({sum(cases)} of {len(cases)})")
