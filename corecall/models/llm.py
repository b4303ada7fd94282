"""The optional language model that capture and summaries use."""

import contextvars
import inspect
import json
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from corecall.errors import InputError, ModelError
from corecall.models.completions import Completion, Habits
from corecall.models.retry_after import retry_after
from corecall.process.tracing import traced
from corecall.text.unicode import byte_size, encodable

if TYPE_CHECKING:
    import httpx

Messages = list[dict[str, str]]
_Shape = TypeVar("_Shape", bound=BaseModel)
_Result = TypeVar("_Result")

_FIRST_PAUSE = 0.5  # Seconds before the first retry. Each later pause is twice as long.
_LONGEST_PAUSE = 20.0
_FAILURES_BEFORE_REST = 3
_REST = 60.0
_THINKING_TOKENS = 8192


class _TransientError(ModelError):
    """Worth another try, after `pause` seconds if the server named a time."""

    def __init__(self, message: str, pause: float | None = None) -> None:
        super().__init__(message)
        self.pause = pause


class LLM:
    """A chat model behind an OpenAI-compatible URL, or a function from chat messages to text.

    Each try gets `timeout` seconds, and a failure that may pass is tried `retries` more times.
    `calls_per_hour` caps this object's tries in this process; None lifts the cap. `max_input` is
    the most conversation text sent in one call, in UTF-8 bytes (3 to 4 make a token).
    Every failure is a `ModelError`. Safe to share between threads.
    """

    def __init__(
        self,
        source: str | Callable[[Messages], str | Awaitable[str]],
        *,
        model: str | None = None,
        api_key: str | None = None,
        timeout: float = 60.0,
        retries: int = 2,
        calls_per_hour: int | None = 600,
        max_input: int = 12_000,
    ) -> None:
        _check_number("timeout", timeout, 0.001, float)
        _check_number("retries", retries, 0, int)
        _check_number("max_input", max_input, 200, int)
        if calls_per_hour is not None:
            _check_number("calls_per_hour", calls_per_hour, 0, int)
        self._source = source if callable(source) else _endpoint(source, model)
        self.name: str = model or str(getattr(source, "__name__", type(source).__name__))
        self.max_input = max_input
        self._api_key = (api_key or "").strip()
        self._timeout = timeout
        self._retries = retries
        self._cap = calls_per_hour
        self._calls: deque[float] = deque(maxlen=calls_per_hour or 0)
        self._habits = Habits()
        self._failures = 0
        self._failed_at = 0.0

    def __repr__(self) -> str:
        return f"LLM({self.name!r})"

    def complete(self, messages: Messages, *, max_tokens: int | None = None) -> str:
        """The model's reply to chat messages, without its thinking."""
        reply = self._retry(lambda: self._call(messages, max_tokens, None))
        if reply.cut and not reply.answer:
            raise ModelError(f"The model {self.name} was still thinking at its token limit.")
        return reply.answer

    def ask(
        self, instructions: str, text: str, shape: type[_Shape], *, max_tokens: int = 1024
    ) -> _Shape:
        """The model's answer about `text`, validated as `shape`. An invalid answer is retried.

        `max_tokens` is for the answer. A model that thinks first is given more room.
        After three failures in a row this fails at once for a minute, so that a backlog of
        background work does not wait on a dead server item by item.
        """
        if byte_size(text) > self.max_input:
            raise ModelError(f"The text is over {self.name}'s max_input of {self.max_input} bytes.")
        if self._failures >= _FAILURES_BEFORE_REST and time.monotonic() < self._failed_at + _REST:
            raise ModelError(f"The model {self.name} keeps failing, and is left for a minute.")
        schema = json.dumps(shape.model_json_schema())
        form = f"Reply with one JSON object that fits this schema: {schema}"
        messages = [
            {"role": "system", "content": f"{instructions.strip()}\n\n{form}"},
            {"role": "user", "content": text},
        ]
        try:
            answer = self._retry(lambda: self._answer(messages, max_tokens, shape))
        except ModelError:
            self._failures, self._failed_at = self._failures + 1, time.monotonic()
            raise
        self._failures = 0
        return answer

    def chunks(self, text: str) -> Iterator[str]:
        """All of `text` in pieces that `ask` accepts, cut at a line, sentence or word if it can."""
        start = 0
        while start < len(text):
            piece = text[start : start + self.max_input]
            while (size := byte_size(piece)) > self.max_input:
                piece = piece[: len(piece) * self.max_input // size]
            if start + len(piece) < len(text):
                piece = _up_to_last(piece, ("\n", ". ", "。", " "))
            yield piece
            start += len(piece)

    def _retry(self, attempt: Callable[[], _Result]) -> _Result:
        tries = 0
        while True:
            tries += 1
            try:
                with traced("llm"):
                    return attempt()
            except _TransientError as error:
                if tries > self._retries:
                    raise ModelError(f"The model {self.name} failed: {error}.") from error
                pause = _FIRST_PAUSE * 2 ** (tries - 1) if error.pause is None else error.pause
                time.sleep(min(pause, _LONGEST_PAUSE))

    def _answer(self, messages: Messages, max_tokens: int, shape: type[_Shape]) -> _Shape:
        """A reply that was cut off would be cut off again, unless it is given more room."""
        habits = self._habits
        room = max_tokens + _THINKING_TOKENS * habits.thinks
        reply = self._call(messages, room, shape.model_json_schema())
        if reply.thought:
            self._habits = replace(self._habits, thinks=True)
        try:
            return _parse(reply.answer, shape)
        except _TransientError:
            if not reply.cut:
                raise
        if reply.thought and not (habits.thinks or self._habits.plain):
            return self._answer(messages, max_tokens, shape)
        raise ModelError(f"The model {self.name} reached its token limit before it had answered.")

    def _call(self, messages: Messages, max_tokens: int | None, schema: object) -> Completion:
        # Servers refuse JSON that holds a lone surrogate.
        clean = [{**m, "content": encodable(m["content"])} for m in messages]
        source = self._source
        if callable(source):
            reply = Completion(self._run(lambda: _settle(source(clean))))
        else:
            response = self._request(source, clean, max_tokens, schema)
            try:
                reply = Completion.read(response.json())
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise _TransientError("the server's reply is not a chat completion") from error
        if reply.refused:
            raise ModelError(f"The model {self.name} declined to answer.")
        if not isinstance(reply.text, str):
            raise _TransientError(f"it returned {type(reply.text).__name__}, not text", 0)
        return reply

    def _request(
        self, url: str, messages: Messages, max_tokens: int | None, schema: object
    ) -> "httpx.Response":
        import httpx

        def post(habits: Habits) -> httpx.Response:
            body = {"model": self.name, "messages": messages, **habits.options(max_tokens, schema)}
            headers = {"Authorization": f"Bearer {self._api_key}"} if self._api_key else {}
            return self._run(
                lambda: httpx.post(url, json=body, headers=headers, timeout=self._timeout)
            )

        response = post(habits := self._habits)
        while response.status_code in (400, 422) and not habits.plain:
            response = post(habits := habits.after_refusal(response.text))
        if response.is_success:
            self._habits = replace(habits, thinks=self._habits.thinks)
            return response
        problem = f"HTTP {response.status_code}: {self._quote(response.text)}"
        may_pass = response.status_code in (408, 409, 429) or response.status_code >= 500
        if not may_pass or "insufficient_quota" in response.text:
            raise ModelError(f"The model {self.name} refused the request with {problem}")
        raise _TransientError(problem, retry_after(response.headers))

    def _run(self, work: Callable[[], _Result]) -> _Result:
        """One counted try, on a thread: nothing else can stop waiting for a function that hangs."""
        now = time.monotonic()
        if len(self._calls) == self._cap and (not self._cap or now < self._calls[0] + 3600):
            raise ModelError(
                f"The model {self.name} has had its {self._cap} calls for this hour. "
                "Raise calls_per_hour to allow more."
            )
        self._calls.append(now)
        result: Future[_Result] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:  # noqa: BLE001  The caller's code, or the network.
                problem = self._quote(f"{type(error).__name__}: {error}")
                result.set_exception(_TransientError(problem))

        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=[run], name="corecall-llm", daemon=True).start()
        try:
            return result.result(self._timeout)
        except TimeoutError:
            raise _TransientError(f"no reply within {self._timeout:g} seconds") from None

    def _quote(self, text: str) -> str:
        """Another program's words, fit for one line of a log."""
        if self._api_key:
            text = text.replace(self._api_key, "[key]")
        return "".join(c if c.isprintable() else " " for c in text[:200])


