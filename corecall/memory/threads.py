"""How a user's items hang together. A thread is the items on one subject."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from corecall.memory.records.base import Item, Message, Outdated
from corecall.memory.records.tasks import Task


class Threads:
    """Made of every item in sight: sure, possible and superseded.

    Tasks have no threads. They are here to tell which messages' words were edited.
    """

    def __init__(self, items: Iterable[Item], tasks: Iterable[Task] = ()) -> None:
        self._items = {item.id: item for item in items}
        self._by_source: dict[str, list[Item]] = defaultdict(list)
        for item in self._items.values():
            for source in item.sources:
                self._by_source[source].append(item)
        self._edited_tasks: dict[str, list[Outdated]] = defaultdict(list)
        for task in tasks:
            if task.unedited and task.sources:
                edit = Outdated("edited", task.unedited, task.title)
                self._edited_tasks[task.sources[0]].append(edit)

    def get(self, id: str | None) -> Item | None:
        return self._items.get(id or "")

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
        if not (item.superseded_by or item.followed_by):
            return []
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

    def is_overtaken(self, id: str) -> bool:
        """Whether any item that holds came after the one with this id."""
        return any(map(self.holder, self._next(self._items[id])))

    def has_close_link(self, id: str) -> bool:
        """Whether the sure item with this id is linked to another of the same month."""
        return id in self._closely_linked

    def outdated(self, message: str) -> tuple[Outdated, ...]:
        """What the message with this id stated that has since been replaced or edited."""
        found = []
        for item in self.said_in(message):
            if item.superseded_by:
                holder = self.holder(item)
                if not (holder and message in holder.sources):
                    found.append(Outdated("replaced", item.text, holder.text if holder else None))
            elif item.unedited:
                found.append(Outdated("edited", item.unedited, item.text))
        return (*found, *self._edited_tasks.get(message, ()))

    def marked(self, message: Message) -> Message:
        """The message with its `outdated` filled in."""
        found = self.outdated(message.id)
        return message.changed({"outdated": found}) if found else message

    @cached_property
    def overtaken_messages(self) -> set[str]:
        """The ids of the messages that stated an item after which another came."""
        overtaken = (i for i in self._items.values() if i.superseded_by or i.followed_by)
        return {source for item in overtaken for source in item.sources}

    @cached_property
    def _closely_linked(self) -> set[str]:
        pairs = ((a, b) for a in self._items.values() if not a.superseded_by for b in self._next(a))
        close = (
            pair
            for pair in pairs
            if pair[0].sure and pair[1].sure and len({(i.at.year, i.at.month) for i in pair}) == 1
        )
        return {item.id for pair in close for item in pair}

    def _next(self, item: Item) -> Iterator[Item]:
        ids = [item.superseded_by] if item.superseded_by else item.followed_by
        return (self._items[id] for id in ids if id in self._items)
