"""Knowledge that all users share."""

import os
from datetime import UTC, datetime
from typing import cast

from corecall.errors import NotFoundError
from corecall.handles import folders, merges
from corecall.handles.folders import FolderReport
from corecall.handles.owner import Owner
from corecall.memory.changes import forgetting
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Knowledge
from corecall.retrieval.hits import Hit, hit
from corecall.retrieval.query import Query


class World(Owner):
    """Facts and documents by key. Nothing enters it except through `set` and `add_folder`."""

    def set(self, key: str, text: str, *, source: str | None = None) -> None:
        """Adds an entry, or replaces the one with its key, in search too."""
        id, text = self._stream.key_id(key, self._stream.scope), values.text(text, "text")
        source = None if source is None else values.name(source, "source")
        with self._stream.write() as draft:
            verb = "changed" if draft.get(Knowledge, id) else "added"
            at, scope = draft.now(), self._stream.scope
            draft.put(Knowledge(id=id, at=at, scope=scope, key=key, text=text, source=source), verb)

    def add_folder(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> FolderReport:
        """Loads the Markdown and text files under a folder, each with the key "NAME/PATH".

        A later call updates what changed and removes what went. `name` defaults to the folder's
        own. `source` is where the files are published, such as a URL, and each path is added to it.
        """
        folder = folders.read(values.path(path, "folder"), name)
        return folders.mirror(self._stream, folder, source=source, dry_run=dry_run)

    def get(self, key: str) -> Knowledge:
        """The entry, with its `text`, its `source`, and `at`, the time of its last update."""
        return self._find(self._stream.read(), key, self._stream.scope, None)

    def entries(self) -> list[Knowledge]:
        """The least recently updated first."""
        return self._stream.read().read(Knowledge)

    def search(self, query: str, *, limit: int = 10) -> list[Hit]:
        """The entries that match best, each with its best passage, its source and its headings."""
        asked = Query(values.string(query, "query"), datetime.now(UTC))
        matches = self._stream.engine.search(
            self._stream.view(), asked, limit=values.whole(limit, "limit")
        )
        return [hit(match) for match in matches]

    def remove(self, key: str) -> None:
        """The entry stays in the log."""
        with self._stream.write() as draft:
            draft.remove(self._find(draft, key, self._stream.scope))

    def forget(self, key: str) -> bool:
        """Erases every value that the key has had. False if its bytes could not be cleared yet."""
        self._stream.check_writable(alone=True)
        with self._stream.write() as draft:
            if not (
                revisions := draft.view.revisions(self._stream.key_id(key, self._stream.scope))
            ):
                raise NotFoundError(f"The world has no entry {key!r}.")
            forgetting.forget(draft, revisions[-1:])
            merges.forget_copies(draft, cast(list[Knowledge], revisions))
        return self._stream.engine.after_erasure(draft.view.stream)

    def _find(self, draft: Draft, key: str, *scopes: str | None) -> Knowledge:
        for scope in scopes:
            if entry := draft.get(Knowledge, self._stream.key_id(key, scope)):
                return entry
        raise NotFoundError(f"The world has no entry {key!r}.")
