"""One question and its tool loop."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain, count
from types import TracebackType
from typing import Any, NamedTuple, Self

from corecall.errors import ConflictError, InputError
from corecall.handles.engine import Engine
from corecall.handles.stream import Stream
from corecall.memory.changes import alignment, forgetting
from corecall.memory.changes.conversation import Sent, check_reuse, dated, last_said
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Message, session_id
from corecall.memory.view import View
from corecall.prompt import reasoning, window
from corecall.prompt.bodies import in_format
from corecall.prompt.loop import Trust
from corecall.prompt.prompt import Context, Prompt
from corecall.prompt.request import Request
from corecall.prompt.sent import AsSent, overlaid

LOOP_SHARE = 0.25


class Resumed(NamedTuple):
    """A turn that an earlier request began, and the results that this one brings."""

    began: View
    stored: Sequence[Message]
    results: Sequence[Message]


class Resent(NamedTuple):
    """A caller's history, whose last question is the turn's."""

    messages: Sequence[Message]


class OpenTurn:
    """A turn in progress: its stored `messages`, and the view that it `began` with."""

    def __init__(
        self,
        stream: Stream,
        request: Request,
        asked: Sequence[Message] | Resumed | Resent,
        *,
        loop: bool,
        clock: Callable[[], datetime | None] = lambda: None,
        sent: AsSent | None = None,
    ) -> None:
        """`clock` gives the time at which messages are said, or None for the store's own.

        `sent` is the caller's own copy of the conversation, if it came with one.
        """
        self._sent = sent
        self._stream, self._request, self._clock = stream, request, clock
        self._headroom = LOOP_SHARE if loop else 0
        with stream.write() as draft:
            if isinstance(asked, Resumed):
                self.messages = self._resume(draft, asked)
            elif isinstance(asked, Resent):
                self.messages = self._catch_up(draft, asked.messages)
            else:
                self.messages = self._begin(draft, [in_format(m, request.format) for m in asked])
            self.began = draft.view
        self._key = (self.began.stream, self.messages[0].id, stream.scope, request, loop)
        # A retry starts afresh. A later step of the loop goes on from the prompt that was sent.
        self._held = stream.engine.held.get(self._key) if self.messages[1:] else None
        self._context: Context | None = None
        self._refresh()

    @property
    def context(self) -> Context:
        return self._context or self._refresh()

    def add(self, messages: Sent | Sequence[Sent], ids: Sequence[str] | None) -> list[str]:
        step = self._stream.messages(messages, self._request.session, ids=ids)
        self.commit(step, contested=False)
        return [message.id for message in step]

    def commit(self, step: Sequence[Message], *, contested: bool) -> None:
        """If `contested`, another request may have edited or answered the question meanwhile."""
        if any(message.role == "user" for message in step):
            raise InputError("A user's message begins a new turn. Call `user.turn` with it.")
        last = self.messages[-1]
        step = [in_format(message, self._request.format) for message in step]
        if self._context:  # Otherwise the prompt for this step was never read.
            step[:1] = [reasoning.sealed(reply, self._prompt.seal) for reply in step[:1]]
        with self._stream.write() as draft:
            check_unerased(self.began, draft.view)
            if any(message.ref for message in step):
                # Within this turn an id is a retry, though the model may word it anew.
                own = {m.id for m in window.current_turn(draft.view, self._request.session)}
                check_reuse(draft, [message for message in step if message.id not in own])
            step = _unless_overtaken(draft.view, step, last) if contested else step
            added = self._stream.engine.add(draft, self._dated(draft, step, last))
        self.messages += added
        self._context = None

    def _begin(self, draft: Draft, asked: Sequence[Message]) -> list[Message]:
        check_reuse(draft, asked)
        current = window.current_turn(draft.view, self._request.session)
        if asked and not _is_retry(asked[0], current):
            newest = current[-1] if current else None
            if added := self._stream.engine.add(draft, self._dated(draft, asked, newest)):
                return added
            raise ConflictError(f"The turn with id {asked[0].ref!r} is over, or was forgotten.")
        if not current:
            raise self._unasked()
        # A caller that retries with its own id never saw the answer, and needs a prompt for one.
        return current[:-1] if asked and _is_answered(current) else current

    def _catch_up(self, draft: Draft, sent: Sequence[Message]) -> list[Message]:
        """One write, so that a refusal undoes it all and no other request gets between."""
        engine, parent = self._stream.engine, session_id(self._request.session)
        added = resync(engine, draft, sent, self._clock())
        stored = draft.view.walk(Message, parent=parent, newest_first=True, page=16)
        kept = (message for message in stored if draft.latest.get(message.id, message))
        current = window.last_turn(chain(reversed(added), kept))
        if sent[-1].role == "user" and not _is_retry(sent[-1], current):  # It was once forgotten.
            newest = current[-1] if current else None
            return engine.add(draft, self._dated(draft, sent[-1:], newest))
        if not current:
            raise self._unasked()
        if all(message.role == "tool" for message in sent):
            _check_called(sent[-1], current)
        return current

    def _dated(
        self, draft: Draft, messages: Sequence[Message], after: Message | None
    ) -> list[Message]:
        return _said_at(self._clock(), draft, messages, after)

    def _unasked(self) -> InputError:
        return InputError(f"Session {self._request.session!r} has no user message to answer.")

    def _resume(self, draft: Draft, turn: Resumed) -> list[Message]:
        check_unerased(turn.began, draft.view)
        results = self._dated(draft, turn.results, turn.stored[-1])
        return [*turn.stored, *self._stream.engine.add(draft, results)]

    def _refresh(self) -> Context:
        view = self._stream.view()
        check_unerased(self.began, view)
        self._prompt = self._extended(view) or self._built(view)
        self._context = self._prompt.context(self._sent.marks if self._sent else None)
        return self._context

    def _extended(self, view: View) -> Prompt | None:
        if self._held is None or self._held[0].epoch != view.epoch:
            return None
        prompt, known = self._held
        later = self.messages[len(known) :]
        same = tuple(message.id for message in self.messages[: len(known)]) == known
        if not same or (later and later[0].role == "tool"):  # Its call was left out, unanswered.
            return None
        loop = overlaid(later, self._sent.turn) if self._sent else later
        # This prompt was sent, so a reply that has no seal is taken to have answered it.
        return prompt.extended(loop, Trust(always=True), self._stream.engine.builder.meter)

    def _built(self, view: View) -> Prompt:
        # The builder needs their versions, which they only have once they are committed.
        versions = {row.id: row.version for row in view.rows([m.id for m in self.messages])}
        stored = [m.changed({"version": versions.get(m.id, 0)}) for m in self.messages]
        builder, sources = self._stream.engine.builder, self._stream.sources(view)
        prompt = builder.build(
            sources, self._request, stored, headroom=self._headroom, sent=self._sent
        )
        self._held = (prompt, tuple(message.id for message in stored))
        self._stream.engine.held.put(self._key, self._held)
        return prompt


class Turn:
    """The prompt's start and its recall stay fixed while the loop grows, unless it overflows.

    Every step is committed as it is added, so leaving the block, by an error or not, loses
    nothing and stores nothing more.
    """

    def __init__(self, turn: OpenTurn) -> None:
        self._turn = turn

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
        return self._turn.context

    @property
    def messages(self) -> list[Any]:
        return self.context.messages

    def add(
        self, messages: Sent | Sequence[Sent], *, ids: Sequence[str] | None = None
    ) -> list[str]:
        """Commits a completed step: the model's reply, or the results of its calls.

        Raises `ConflictError` if the user, or anything of theirs, was erased since the turn began.
        """
        return self._turn.add(messages, ids)


def resync(
    engine: Engine, draft: Draft, sent: Sequence[Message], now: datetime | None = None
) -> list[Message]:
    """Makes a session agree with its resent history, and returns what was new."""
    retracted, new = alignment.align(draft.view, sent)
    forgetting.retract(draft, retracted)
    last = last_said(draft, new[0].session) if new else None
    return engine.add(draft, _said_at(now, draft, new, last))


def _said_at(
    now: datetime | None, draft: Draft, messages: Sequence[Message], after: Message | None
) -> list[Message]:
    """Dated `now` if that is given, but never before the message that they follow."""
    if now is None:
        return dated(draft, messages, after=after)
    return [message.changed({"at": max(now, after.at) if after else now}) for message in messages]


def check_unerased(began: View, view: View) -> None:
    if view.stream != began.stream or (
        view.epoch != began.epoch and view.forgot(after=began.version)
    ):
        raise ConflictError("Something was erased since this turn began. Begin a new turn.")


def _unless_overtaken(view: View, step: Sequence[Message], last: Message) -> Sequence[Message]:
    """Nothing, if what the step follows was retracted, or a twin request has already answered.

    An answer's id comes from the message before it, so twins agree on it in any process.
    """
    if view.get(Message, last.id) is None:
        return []
    if not _is_answered(step):
        return step
    ids = (values.derived_id("answer", last.id, attempt) for attempt in count())
    id = next(id for id in ids if not view.rows([id]) or view.get(Message, id))
    return [] if view.get(Message, id) else [*step[:-1], step[-1].changed({"id": id})]


def _check_called(result: Message, turn: Sequence[Message]) -> None:
    """A result that no call waits for would be left out, and the model asked something else."""
    id = result.content.results[0].call_id
    if not any(call.id == id for message in turn for call in message.content.calls):
        raise InputError(f"The tool result {id[:64]!r} answers no call in the session's last turn.")


def _is_retry(question: Message, current: Sequence[Message]) -> bool:
    """The same words again are a new message once the first has been answered."""
    if not current or question.ref is not None:
        return bool(current) and current[0].id == question.id
    return current[0].fingerprint == question.fingerprint and not _is_answered(current)


def _is_answered(turn: Sequence[Message]) -> bool:
    last = turn[-1]
    return last.role == "assistant" and not last.content.calls
