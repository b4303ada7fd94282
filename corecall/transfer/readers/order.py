"""Turn a table that has its newest row first the right way up."""

import pickle
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice, pairwise

from corecall.transfer.readers.reading import Reading, ReadMessage

Row = list[ReadMessage]

_ROWS_JUDGED = 60


def oldest_first(rows: Iterator[Row], reading: Reading) -> Iterator[ReadMessage]:
    """Times alone cannot order history, because a reply often has the time of its question."""
    opening = list(islice(rows, _ROWS_JUDGED))
    rows = chain(opening, rows)
    if _runs_backwards([row[0] for row in opening]):
        reading.notes["tables read from the last row up"] += 1
        rows = _questions_first(_reversed(rows))
    return chain.from_iterable(rows)


def _runs_backwards(entries: Sequence[ReadMessage]) -> bool:
    steps = [
        (below.at - above.at).total_seconds()
        for above, below in pairwise(entries)
        if above.at and below.at and (above.user, above.session) == (below.user, below.session)
    ]
    if any(steps):
        return sum(step < 0 for step in steps) > sum(step > 0 for step in steps)
    # Time stands still within each conversation, so see whether replies stand above questions.
    chats = [list(chat) for _, chat in groupby(entries, lambda entry: entry.session)]
    roles = [[entry.message["role"] for entry in chat] for chat in chats if len(chat) > 1]
    times = [entry.at for entry in entries if entry.at]
    # A long chat of that shape may only open with a greeting, unless the chats get older too.
    is_telling = len(max(roles, key=len, default=())) <= 2 or (times and times[-1] < times[0])
    ends = {(chat[0], chat[-1]) for chat in roles}
    return bool(steps and is_telling) and ends <= {("assistant", "user")}


def _reversed(rows: Iterator[Row]) -> Iterator[Row]:
    """The rows wait in a temporary file, since a table can be larger than memory."""
    starts = array("Q")
    with tempfile.TemporaryFile() as file:
        for row in rows:
            starts.append(file.tell())
            pickle.dump(row, file)
        for start in reversed(starts):
            file.seek(start)
            yield pickle.load(file)


def _questions_first(rows: Iterator[Row]) -> Iterator[Row]:
    """Some tables have the newest exchange first, but each question above its reply."""
    for _, tied in groupby(rows, lambda row: (row[0].session, row[0].at)):
        first = list(islice(tied, 3))
        if [row[0].message["role"] for row in first] == ["assistant", "user"]:
            first.reverse()
        yield from chain(first, tied)  # noqa: B031
