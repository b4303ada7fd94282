"""The memory's side of one proxied request."""

from dataclasses import replace

from corecall import InputError, StoreError, User
from corecall.handles.options import Options
from corecall.integrations.calls import ModelCall, messages_of
from corecall.memory.namesakes import given_name
from corecall.memory.records.content import Json
from corecall.prompt.formats import Format
from corecall.server import sessions
from corecall.server.metrics import Metrics
from corecall.server.responses import RefusedError, log


class ProxiedCall:
    """`request` is the body to send upstream. Making one and `finish` wait for the store."""

    def __init__(
        self, user: User, body: Json, format: Format, options: Options, metrics: Metrics
    ) -> None:
        self._format, self._failures = format, metrics.memory_failures
        self._response_id: object = None
        session, messages = _conversation(user, body, format, options)
        # Always as a list, since a question as text is new each time, even in a retry.
        listed = body | {"input" if format == "responses" else "messages": messages}
        self._call = ModelCall(user, listed, format, replace(options, session=session))
        self.has_memory = self._call.receipt is not None
        self.request = self._call.request if self.has_memory else body
        if self._call.receipt is None:
            self._failures.inc()
        else:
            metrics.count_prompt(user, self._call.receipt, question_is_stored=True)

    @property
    def over(self) -> bool:
        """Whether the events so far have ended the reply."""
        return self._call.over

    def feed(self, event: Json) -> bool:
        """Takes a stream's next event. True for the one that ends the reply: `finish` it then."""
        if isinstance(response := event.get("response"), dict):
            self._response_id = response.get("id")
        return self._call.feed(event)

    def finish(self, response: Json | None = None) -> None:
        """Stores the reply in a whole response, or else the one that was streamed."""
        id = self._response_id if response is None else response.get("id")
        noted = {sessions.RESPONSE_ID: id} if id and self._format == "responses" else None
        remembered = self._call.remembers
        try:
            self._call.finish(response, metadata=noted)
        except InputError:  # It still goes to the caller, who may make sense of it.
            self.give_up("it is malformed, or too large")
        if remembered and not self._call.remembers:
            self._failures.inc()

    def give_up(self, why: str) -> None:
        if self.has_memory:
            self._failures.inc()
            log.warning("A reply was not stored: %s.", why)


def _conversation(
    user: User, body: Json, format: Format, options: Options
) -> tuple[str | None, list[Json]]:
    """The request's session, and its messages after any response that it says it follows."""
    messages = messages_of(body, format)
    previous = body.get("previous_response_id") if format == "responses" else None
    try:
        if previous and (reply := sessions.reply_with_id(user, previous)):
            if options.session in (None, given_name(reply[0].session, reply[0].scope)):
                return reply[0].session, [*(message.body for message in reply), *messages]
        elif previous and options.session is None:
            message = "This user has no stored response with that id. Send the history instead."
            raise RefusedError(400, message, field="previous_response_id")
        return options.session or sessions.session_for(user, messages), messages
    except StoreError:
        if options.on_error == "raise":
            raise
        return options.session, messages
