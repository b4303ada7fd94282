"""The systems that are compared, and the protocol for a user's own."""

import inspect
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol, runtime_checkable

from corecall import Memory
from corecall.bench.histories import Session, letters_only, text_of
from corecall.compression.tokens import Count
from corecall.errors import InputError
from corecall.handles.user import By
from corecall.memory.changes import conversation
from corecall.memory.records import content, values
from corecall.prompt.request import STRATEGIES

FULL = "full_history"
NAMES = (*STRATEGIES, "last_turns", "vectors", "keywords", FULL)

Messages = Sequence[dict[str, Any]]
Prompt = str | Messages

_REPLY_TOKENS = _MESSAGE_TOKENS = 3
_SHORT_LINE = 12  # Tokens. A search first asks for as many hits as such lines would fit.
_EMBED_THE_QUESTION = ("hybrid", "retrieval", "vectors")


@dataclass(frozen=True)
class Request:
    """A question, asked at `now` in `session`. That is a new one, unless the data names another."""

    question: str
    budget: int
    session: str
    now: datetime
    _count: Count = field(repr=False)

    def count(self, prompt: Prompt) -> int:
        """The tokens of a prompt, as the benchmark counts them against the budget."""
        return _REPLY_TOKENS + sum(message_tokens(m, self._count) for m in as_messages(prompt))

    def fill(self, hits: Iterable[tuple[str, datetime]]) -> Messages:
        """A prompt from a search's hits, best first, each its text and when it was said.

        It is packed and laid out as the built-in `vectors` and `keywords` are.
        """
        turns = (_Turn(values.moment(at), n, text) for n, (text, at) in enumerate(hits))
        return _fill(turns, self, unbroken=False)


@runtime_checkable
class System(Protocol):
    """A memory to be compared with Corecall's."""

    @property
    def name(self) -> str:
        """Its label in the report."""

    def remember(self, sessions: Sequence[Session]) -> None:
        """Replaces all that it holds with these, oldest first. Returns once it can recall them."""

    def prompt(self, request: Request) -> Prompt:
        """Text or Chat Completions messages within the budget. A missing question is added."""


def chosen(systems: Sequence[str | System]) -> dict[str, System | None]:
    """Each system by name. A built-in one is None."""
    if isinstance(systems, str) or not isinstance(systems, Sequence) or not systems:
        raise InputError(f"systems must be a list of one or more, not {reprlib.repr(systems)}.")
    named: dict[str, System | None] = {}
    for system in systems:
        if isinstance(system, str) and system in NAMES:
            named[system] = None
        elif isinstance(system, type) or not isinstance(system, System):
            raise InputError(
                f"Unknown system {reprlib.repr(system)}. Use one of {', '.join(NAMES)}, or an "
                "object with `name`, `remember` and `prompt`."
            )
        elif not isinstance(system.name, str) or system.name in ("", *NAMES, *named):
            raise InputError(f"A system needs a name of its own, not {system.name!r}.")
        else:
            named[system.name] = system
    return named


def as_messages(prompt: Prompt) -> Messages:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def checked(prompt: Prompt, question: str) -> Messages:
    """No system saves tokens by leaving the question out."""
    messages = conversation.checked(as_messages(prompt))
    if any(letters_only(question) in letters_only(text_of(message)) for message in messages):
        return messages
    return [*messages, *as_messages(question)]


def fingerprint(system: System) -> object:
    """Its source files and its plain settings, so that a changed system is not resumed."""
    parts = [system.remember, system.prompt]
    parts += [member for kind in type(system).__mro__ for member in vars(kind).values()]
    files = {p.__code__.co_filename for p in parts if inspect.isfunction(p) or inspect.ismethod(p)}
    sources = []
    for file in sorted(files):
        with suppress(OSError):  # Typed at a prompt, or in a notebook.
            sources.append(Path(file).read_bytes())
    held = getattr(system, "__dict__", {}).items()
    return sources, [(name, v) for name, v in held if isinstance(v, str | int | float | None)]


def message_tokens(message: dict[str, Any], count: Count) -> int:
    """The customary Chat Completions estimate, of the text alone."""
    said = content.read(message)
    tokens = _MESSAGE_TOKENS + count(said.role) + count(text_of(message))
    tokens += 1 + count(said.name) if said.name else 0
    return tokens + sum(count(call.name) + count(call.arguments) for call in said.calls)


