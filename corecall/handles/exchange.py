"""What every route does around a model call: store the request, build a prompt, keep the reply."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import takewhile

from corecall.errors import ConflictError, CorecallWarning, ModelError, StoreError
from corecall.handles import loops
from corecall.handles.options import Options
from corecall.handles.stream import Stream
from corecall.handles.turn import OpenTurn, Resent, Resumed
from corecall.memory.changes.conversation import Sent
from corecall.memory.records import values
from corecall.memory.records.base import Message
from corecall.memory.records.content import Json, Role
from corecall.prompt import window
from corecall.prompt.bodies import in_format, storable
from corecall.prompt.cache_marks import CacheMarks
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context
from corecall.prompt.request import Request
from corecall.prompt.sent import AsSent


class Exchange:
    """One request and its answer. Every method may wait for the store.

    The request is a new message as text, or messages: the whole history, its end, or the newest
    alone. Their system messages follow `system`, and are not stored. `tools` are the schemas that
    the model will be sent, or None if a tool loop may follow with schemas unknown. `reserve`
    counts the tokens of anything else that it will be sent, and may read the store to do so.
    `marks` are the request's own marks for the provider's cache.

    Once the store has failed under `on_error="warn"`, or something was erased, the exchange goes
    on without memory: there is no prompt, and nothing more is stored.
    """

    def __init__(
        self,
        stream: Stream,
        request: str | Sequence[Sent],
        options: Options,
        *,
        format: Format = "chat",
        system: str | None = None,
        tools: Sequence[object] | None = (),
        reserve: Callable[[], int] = int,
        marks: CacheMarks | None = None,
    ) -> None:
        self._stream, self._options, self._format = stream, options, format
        self._session = stream.session(options.session)
        self._turn: OpenTurn | None = None
        self._opening: Context | None = None
        sent = [{"role": "user", "content": request}] if isinstance(request, str) else request
        copies = self._messages(sent)
        system, said, self._prefill = _split(list(map(storable, copies)), system)
        self._tool_items = [m.body for m in copies if m.body.get("type") == "additional_tools"]
        now = options.time()
        self._loop = loops.find(stream, said[-1]) if said else None
        with self._guard():
            if said and self._prefill and self._is_newest(self._prefill[-1]):
                # A second agent goes on from the first's reply, which a failure must not lose.
                said, self._prefill = [*said, *self._prefill], []
            passed_on = [*self._tool_items, *(message.body for message in self._prefill)]
            extra = reserve() + sum(stream.engine.count(values.dump(body)) for body in passed_on)
            shape: Json = {"session": self._session, "system": system, "format": format}
            shape |= {"budget": options.budget, "strategy": options.strategy, "reserve": extra}
            shape |= {"tools": tools or (), "now": now}
            labels = stream.labels(options.recall_metadata)
            wanted = replace(stream.request(**shape), recall_labels=labels)
            if said:
                asked = self._asked(said, wanted, resent=not isinstance(request, str))
                self._turn = OpenTurn(
                    stream,
                    wanted,
                    asked,
                    loop=tools is None or bool(tools),
                    clock=options.time,
                    sent=AsSent.of(copies, marks),
                )
                self._leave()
            else:  # The agent speaks first, so there is no turn to add its words to.
                self._opening = stream.context(wanted, None)

    @property
    def remembers(self) -> bool:
        """False once it has gone on without memory."""
        return self._turn is not None

    def prompt(self) -> Context | None:
        """What to send to the model. None means no memory: send the caller's request as it is."""
        context = None
        with self._guard():
            context = self._turn.context if self._turn else self._opening
        if context is None:
            return None
        if self._options.on_receipt:
            self._options.on_receipt(context.receipt)
        begun = [message.body for message in self._prefill]
        start = int(bool(context.system))
        messages = [*context.messages[:start], *self._tool_items, *context.messages[start:], *begun]
        return replace(context, messages=messages)

    def record(self, step: Sequence[Sent], *, metadata: Json | None = None) -> None:
        """Stores a reply, or the results of its calls. Call it only once the step is complete."""
        if not step:
            return
        messages: list[Message] = []
        with self.after_reply():
            messages = list(map(storable, self._messages(step, metadata)))
            if self._turn:
                self._turn.commit([*self._prefill, *messages], contested=True)
                self._prefill = []
        self._leave(messages)

    def after_reply(self) -> AbstractContextManager[None]:
        """The reply has been paid for, so under "warn" no fault in this block is raised."""
        return self._guard(Exception)

    def _messages(self, sent: Sequence[Sent], more: Json | None = None) -> list[Message]:
        metadata = {**(self._options.metadata or {}), **more} if more else self._options.metadata
        messages = self._stream.messages(sent, self._session, metadata=metadata)
        return [in_format(message, self._format) for message in messages]

    def _asked(
        self, said: Sequence[Message], request: Request, *, resent: bool
    ) -> Sequence[Message] | Resumed | Resent:
        """What the request brings. One that is over the budget is refused before it is stored."""
        stream = self._stream
        stream.check_writable(alone=True)
        if self._loop and (resumed := loops.resume(stream, self._loop, said)):
            return resumed
        for question in window.last_turn(reversed(said))[:1]:
            stream.engine.builder.check(stream.sources(stream.view()), request, question)
        return Resent(said) if resent and self._is_resent(said) else said

    def _leave(self, step: Sequence[Message] = ()) -> None:
        """Even unstored calls are noted, or their results would bring back an erased question."""
        if turn := self._turn:
            self._loop = loops.Loop(turn.began, [message.id for message in turn.messages])
            step = turn.messages
        if self._loop:
            loops.leave(self._stream, step, self._loop)

    def _is_resent(self, said: Sequence[Message]) -> bool:
        """A new question alone skips the alignment, so that two at once cannot mix."""
        return len(said) > 1 or said[0].role != "user" or self._is_newest(said[0], "user")

    def _is_newest(self, sent: Message, role: Role | None = None) -> bool:
        stored = self._stream.view().walk(Message, parent=sent.parent, newest_first=True, page=4)
        last = next((message for message in stored if role in (None, message.role)), None)
        return last is not None and last.fingerprint == sent.fingerprint

    @contextmanager
    def _guard(self, *also: type[Exception]) -> Iterator[None]:
        faults: tuple[type[Exception], ...] = (StoreError, ModelError, ConflictError, *also)
        try:
            yield
        except faults as error:
            # After an erasure the answer is still wanted. It only may not be stored.
            if self._options.on_error == "raise" and not isinstance(error, ConflictError):
                raise
            self._turn = self._opening = None
            warnings.warn(f"Going on without memory: {error}", CorecallWarning, stacklevel=4)


def _split(sent: Sequence[Message], system: str | None) -> tuple[str, list[Message], list[Message]]:
    """The system prompt, the conversation, and the start of a reply for the model to continue."""
    instructions = [system, *(message.text for message in sent if message.role == "system")]
    said = [message for message in sent if message.role != "system"]
    begun = takewhile(lambda m: m.role == "assistant" and not m.content.calls, reversed(said))
    end = len(said) - len(list(begun))
    return "\n\n".join(filter(None, instructions)), said[:end], said[end:]
