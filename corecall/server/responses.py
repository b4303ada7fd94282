"""JSON answers, and errors in the shape that OpenAI's clients read."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from corecall.errors import (
    BudgetError,
    ConflictError,
    CorecallError,
    InputError,
    NotFoundError,
    StoreError,
)
from corecall.handles.jsonable import jsonable
from corecall.memory.records import values

log = logging.getLogger("corecall.server")

_STATUSES = ((NotFoundError, 404), (InputError, 422), (ConflictError, 409))
_MOST_PROBLEMS = 5


class Json(Response):
    """Takes the library's results as they are, and any string, even with a lone surrogate."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return values.dump(jsonable(content)).encode()


class RefusedError(HTTPException):
    """Ends a request with an error. `field` is the part of the request that was wrong."""

    def __init__(self, status: int, message: str, *, field: str | None = None) -> None:
        super().__init__(status, message, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        self.field = field


@contextmanager
def about(field: str) -> Iterator[None]:
    """Blames this field for any bad input that the block finds."""
    try:
        yield
    except BudgetError:
        raise
    except InputError as error:
        raise RefusedError(422, f"{field}: {error}", field=field) from None


def failure(
    status: int, message: str, *, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Json:
    kind = "invalid_request_error" if status < 500 else "server_error"
    error = {"message": message, "type": kind, "param": field, "code": str(status)}
    return Json({"error": error}, status, headers)


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Json:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Json:
        if isinstance(error.body, bytes):
            return failure(415, "Send the body with Content-Type: application/json.", field="body")
        problems = [_problem(found) for found in error.errors()[:_MOST_PROBLEMS]]
        message = " ".join(f"{field}: {why}." for field, why in problems)
        return failure(422, message, field=problems[0][0])

    @app.exception_handler(CorecallError)
    async def failed(request: Request, error: CorecallError) -> Json:
        status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)
        if status == 503:  # Only a store's errors are sure not to quote what someone said.
            log.error("%s", error if isinstance(error, StoreError) else type(error).__name__)
        return failure(
            status, str(error), field="budget" if isinstance(error, BudgetError) else None
        )


def refusal(error: HTTPException) -> Json:
    field = error.field if isinstance(error, RefusedError) else None
    message = error.detail or HTTPStatus(error.status_code).phrase
    return failure(error.status_code, message, field=field, headers=error.headers)


def _problem(found: Mapping[str, object]) -> tuple[str, str]:
    """The field and its fault, without the input, which may be megabytes long."""
    place = found["loc"]
    assert isinstance(place, tuple)
    if found["type"] == "json_invalid":
        return "body", f"not JSON, at character {place[1]}"
    field = ".".join(str(part)[:100] for part in place[1:] or place)
    return field, str(found["msg"]).removeprefix("Value error, ").rstrip(".")
