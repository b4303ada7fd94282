"""The inspector: a page that shows what a store remembers, and why.

It reads through routes of its own, which may change, and writes through the public JSON API.
"""

from fastapi import APIRouter, FastAPI

from corecall import Memory
from corecall.server import api
from corecall.server.access import Access
from corecall.server.app import create_app
from corecall.server.inspector import files, history, prompt, state, users, versions


def create_inspector(memory: Memory, *, access: Access | None = None) -> FastAPI:
    """The server with the page at "/". Only the page's own files are served without a token."""
    own = APIRouter(include_in_schema=False)
    own.include_router(files.router)
    for part in (users, state, history, prompt, versions):
        own.include_router(part.router, prefix="/inspector")
    return create_app(memory, access=access, routers=[api.router, own], public=files.PATHS)
