"""Keeping statements that no longer hold out of a summary."""

from collections.abc import Mapping

from corecall.compression.levels import read_messages
from corecall.compression.word_weights import words
from corecall.memory.outline import Outline
from corecall.memory.records.base import ENDED, Item
from corecall.memory.records.summaries import END, Line

Superseded = Mapping[str, list[frozenset[str]]]


def superseded(outline: Outline) -> Superseded:
    """By message id, the words of each superseded statement that it made or replied to."""
    view = outline.view
    items = [item for item in view.read(Item, parent=ENDED) if item.superseded_by]
    rows = view.rows({source for item in items for source in item.sources})
    places = {row.id: (row.at, row.version) for row in rows if row.parent == outline.parent}
    found: dict[str, list[frozenset[str]]] = {}
    for item in items:
        for source in filter(places.__contains__, item.sources):
            # The reply often says it back: "Noted, you live in Leeds."
            following = [version for _, version in outline.places(places[source], END, limit=1)]
            replies = [m.id for m in read_messages(view, following) if m.role == "assistant"]
            for id in (source, *replies):
                found.setdefault(id, []).append(frozenset(words(item.text)))
    return found


def holds(line: Line, statements: Superseded) -> bool:
    """An LLM may have used any words, so none of its notes on such a message is trusted."""
    if line.source not in statements:
        return True
    said = words(line.text).keys()
    return line.quoted and all(
        2 * len(said & statement) < min(len(said), len(statement))
        for statement in statements[line.source]
    )
