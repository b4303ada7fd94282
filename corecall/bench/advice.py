"""Picks the one budget that serves both recall and core state."""

from collections.abc import Mapping
from dataclasses import dataclass

from corecall.bench.figures import Share, number

# A budget is tested only by a history this many times its size. Much of a shorter one just fits.
HISTORY_PER_BUDGET = 2


@dataclass(frozen=True)
class Recommendation:
    """The smallest budget tried at which recall and core state both reach the target.

    If none does, `reached` is false and `budget` is the smallest that comes as close as any.
    `sure_budget` is the smallest at which the low ends of both 95% intervals reach the target.
    `recall` and `core` are the shares at `budget`, and None where there was nothing to measure.
    With `short_history`, there was too little history to test the budget, and none is sure.
    """

    budget: int
    target: float
    reached: bool
    sure_budget: int | None
    recall: Share | None
    core: Share | None
    short_history: bool

    def __str__(self) -> str:
        recall, core = self.recall or "not measured", self.core or "not measured"
        target = f"the target of {self.target * 100:g}%"
        if not self.reached:
            doubt = f"No budget tried reaches {target}, and this one comes closest."
        elif self.short_history:
            doubt = "It is not sure: this history is short, and a longer one will need more."
        elif self.sure_budget == self.budget:
            doubt = f"It is sure: the 95% intervals are above {target}."
        else:
            doubt = f"It is not sure: a 95% interval goes below {target}."
            if self.sure_budget:
                doubt += f" {number(self.sure_budget)} is sure to reach it."
        return (
            f"Recommended budget: {number(self.budget)} tokens. "
            f"Recall: {recall}. Core state: {core}.\n{doubt} "
            "Add the size of your own system prompt and tools."
        )


def recommend(
    shares: Mapping[int, tuple[Share | None, Share | None]], target: float, history_tokens: float
) -> Recommendation | None:
    """None if neither recall nor core state was ever measured.

    `shares` has both at each budget, and `history_tokens` is the mean size of a whole history.
    """
    measured = {b: known for b, both in shares.items() if (known := list(filter(None, both)))}
    if not measured:
        return None
    weakest = {budget: min(each.value for each in known) for budget, known in measured.items()}
    goal = min(target, max(weakest.values()))
    budget = min(budget for budget, value in weakest.items() if value >= goal)
    sure = (b for b, known in measured.items() if all(each.low >= target for each in known))
    short = history_tokens < HISTORY_PER_BUDGET * budget
    sure_budget = None if short else min(sure, default=None)
    return Recommendation(budget, target, goal == target, sure_budget, *shares[budget], short)
