"""Corecall over HTTP: a JSON API, and a proxy that adds memory to Chat Completions."""

from importlib.util import find_spec

from corecall.errors import CorecallError

if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
    raise CorecallError("The server needs an extra: pip install 'corecall[server]'.")
