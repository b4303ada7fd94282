"""An optional second opinion on the best matches, from a cross-encoder, within a time limit."""

import importlib.util
import math
import os
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from corecall.errors import CorecallWarning, InputError, ModelError
from corecall.models.hub import Source, first_line, needs_extra
from corecall.process.lazy import Lazy
from corecall.retrieval.query import Match
from corecall.text.unicode import encodable

DEPTH = 40
_BATCH = 4
_WEIGHT = 0.3


@dataclass(frozen=True)
class Reranker:
    """A sentence-transformers cross-encoder, by name or folder.

    It reads the best matches in order, and starts no batch that it expects to end after `seconds`.
    Loading the model, on the first search, is not counted.
    """

    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    seconds: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model:
            raise InputError(f"A reranker needs a model's name or folder, not {self.model!r}.")
        if not isinstance(self.seconds, int | float) or not 0 < self.seconds < math.inf:
            raise InputError(f"A reranker's seconds must be above 0, not {self.seconds!r}.")


class CrossEncoder:
    def __init__(self, setting: Reranker | str | os.PathLike[str], source: Source) -> None:
        if not isinstance(setting, Reranker):
            setting = Reranker(os.fspath(setting) if isinstance(setting, os.PathLike) else setting)
        if importlib.util.find_spec("sentence_transformers") is None:
            raise needs_extra(setting.model)
        self._seconds = setting.seconds
        self._model = Lazy(lambda: source.sentence_transformer("CrossEncoder", setting.model))
        self._warned = False
        if source.offline:
            self._model.get()

    def rerank(self, question: str, matches: Sequence[Match]) -> list[Match]:
        """Adds a `reranker` signal to those it had time for. The signals sum to zero among them."""
        try:
            opinions = self._opinions(encodable(question), matches[:DEPTH])
        except Exception as error:  # noqa: BLE001 - PyTorch and a model's own code raise anything.
            if not self._warned:
                self._warned = True
                cause = error if isinstance(error, ModelError) else f"{first_line(error)}."
                warnings.warn(f"{cause} Matches are not reranked.", CorecallWarning, stacklevel=2)
            return list(matches)
        usual = fmean(opinions) if opinions else 0.0
        moved = [
            _moved(match, _WEIGHT * (opinion - usual))
            for match, opinion in zip(matches, opinions, strict=False)
        ]
        return sorted([*moved, *matches[len(moved) :]], key=lambda match: -match.score)

    def _opinions(self, question: str, matches: Sequence[Match]) -> list[float]:
        model = self._model.get()
        from torch.nn import Identity  # Loading the model has checked that PyTorch is there.

        opinions: list[float] = []
        began = time.monotonic()
        for done, start in enumerate(range(0, len(matches), _BATCH)):
            if done and (time.monotonic() - began) * (done + 1) / done > self._seconds:
                break
            pairs = [(question, _best_passage(match)) for match in matches[start : start + _BATCH]]
            # Raw logits, since a sigmoid would flatten every poor match to the same 0.
            logits = model.predict(pairs, activation_fn=Identity(), show_progress_bar=False)
            opinions += logits.tolist()
        if not all(map(math.isfinite, opinions)):
            raise ModelError("The reranker returned NaN or infinity.")
        return opinions


def _best_passage(match: Match) -> str:
    return encodable(f"{match.record.speaker}: {match.text[slice(*match.spans[0])]}")


def _moved(match: Match, by: float) -> Match:
    signals = {**match.signals, "reranker": round(by, 3)}
    return match._replace(score=match.score + by, signals=signals)
