"""Carries a turn's start across the separate requests of its tool loop, within one process."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from corecall.engine import Engine
from corecall.memory.content import Json, read
from corecall.memory.view import View
from corecall.user import User

_MOST = 10_000
_waiting: WeakKeyDictionary[Engine, dict[tuple[str, str, str], View]] = WeakKeyDictionary()


def leave(user: User, session: str, step: Sequence[Json], began: View) -> None:
    """Notes that the results of this step's calls belong to the turn that began then."""
    loops = _waiting.setdefault(user._engine, {})
    for message in step:
        for call in read(message).calls:
            loops[user.id, session, call.id] = began
    for oldest in list(loops)[: -_MOST // 2] if len(loops) > _MOST else ():
        loops.pop(oldest, None)


def began(user: User, session: str, message: Json) -> View | None:
    """The view that a tool result's turn began with, if this process stored its call."""
    content, loops = read(message), _waiting.get(user._engine, {})
    results = content.results if content.role == "tool" else []
    return next(filter(None, (loops.get((user.id, session, r.call_id)) for r in results)), None)
