"""Serves the page's files, under a policy that lets nothing else load or run."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

from corecall.server.reach import reads
from corecall.server.responses import RefusedError

# Not `mimetypes`: Windows' registry can call a script plain text, which browsers refuse to run.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_FILES = {
    file.name: file
    for file in (files(__package__) / "static").iterdir()
    if PurePath(file.name).suffix in _TYPES
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # With no types allowed, no string can become markup.
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

PATHS = ["/", *(f"/static/{name}" for name in _FILES)]

router = APIRouter()


@router.get("/")
def page() -> Response:
    return static("index.html")


@router.get("/static/{name}")
@reads("scope")
def static(name: str) -> Response:
    if name not in _FILES:
        raise RefusedError(404, "There is no such file.")
    kind = _TYPES[PurePath(name).suffix]
    return Response(_FILES[name].read_bytes(), media_type=kind, headers=_HEADERS)