def _check_number(name: str, value: object, least: float, kind: type) -> None:
    if not (isinstance(value, int | float) and isinstance(value, (int, kind))):
        raise InputError(f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}.")
    if not least <= value <= 10**9:
        raise InputError(f"{name} must be from {least:g} to a billion, not {value!r}.")


def _endpoint(url: object, model: str | None) -> str:
    try:
        parts = urlsplit(url) if isinstance(url, str) else None
    except ValueError:
        parts = None
    if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("An LLM needs a function, or a URL such as http://localhost:8080/v1.")
    if not model:
        raise InputError("An LLM at a URL needs the model's name: pass model=.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=f"{path}/chat/completions").geturl()


def _settle(reply: Any) -> Any:
    if not inspect.isawaitable(reply):
        return reply
    import asyncio

    return asyncio.run(asyncio.wait_for(reply, None))


def _parse(reply: str, shape: type[_Shape]) -> _Shape:
    """Models wrap their JSON in code fences and pleasantries, or put thinking just before it."""
    answer = reply if reply.lstrip().startswith("{") else reply.split("</think>", 1)[-1]
    try:
        return shape.model_validate_json(answer[answer.find("{") : answer.rfind("}") + 1])
    except ValidationError as error:
        # Pydantic's own message quotes the reply, which may hold the user's words.
        problem = error.errors()[0]["type"].replace("_", " ")
        raise _TransientError(f"its reply is not the JSON asked for ({problem})", 0) from None


def _up_to_last(text: str, breaks: Iterable[str]) -> str:
    for mark in breaks:
        if (place := text.rfind(mark, len(text) // 2)) >= 0:
            return text[: place + len(mark)]
    return text
