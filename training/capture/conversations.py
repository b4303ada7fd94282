"""Reads the labelled conversations in training/talk, and decides which users are held out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

FOLDER = Path(__file__).parent.parent / "talk"
HELD_OUT_ONE_IN = 7

_LABEL = re.compile(r"\{(\w+) (\S+?)([!^]*): ([^{}]+)\}")
_SENTENCE_END = re.compile(r"[.!?]\s+|\n")


@dataclass(frozen=True)
class Label:
    kind: str
    subject: str
    start: int
    end: int
    replaces: bool = False
    leans: bool = False

    @property
    def ends_earlier(self) -> bool:
        return self.replaces or self.kind == "done"


@dataclass(frozen=True)
class Turn:
    role: str
    day: str
    text: str
    labels: tuple[Label, ...] = ()

    def words(self, label: Label) -> str:
        return self.text[label.start : label.end]

    def statement(self, label: Label, *, whole: bool = False) -> str:
        """Its words, after the sentence that it leans on. `whole` widens them to their sentence."""
        starts = [0, *(end.end() for end in _SENTENCE_END.finditer(self.text)), len(self.text)]
        before = [start for start in starts if start <= label.start]
        start, end = before[-1], next(start for start in starts if start >= label.end)
        if not whole or sum(start <= other.start < end for other in self.labels) > 1:
            start, end = label.start, label.end
        if label.leans:
            start = before[-2:][0]
        return self.text[start:end].strip()


@dataclass
class User:
    file: str
    title: str
    turns: list[Turn] = field(default_factory=list)

    @property
    def held_out(self) -> bool:
        """By the title, so that adding talk never moves a user from one side to the other."""
        return crc32(self.title.encode()) % HELD_OUT_ONE_IN == 0

    @property
    def said(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.role == "user"]

    def labels(self) -> list[tuple[Turn, Label]]:
        return [(turn, label) for turn in self.turns for label in turn.labels]


def users(*, held_out: bool) -> list[User]:
    everyone = (user for path in sorted(FOLDER.glob("*.txt")) for user in _users_in(path))
    return [user for user in everyone if user.held_out == held_out]


def _users_in(path: Path) -> Iterator[User]:
    for part in re.split(r"(?m)^# ", path.read_text(encoding="utf-8"))[1:]:
        title, *lines = part.splitlines()
        user, day = User(path.stem, title), "2026-01-01"
        for line in lines:
            if line.startswith("## "):
                day = line[3:13]
            elif line.startswith(("U: ", "A: ")):
                role = "user" if line[0] == "U" else "assistant"
                user.turns.append(Turn(role, day, *unmarked(line[3:])))
        yield user


def unmarked(line: str) -> tuple[str, tuple[Label, ...]]:
    """The message that a line stands for, and its labels."""
    line = line.replace("\\n", "\n")
    text, labels, done = "", [], 0
    for found in _LABEL.finditer(line):
        kind, subject, marks, words = found.groups()
        text += line[done : found.start()]
        end = len(text) + len(words)
        labels.append(Label(kind, subject, len(text), end, "!" in marks, "^" in marks))
        text, done = text + words, found.end()
    return text + line[done:], tuple(labels)
