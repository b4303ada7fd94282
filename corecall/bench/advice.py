"""Picks the one budget that serves both recall and core state."""

from collections.abc import Mapping
from dataclasses import dataclass

from corecall.bench.figures import Share, number


@dataclass(frozen=True)
class Recommendation:
    """The smallest budget tried at which recall and core state both reach the target.

    If none does, `reached` is false and `budget` is the smallest that comes as close as any.
    `sure_budget` is the smallest at which the low ends of both 95% intervals reach the target.
    `recall` and `core` are the shares at `budget`, and None where there was nothing to measure.
    """

    budget: int
    target: float
    reached: bool
    sure_budget: int | None
    recall: Share | None
    core: Share | None

    def __str__(self) -> str:
        recall, core = self.recall or "not measured", self.core or "not measured"
        target = f"the target of {self.target * 100:g}%"
        if not self.reached:
            doubt = f"No budget tried reaches {target}, and this one comes closest."
        elif self.sure_budget == self.budget:
            doubt = f"It is sure: the 95% intervals are above {target}."
        elif self.sure_budget:
            doubt = f"It is likely to reach {target}. {number(self.sure_budget)} is sure to."
        else:
            doubt = f"It is likely to reach {target}, but there is too little data to be sure."
        return (
            f"Recommended budget: {number(self.budget)} tokens. "
            f"Recall: {recall}. Core state: {core}.\n{doubt} "
            "Add the size of your own system prompt and tools."
        )


def recommend(
    shares: Mapping[int, tuple[Share | None, Share | None]], target: float
) -> Recommendation | None:
    """`shares` has recall and core state at each budget. None if neither was ever measured."""
    measured = {b: known for b, both in shares.items() if (known := list(filter(None, both)))}
    if not measured:
        return None
    weakest = {budget: min(each.value for each in known) for budget, known in measured.items()}
    goal = min(target, max(weakest.values()))
    budget = min(budget for budget, value in weakest.items() if value >= goal)
    sure = (b for b, known in measured.items() if all(each.low >= target for each in known))
    return Recommendation(budget, target, goal == target, min(sure, default=None), *shares[budget])
