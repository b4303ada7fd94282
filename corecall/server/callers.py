"""The handles that routes take as parameters. Each keeps to the token's binding."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import Depends, Query, Request

from corecall import Memory, User, World
from corecall.handles.owner import Owner, stream_of
from corecall.memory.records import values
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.server.reach import reach_of
from corecall.server.responses import RefusedError, about
from corecall.server.tokens import Caller
from corecall.server.writers import Writers

# These two only document the parameters. `_named` reads them.
_UserId = Annotated[str | None, Query(description="The id. A token for one user implies it.")]
_Scope = Annotated[
    str | None, Query(description="A project or a tenant. A token for one scope implies it.")
]


def caller_of(request: Request) -> Caller:
    caller: Caller | None = request.scope["corecall.caller"]
    if caller is None:
        raise RefusedError(401, "Send a valid token, as Authorization: Bearer TOKEN.")
    return caller


def permitted_user(request: Request, id: str | None, scope: str | None) -> User | None:
    """The user and scope that were named, or else the token's only ones. None if neither says."""
    caller, scope = caller_of(request), _permitted_scope(request, scope)
    if id is None and caller.users and len(caller.users) == 1:
        [id] = caller.users
    if id is None:
        return None
    if caller.users is not None and id not in caller.users:
        raise RefusedError(403, "This token is limited to another user.", field="user")
    with about("user"):
        user = _memory(request).user(id, scope=scope)
    stream_of(user).confined = caller.scopes
    return user


def visible_users(request: Request) -> list[str]:
    """The ids that the token may know of: its own, or those with messages in its scopes."""
    caller = caller_of(request)
    if caller.users is not None:
        return sorted(caller.users)
    ids = _memory(request).users()
    if caller.scopes is None:
        return ids
    return [id for id in ids if across_scopes(request, id).read(Message, limit=1)]


def across_scopes(request: Request, id: str) -> View:
    """All that the token may see of one of those users."""
    view, scopes = stream_of(_memory(request).user(id)).view(), caller_of(request).scopes
    return view.everywhere() if scopes is None else view.among(scopes)


def writing(request: Request, owner: Owner) -> AbstractAsyncContextManager[None]:
    """Waits for this request's turn to write, if its route writes."""
    writers: Writers = request.app.state.writers
    return writers.turn(stream_of(owner).name) if reach_of(request).writes else nullcontext()


def _permitted_scope(request: Request, named: str | None) -> str | None:
    scopes = caller_of(request).scopes
    if scopes is None or named in scopes:
        return named
    if named is not None:
        raise RefusedError(403, "This token is limited to another scope.", field="scope")
    if len(scopes) > 1:
        raise RefusedError(403, "This token is limited to some scopes. Name one.", field="scope")
    [only] = scopes
    return only


def _memory(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory


async def _whole_memory(request: Request) -> Memory:
    caller = caller_of(request)
    if caller.users is not None or caller.scopes is not None:
        raise RefusedError(403, "This needs a token that is not limited to some users or scopes.")
    return _memory(request)


async def _named_user(
    request: Request, user: _UserId = None, scope: _Scope = None
) -> AsyncIterator[User]:
    handle = permitted_user(request, _named(request, "user"), _named(request, "scope"))
    if handle is None:
        raise RefusedError(422, "Name the user, as ?user=ID.", field="user")
    async with writing(request, handle):
        yield handle


async def _named_world(request: Request, scope: _Scope = None) -> AsyncIterator[World]:
    """Every token sees the entries that have no scope, as every user's prompt does."""
    world = _memory(request).world.in_scope(_permitted_scope(request, _named(request, "scope")))
    async with writing(request, world):
        yield world


def _named(request: Request, name: str) -> str | None:
    """Read here, as the framework decodes leniently, which would make two ids into one."""
    try:
        query = request.scope["query_string"].decode()
        given = parse_qs(query, keep_blank_values=True, errors="surrogatepass").get(name, [])
    except UnicodeDecodeError:
        raise RefusedError(422, "The query string is not UTF-8.", field=name) from None
    if len(given) > 1:
        raise RefusedError(422, f"Give {name} only once.", field=name)
    with about(name):
        return values.name(given[0], name) if given else None


WholeMemory = Annotated[Memory, Depends(_whole_memory)]
# With this scope, a turn to write ends before the answer is sent to a caller who may be slow.
NamedUser = Annotated[User, Depends(_named_user, scope="function")]
NamedWorld = Annotated[World, Depends(_named_world, scope="function")]
