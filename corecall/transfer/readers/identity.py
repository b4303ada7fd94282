"""Give lasting ids and sessions to messages whose file has none."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC
from itertools import chain

from corecall.transfer.readers.reading import ReadMessage

DEFAULT_SESSION = "imported"


def fingerprint(*values: object) -> bytes:
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=12).digest()


class Identities:
    """Names the messages of one import by what they say, never by file name or line.

    So a renamed, re-saved or longer copy of a file gives the same ids, and the same words said
    twice get two. It keeps about ten bytes a message.
    """

    def __init__(self) -> None:
        self._seen: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._repeats: Counter[bytes] = Counter()

    def name(self, entries: Iterable[ReadMessage], *, loose: bool) -> Iterator[ReadMessage]:
        """Fill in ids, and sessions where they are blank.

        `entries` are one conversation, or if `loose`, a file's messages that stand in none.
        """
        entries = iter(entries)
        session = ""
        previous = b""
        ahead: list[ReadMessage] = []
        while entry := (ahead.pop(0) if ahead else next(entries, None)):
            if entry.id:
                yield entry
                continue
            if not entry.session and not session:
                ahead = _opening(entry, entries)
                session = self._session([entry, *ahead][-1], loose=loose)
            at = entry.at and entry.at.astimezone(UTC).isoformat()
            # With no session and no time, only what came before tells one "yes" from another.
            context = "" if entry.session or at else previous.hex()
            previous = fingerprint(entry.user, entry.session or session, at, entry.message, context)
            yield replace(entry, id=self._numbered(previous), session=entry.session or session)

    def _session(self, opening: ReadMessage, *, loose: bool) -> str:
        if loose and opening.at:
            return DEFAULT_SESSION
        at = opening.at and opening.at.timestamp()
        return f"{DEFAULT_SESSION}-{self._numbered(fingerprint(at, opening.message))[12:]}"

    def _numbered(self, key: bytes) -> str:
        # A set of the keys would take ten times the memory, which matters at millions of messages.
        bucket = self._seen[int.from_bytes(key[:2]) >> 2]
        if key[2:] not in bucket:
            bucket += key[2:]
            return key.hex()
        self._repeats[key] += 1
        return f"{key.hex()}-{self._repeats[key] + 1}"


def _opening(first: ReadMessage, rest: Iterator[ReadMessage]) -> list[ReadMessage]:
    """Read on past any system prompt, which many conversations share."""
    read = []
    for entry in chain([first], rest):
        read.append(entry)
        if entry.message.get("role") not in ("system", "developer") or len(read) > 10:
            break
    return read[1:]
