"""Finds whose memory a request is for, and the framework that a module needs."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from uuid import UUID

from corecall.aio import AsyncMemory, AsyncUser
from corecall.errors import CorecallError, CorecallWarning, InputError, missing_extra
from corecall.handles.memory import Memory
from corecall.handles.options import Options
from corecall.handles.owner import stream_of
from corecall.handles.user import User

AnyUser = User | AsyncUser
AnyMemory = Memory | AsyncMemory


class MissingExtraError(CorecallError, ImportError):
    """A framework is not installed, or is too old."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(missing_extra(f"{error}. This", name)) from error


def bound(user: object) -> User:
    user = user.blocking if isinstance(user, AsyncUser) else user
    if not isinstance(user, User):
        raise InputError(f"Pass a user from memory.user(id), not a {type(user).__name__}.")
    return user


def source(memory: AnyMemory | AnyUser) -> Memory | User:
    """A whole store if each request names its user, or else the one user."""
    given = memory.blocking if isinstance(memory, AsyncMemory) else memory
    return given if isinstance(given, Memory) else bound(given)


def requested(
    memory: Memory | User, options: Options, wishes: Mapping[str, Any], where: str
) -> tuple[User, Options]:
    """The user and the options for a request that carries its own, in a dict called `where`."""
    user = _named(memory, wishes.get("user_id"), f"{where}['user_id']")
    if (wanted := wishes.get("recall_metadata")) is not None:
        options = replace(options, recall_metadata=wanted)
    for key in ("metadata", "now", "timezone", "on_receipt"):
        try:
            options = _with_wish(options, key, wishes.get(key))
        except InputError as error:  # The application may have its own use for such a key.
            warnings.warn(f"{where}[{key!r}] is ignored. {error}", CorecallWarning, stacklevel=2)
    return _scoped(user, wishes.get("scope"), f"{where}['scope']"), options


def _with_wish(options: Options, key: str, value: Any) -> Options:
    if key == "metadata" and isinstance(value, Mapping):
        value = {**(options.metadata or {}), **value}
    return options if value is None else replace(options, **{key: value})


def _scoped(user: User, scope: object, where: str) -> User:
    scope, own = name(scope), stream_of(user).scope
    if own is not None and scope not in (None, own):
        raise InputError(f"{where} is {scope!r}, but this memory is bound to scope {own!r}.")
    return user if scope is None else user.in_scope(scope)


def _named(memory: Memory | User, id: object, where: str) -> User:
    """No request falls back to a shared user, or is answered from another's memory."""
    id = name(id)
    if isinstance(memory, Memory):
        if id is None:
            raise InputError(f"The request names no user. Set {where}.")
        return memory.user(id)
    if id not in (None, memory.id):
        raise InputError(
            f"{where} is {id!r}, but this memory is bound to {memory.id!r}. "
            "To serve many users, pass the Memory in place of one user."
        )
    return memory


def name(id: object) -> str | None:
    """Frameworks take numbers and UUIDs as ids too."""
    if isinstance(id, str | None):
        return id
    if isinstance(id, int | UUID):
        return str(id)
    raise InputError(f"An id must be a string, a whole number or a UUID, not {id!r}.")
