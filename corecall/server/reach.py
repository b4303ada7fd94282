"""Each route says how far it reaches, and a token that is bound more narrowly is refused.

A route that says nothing is taken to write anywhere in the store, so only an unbound token can
call it. To open it to others, mark it with `@reads` or `@writes`, and take its handle as a
`NamedUser` or a `NamedWorld`, which check the user and the scope that the request names.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from fastapi import Request

from corecall.server.responses import RefusedError
from corecall.server.tokens import Caller

F = TypeVar("F", bound=Callable[..., object])

Extent = Literal["scope", "user", "world", "store"]
"""
- scope: no more than the named user can see from the named scope
- user: the named user, in all scopes
- world: the named scope of the world, on behalf of all its users
- store: anything
"""


class RouteReach(NamedTuple):
    extent: Extent
    writes: bool


_UNMARKED = RouteReach("store", writes=True)


def reads(extent: Extent) -> Callable[[F], F]:
    return _marks(RouteReach(extent, writes=False))


def writes(extent: Extent) -> Callable[[F], F]:
    return _marks(RouteReach(extent, writes=True))


def reach_of(request: Request) -> RouteReach:
    return getattr(request.scope["endpoint"], "reach", _UNMARKED)


async def check_reach(request: Request) -> None:
    """A dependency of the whole app, so that no route can be added without it."""
    caller: Caller | None = request.scope["corecall.caller"]
    if caller is None:  # The path is public.
        return
    reach = reach_of(request)
    if caller.read_only and reach.writes:
        raise RefusedError(403, "This token may only read.")
    if caller.users is not None and reach.extent in ("world", "store"):
        raise RefusedError(403, "This needs a token that is not limited to some users.")
    if caller.scopes is not None and reach.extent in ("user", "store"):
        raise RefusedError(403, "This covers every scope, and the token is limited to some.")


def _marks(reach: RouteReach) -> Callable[[F], F]:
    def mark(route: F) -> F:
        vars(route)["reach"] = reach
        return route

    return mark
