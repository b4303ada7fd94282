"""How a user's items hang together. A thread is the items on one subject."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from corecall.memory.records.base import Item, Message, Outdated, Record
from corecall.memory.view import View

R = TypeVar("R", bound=Record)


class Threads:
    """Made of every item in sight: sure, possible and superseded."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = {item.id: item for item in items}
        self._by_source: dict[str, list[Item]] = defaultdict(list)
        for item in self._items.values():
            for source in item.sources:
                self._by_source[source].append(item)

    @classmethod
    def of(cls, view: View) -> "Threads":
        return cls(view.read(Item))

    def said_in(self, message: str) -> list[Item]:
        """The items that came from the message with this id."""
        return self._by_source.get(message, [])

    def holder(self, item: Item) -> Item | None:
        """The item if it holds, or else the one that now stands in its place."""
        found: Item | None = item
        for _ in self._items:  # An imported log could hold a cycle.
            if found is None or not found.superseded_by:
                return found
            found = self._items.get(found.superseded_by)
        return None

    def later(self, item: Item) -> list[Item]:
        """The items that hold and must be shown wherever this one is, the nearest first."""
        found = {item.id: item}
        pending = [item]
        for earlier in pending:  # It grows as it is read.
            for each in filter(None, map(self.holder, self._next(earlier))):
                if each.id not in found:
                    found[each.id] = each
                    pending.append(each)
        return pending[1:]

    def around(self, item: Item) -> list[Item]:
        """Its whole thread, oldest first."""
        linked = defaultdict(list)
        for earlier in self._items.values():
            for later in self._next(earlier):
                linked[earlier.id].append(later)
                linked[later.id].append(earlier)
        found = {item.id: item}
        pending = [item]
        for each in pending:
            new = [other for other in linked[each.id] if other.id not in found]
            found |= {other.id: other for other in new}
            pending += new
        return sorted(found.values(), key=lambda each: (each.at, not each.superseded_by))

    def outdated(self, message: Message) -> tuple[Outdated, ...]:
        """What the message stated that has since been replaced, or edited by the application."""
        found = []
        for item in self.said_in(message.id):
            if item.superseded_by:
                holder = self.holder(item)
                if not (holder and message.id in holder.sources):
                    found.append(Outdated("replaced", item.text, holder and holder.text))
            elif item.unedited:
                found.append(Outdated("edited", item.unedited, item.text))
        return tuple(found)

    def marked(self, record: R) -> R:
        """A message with its `outdated` filled in. Any other record is returned as it is."""
        found = self.outdated(record) if isinstance(record, Message) else ()
        return record.changed({"outdated": found}) if found else record

    def _next(self, item: Item) -> Iterator[Item]:
        ids = [item.superseded_by] if item.superseded_by else item.followed_by
        return (self._items[id] for id in ids if id in self._items)
