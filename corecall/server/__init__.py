"""Corecall over HTTP: a JSON API, and a proxy that adds memory to calls to a model."""

from importlib.util import find_spec

from corecall.errors import CorecallError, missing_extra

if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
    raise CorecallError(missing_extra("The server", "server"))
