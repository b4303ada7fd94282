"""One user's memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Literal, cast, get_args, overload

from corecall.errors import InputError, NotFoundError
from corecall.handles import erasing
from corecall.handles.engine import Engine
from corecall.handles.erasing import Loss
from corecall.handles.owner import Owner
from corecall.handles.session import Session
from corecall.handles.stream import DEFAULT_BUDGET, Stream, checked_scope
from corecall.handles.task import TaskHandle
from corecall.handles.turn import OpenTurn, Turn, resync
from corecall.memory.changes import conversation, statements
from corecall.memory.changes.conversation import Sent
from corecall.memory.changes.statements import State, read_state
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Item, Message, Statement, session_id
from corecall.memory.records.content import Role
from corecall.memory.records.tasks import TASK_PARTS, Task
from corecall.memory.records.values import When
from corecall.memory.store import user_stream
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context
from corecall.prompt.request import Strategy
from corecall.retrieval.hits import Hit, hit
from corecall.retrieval.query import Query

_SEARCHED = frozenset([Message.kind, *(model.kind for model in TASK_PARTS)])

By = Literal["both", "vectors", "keywords"]


@dataclass(frozen=True)
class SessionInfo:
    name: str
    messages: int
    first: datetime
    last: datetime


class User(Owner):
    """A cheap handle that holds no state. Get one from `memory.user(id)`.

    Where no session is given it is "default", or "default:SCOPE" in a scope. An item of core
    state is named by its id, or by its key.
    """

    def __init__(self, engine: Engine, id: str, scope: str | None) -> None:
        self.id = values.name(id, "user id")
        super().__init__(Stream(engine, user_stream(id), checked_scope(scope)))

    def __repr__(self) -> str:
        return f"<User {self.id!r}>"

    def add(
        self,
        messages: Sent | Sequence[Sent],
        *,
        session: str | None = None,
        at: When | None = None,
        ids: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
        capture: bool = True,
    ) -> list[str]:
        """Stores provider-format messages unaltered, all or none, and returns their ids.

        `at` is when they were said. With `ids`, the caller's own and unique within the session,
        a retry stores nothing twice.
        """
        said = None if at is None else values.moment(at)
        ready = self._stream.messages(
            messages, session, ids=ids, metadata=metadata, capture=capture
        )
        with self._stream.write() as draft:
            conversation.check_reuse(draft, ready)
            time = {"at": said or draft.now()}
            timed = [message.changed(time) for message in ready]
            if self._stream.batch:
                draft.deferred += timed
            else:
                self._stream.engine.add(draft, timed)
        return [message.id for message in ready]

    def sync(self, messages: Sequence[Sent], *, session: str | None = None) -> list[str]:
        """Makes the session agree with a history that is sent again, and returns the new ids.

        What was edited or regenerated is retracted. A history that is cut short at the front
        retracts nothing. System messages are not stored.
        """
        self._stream.check_writable(alone=True)
        sent = [m for m in self._stream.messages(messages, session) if m.role != "system"]
        with self._stream.write() as draft:
            added = resync(self._stream.engine, draft, sent)
        return [message.id for message in added]

    def context(
        self,
        query: str | Sent | None = None,
        *,
        budget: int = DEFAULT_BUDGET,
        session: str | None = None,
        system: str | None = None,
        now: When | None = None,
        strategy: Strategy = "hybrid",
        format: Format = "chat",
        tools: Sequence[object] = (),
        reserve: int = 0,
        recall_metadata: Mapping[str, object] | None = None,
    ) -> Context:
        """A prompt of at most `budget` tokens, `tools` and the reply's `reserve` included.

        `query` is the incoming message: it goes last, and is not stored. Without it the stored
        session continues. `now` anchors phrases such as "last week". With `recall_metadata`,
        only messages that have all of those values are recalled. It writes nothing.
        """
        request = self._stream.request(
            budget, session, system, now, strategy, format, tools, reserve
        )
        request = replace(request, recall_labels=self._stream.labels(recall_metadata))
        return self._stream.context(request, query)

    def turn(
        self,
        message: str | Sent | None = None,
        *,
        budget: int = DEFAULT_BUDGET,
        session: str | None = None,
        system: str | None = None,
        now: When | None = None,
        strategy: Strategy = "hybrid",
        format: Format = "chat",
        tools: Sequence[object] | None = None,
        reserve: int = 0,
        id: str | None = None,
        recall_metadata: Mapping[str, object] | None = None,
    ) -> Turn:
        """Stores the question once, and offers a prompt for each step of the answer.

        Without a message, it goes on with the session's last question. A quarter of the budget is
        kept for the tool loop, unless `tools` is empty.
        """
        self._stream.check_writable(alone=True)
        request = self._stream.request(
            budget, session, system, now, strategy, format, tools or (), reserve
        )
        request = replace(request, recall_labels=self._stream.labels(recall_metadata))
        asked = [] if message is None else [self._stream.question(message, session, id)]
        for question in asked:
            self._stream.engine.builder.check(
                self._stream.sources(self._stream.view()), request, question
            )
        return Turn(OpenTurn(self._stream, request, asked, loop=tools is None or bool(tools)))

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        offset: int = 0,
        session: str | None = None,
        role: Role | None = None,
        since: When | None = None,
        until: When | None = None,
        min_similarity: float | None = None,
        by: By = "both",
        now: When | None = None,
        metadata: Mapping[str, object] | None = None,
        all_scopes: bool = False,
    ) -> list[Hit]:
        """Messages and parts of tasks, best first. The filters are those of `history`."""
        values.choice(by, "kind of search", get_args(By))
        if not (min_similarity is None or values.is_between(min_similarity, -1, 1)):
            raise InputError(f"min_similarity must be from -1 to 1, not {min_similarity!r}.")
        view = self._stream.filtered(metadata, all_scopes)
        asked = Query(
            text=values.string(query, "query"),
            now=values.optional_moment(now) or self._stream.clock(view),
            kinds=_SEARCHED,
            session=None if session is None else values.name(session, "session"),
            role=_role(role),
            since=values.optional_moment(since),
            until=values.optional_moment(until),
            min_similarity=min_similarity,
            by=by,
        )
        depth = values.whole(offset, "offset", least=0) + values.whole(limit, "limit")
        return [
            hit(match) for match in self._stream.engine.search(view, asked, limit=depth)[offset:]
        ]

    def history(
        self,
        *,
        session: str | None = None,
        role: Role | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int | None = None,
        offset: int = 0,
        newest_first: bool = False,
        metadata: Mapping[str, object] | None = None,
        all_scopes: bool = False,
    ) -> list[Message]:
        """The stored messages, oldest first. `since` is inclusive and `until` exclusive.

        A message must have all the values in `metadata`. `all_scopes` looks beyond this scope.
        """
        role, start = _role(role), values.whole(offset, "offset", least=0)
        messages = self._stream.filtered(metadata, all_scopes).walk(
            Message,
            parent=None if session is None else session_id(values.name(session, "session")),
            since=values.optional_moment(since),
            until=values.optional_moment(until),
            newest_first=newest_first,
        )
        matching = islice((m for m in messages if role in (None, m.role)), start, None)
        return list(islice(matching, None if limit is None else values.whole(limit, "limit")))

    def sessions(self) -> list[SessionInfo]:
        """Those that have messages, the most recently active last."""
        view = self._stream.view()
        groups = view.groups(Message)
        samples = cast(dict[int, Message], view.fetch([group.sample for group in groups]))
        return [
            SessionInfo(samples[group.sample].session, group.size, group.first, group.last)
            for group in groups
            if group.sample in samples
        ]

    def session(self, name: str | None = None) -> Session:
        """A session's working memory, scratchpad and tool results."""
        return Session(self._stream, self._stream.session(name))

    def summarize(self, session: str | None = None, *, budget: int) -> str:
        """Who said what in a session, in at most `budget` tokens."""
        engine, budget = self._stream.engine, values.whole(budget, "budget")
        view, name = self._stream.view(), self._stream.session(session)
        return engine.summarizer.summarize(view, name, budget=budget, count=engine.count).text

    def state(self) -> State:
        """What holds now, pinned and captured."""
        return read_state(self._stream.read())

    def prefer(self, key: str, value: str | float | bool) -> str:
        """Pins a preference in place of the one with its key, and returns its id."""
        id = self._stream.key_id(key, self._stream.scope)
        text = values.text(str(value) if isinstance(value, int | float) else value, "value")
        with self._stream.write() as draft:
            known = draft.get(Item, id)
            at = known.at if known else draft.now()  # It keeps its place in the prompt.
            item = Item(
                id=id, at=at, scope=self._stream.scope, type="preference", key=key, text=text
            )
            draft.put(item, "changed" if known else "added")
        return id

    def correct(self, text: str) -> str:
        """Pins a correction, and returns its id. The same words twice are one correction."""
        values.text(text, "correction")
        same = ("correction", text, self._stream.scope, "pinned")
        with self._stream.write() as draft:
            item = Item(at=draft.now(), scope=self._stream.scope, type="correction", text=text)
            return statements.add_item(
                draft,
                item,
                same=lambda held: (held.type, held.text, held.scope, held.origin) == same,
            ).id

    def edit(self, item: str, text: str) -> None:
        """Rewrites a preference, a correction or a task's title, which pins it."""
        values.text(text, "text")
        with self._stream.write() as draft:
            found = self._statement(draft, item)
            draft.put(_pinned(found).changed({_wording(found): text}), "changed")

    def pin(self, item: str) -> None:
        """Vouches for a captured item. It is then in every prompt, and capture cannot change it."""
        with self._stream.write() as draft:
            draft.put(_pinned(self._statement(draft, item)), "pinned")

    def remove(self, item: str) -> None:
        """Takes an item out of core state. It stays in the log.

        This rejects a captured item: it is not captured from that message again, and what it
        superseded holds again.
        """
        with self._stream.write() as draft:
            found = self._statement(draft, item)
            statements.remove(draft, found, "removed" if found.origin == "pinned" else "rejected")

    def add_task(self, title: str) -> TaskHandle:
        """Pins an active task."""
        values.text(title, "title")
        with self._stream.write() as draft:
            task = Task(at=draft.now(), scope=self._stream.scope, title=title)
            statements.add_task(draft, task)
        return TaskHandle(self._stream, task.id)

    def task(self, id: str) -> TaskHandle:
        if not self._stream.read().get(Task, id):
            raise NotFoundError(f"There is no task {id!r}.")
        return TaskHandle(self._stream, id)

    def tasks(self) -> list[Task]:
        """Finished ones too, oldest first."""
        return [task for task in self._stream.read().read(Task) if task.sure]

    @overload
    def forget(self, *ids: str, dry_run: Literal[False] = False) -> bool: ...
    @overload
    def forget(self, *ids: str, dry_run: Literal[True]) -> list[Loss]: ...
    def forget(self, *ids: str, dry_run: bool = False) -> bool | list[Loss]:
        """Erases messages, core items or tasks, with their past and all that came from them.

        False, with a warning, if their bytes could not be cleared yet. A `dry_run` erases
        nothing, and returns all that would go.
        """
        return erasing.forget(
            self._stream,
            lambda view: [erasing.named(self._stream, view, given) for given in ids],
            dry_run=dry_run,
        )

    def erase(self) -> bool:
        """Removes the user for good, in every scope.

        False, with a warning, if their bytes could not be cleared yet.
        """
        self._stream.check_writable(alone=True)
        if self._stream.scope is not None:  # The caller may believe that only this scope will go.
            raise InputError("Erasing a user covers every scope. To do that, give no scope.")
        return self._stream.engine.after_erasure(self._stream.engine.store.erase(self._stream.name))

    def _statement(self, draft: Draft, item: str) -> Statement:
        for id in self._stream.ids(item):
            if found := draft.get(Statement, id):
                return found
        raise NotFoundError(f"There is no preference, correction or task {item!r}.")


def _role(role: Role | None) -> Role | None:
    if role is not None:
        values.choice(role, "role", get_args(Role))
    return role


def _pinned(found: Statement) -> Statement:
    current = {"superseded_by": None} if isinstance(found, Item) else {}
    return found.changed({"origin": "pinned", "sure": True, **current})


def _wording(found: Statement) -> Literal["title", "text"]:
    return "title" if isinstance(found, Task) else "text"
