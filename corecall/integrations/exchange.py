"""What every route does around a model call: store the request, build a prompt, keep the reply."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, get_args

from corecall.errors import ConflictError, CorecallWarning, ModelError, StoreError
from corecall.integrations import loops
from corecall.memory import values
from corecall.memory.content import Json, Role, read
from corecall.memory.conversation import Sent, checked
from corecall.prompt.context import Context
from corecall.prompt.formats import Format
from corecall.prompt.request import STRATEGIES, Strategy
from corecall.turn import Turn
from corecall.user import DEFAULT_BUDGET, User

OnError = Literal["raise", "warn"]


@dataclass(frozen=True)
class Options:
    """What every route takes, under these names. A wrong one is refused before any request."""

    session: str | None = None
    budget: int = DEFAULT_BUDGET
    strategy: Strategy = "hybrid"
    on_error: OnError = "raise"

    def __post_init__(self) -> None:
        if self.session is not None:
            values.name(self.session, "session")
        values.whole(self.budget, "budget")
        values.choice(self.strategy, "strategy", STRATEGIES)
        values.choice(self.on_error, "value of on_error", get_args(OnError))


class Exchange:
    """One request and its answer. Every method may wait for the store.

    The request is a new message as text, or messages: the whole history, its end, or the newest
    alone. Their system messages follow `system`, and are not stored. `tools` are the schemas that
    the model will be sent, or None if a tool loop may follow with schemas unknown. `reserve`
    counts the tokens of anything else that it will be sent, and may read the store to do so.

    Once the store has failed under `on_error="warn"`, or something was erased, the exchange goes
    on without memory: there is no prompt, and nothing more is stored.
    """

    def __init__(
        self,
        user: User,
        request: str | Sequence[Sent],
        options: Options,
        *,
        format: Format = "chat",
        system: str | None = None,
        tools: Sequence[object] | None = (),
        reserve: Callable[[], int] = int,
    ) -> None:
        self._user, self._options, self._session = user, options, user._session(options.session)
        self._turn: Turn | None = None
        self._opening: Context | None = None
        sent = [{"role": "user", "content": request}] if isinstance(request, str) else request
        system, said, self._prefill = _split(checked(sent), system)
        self._loop = loops.find(user, self._session, said[-1]) if said else None
        with self._guard():
            if said and self._prefill and self._is_newest(self._prefill[-1]):
                # A second agent goes on from the first's reply, which a failure must not lose.
                said, self._prefill = [*said, *self._prefill], []
            extra = reserve() + sum(user._engine.count(values.dump(m)) for m in self._prefill)
            shape: Json = {"session": self._session, "system": system, "format": format}
            shape |= {"budget": options.budget, "strategy": options.strategy, "reserve": extra}
            if said:
                self._turn = self._open(said, shape, tools, resent=not isinstance(request, str))
                self._leave()
            else:  # The agent speaks first, so there is no turn to add its words to.
                self._opening = user.context(tools=tools or (), **shape)

    def prompt(self) -> Context | None:
        """What to send to the model. None means no memory: send the caller's request as it is."""
        with self._guard():
            context = self._turn.context if self._turn else self._opening
            return context and replace(context, messages=[*context.messages, *self._prefill])
        return None

    def record(self, step: Sequence[Sent]) -> None:
        """Stores a reply, or the results of its calls. Call it only once the step is complete."""
        if not step:
            return
        with self._guard():
            if self._turn:
                self._turn.add([*self._prefill, *step])
                self._prefill = []
        self._leave(checked(step))

    def _open(
        self, said: Sequence[Json], shape: Json, tools: Sequence[object] | None, *, resent: bool
    ) -> Turn:
        user = self._user
        if self._loop and (resumed := loops.resume(user, self._session, self._loop, said)):
            request = user._request(now=None, tools=tools or (), **shape)
            return Turn(user, request, resumed, loop=tools is None or bool(tools))
        if resent and self._is_resent(said):
            user.sync(said, session=self._session)
        question = said[-1] if read(said[-1]).role == "user" else None
        return user.turn(question, tools=tools, **shape)

    def _leave(self, step: Sequence[Json] = ()) -> None:
        """Even unstored calls are noted, or their results would bring back an erased question."""
        if turn := self._turn:
            self._loop = loops.Loop(turn._began, [message.id for message in turn._messages])
            step = [message.body for message in turn._messages]
        if self._loop:
            loops.leave(self._user, self._session, step, self._loop)

    def _is_resent(self, said: Sequence[Json]) -> bool:
        """A new question alone skips the alignment, so that two at once cannot mix."""
        return len(said) > 1 or read(said[0]).role != "user" or self._is_newest(said[0], "user")

    def _is_newest(self, sent: Json, role: Role | None = None) -> bool:
        [given] = self._user._messages([sent], self._session)
        last = self._user.history(session=self._session, role=role, limit=1, newest_first=True)
        return any(message.fingerprint == given.fingerprint for message in last)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (StoreError, ModelError, ConflictError) as error:
            # After an erasure the answer is still wanted. It only may not be stored.
            if self._options.on_error == "raise" and not isinstance(error, ConflictError):
                raise
            self._turn = self._opening = None
            warnings.warn(f"Going on without memory: {error}", CorecallWarning, stacklevel=4)


def _split(sent: Sequence[Json], system: str | None) -> tuple[str, list[Json], list[Json]]:
    """The system prompt, the conversation, and the start of a reply for the model to continue."""
    instructions, said = [system], []
    for message in sent:
        if (content := read(message)).role == "system":
            instructions.append(content.text)
        else:
            said.append(message)
    begun = takewhile(lambda c: c.role == "assistant" and not c.calls, map(read, reversed(said)))
    end = len(said) - len(list(begun))
    return "\n\n".join(filter(None, instructions)), said[:end], said[end:]
