"""Reports each step of Corecall's work to `logging`, and to OpenTelemetry if that is set up.

Corecall configures neither and sends nothing itself. A report has counts and names of Corecall's
own. It has a user's id or words only if `CORECALL_LOG_TEXT` is 1.
"""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span

Facts = dict[str, str | int]

log = logging.getLogger("corecall")


@contextmanager
def traced(step: str, **facts: str | int) -> Iterator[Facts]:
    """A span and a debug line for the block, which may add to the facts."""
    began = time.perf_counter()
    with span(f"corecall.{step}") as current:
        try:
            yield facts
        except BaseException as error:
            facts["error"] = type(error).__name__
            raise
        finally:
            if current:
                current.set_attributes({f"corecall.{name}": v for name, v in facts.items()})
            if log.isEnabledFor(logging.DEBUG):
                listed = " ".join(f"{name}={value!r}" for name, value in facts.items())
                log.debug("%s %.1f ms %s", step, (time.perf_counter() - began) * 1000, listed)


def private(**texts: str) -> Mapping[str, str]:
    """These facts if the application has asked for users' text, and otherwise none."""
    return texts if os.environ.get("CORECALL_LOG_TEXT") == "1" else {}


@contextmanager
def span(name: str, *, headers: Mapping[str, str] | None = None) -> Iterator["Span | None"]:
    """None without OpenTelemetry. With an incoming request's `headers`, it joins their trace."""
    # An application that has set it up has imported it. No other should pay for the import.
    if "opentelemetry.trace" not in sys.modules:
        yield None
        return
    from opentelemetry import propagate, trace

    starts_here = headers is not None and not trace.get_current_span().is_recording()
    with trace.get_tracer("corecall").start_as_current_span(
        name,
        context=propagate.extract(headers) if starts_here else None,
        kind=trace.SpanKind.SERVER if starts_here else trace.SpanKind.INTERNAL,
        # An error's message may quote a user, so only its type is recorded.
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise


def describe_request(request: "Span", method: str, route: str, status: int) -> None:
    """By the route's pattern alone, since the query string names the user."""
    from opentelemetry.trace import StatusCode

    request.update_name(f"{method} {route}")
    request.set_attributes(
        {"http.request.method": method, "http.route": route, "http.response.status_code": status}
    )
    if status >= 500:
        request.set_status(StatusCode.ERROR)
