"""Core state after the talk of the users whom the reader was not trained on.

    python benchmarks/core_state.py [--misses]

The talk and its labels are in training/talk, and are model-labelled. Each user's conversations go
through `add` and the background work, as an application's would.
"""

import argparse
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np

from corecall import Memory, User
from corecall.types import Item, Task

sys.path.insert(0, str(Path(__file__).parent.parent / "training" / "capture"))
import conversations
from conversations import Label, Turn
from tally import Outcome, report

FAULTS = (
    "junk among sure statements",
    "holding, but wrongly superseded",
    "replaced, still standing",
    "replaced, standing with no link to the new",
    "open tasks wrongly closed",
    "withheld unasked",
)


class NoEmbedder:
    """Capture does not use the store's embedder, so this saves the time."""

    name = "none"

    def embed(self, texts, *, query=False):
        return np.array([[1, crc32(text.encode()) % 7] for text in texts], np.float32)


class Replayed:
    """One user's talk, after it has been stored."""

    def __init__(self, user: User, person: conversations.User) -> None:
        self.user, self.ids = user, {}
        for n, turn in enumerate(person.turns):
            at = datetime.fromisoformat(turn.day) + timedelta(hours=9, seconds=n)
            said = {"role": turn.role, "content": turn.text}
            [self.ids[id(turn)]] = user.add(said, session=turn.day, at=at)
        latest = {event.subject: event.payload for event in user.log() if event.payload}
        self.kept = {message.id for message in user.history()}
        self.statements = [each for each in latest.values() if isinstance(each, Item | Task)]
        state = user.state()
        self.core = {s.id for s in (*state.preferences, *state.corrections, *state.facts)}
        self.core |= {task.id for task in user.tasks()}

    def stating(self, turn: Turn, label: Label) -> list[Item | Task]:
        """The statements from this message that have most of the label's words, or repeat them."""
        words = set(turn.words(label).lower().split())
        return [
            each
            for each in self.statements
            if self.ids[id(turn)] in each.sources
            and isinstance(each, Task) == (label.kind == "task")
            if each.sources[0] != self.ids[id(turn)]
            or sum(word in each.text.lower() for word in words) >= 0.6 * len(words)
        ]


def outcomes(replayed: Replayed, person: conversations.User) -> Iterator[Outcome]:
    labels = person.labels()
    for n, (turn, label) in enumerate(labels):
        words, kept = turn.words(label), replayed.ids[id(turn)] in replayed.kept
        later = [pair for pair in labels[n + 1 :] if pair[1].subject == label.subject]
        enders = [pair for pair in later if pair[1].ends_earlier]
        if label.kind == "forget":
            # The request itself stays until it is answered, and most of this talk has no replies.
            before = next(a for a, b in pairwise([turn, *person.said]) if b is turn)
            obeyed = not kept or replayed.ids[id(before)] not in replayed.kept
            yield "requests to forget, obeyed", obeyed, words
        elif kept and label.kind == "task":
            yield from _of_task(replayed.stating(turn, label), words, closed=bool(enders))
        elif kept and label.kind != "done":
            yield from _of_item(replayed, turn, label, enders)
    for each in (each for each in replayed.statements if each.id in replayed.core):
        turn = next(turn for turn in person.said if replayed.ids[id(turn)] == each.sources[0])
        start = turn.text.find(each.text)
        labelled = any(x.start < start + len(each.text) and start < x.end for x in turn.labels)
        yield "junk among sure statements", not labelled, each.text
    for n, turn in enumerate(person.said):
        if not any(x.kind == "forget" for near in person.said[n : n + 4] for x in near.labels):
            yield "withheld unasked", replayed.ids[id(turn)] not in replayed.kept, turn.text


def _of_task(found: list[Task], words: str, *, closed: bool) -> Iterator[Outcome]:
    yield "tasks found", any(task.sure for task in found), words
    if found:
        name = "finished tasks closed" if closed else "open tasks wrongly closed"
        yield name, any(task.status != "active" for task in found), words


def _of_item(
    replayed: Replayed, turn: Turn, label: Label, enders: list[tuple[Turn, Label]]
) -> Iterator[Outcome]:
    words, found = turn.words(label), replayed.stating(turn, label)
    standing = [each for each in found if each.id in replayed.core]
    if enders:
        new = {each.id for pair in enders for each in replayed.stating(*pair)}
        alone = any(new.isdisjoint(each.followed_by) for each in standing)
        change = f"{words} => {enders[0][0].words(enders[0][1])}"
        yield "replaced, still standing", bool(standing), change
        yield "replaced, standing with no link to the new", alone, change
        return
    yield "holding, and in core state", bool(standing), words
    yield "holding, and sure or possible", any(not each.superseded_by for each in found), words
    heirs = [s.text for s in replayed.statements if s.id in [each.superseded_by for each in found]]
    yield "holding, but wrongly superseded", bool(heirs) and not standing, f"{words} => {heirs}"
    if label.kind == "safety":
        yield "health and safety, in core state", bool(standing), words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="print each one")
    args = parser.parse_args()
    people = conversations.users(held_out=True)
    heading = f"{len(people)} users, {sum(len(person.said) for person in people)} messages"
    with (
        TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.db"), embedder=NoEmbedder(), background=False) as memory,
    ):
        cases = (
            outcome
            for n, person in enumerate(people)
            for outcome in outcomes(Replayed(memory.user(str(n)), person), person)
        )
        report(heading, cases, FAULTS, misses=args.misses)


if __name__ == "__main__":
    main()
