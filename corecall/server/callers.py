"""What a route may reach. Each is the type of a route's parameter, and enforces the token."""

from typing import Annotated
from urllib.parse import parse_qs

from fastapi import Depends, Query, Request

from corecall import Memory, User
from corecall.memory.records import values
from corecall.server.access import Caller
from corecall.server.responses import RefusedError, about


def caller_of(request: Request) -> Caller:
    caller: Caller | None = request.scope["corecall.caller"]
    if caller is None:
        raise RefusedError(401, "Send a valid token, as Authorization: Bearer TOKEN.")
    return caller


def permitted_user(request: Request, named: str | None) -> str | None:
    """The user that the request names, or else the one that its token is limited to."""
    own = caller_of(request).user
    if own is not None and named not in (None, own):
        raise RefusedError(403, "This token is limited to another user.", field="user")
    return own if named is None else named


async def _whole_memory(request: Request) -> Memory:
    if caller_of(request).user is not None:
        raise RefusedError(403, "This needs a token that is not limited to one user.")
    memory: Memory = request.app.state.memory
    return memory


async def _named_user(
    request: Request,
    user: Annotated[str | None, Query(description="The id. A user's own token implies it.")] = None,
    scope: Annotated[str | None, Query(description="A project or a tenant.")] = None,
) -> User:
    # Read again, as the framework decodes leniently, which would make two ids into one.
    try:
        query = request.scope["query_string"].decode()
        given = parse_qs(query, keep_blank_values=True, errors="surrogatepass")
    except UnicodeDecodeError:
        raise RefusedError(422, "The query string is not UTF-8.", field="user") from None
    user, scope = (_once(given, name) for name in ("user", "scope"))
    if (id := permitted_user(request, user)) is None:
        raise RefusedError(422, "Name the user, as ?user=ID.", field="user")
    memory: Memory = request.app.state.memory
    return memory.user(id, scope=scope)


def _once(given: dict[str, list[str]], name: str) -> str | None:
    if len(given.get(name, ())) > 1:
        raise RefusedError(422, f"Give {name} only once.", field=name)
    with about(name):
        return values.name(given[name][0], name) if name in given else None


WholeMemory = Annotated[Memory, Depends(_whole_memory)]
NamedUser = Annotated[User, Depends(_named_user)]
