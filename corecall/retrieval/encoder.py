"""Stands between search and an embedder, which may be missing, slow or someone else's."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from corecall.errors import CorecallWarning, ModelError
from corecall.models.hub import first_line
from corecall.process.lazy import Lazy
from corecall.retrieval.embedders import DEFAULT, Embedder, LocalEmbedder, OnnxEmbedder
from corecall.retrieval.meaning import Probe
from corecall.retrieval.query import HeadStart
from corecall.retrieval.vector_format import ANY_MODEL, to_bytes

REFUSED = -128
"""Fills the row of a text that the embedder will not take. No real vector holds this value."""

_SHORT = 250  # Characters. In any script, these fit a model of 512 tokens.
_TRIES = (None, None, _SHORT, _SHORT)  # How much of a text that fails is sent at each try.
_BLEND = np.array([[1, 0.7]], np.float32)  # A follow-up, and the turns before it.

# Some models give any two texts a cosine of 0.7. These show what "unrelated" looks like.
_UNRELATED = (
    "user: The bus was late again because of the roadworks.",
    "assistant: Simmer the lentils until they are soft.",
    "user: My cousin is learning to play the cello.",
    "assistant: The invoice is due at the end of the quarter.",
    "user: Why does this loop never stop?",
    "assistant: Glaciers carve valleys over thousands of years.",
)

_ahead = Lazy(lambda: ThreadPoolExecutor(1, "corecall-question"))


class MalformedError(ModelError):
    """The embedder answered, but not with vectors."""


class Encoder:
    """Gives None, after one warning, while the embedder is failing, whatever it raises."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._baseline = 0.0 if embedder.name == DEFAULT else None
        self._fingerprint = ANY_MODEL
        self._warned: set[str] = set()
        self._last: tuple[list[str], Probe] | None = None

    def fingerprint(self) -> int:
        """A checksum of the model's files, once they are on this machine. It loads nothing."""
        if self._fingerprint == ANY_MODEL and isinstance(self._embedder, LocalEmbedder):
            self._fingerprint = self._embedder.fingerprint() or ANY_MODEL
        return self._fingerprint

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """The embedder's own vectors, checked. Every failure is a `ModelError`."""
        name = self._embedder.name
        try:
            vectors = np.asarray(self._embedder.embed(texts, query=query), np.float32)
        except (ModelError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # The application's own embedder may raise CancelledError.
            raise ModelError(f"The embedder {name} failed: {first_line(error)}.") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise MalformedError(
                f"The embedder {name} must return one row for each text, but gave the shape "
                f"{vectors.shape} for {len(texts)}."
            )
        if not np.isfinite(vectors).all():
            raise MalformedError(f"The embedder {name} returned NaN or infinity.")
        return vectors

    def passages(self, texts: Sequence[str]) -> NDArray[np.int8] | None:
        """A row for each text. An embedder that never gives vectors is a bug, and so an error."""
        try:
            return self._without_refused(texts)
        except MalformedError:
            raise
        except ModelError as error:
            self._warn_of_outage(error)
            return None

    def begin(self, text: str) -> HeadStart | None:
        """Only with a model on ONNX, once it has served a search: a wrong guess must be cheap."""
        last = self._last
        if not isinstance(self._embedder, OnnxEmbedder) or last is None or last[0] == [text]:
            return None
        try:
            return HeadStart(text, _ahead.get().submit(self._for_search, [text], query=True))
        except RuntimeError:  # Python is exiting, and starts no more threads.
            return None

    def probe(self, text: str, earlier: str, begun: HeadStart | None = None) -> Probe | None:
        """Remembers the last one, since a prompt asks the same of the user and of the world."""
        texts = [each for each in (text, earlier) if each] or [""]
        # One that is still queued behind another caller's is sooner done here.
        if begun and (begun.vectors.cancel() or begun.text != texts[0]):
            begun = None
        if (last := self._last) and last[0] == texts:
            return last[1]
        if (vectors := self._questions(texts, begun)) is None:
            return None
        if self._baseline is None:
            if (unrelated := self._for_search(_UNRELATED, query=False)) is None:
                return None
            self._baseline = _mean_cosine(unrelated)
        blended = to_bytes(_BLEND[:, : len(texts)] @ _units(vectors))[0]
        probe = Probe(blended, self._baseline, self._embedder.name)
        self._last = (texts, probe)
        return probe

    def forget(self) -> None:
        self._last = None

    def _questions(self, texts: list[str], begun: HeadStart | None) -> NDArray[np.float32] | None:
        """Their vectors. `begun` is the first one's, and the rest are made while it finishes."""
        if begun is None:
            return self._for_search(texts, query=True)
        rest = [self._for_search([text], query=True) for text in texts[1:]]
        made = [each for each in (begun.vectors.result(), *rest) if each is not None]
        return np.concatenate(made) if len(made) == len(texts) else None

    def _for_search(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32] | None:
        try:
            return self.embed(texts, query=query)
        except ModelError as error:
            self._warn_of_outage(error)
            return None

    def _without_refused(self, texts: Sequence[str]) -> NDArray[np.int8]:
        """Halves a batch that fails until the texts to blame are found.

        After each failure a harmless text must succeed. If it fails too, the embedder is down,
        and that error is raised.
        """
        if not (half := len(texts) // 2):
            return self._alone(texts[0])
        try:
            return to_bytes(self.embed(texts))
        except ModelError:
            self.embed(_UNRELATED[:1])
        parts = [self._without_refused(part) for part in (texts[:half], texts[half:])]
        return np.concatenate(parts)

    def _alone(self, text: str) -> NDArray[np.int8]:
        """A text is to blame only if it fails at every try while the embedder is steady.

        Each failure must be followed by a longer run of harmless successes than the last, which a
        timeout or an outage that comes and goes does not give. The later tries are with the
        text's start, since a server may refuse what a local model would cut short.
        """
        for run, length in enumerate(_TRIES, start=1):
            try:
                return to_bytes(self.embed([text[:length]]))
            except ModelError as error:
                if _is_rate_limit(error.__cause__):
                    raise
                failure = error
            for _ in range(run):
                harmless = self.embed(_UNRELATED[:1])
        self._warn(
            failure,
            "A passage that keeps failing is found by its keywords alone. "
            "`corecall reindex --pending` has it tried again.",
        )
        return np.full(harmless.shape, REFUSED, np.int8)

    def _warn_of_outage(self, error: ModelError) -> None:
        self._warn(error, "Search is by keyword alone for now; the vectors will catch up.")

    def _warn(self, error: ModelError, result: str) -> None:
        if result not in self._warned:
            self._warned.add(result)
            warnings.warn(f"{error} {result}", CorecallWarning, stacklevel=3)


def _is_rate_limit(error: BaseException | None) -> bool:
    """A limit on tokens can let every short text through. HTTP clients keep the status here."""
    holders = (error, getattr(error, "response", None))
    return any(getattr(holder, "status_code", None) == 429 for holder in holders)


def _units(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30)
    return np.asarray(vectors / lengths, np.float32)


def _mean_cosine(vectors: NDArray[np.float32]) -> float:
    units = _units(vectors)
    return float((units @ units.T)[np.triu_indices(len(units), 1)].mean().clip(0, 0.95))
