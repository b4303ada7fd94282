"""What every handle stands on: one owner's stream, seen from a scope and a version."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from corecall.errors import InputError
from corecall.handles.engine import Engine
from corecall.memory import labels, namesakes
from corecall.memory.changes import conversation
from corecall.memory.changes.conversation import Sent
from corecall.memory.draft import Draft
from corecall.memory.labels import Labels, Metadata
from corecall.memory.records import values
from corecall.memory.records.base import Message
from corecall.memory.records.values import When
from corecall.memory.store import APPLICATION, WORLD
from corecall.memory.threads import Threads
from corecall.memory.view import View
from corecall.process.tracing import private, traced
from corecall.prompt import window
from corecall.prompt.builder import Sources
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context
from corecall.prompt.request import Request, Strategy

DEFAULT_BUDGET = 4000


@dataclass
class Stream:
    """`actor` is who the log says made each write.

    A stream on the past has the version `past`, and `past_time` if it was asked for by time.
    Within a batch, writes gather in the draft `batch`. A stream that is `confined` to some scopes
    sees no other, and sees the unscoped only if None is among them.
    """

    engine: Engine
    name: str
    scope: str | None = None
    actor: str = APPLICATION
    past: int | None = None
    past_time: datetime | None = None
    batch: Draft | None = None
    batch_ended: bool = False
    confined: frozenset[str | None] | None = None

    def ids(self, given: str) -> list[str]:
        """What an id or a key may name, the nearest scope first."""
        values.name(given, "id or key")
        return [given, *(self.key_id(given, scope) for scope in (self.scope, None))]

    def key_id(self, key: str, scope: str | None) -> str:
        keyed = "knowledge" if self.name == WORLD else "preference"
        return values.derived_id(keyed, scope, values.name(key, "key"))

    def view(self) -> View:
        """What this handle sees: its scope, at its version."""
        if self.batch:
            return self.batch.view
        view = self.in_scope(self.engine.store.view(self.name))
        return view if self.past is None else view.as_of(min(self.past, view.version))

    def in_scope(self, view: View) -> View:
        sees_unscoped = self.confined is None or None in self.confined
        return view.within(self.scope) if sees_unscoped else view.among([self.scope])

    def filtered(self, metadata: Metadata | None, all_scopes: bool) -> View:
        """The view for a search or a listing."""
        view = self.view().having(self.labels(metadata))
        if not all_scopes:
            return view
        return view.everywhere() if self.confined is None else view.among(self.confined)

    def labels(self, metadata: Metadata | None) -> Labels:
        """What the messages that pass this filter have."""
        if found := labels.wanted(metadata):
            self.engine.store.complete_labels(self.name)
        return found

    def threads(self, view: View) -> Threads:
        """Those of the items in the view's sight."""
        return self.engine.builder.catalogues.of(view).threads

    def read(self) -> Draft:
        """The view, with the changes of the open batch if there is one."""
        return self.batch or Draft(self.view())

    @contextmanager
    def write(self) -> Iterator[Draft]:
        """A draft that is committed when the block ends, or with the open batch."""
        self.check_writable()
        if self.batch:
            yield self.batch
            return
        with (
            traced("write", **private(owner=self.name)) as facts,
            self.engine.store.write(self.name, actor=self.actor) as draft,
        ):
            draft.view = self.in_scope(draft.view)
            yield draft
            facts |= {"changes": len(draft.changes), "erasures": len(draft.erasures)}

    def check_writable(self, *, alone: bool = False) -> None:
        """`alone` is for a call that cannot be part of a batch."""
        if self.past is not None:
            raise InputError(f"This handle shows version {self.past}, and cannot write.")
        if self.batch_ended:
            raise InputError(
                "This handle came from a batch that has ended, and cannot write. "
                "Get it again from the user or the world, as with `user.task(task.id)`."
            )
        if alone and self.batch:
            raise InputError("This call cannot be part of a batch.")

    def clock(self, view: View) -> datetime:
        """The present, or the past time, or when the past version was recorded."""
        if self.past_time:
            return min(self.past_time, datetime.now(UTC))
        if self.past is not None and view.version:
            for event in view.events(after=view.version - 1):
                return event.recorded_at
        return datetime.now(UTC)

    def session(self, name: str | None) -> str:
        """The checked name, or this scope's default session."""
        if name is None:
            return "default" if self.scope is None else f"default:{self.scope}"[: values.MAX_NAME]
        return values.name(name, "session")

    def stored_session(self, name: str | None) -> str:
        """What that session is stored as, which differs if another scope had its name first."""
        if self.scope is None and self.confined is None:
            return self.session(name)
        return namesakes.stored_name(self.view(), self.session(name), self.scope)

    def messages(
        self,
        messages: Sent | Sequence[Sent],
        session: str | None,
        *,
        ids: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
        capture: bool = True,
    ) -> list[Message]:
        """Checked records, made before any lock is taken. The write sets their time."""
        name, bodies = self.stored_session(session), conversation.checked(messages)
        if not isinstance(metadata, Mapping | None):
            raise InputError("The metadata must be a dict.")
        extra = None if metadata is None else values.json_copy(dict(metadata), "metadata")
        now = datetime.now(UTC)
        return [
            Message(
                id=conversation.message_id(name, ref),
                at=now,
                scope=self.scope,
                session=name,
                body=body,
                ref=ref,
                metadata=extra,
                capture="all" if capture else "none",
            )
            for body, ref in zip(bodies, conversation.refs(ids, len(bodies)), strict=True)
        ]

    def question(self, query: str | Sent, session: str | None, id: str | None = None) -> Message:
        body = {"role": "user", "content": query} if isinstance(query, str) else query
        [question] = self.messages([body], session, ids=None if id is None else [id])
        if question.role != "user":
            raise InputError(f"The incoming message must be the user's, not the {question.role}'s.")
        return question

    def request(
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
        name = self.stored_session(session)
        budget = values.whole(budget, "budget")
        return Request(
            budget, name, system, strategy, format, schemas, reserve, values.optional_moment(now)
        )

    def sources(self, view: View) -> Sources:
        clock = self.clock(view)
        world = self.engine.store.view(WORLD).within(self.scope)
        self.engine.before_search(view)
        return Sources(view, world if self.past is None else world.as_of(clock), clock)

    def context(self, request: Request, query: str | Sent | None) -> Context:
        """The prompt for a message that is not stored, or else for the session as it stands."""
        view = self.view()
        if query is None:
            turn = window.current_turn(view, request.session)
        else:
            turn = [self.question(query, request.session).changed({"at": self.clock(view)})]
        return self.engine.builder.build(self.sources(view), request, turn).context()


def checked_scope(scope: str | None) -> str | None:
    return None if scope is None else values.name(scope, "scope")
