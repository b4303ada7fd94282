"""One user's memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Literal, cast, get_args, overload

from corecall.errors import InputError
from corecall.handles import erasing
from corecall.handles.core_state import CoreState
from corecall.handles.engine import Engine
from corecall.handles.erasing import Loss
from corecall.handles.session import Session
from corecall.handles.stream import DEFAULT_BUDGET, Stream, checked_scope
from corecall.handles.turn import OpenTurn, Turn, resync
from corecall.memory.changes import conversation, withholding
from corecall.memory.changes.conversation import Sent
from corecall.memory.namesakes import given_name
from corecall.memory.records import values
from corecall.memory.records.base import Message, session_id
from corecall.memory.records.content import Role
from corecall.memory.records.tasks import TASK_PARTS
from corecall.memory.records.values import When
from corecall.memory.store import user_stream
from corecall.prompt import dates
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context
from corecall.prompt.request import Strategy
from corecall.retrieval.hits import Hit, hit
from corecall.retrieval.query import Overview, Query, in_time_order

_SEARCHED = frozenset([Message.kind, *(model.kind for model in TASK_PARTS)])

By = Literal["both", "vectors", "keywords"]


@dataclass(frozen=True)
class SessionInfo:
    """A session's name, its number of messages, and when the first and last were said."""

    name: str
    messages: int
    first: datetime
    last: datetime


class User(CoreState):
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
        name = ready[0].session if ready else ""
        with self._stream.write() as draft:
            conversation.check_reuse(draft, ready)
            time = {"at": said or conversation.now_in(draft, name)}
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
        explain: str | None = None,
    ) -> Context:
        """A prompt of at most `budget` tokens, `tools` and the reply's `reserve` included.

        `query` is the incoming message: it goes last, and is not stored. Without it the stored
        session continues. `now` anchors phrases such as "last week". With `recall_metadata`,
        only messages that have all of those values are recalled. `explain` is the id of any
        message, and `receipt.explained` then says why it is in or out. It writes nothing.
        """
        request = self._stream.request(
            budget, session, system, now, strategy, format, tools, reserve
        )
        request = replace(
            request, recall_labels=self._stream.labels(recall_metadata), explain=explain
        )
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
        overview: Overview | None = None,
    ) -> list[Hit]:
        """Messages and parts of tasks, best first. The filters are those of `history`.

        With `overview`, the hits cover a "timeline", the "first" or "latest" conversation or the
        "user", and `query` gives a subject or a period, or is empty. Each page is then in time
        order. A query's wording can ask for the same hits, which stay best first.
        """
        values.choice(by, "kind of search", get_args(By))
        if overview is not None:
            values.choice(overview, "overview", get_args(Overview))
        if not (min_similarity is None or values.is_between(min_similarity, -1, 1)):
            raise InputError(f"min_similarity must be from -1 to 1, not {min_similarity!r}.")
        view = self._stream.filtered(metadata, all_scopes)
        asked = Query(
            text=values.string(query, "query"),
            now=dates.local(view, values.optional_moment(now), self._stream.clock(view)),
            kinds=_SEARCHED,
            session=None if session is None else self._stream.stored_session(session),
            role=_role(role),
            since=values.optional_moment(since),
            until=values.optional_moment(until),
            min_similarity=min_similarity,
            by=by,
            overview=overview,
        )
        depth = values.whole(offset, "offset", least=0) + values.whole(limit, "limit")
        matches = self._stream.engine.search(view, asked, limit=depth)[offset:]
        hits = map(hit, in_time_order(matches) if overview else matches)
        threads = self._stream.threads(view)
        return [replace(each, outdated=threads.outdated(each.id)) for each in hits]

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
        One whose words were since replaced or edited has them in `outdated`.
        """
        role, start = _role(role), values.whole(offset, "offset", least=0)
        view = self._stream.filtered(metadata, all_scopes)
        messages = view.walk(
            Message,
            parent=None if session is None else session_id(self._stream.stored_session(session)),
            since=values.optional_moment(since),
            until=values.optional_moment(until),
            newest_first=newest_first,
        )
        matching = islice((m for m in messages if role in (None, m.role)), start, None)
        page = islice(matching, None if limit is None else values.whole(limit, "limit"))
        return list(map(self._stream.threads(view).marked, map(_as_named, page)))

    def sessions(self) -> list[SessionInfo]:
        """Those that have messages, the most recently active last."""
        view = self._stream.view()
        groups = view.groups(Message)
        samples = cast(Iterator[Message], view.each([group.sample for group in groups]))
        names = {message.version: _as_named(message).session for message in samples}
        return [
            SessionInfo(names[group.sample], group.size, group.first, group.last)
            for group in groups
            if group.sample in names
        ]

    def session(self, name: str | None = None) -> Session:
        """A session's working memory, scratchpad and tool results."""
        return Session(self._stream, self._stream.session(name))

    def summarize(self, session: str | None = None, *, budget: int) -> str:
        """Who said what in a session, in at most `budget` tokens."""
        engine, budget = self._stream.engine, values.whole(budget, "budget")
        view, name = self._stream.view(), self._stream.stored_session(session)
        return engine.summarizer.summarize(view, name, budget=budget, count=engine.count).text

    @overload
    def forget(self, *ids: str, dry_run: Literal[False] = False) -> bool: ...
    @overload
    def forget(self, *ids: str, dry_run: Literal[True]) -> list[Loss]: ...
    def forget(self, *ids: str, dry_run: bool = False) -> bool | list[Loss]:
        """Erases messages, statements or what is withheld, with all that came from them.

        False, with a warning, if their bytes could not be cleared yet. A `dry_run` erases
        nothing, and returns all that would go.
        """
        return erasing.forget(
            self._stream,
            lambda view: [
                erasing.named(self._stream, view, given)
                for given in withholding.spelled_out(view, ids)
            ],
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


def _as_named(message: Message) -> Message:
    name = given_name(message.session, message.scope)
    return message if name == message.session else message.changed({"session": name})


def _role(role: Role | None) -> Role | None:
    if role is not None:
        values.choice(role, "role", get_args(Role))
    return role
