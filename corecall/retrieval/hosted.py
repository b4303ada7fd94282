"""An embedder behind an OpenAI-compatible `/embeddings` URL."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from corecall.errors import ModelError
from corecall.models.retry_after import retry_after
from corecall.process import deadline
from corecall.process.lazy import Lazy
from corecall.retrieval.embedding_model import EmbeddingModel, full_name, prefixes
from corecall.text.unicode import encodable

if TYPE_CHECKING:
    import httpx

KEY_VARIABLE = "CORECALL_EMBEDDER_KEY"
QUESTION_TIMEOUT = 5.0
"""The most seconds that a search waits for its question's vector. It gets one try."""
REST = 5.0
"""Seconds for which a server is left alone once it has failed for a reason other than a text."""

_FIRST_PAUSE = 0.5  # Seconds before the first retry. Each later pause is twice as long.
_LONGEST_PAUSE = 20.0  # If the server asks for more, the work is put off and nobody waits.
_LONGEST_REST = 3600.0


class HostedEmbedder:
    """Every failure is a `ModelError`. Safe to share between threads."""

    def __init__(self, setting: EmbeddingModel) -> None:
        self.name = full_name(setting)
        self._setting = setting
        self._url = setting.source.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._client = Lazy(self._connect)
        self._problem = ""
        self._down_until = 0.0
        self._busy_until = 0.0
        self._has_just_failed = False

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        prefix, size = prefixes(self._setting)[0 if query else 1], self._setting.batch
        # Servers refuse an empty text, and JSON that holds a lone surrogate.
        inputs = [encodable(prefix + text) or " " for text in texts]
        batches = (inputs[start : start + size] for start in range(0, len(inputs), size))
        return np.concatenate([self._embed(batch, hurried=query) for batch in batches])

    def close(self) -> None:
        if client := self._client.value:
            self._client.value = None
            client.close()

    def _embed(self, inputs: list[str], *, hurried: bool) -> NDArray[np.float32]:
        setting = self._setting
        timeout = min(setting.timeout, QUESTION_TIMEOUT) if hurried else setting.timeout
        retries = 0 if hurried else setting.retries
        for tried in range(retries + 1):
            self._wait_for_turn(0 if hurried else _LONGEST_PAUSE)
            response = self._post(inputs, timeout, hurried=hurried)
            if response.is_success:
                self._has_just_failed = False
                return self._vectors(response, len(inputs))
            status = response.status_code
            self._problem = f"HTTP {status}: {self._quote(response.text)}"
            if status in (401, 403, 404):
                raise self._down(f"{self._problem} (check the URL, the model and {KEY_VARIABLE})")
            # llama-server answers 500 to a text that is too long, so that is no sign of an outage.
            if status not in (408, 409, 429) and status <= 500:
                raise self._failure()
            pause = retry_after(response.headers)
            if pause is None:
                pause = _FIRST_PAUSE * 2**tried
            self._busy_until = time.monotonic() + min(pause, _LONGEST_REST)
        raise self._down(self._problem, for_sure=hurried or status == 429)

    def _wait_for_turn(self, patience: float) -> None:
        now = time.monotonic()
        if now < self._down_until or self._busy_until - now > patience:
            raise self._failure()
        time.sleep(max(self._busy_until - now, 0))

    def _post(self, inputs: list[str], timeout: float, *, hurried: bool) -> "httpx.Response":
        import httpx

        client = self._client.get()
        body = {"model": self._setting.model, "input": inputs, "encoding_format": "float"}
        sent = deadline.start(
            lambda: client.post(self._url, json=body, timeout=timeout), name="embedder"
        )
        try:
            return sent.result(timeout)
        except (TimeoutError, httpx.TimeoutException):
            raise self._down(f"no reply within {timeout:g} seconds", for_sure=hurried) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = self._quote(f"{type(error).__name__}: {error}")
            raise self._down(problem, for_sure=hurried) from None

    def _vectors(self, response: "httpx.Response", count: int) -> NDArray[np.float32]:
        try:
            items = response.json()["data"]
            # Some servers answer out of order. Others keep the order and give no index.
            items = sorted(items, key=lambda item: item.get("index") or 0)
            vectors = np.array([item["embedding"] for item in items], np.float32)
        except (ValueError, LookupError, TypeError, AttributeError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != count:
            self._problem = "its reply is not one embedding for each text"
            raise self._failure()
        return vectors

    def _connect(self) -> "httpx.Client":
        import httpx

        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{KEY_VARIABLE} holds a character that cannot be sent in a header.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        return httpx.Client(headers=headers)

    def _down(self, problem: str, *, for_sure: bool = True) -> ModelError:
        """One passage can hang or crash a server, so in doubt the next request is let through."""
        rests = for_sure or self._has_just_failed
        self._problem, self._has_just_failed = problem, not rests
        if rests:
            self._down_until = time.monotonic() + REST
        return self._failure()

    def _failure(self) -> ModelError:
        return ModelError(f"The embedder at {self._url} failed: {self._problem}.")

    def _quote(self, text: str) -> str:
        """The server's words, fit for one line of a log."""
        text = text.replace(self._key, "[key]") if self._key else text
        return "".join(c if c.isprintable() else " " for c in text[:200])
