"""One user's memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Literal, cast, get_args

from corecall.core_state import CoreState
from corecall.engine import Engine
from corecall.errors import InputError, NotFoundError
from corecall.hits import Hit, hit
from corecall.memory import conversation, forgetting, values
from corecall.memory.content import Role
from corecall.memory.conversation import Sent
from corecall.memory.records import Message, session_id
from corecall.memory.runs import RUN_KINDS
from corecall.memory.store import WORLD, user_stream
from corecall.memory.tasks import TASK_PARTS
from corecall.memory.values import When
from corecall.memory.view import View
from corecall.prompt import turns
from corecall.prompt.builder import Sources
from corecall.prompt.context import Context
from corecall.prompt.formats import Format
from corecall.prompt.request import Request, Strategy
from corecall.retrieval.query import Query
from corecall.session import Session
from corecall.turn import Turn, resync

DEFAULT_BUDGET = 4000
_SEARCHED = frozenset([Message.kind, *(model.kind for model in TASK_PARTS)])

By = Literal["both", "vectors", "keywords"]


@dataclass(frozen=True)
class SessionInfo:
    name: str
    messages: int
    first: datetime
    last: datetime


class User(CoreState):
    """A cheap handle that holds no state. Get one from `memory.user(id)`.

    Where no session is given it is "default", or "default:SCOPE" in a scope.
    """

    def __init__(self, engine: Engine, id: str, scope: str | None) -> None:
        self.id = values.name(id, "user id")
        super().__init__(engine, user_stream(id), scope)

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
        ready = self._messages(messages, session, ids=ids, metadata=metadata, capture=capture)
        with self._write() as draft:
            conversation.check_reuse(draft, ready)
            time = {"at": said or draft.now()}
            timed = [message.changed(time) for message in ready]
            if self._batch:
                draft.deferred += timed
            else:
                self._engine.add(draft, timed)
        return [message.id for message in ready]

    def sync(self, messages: Sequence[Sent], *, session: str | None = None) -> list[str]:
        """Makes the session agree with a history that is sent again, and returns the new ids.

        What was edited or regenerated is retracted. A history that is cut short at the front
        retracts nothing. System messages are not stored.
        """
        self._check_writable(alone=True)
        sent = [m for m in self._messages(messages, session) if m.role != "system"]
        with self._write() as draft:
            added = resync(self._engine, draft, sent)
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
    ) -> Context:
        """A prompt of at most `budget` tokens, `tools` and the reply's `reserve` included.

        `query` is the incoming message: it goes last, and is not stored. Without it the stored
        session continues. `now` anchors phrases such as "last week". It writes nothing.
        """
        request = self._request(budget, session, system, now, strategy, format, tools, reserve)
        view = self._view()
        if query is None:
            turn = turns.current_turn(view, request.session)
        else:
            turn = [self._question(query, session).changed({"at": self._clock(view)})]
        return self._engine.builder.build(self._sources(view), request, turn).context()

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
    ) -> Turn:
        """Stores the question once, and offers a prompt for each step of the answer.

        Without a message, it goes on with the session's last question. A quarter of the budget is
        kept for the tool loop, unless `tools` is empty.
        """
        self._check_writable(alone=True)
        request = self._request(
            budget, session, system, now, strategy, format, tools or (), reserve
        )
        asked = [] if message is None else [self._question(message, session, id)]
        for question in asked:
            self._engine.builder.check(self._sources(self._view()), request, question)
        return Turn(self, request, asked, loop=tools is None or bool(tools))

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
    ) -> list[Hit]:
        """Messages and parts of tasks, best first. `since` is inclusive and `until` exclusive."""
        values.choice(by, "kind of search", get_args(By))
        if not (min_similarity is None or values.is_between(min_similarity, -1, 1)):
            raise InputError(f"min_similarity must be from -1 to 1, not {min_similarity!r}.")
        view = self._view()
        asked = Query(
            text=values.string(query, "query"),
            now=_moment(now) or self._clock(view),
            kinds=_SEARCHED,
            session=None if session is None else values.name(session, "session"),
            role=_role(role),
            since=_moment(since),
            until=_moment(until),
            min_similarity=min_similarity,
            by=by,
        )
        depth = values.whole(offset, "offset", least=0) + values.whole(limit, "limit")
        return [hit(match) for match in self._engine.search(view, asked, limit=depth)[offset:]]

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
    ) -> list[Message]:
        """The stored messages, oldest first. `since` is inclusive and `until` exclusive."""
        role, start = _role(role), values.whole(offset, "offset", least=0)
        messages = self._view().walk(
            Message,
            parent=None if session is None else session_id(values.name(session, "session")),
            since=_moment(since),
            until=_moment(until),
            newest_first=newest_first,
        )
        matching = islice((m for m in messages if role in (None, m.role)), start, None)
        return list(islice(matching, None if limit is None else values.whole(limit, "limit")))

    def sessions(self) -> list[SessionInfo]:
        """Those that have messages, the most recently active last."""
        view = self._view()
        groups = view.groups(Message)
        samples = cast(dict[int, Message], view.fetch([group.sample for group in groups]))
        return [
            SessionInfo(samples[group.sample].session, group.size, group.first, group.last)
            for group in groups
            if group.sample in samples
        ]

    def session(self, name: str | None = None) -> Session:
        """A session's working memory, scratchpad and tool results."""
        return Session(self, self._session(name))

    def summarize(self, session: str | None = None, *, budget: int) -> str:
        """Who said what in a session, in at most `budget` tokens."""
        engine, budget = self._engine, values.whole(budget, "budget")
        view, name = self._view(), self._session(session)
        return engine.summarizer.summarize(view, name, budget=budget, count=engine.count).text

    def forget(self, *ids: str) -> bool:
        """Erases messages, core items or tasks, with their past and all that came from them.

        False, with a warning, if their bytes could not be cleared yet.
        """
        self._check_writable(alone=True)
        with self._write() as draft:
            records = []
            for given in ids:
                ever = (r for id in self._ids(given) for r in reversed(draft.view.revisions(id)))
                if (record := next(ever, None)) is None or isinstance(record, RUN_KINDS):
                    raise NotFoundError(f"There is no message, item or task {given!r}.")
                records.append(record)
            forgetting.forget(draft, records)
        return self._engine.after_erasure(draft.view.stream)

    def erase(self) -> bool:
        """Removes the user for good, in every scope.

        False, with a warning, if their bytes could not be cleared yet.
        """
        self._check_writable(alone=True)
        if self._scope is not None:  # The caller may believe that only this scope will go.
            raise InputError("Erasing a user covers every scope. To do that, give no scope.")
        return self._engine.after_erasure(self._engine.store.erase(self._stream))

    def _session(self, name: str | None) -> str:
        if name is None:
            return "default" if self._scope is None else f"default:{self._scope}"[: values.MAX_NAME]
        return values.name(name, "session")

    def _messages(
        self,
        messages: Sent | Sequence[Sent],
        session: str | None,
        *,
        ids: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
        capture: bool = True,
    ) -> list[Message]:
        """Checked records, made before any lock is taken. The write sets their time."""
        name, bodies = self._session(session), conversation.checked(messages)
        if not isinstance(metadata, Mapping | None):
            raise InputError("The metadata must be a dict.")
        extra = None if metadata is None else values.json_copy(dict(metadata), "metadata")
        now = datetime.now(UTC)
        return [
            Message(
                id=conversation.message_id(name, ref),
                at=now,
                scope=self._scope,
                session=name,
                body=body,
                ref=ref,
                metadata=extra,
                capture="all" if capture else "none",
            )
            for body, ref in zip(bodies, conversation.refs(ids, len(bodies)), strict=True)
        ]

    def _question(self, query: str | Sent, session: str | None, id: str | None = None) -> Message:
        body = {"role": "user", "content": query} if isinstance(query, str) else query
        [question] = self._messages([body], session, ids=None if id is None else [id])
        if question.role != "user":
            raise InputError(f"The incoming message must be the user's, not the {question.role}'s.")
        return question

    def _request(
        self,
        budget: int,
        session: str | None,
        system: str | None,
        now: When | None,
        strategy: Strategy,
        format: Format,
        tools: Sequence[object],
        reserve: int,
    ) -> Request:
        schemas = values.dump(values.json_copy(tools, "list of tools")) if tools else ""
        system = "" if system is None else system
        name = self._session(session)
        budget = values.whole(budget, "budget")
        return Request(budget, name, system, strategy, format, schemas, reserve, _moment(now))

    def _sources(self, view: View) -> Sources:
        clock = self._clock(view)
        world = self._engine.store.view(WORLD).within(self._scope)
        self._engine.before_search(view)
        return Sources(view, world if self._past is None else world.as_of(clock), clock)


def _moment(value: When | None) -> datetime | None:
    return None if value is None else values.moment(value)


def _role(role: Role | None) -> Role | None:
    if role is not None:
        values.choice(role, "role", get_args(Role))
    return role
