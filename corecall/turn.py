"""One question and its tool loop."""

from collections.abc import Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from corecall.errors import ConflictError, InputError
from corecall.memory.conversation import Sent, check_reuse, dated
from corecall.memory.draft import Draft
from corecall.memory.records import Message
from corecall.memory.view import View
from corecall.prompt import turns
from corecall.prompt.context import Context
from corecall.prompt.prompt import Prompt
from corecall.prompt.request import Request

if TYPE_CHECKING:
    from corecall.user import User

LOOP_SHARE = 0.25


class Resumed(NamedTuple):
    """A turn that an earlier request began, and the results that this one brings."""

    began: View
    stored: Sequence[Message]
    results: Sequence[Message]


class Turn:
    """The prompt's start and its recall stay fixed while the loop grows, unless it overflows.

    Every step is committed as it is added, so leaving the block, by an error or not, loses
    nothing and stores nothing more.
    """

    def __init__(
        self, user: "User", request: Request, asked: Sequence[Message] | Resumed, *, loop: bool
    ) -> None:
        self._user, self._request = user, request
        self._headroom = LOOP_SHARE if loop else 0
        with user._write() as draft:
            if isinstance(asked, Resumed):
                self._messages = self._resume(draft, asked)
            else:
                self._messages = self._begin(draft, asked)
            self._began = draft.view
        self._key = (self._began.stream, self._messages[0].id, user._scope, request, loop)
        # A retry starts afresh. A later step of the loop goes on from the prompt that was sent.
        self._held = user._engine.held.get(self._key) if self._messages[1:] else None
        self._context: Context | None = None
        self._refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        pass

    @property
    def context(self) -> Context:
        """The prompt for the next model call."""
        return self._context or self._refresh()

    @property
    def messages(self) -> list[Any]:
        return self.context.messages

    def add(
        self, messages: Sent | Sequence[Sent], *, ids: Sequence[str] | None = None
    ) -> list[str]:
        """Commits a completed step: the model's reply, or the results of its calls.

        Raises `ConflictError` if the user, or anything of theirs, was erased since the turn began.
        """
        user = self._user
        step = user._messages(messages, self._request.session, ids=ids)
        if any(message.role == "user" for message in step):
            raise InputError("A user's message begins a new turn. Call `user.turn` with it.")
        with user._write() as draft:
            check_unerased(self._began, draft.view)
            if ids:  # Within this turn an id is a retry, though the model may word it anew.
                own = {m.id for m in turns.current_turn(draft.view, self._request.session)}
                check_reuse(draft, [message for message in step if message.id not in own])
            added = user._engine.add(draft, dated(draft, step, after=self._messages[-1]))
        self._messages += added
        self._context = None
        return [message.id for message in step]

    def _begin(self, draft: Draft, asked: Sequence[Message]) -> list[Message]:
        check_reuse(draft, asked)
        current = turns.current_turn(draft.view, self._request.session)
        if asked and not _is_retry(asked[0], current):
            newest = current[-1] if current else None
            if added := self._user._engine.add(draft, dated(draft, asked, after=newest)):
                return added
            raise ConflictError(f"The turn with id {asked[0].ref!r} is over, or was forgotten.")
        if not current:
            raise InputError(f"Session {self._request.session!r} has no user message to answer.")
        # A caller that retries with its own id never saw the answer, and needs a prompt for one.
        return current[:-1] if asked and _is_answered(current) else current

    def _resume(self, draft: Draft, turn: Resumed) -> list[Message]:
        check_unerased(turn.began, draft.view)
        results = dated(draft, turn.results, after=turn.stored[-1])
        return [*turn.stored, *self._user._engine.add(draft, results)]

    def _refresh(self) -> Context:
        view = self._user._view()
        check_unerased(self._began, view)
        prompt = self._extended(view) or self._built(view)
        self._context = prompt.context()
        return self._context

    def _extended(self, view: View) -> Prompt | None:
        if self._held is None or self._held[0].epoch != view.epoch:
            return None
        prompt, known = self._held
        later = self._messages[len(known) :]
        same = tuple(message.id for message in self._messages[: len(known)]) == known
        if not same or (later and later[0].role == "tool"):  # Its call was left out, unanswered.
            return None
        return prompt.extended(later, self._user._engine.builder.meter)

    def _built(self, view: View) -> Prompt:
        # The builder needs their versions, which they only have once they are committed.
        versions = {row.id: row.version for row in view.rows([m.id for m in self._messages])}
        stored = [m.changed({"version": versions.get(m.id, 0)}) for m in self._messages]
        builder, sources = self._user._engine.builder, self._user._sources(view)
        prompt = builder.build(sources, self._request, stored, headroom=self._headroom)
        self._held = (prompt, tuple(message.id for message in stored))
        self._user._engine.held.put(self._key, *self._held)
        return prompt


def check_unerased(began: View, view: View) -> None:
    if view.stream != began.stream or (
        view.epoch != began.epoch and view.forgot(after=began.version)
    ):
        raise ConflictError("Something was erased since this turn began. Begin a new turn.")


def _is_retry(question: Message, current: Sequence[Message]) -> bool:
    """The same words again are a new message once the first has been answered."""
    if not current or question.ref is not None:
        return bool(current) and current[0].id == question.id
    return current[0].fingerprint == question.fingerprint and not _is_answered(current)


def _is_answered(turn: Sequence[Message]) -> bool:
    last = turn[-1]
    return last.role == "assistant" and not last.content.calls