@contextmanager
def scratch_store() -> Iterator[Path]:
    """Where to make a store, which is deleted afterwards."""
    with TemporaryDirectory(prefix="corecall-bench-") as folder:
        yield Path(folder) / "memory.db"


class _Turn(NamedTuple):
    at: datetime
    order: int
    line: str

    @property
    def day(self) -> str:
        return self.at.date().isoformat()


class BuiltIn:
    """The eight built-in systems, over one history. They share a store.

    The plain ones quote turns as Corecall does, under date headings, so none wins by its layout.
    """

    def __init__(self, sessions: Sequence[Session], count: Count) -> None:
        self._sessions, self._count = sessions, count
        said = [(session.at, message) for session in sessions for message in session.messages]
        self._turns = [_Turn(at, n, _line(message)) for n, (at, message) in enumerate(said)]
        self._in_order = sorted(turn for turn in self._turns if turn.line)
        self._whole = _transcript(self._in_order)

    @contextmanager
    def stored(self, options: dict[str, Any]) -> Iterator[None]:
        """Puts the history in a store, which all but `last_turns` and `full_history` need."""
        with ExitStack() as stack:
            path = stack.enter_context(scratch_store())
            memory = stack.enter_context(Memory(path, **options))
            self._user = self._searcher = user = memory.user("bench")
            ids = [id for s in self._sessions for id in user.add(s.messages, session=s.id, at=s.at)]
            memory.flush()
            self._by_id = dict(zip(ids, self._turns, strict=True))
            if options.get("reranker"):  # Or `vectors` and `keywords` would not be those alone.
                others = {name: value for name, value in options.items() if name != "reranker"}
                self._searcher = stack.enter_context(Memory(path, **others)).user(user.id)
            yield

    def settle(self, name: str) -> None:
        """A store remembers its last question's vector, which would flatter the next timing."""
        if name in _EMBED_THE_QUESTION:
            user = self._user if name in STRATEGIES else self._searcher
            user.search("?", by="vectors", limit=1)

    def prompt(self, name: str, request: Request) -> Messages:
        question, budget, now = request.question, request.budget, request.now
        if name in STRATEGIES:
            return self._user.context(
                question, budget=budget, session=request.session, now=now, strategy=name
            ).messages
        if name == FULL:
            return _with_question(self._whole, question)
        if name == "last_turns":
            return _fill(reversed(self._in_order), request, unbroken=True)
        by: By = "vectors" if name == "vectors" else "keywords"
        limit = budget // _SHORT_LINE + 1
        while True:  # Very short messages must not leave a baseline's budget unspent.
            hits = self._searcher.search(question, by=by, limit=limit, now=now)
            turns = [self._by_id[hit.id] for hit in hits]
            sizes = accumulate(self._count(f"{turn.line}\n") for turn in turns)
            if len(turns) < limit or any(size >= budget for size in sizes):
                return _fill(turns, request, unbroken=False)
            limit *= 2


def _fill(turns: Iterable[_Turn], request: Request, *, unbroken: bool) -> Messages:
    """Whole turns, as ordered. One too large is passed over, or ends an unbroken run."""
    count = request._count  # noqa: SLF001 - It is no part of the public API.
    room = request.budget - request.count(_with_question(" ", request.question))
    taken: list[_Turn] = []
    days: set[str] = set()
    for turn in turns:
        heading = 0 if turn.day in days else count(f"{turn.day}\n")
        if (tokens := heading + count(f"{turn.line}\n")) <= room:
            taken.append(turn)
            days.add(turn.day)
            room -= tokens
        elif unbroken:
            break
    while True:  # Counts need not add up.
        prompt = _with_question(_transcript(sorted(taken)), request.question)
        if not taken or request.count(prompt) <= request.budget:
            return prompt
        taken.pop()


def _line(message: dict[str, Any]) -> str:
    said, text = content.read(message), text_of(message).strip()
    return text and f"{said.name or said.role}: {text}"


def _transcript(turns: Sequence[_Turn]) -> str:
    lines, day = [], None
    for turn in turns:
        lines += [turn.line] if turn.day == day else [turn.day, turn.line]
        day = turn.day
    return "\n".join(lines)


def _with_question(history: str, question: str) -> Messages:
    return [{"role": "user", "content": text} for text in (history, question) if text]
