"""What a caller asks of a prompt."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from corecall.memory.records import values
from corecall.memory.records.content import Format

Strategy = Literal["hybrid", "in_context", "retrieval", "stateless"]


class Uses(NamedTuple):
    core: bool
    search: bool

    @property
    def dates(self) -> bool:
        """A prompt without memory is the recent turns and nothing else."""
        return self.core or self.search


STRATEGIES: dict[Strategy, Uses] = {
    "hybrid": Uses(core=True, search=True),
    "in_context": Uses(core=True, search=False),
    "retrieval": Uses(core=False, search=True),
    "stateless": Uses(core=False, search=False),
}


@dataclass(frozen=True)
class Request:
    """`tools` is the JSON of the tool schemas. `now` anchors dates, and defaults to the clock."""

    budget: int
    session: str
    system: str = ""
    strategy: Strategy = "hybrid"
    format: Format = "chat"
    tools: str = ""
    reserve: int = 0
    now: datetime | None = field(default=None, compare=False)  # It moves on within a turn.
    recall_labels: tuple[int, ...] = ()
    """Only messages with all of these are recalled. See `memory.labels`."""
    explain: str | None = None
    """The id of a message that the receipt must account for."""
    held: frozenset[int] = frozenset()
    """The versions of records that the model has already, and that need no room."""

    def __post_init__(self) -> None:
        values.whole(self.budget, "budget")
        values.whole(self.reserve, "reserve", least=0)
        values.string(self.system, "system prompt")
        if self.explain is not None:
            values.name(self.explain, "id to explain")
        values.choice(self.strategy, "strategy", STRATEGIES)
        values.choice(self.format, "format", get_args(Format))

    @property
    def uses(self) -> Uses:
        return STRATEGIES[self.strategy]
