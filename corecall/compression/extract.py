"""Choosing the lines that say the most for their length."""

import heapq
from bisect import bisect, insort
from collections import Counter
from collections.abc import Iterable, Sequence

from corecall.compression.tokens import Count, fitting_start
from corecall.compression.word_weights import words
from corecall.memory.records.summaries import Line
from corecall.text.unicode import byte_size

_RESERVED = 0.6  # The share of the budget that is divided equally between the stretches.
_SAID_AGAIN = 0.2  # What a word is still worth once the summary has it.
_SMALL_TALK = 0.3  # A line whose words are worth no more is left out, whatever the budget.
_OVERHEAD = 1  # Tokens added to each length, or fragments would beat whole sentences.


def choose(stretches: Sequence[Sequence[Line]], budget: int, count: Count) -> list[Line]:
    """The best lines, best first, whose rendering fits the budget.

    Each stretch of the conversation is sure of a share, so that none is left out altogether.
    """
    choice = _Choice([line for stretch in stretches for line in stretch], count)
    if len(stretches) > 1:
        first = 0
        for stretch in stretches:
            share = int(budget * _RESERVED / len(stretches))
            choice.take(range(first, first + len(stretch)), budget, enough=choice.spent + share)
            first += len(stretch)
    choice.take(range(len(choice.lines)), budget, enough=budget)
    chosen = [choice.lines[n] for n in sorted(choice.taken, key=choice.taken.__getitem__)]
    return fitting_start(chosen, budget, lambda lines: count(render(lines)))


def render(lines: Iterable[Line]) -> str:
    """In the order spoken, with a new line and a name whenever the speaker changes."""
    parts, speaker = [], None
    for line in sorted(lines):
        parts.append(
            f" {line.text}" if line.speaker == speaker else f"\n{line.speaker}: {line.text}"
        )
        speaker = line.speaker
    return "".join(parts)[1:]


def estimate(text: str) -> int:
    """A count for stored summaries, which must not depend on the counter in use."""
    return (byte_size(text) + 3) // 4


class _Choice:
    """Greedy selection by the worth of a line's new words, per token."""

    def __init__(self, lines: list[Line], count: Count) -> None:
        self.lines = lines
        self.taken: dict[int, float] = {}  # Each line's priority when it was taken.
        self.spent = 0
        speakers = {line.speaker for line in lines}
        self._labels = {speaker: count(f"{speaker}:") for speaker in speakers}
        self._costs = [count(f" {line.text}") for line in lines]
        names = {word for speaker in speakers for word in words(speaker)}
        self._words = [
            {word: worth for word, worth in words(line.text).items() if word not in names}
            for line in lines
        ]
        uses = Counter(word for found in self._words for word in found)
        self._novelty = {word: times**-0.3 for word, times in uses.items()}
        self._spoken: list[Line] = []
        self._texts: set[str] = set()

    def take(self, numbers: range, budget: int, *, enough: int) -> None:
        """Takes from these lines until `enough` is spent, and never more than `budget`."""
        telling = (n for n in numbers if sum(self._words[n].values()) > _SMALL_TALK)
        heap = [(self._priority(n), n) for n in telling if n not in self.taken]
        heapq.heapify(heap)
        while heap and self.spent < enough:
            _, n = heapq.heappop(heap)
            line = self.lines[n]
            if self.spent + self._costs[n] > budget or line.text in self._texts:
                continue
            priority = self._priority(n)
            if heap and priority > heap[0][0]:  # Worth seldom rises, so the others can wait.
                heapq.heappush(heap, (priority, n))
            elif self.spent + (cost := self._costs[n] + self._label(line)) <= budget:
                self.taken[n] = priority
                self.spent += cost
                self._texts.add(line.text)
                insort(self._spoken, line)
                for word in self._words[n]:
                    self._novelty[word] *= _SAID_AGAIN

    def _priority(self, n: int) -> float:
        """Lower is better, as in a heap."""
        worth = sum(value * self._novelty[word] for word, value in self._words[n].items())
        line = self.lines[n]
        return -line.weight * worth / (self._costs[n] + self._label(line) + _OVERHEAD)

    def _label(self, line: Line) -> int:
        """The cost of the names that the line makes necessary."""
        index = bisect(self._spoken, line)
        around = [other.speaker for other in self._spoken[max(index - 1, 0) : index + 1]]
        if line.speaker in around:
            return 0
        splits = len(around) == 2 and around[0] == around[1]
        return self._labels[line.speaker] + (self._labels[around[0]] if splits else 0)
