"""The inspector: a page that shows what a store remembers, and why.

It reads through routes of its own, which may change, and writes through the public JSON API.
Give `ROUTERS` and `PUBLIC` to `create_app`. Only the page's own files need no token.
"""

from fastapi import APIRouter

from corecall.server import api
from corecall.server.inspector import (
    files,
    history,
    prompt,
    removals,
    sessions,
    state,
    tasks,
    users,
    versions,
)

_own = APIRouter(include_in_schema=False)
_own.include_router(files.router)
for _part in (users, state, tasks, removals, sessions, history, prompt, versions):
    _own.include_router(_part.router, prefix="/inspector")

ROUTERS = (api.router, _own)
PUBLIC = files.PATHS
