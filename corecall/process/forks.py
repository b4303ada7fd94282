"""Makes the library safe to use on both sides of a fork.

A child has only the thread that forked, so it must inherit no lock that another thread held and
no connection that the parent still uses. Each part that has such things registers here.
"""

import os
import threading
from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

Hook = Callable[[], object]


class Part(IntEnum):
    """Parts pause in this order and resume in reverse. Each may need those below it to finish."""

    BACKGROUND_WORK = auto()
    MODELS = auto()
    VOCABULARY = auto()
    SQLITE = auto()
    POSTGRES = auto()


class _Hooks(NamedTuple):
    before: Hook
    in_parent: Hook
    in_child: Hook


class _Paused(threading.local):
    def __init__(self) -> None:
        self.parts: list[_Hooks] = []


_parts: dict[Part, _Hooks] = {}
_paused = _Paused()


def on_fork(
    part: Part, *, before: Hook = lambda: None, in_parent: Hook = lambda: None, in_child: Hook
) -> None:
    """Python runs the newest `before` hook first, so each call registers ours again.

    That keeps them ahead of libraries such as `logging`, whose locks a paused part may need.
    """
    _parts[part] = _Hooks(before, in_parent, in_child)
    if hasattr(os, "register_at_fork"):  # Windows has no fork.
        os.register_at_fork(before=_pause, after_in_parent=_in_parent, after_in_child=_in_child)


def _pause() -> None:
    if not _paused.parts:
        for _, hooks in sorted(_parts.items()):
            hooks.before()
            _paused.parts.append(hooks)


def _in_parent() -> None:
    while _paused.parts:
        _paused.parts.pop().in_parent()


def _in_child() -> None:
    while _paused.parts:
        _paused.parts.pop().in_child()
