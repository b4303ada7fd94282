"""Examples from published files, which are given by path. The project holds none of their text."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from random import Random
from zlib import crc32

from conversations import Label, Turn

import examples
from corecall.capture.own_words import own_sentences
from examples import BOTH_HOLD, LONGEST_PASSAGE, OF_ONESELF, Pair, Passage, one_off, overlap

LABELS = Path(__file__).parent.parent / "labels" / "longmemeval.tsv"
HELD_OUT_ONE_IN = 14

Sessions = dict[str, list[str]]
"""The user's turns in each session, by its id."""

_FILLER = ("sharegpt_", "ultrachat_")
_CHANGES = re.compile(
    r"(?i)\b(?:instead|switched|changed|moved|no longer|any ?more|actually|now)\b"
)


def longmemeval(path: Path, *, held_out: bool) -> Sessions:
    """Sessions that hold a question's evidence are on neither side."""
    return {
        id: [turn["content"] for turn in turns if turn["role"] == "user"]
        for item in _json(path)
        for id, turns in zip(item["haystack_session_ids"], item["haystack_sessions"], strict=True)
        if not id.startswith("answer_")
        if (crc32(id.encode()) % HELD_OUT_ONE_IN == 0) == held_out
    }


def digest(turn: str) -> str:
    """What `LABELS` knows a turn by."""
    return blake2b(turn.encode(errors="replace"), digest_size=6).hexdigest()


def labelled(sessions: Sessions) -> Iterator[Turn]:
    """Each passage of these sessions that has been read for labels, whether or not it got any."""
    rows = defaultdict(list)
    for line in LABELS.read_text(encoding="utf-8").splitlines():
        turn, *fields = line.split("\t")
        rows[turn].append(fields)
    for text in dict.fromkeys(text for said in sessions.values() for text in said):
        for start, end, *fields in rows[digest(text)]:
            labels = (Label(kind, "-", int(a), int(b)) for kind, a, b in map(str.split, fields))
            yield Turn("user", "", text[int(start) : int(end)], tuple(labels))


def labelled_passages(sessions: Sessions) -> list[Passage]:
    return list(map(examples.pieces, labelled(sessions)))


def one_off_chats(sessions: Sessions) -> list[Passage]:
    """The openings of turns in the filler sessions. Those without labels count as passing."""
    lasting = {turn.words(label) for turn in labelled(sessions) for label in turn.labels}
    said = {
        text: None for id, turns in sessions.items() if id.startswith(_FILLER) for text in turns
    }
    own = (" ".join(sentence.text for sentence in own_sentences(text)[:3]) for text in said)
    short = (text for text in own if 0 < len(text) < 250)
    return [[one_off(text)] for text in short if not any(words in text for words in lasting)]


def pairs_that_hold(sessions: Sessions, chance: Random) -> Iterator[Pair]:
    """A user's clauses within one session stay on a subject, and hardly ever end one another.

    The talk has few such pairs.
    """
    for said in (turns for id, turns in sessions.items() if not id.startswith(_FILLER)):
        parts = (re.split(chance.choice((r"(?<=[.!?]) ", r"(?<=[.!?]) |, ")), t) for t in said)
        clauses = [c for each in parts for c in each if len(c) > 20 and OF_ONESELF.search(c)]
        for n, later in enumerate(clauses):
            if n and not _CHANGES.search(later):
                earlier = max(clauses[:n], key=lambda c: overlap(c, later) + chance.random() / 10)
                yield Pair(earlier, later, BOTH_HOLD)


def tau_bench(path: Path) -> list[Passage]:
    """Customers' turns, which concern one order or booking and so count as passing."""
    said = {m["content"]: None for run in _json(path) for m in run if m["role"] == "user"}
    return [[one_off(text)] for text in said if len(text) < LONGEST_PASSAGE]


def _json(path: Path) -> list:
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
