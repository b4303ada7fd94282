"""The memory's side of one proxied request."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from prometheus_client import Counter

from corecall import Context, InputError, StoreError, User
from corecall.handles.exchange import Exchange
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from corecall.integrations.originals import restore
from corecall.integrations.streams import ChatReply
from corecall.memory.records.content import Json
from corecall.server.events import event_data, json_object
from corecall.server.responses import log
from corecall.server.sessions import session_for

_REASONING = ("reasoning_content", "reasoning")


class Call:
    """`begin` and `finish` wait for the store."""

    def __init__(self, user: User, options: Options, failures: Counter) -> None:
        self._user, self._options, self._failures = user, options, failures
        self._streamed: ChatReply | None = ChatReply()

    def begin(self, sent: Sequence[Json], tools: Sequence[object]) -> list[Json] | None:
        """The messages to send, or None to send the caller's own."""
        self._options = replace(self._options, session=self._session(sent))
        context, reasoning = self._prompt(sent, tools, 0), self._reasoning(sent)
        # Only when it must, since a reserve changes the start of the prompt in mid-loop.
        if context and context.tokens + reasoning > self._options.budget:
            context = self._prompt(sent, tools, reasoning)
        if context is None:
            self._failures.inc()
            return None
        # Some vendors refuse a tool loop whose messages have lost their reasoning or signatures.
        system = [message for message in context.messages[:1] if message["role"] == "system"]
        return [*system, *restore(context.messages, [(m, m) for m in sent], lambda m: m)]

    def finish(self, reply: Sequence[Json]) -> None:
        had_memory = self._exchange.remembers
        try:
            self._exchange.record(reply)
        except InputError:
            self._give_up()
        if had_memory and not self._exchange.remembers:
            self._failures.inc()

    def completed_by(self, event: bytes) -> list[Json]:
        """The streamed reply, if this is the event that completes it."""
        if self._streamed is None or not (chunk := event_data(event)):
            return []
        try:
            self._streamed.feed(chunk)
            reply = self._streamed.messages()
        except (AttributeError, TypeError):
            self._give_up()
            return []
        if reply:
            self._streamed = None
        return reply

    def _prompt(self, sent: Sequence[Json], tools: Sequence[object], extra: int) -> Context | None:
        self._exchange = Exchange(
            stream_of(self._user), sent, self._options, tools=tools, reserve=lambda: extra
        )
        return self._exchange.prompt()

    def _reasoning(self, sent: Sequence[Json]) -> int:
        """The tokens of it in this turn's messages, which the prompt's own count leaves out."""
        turn = takewhile(lambda message: message.get("role") != "user", reversed(sent))
        texts = (message.get(field) for message in turn for field in _REASONING)
        return sum(
            stream_of(self._user).engine.count(text) for text in texts if isinstance(text, str)
        )

    def _give_up(self) -> None:
        """The reply still goes to the caller, who may make sense of it."""
        self._streamed = None
        self._failures.inc()
        log.warning("A reply was not stored: it is malformed, or too large.")

    def _session(self, messages: Sequence[Json]) -> str | None:
        try:
            return self._options.session or session_for(self._user, messages)
        except StoreError:
            if self._options.on_error == "raise":
                raise
            return None


def whole_reply(content: bytes) -> list[Json]:
    match json_object(content):
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return []
        case {"choices": [{"message": dict(message)}, *_]}:
            return [message]
    return []
