"""Memory around one request to a model, on plain JSON. The client wrappers and the proxy use it."""

from typing import Any

from corecall.errors import InputError
from corecall.handles.exchange import Exchange
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.integrations.instructions import system_content
from corecall.integrations.replies import objects, whole
from corecall.integrations.streams import STREAMED
from corecall.memory.records.content import Json, read
from corecall.prompt.bodies import without
from corecall.prompt.cache_marks import CacheMarks, marked_blocks, marks_on
from corecall.prompt.formats import Format
from corecall.prompt.prompt import Context


class ModelCall:
    """Stores what is new in `body`. `request` is the body to send in its place.

    Without memory that is the caller's own, and there is no `receipt`. Making one and `finish`
    wait for the store.
    """

    def __init__(self, user: User, body: Json, format: Format, options: Options) -> None:
        if format == "responses" and body.get("conversation"):
            raise InputError("`conversation` would keep the injected memory. Use `session` alone.")
        system = body.get(_SYSTEM[format]) if format in _SYSTEM else None
        self._exchange = Exchange(
            stream_of(user),
            _conversation(body, format),
            options,
            format=format,
            system=read({"role": "system", "content": system}).text if system else None,
            tools=[*objects(body.get("tools")), *objects(body.get("functions"))],
            marks=_marks(body, format),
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
_SYSTEM_ROLES = ("system", "developer")


def messages_of(body: Json, format: Format) -> Any:
    """The request's messages, unchecked. The Responses API also takes a question as text."""
    given = _conversation(body, format)
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _conversation(body: Json, format: Format) -> Any:
    return body.get("input" if format == "responses" else "messages", [])


def _marks(body: Json, format: Format) -> CacheMarks:
    messages = objects(_conversation(body, format))
    before = [*objects(body.get("tools")), *objects(body.get("system"))]
    before += [part for each in _instructions(messages) for part in objects(each.get("content"))]
    said = [message for message in messages if message.get("role") not in _SYSTEM_ROLES]
    return CacheMarks(marks_on(before), marked_blocks(said), body.get("cache_control"))


def _instructions(messages: object) -> list[Json]:
    return [message for message in objects(messages) if message.get("role") in _SYSTEM_ROLES]


def _with_prompt(body: Json, prompt: Context, format: Format) -> Json:
    given = _instructions(_conversation(body, format))
    said = prompt.messages[bool(prompt.system) and format != "anthropic" :]
    if format == "responses":
        # The session holds the earlier turns. The provider's copy would repeat them.
        body = without(body, "previous_response_id")
        system = {"instructions": prompt.system} if prompt.system else {}
        return body | system | {"input": said}
    if not prompt.system:
        return body | {"messages": said}
    own = [body.get("system")] if format == "anthropic" else []
    content = system_content(prompt.system, [*own, *(each.get("content") for each in given)])
    if format == "anthropic":
        return body | {"system": content, "messages": said}
    first = given[0] if given else {"role": "system"}
    return body | {"messages": [first | {"content": content}, *said]}
