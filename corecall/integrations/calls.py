"""Memory around one request to a model, on plain JSON. The client wrappers and the proxy use it."""

from typing import Any

from corecall.errors import InputError
from corecall.handles.exchange import Exchange
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.integrations.replies import objects, whole
from corecall.integrations.streams import STREAMED
from corecall.memory.records.content import Json, read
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
        self._streamed.feed(event)
        return self.over

    def finish(self, response: Json | None = None) -> None:
        """Stores the reply in a whole response, or else the one that was streamed."""
        reply = self._streamed.messages() if response is None else whole(response, self._format)
        self._exchange.record(reply)


_SYSTEM = {"anthropic": "system", "responses": "instructions"}


def messages_of(body: Json, format: Format) -> Any:
    """The request's messages, unchecked. The Responses API also takes a question as text."""
    given = _conversation(body, format)
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _conversation(body: Json, format: Format) -> Any:
    return body.get("input" if format == "responses" else "messages", [])


def _with_prompt(body: Json, prompt: Context, format: Format) -> Json:
    if format == "chat":
        return body | {"messages": prompt.messages}
    if format == "anthropic":
        system = {"system": _system(prompt.system, body.get("system"))} if prompt.system else {}
        return body | system | {"messages": prompt.messages}
    # The session holds the earlier turns. The provider's copy would repeat them, past the budget.
    body = {key: value for key, value in body.items() if key != "previous_response_id"}
    if not prompt.system:
        return body | {"input": prompt.messages}
    return body | {"instructions": prompt.system, "input": prompt.messages[1:]}


def _system(text: str, given: object) -> str | list[Json]:
    """A caller who had the system prompt cached keeps that."""
    marks = [block["cache_control"] for block in objects(given) if block.get("cache_control")]
    return [{"type": "text", "text": text, "cache_control": marks[-1]}] if marks else text
