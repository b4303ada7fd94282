"""Stands between search and an embedder, which may be missing, slow or someone else's."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from corecall.errors import CorecallWarning, ModelError
from corecall.models.hub import first_line
from corecall.process.lazy import Lazy
from corecall.retrieval.embedders import DEFAULT, Embedder, OnnxEmbedder
from corecall.retrieval.index_format import to_bytes
from corecall.retrieval.meaning import Probe
from corecall.retrieval.query import HeadStart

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


class Encoder:
    """Gives None, after one warning, while the model is not to be had."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._baseline = 0.0 if embedder.name == DEFAULT else None
        self._warned = False
        self._last: tuple[list[str], Probe] | None = None

    def passages(self, texts: Sequence[str]) -> NDArray[np.int8] | None:
        vectors = self._embed(texts, query=False)
        return None if vectors is None else to_bytes(vectors)

    def begin(self, text: str) -> HeadStart | None:
        """Only with the local model, once it has served a search: a wrong guess must be cheap."""
        last = self._last
        if not isinstance(self._embedder, OnnxEmbedder) or last is None or last[0] == [text]:
            return None
        try:
            return HeadStart(text, _ahead.get().submit(self._embed, [text], query=True))
        except RuntimeError:  # Python is exiting, and starts no more threads.
            return None

    def probe(self, text: str, earlier: str, begun: HeadStart | None = None) -> Probe | None:
        """Remembers the last one, since a prompt asks the same of the user and of the world."""
        texts = [each for each in (text, earlier) if each] or [""]
        # One that is still queued behind another caller's is sooner done here.
        if begun and (begun.vectors.cancel() or [begun.text] != texts):
            begun = None
        if (last := self._last) and last[0] == texts:
            return last[1]
        vectors = begun.vectors.result() if begun else self._embed(texts, query=True)
        if vectors is None:
            return None
        if self._baseline is None:
            if (unrelated := self._embed(_UNRELATED, query=False)) is None:
                return None
            self._baseline = _mean_cosine(unrelated)
        probe = Probe(to_bytes(_BLEND[:, : len(texts)] @ _units(vectors))[0], self._baseline)
        self._last = (texts, probe)
        return probe

    def forget(self) -> None:
        self._last = None

    def _embed(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32] | None:
        name = self._embedder.name
        try:
            vectors = np.asarray(self._embedder.embed(texts, query=query), np.float32)
        except ModelError as error:
            if not self._warned:
                self._warned = True
                warnings.warn(
                    f"{error} Search is by keyword alone for now; the vectors will catch up.",
                    CorecallWarning,
                    stacklevel=2,
                )
            return None
        except Exception as error:  # The embedder may be the application's own.
            raise ModelError(f"The embedder {name} failed: {first_line(error)}") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise ModelError(
                f"The embedder {name} must return one row for each text, but gave the shape "
                f"{vectors.shape} for {len(texts)}."
            )
        if not np.isfinite(vectors).all():
            raise ModelError(f"The embedder {name} returned NaN or infinity.")
        return vectors


def _units(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30)
    return np.asarray(vectors / lengths, np.float32)


def _mean_cosine(vectors: NDArray[np.float32]) -> float:
    units = _units(vectors)
    return float((units @ units.T)[np.triu_indices(len(units), 1)].mean().clip(0, 0.95))
