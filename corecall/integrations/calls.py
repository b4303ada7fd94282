"""Memory around one request to a model, on plain JSON. The client wrappers and the proxy use it."""

from typing import Any

from corecall.errors import InputError
from corecall.handles.exchange import Exchange
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.integrations.instructions import (
    attachments,
    is_instruction,
    system_content,
    system_message,
)
from corecall.integrations.replies import objects, whole
from corecall.integrations.streams import STREAMED
from corecall.memory.records.content import Json, read
from corecall.prompt.bodies import parts_of, without
from corecall.prompt.cache_marks import CacheMarks, marked_blocks, marks_on
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context
from corecall.prompt.steps import Step


class ModelCall:
    """Stores what is new in `body`. `request` is the body to send in its place.

    Without memory that is the caller's own, and there is no `receipt`. Making one and `finish`
    wait for the store.
    """

    def __init__(self, user: User, body: Json, format: Format, options: Options) -> None:
        if format == "responses" and body.get("conversation"):
            raise InputError("`conversation` would keep the injected memory. Use `session` alone.")
        system = body.get(_SYSTEM[format]) if format in _SYSTEM else None
        stream = stream_of(user)
        attached = attachments(objects(body.get("input"))) if format == "responses" else []
        steps = [Step("system", tuple(message["content"])) for message in attached]
        self._exchange = Exchange(
            stream,
            _conversation(body, format),
            options,
            format=format,
            system=read({"role": "system", "content": system}).text if system else None,
            tools=[*objects(body.get("tools")), *objects(body.get("functions"))],
            reserve=lambda: stream.engine.builder.meter.total(steps),
            marks=marks_of(body, format),
        )
        prompt = self._exchange.prompt()
        self.request = _with_prompt(body, prompt, format) if prompt else body
        self.receipt = prompt.receipt if prompt else None
        self._format = format
        self._streamed = STREAMED[format]()

    @property
    def remembers(self) -> bool:
        """False once it has gone on without memory."""
        return self._exchange.remembers

    @property
    def over(self) -> bool:
        """Whether the events so far have ended the reply."""
        return self._streamed.over

    def feed(self, event: Json) -> bool:
        """Takes a stream's next event. True for the one that ends the reply: `finish` it then."""
        if self.over:
            return False
        with self._exchange.after_reply():
            self._streamed.feed(event)
        return self.over

    def finish(self, response: Json | None = None, *, metadata: Json | None = None) -> None:
        """Stores the reply in a whole response, or else the one that was streamed."""
        with self._exchange.after_reply():
            reply = self._streamed.messages() if response is None else whole(response, self._format)
            self._exchange.record(reply, metadata=metadata)


_SYSTEM = {"anthropic": "system", "responses": "instructions"}


def messages_of(body: Json, format: Format) -> Any:
    """The request's messages, unchecked. The Responses API also takes a question as text."""
    given = _conversation(body, format)
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _conversation(body: Json, format: Format) -> Any:
    return body.get("input" if format == "responses" else "messages", [])


def marks_of(body: Json, format: Format) -> CacheMarks:
    messages = objects(_conversation(body, format))
    before = [*objects(body.get("tools")), *objects(body.get("system"))]
    before += [part for m in messages if is_instruction(m) for part in objects(m.get("content"))]
    said = [message for message in messages if not is_instruction(message)]
    return CacheMarks(marks_on(before), marked_blocks(said), body.get("cache_control"))


def _with_prompt(body: Json, prompt: Context, format: Format) -> Json:
    sent = objects(_conversation(body, format))
    said = prompt.messages[bool(prompt.system) and format != "anthropic" :]
    if format == "responses":
        # The session holds the earlier turns. The provider's copy would repeat them.
        body = without(body, "previous_response_id")
        system = {"instructions": prompt.system} if prompt.system else {}
        return body | system | {"input": [*attachments(sent), *said]}
    if format == "chat":
        first = [system_message(prompt.system, sent)] if prompt.system else []
        return body | {"messages": [*first, *said]}
    if prompt.system:
        given = [body.get("system"), *(m.get("content") for m in sent if is_instruction(m))]
        body = body | {"system": system_content(prompt.system, given)}
    return body | {"messages": _with_strings(said, sent)}


def _with_strings(said: list[Json], sent: list[Json]) -> list[Json]:
    """Content that was `sent` to Anthropic as a string is one again, unless it has a cache mark."""
    strings = {(m.get("role"), m["content"]) for m in sent if isinstance(m.get("content"), str)}

    def as_sent(message: Json) -> Json:
        text = next(iter(parts_of(message)), {}).get("text")
        is_bare = isinstance(text, str) and message["content"] == [{"type": "text", "text": text}]
        was_string = is_bare and (message["role"], text) in strings
        return message | {"content": text} if was_string else message

    return list(map(as_sent, said))
