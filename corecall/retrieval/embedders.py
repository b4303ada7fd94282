"""Embedders turn text into vectors: MiniLM on ONNX by default, sentence-transformers, or a URL."""

import importlib.util
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from corecall.errors import InputError, ModelError
from corecall.models import onnx
from corecall.models.hub import Source, copy_files, fingerprint, needs_extra
from corecall.process.lazy import Lazy
from corecall.process.priority import give_way
from corecall.retrieval.embedding_model import EmbeddingModel, full_name, prefixes
from corecall.retrieval.hosted import HostedEmbedder
from corecall.text.unicode import encodable


class OnnxModel(NamedTuple):
    """A model on the hub whose token vectors are averaged."""

    name: str
    revision: str
    files: tuple[str, str]
    """The graph and the tokenizer."""
    most_tokens: int


MINI_LM = OnnxModel(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("onnx/model_quantized.onnx", "tokenizer.json"),
    256,
)
DEFAULT = MINI_LM.name
NONE = "none"

_MOST_THREADS = 8


@runtime_checkable
class Embedder(Protocol):
    """Anything that turns text into vectors that are compared by cosine."""

    @property
    def name(self) -> str:
        """Recorded in the store, so that vectors of two models are never compared."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """One row for each text. Raise `ModelError` to have it tried again later."""


Choice = str | os.PathLike[str] | EmbeddingModel | Embedder | None
"""What `Memory` takes as its `embedder`."""


class AbsentEmbedder:
    """Takes the place of a store's embedder, under its name, for work that can do without it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        raise ModelError(f"The store's embedder, {self.name}, is not loaded in this process.")


class LocalEmbedder(ABC):
    """A model whose files are on this machine, or are downloaded to it."""

    @abstractmethod
    def check(self) -> None:
        """Raises `ModelError` if the model is not to be had."""

    @abstractmethod
    def fingerprint(self) -> int | None:
        """A checksum of its files, or None while they are not here."""


class OnnxEmbedder(LocalEmbedder):
    """Runs a model without PyTorch. A text always gets the same vector."""

    def __init__(self, source: Source | None = None, model: OnnxModel = MINI_LM) -> None:
        self.name = model.name
        self._source, self._spec = source or Source(), model
        self._model = _shared_model(self._source, model)

    def check(self) -> None:
        self._source.files(self.name, self._spec.files, self._spec.revision)

    def fingerprint(self) -> int | None:
        files = self._source.at_hand(self.name, self._spec.files, self._spec.revision)
        return fingerprint(files) if files else None

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        # One text a run. In a batch, 8-bit scaling would let each text move the others' vectors,
        # and separate runs on separate cores are no slower.
        tokenizer, session = self._model.get()
        # The threads do nothing but run the model, since each step in Python waits for the GIL.
        most = self._spec.most_tokens
        inputs = [_inputs(tokenizer.encode(encodable(text)).ids, most) for text in texts]

        def run(one: dict[str, NDArray[np.int64]]) -> Any:
            if not query:
                give_way()
            return session.run(None, one)

        threads = min(len(texts) // 4, _cores(), _MOST_THREADS)
        if threads < 2:
            return _pooled(map(run, inputs))
        with ThreadPoolExecutor(threads, "corecall-embed") as pool:
            try:
                outputs = pool.map(run, inputs)
            except RuntimeError:  # Python is exiting, and starts no more threads.
                outputs = map(run, inputs)
            return _pooled(outputs)


def _inputs(ids: list[int], most: int) -> dict[str, NDArray[np.int64]]:
    row = np.array([ids[:-1][: most - 1] + ids[-1:]], np.int64)
    return {
        "input_ids": row,
        "attention_mask": np.ones_like(row),
        "token_type_ids": np.zeros_like(row),
    }


def _pooled(outputs: Iterable[list[NDArray[np.float32]]]) -> NDArray[np.float32]:
    means = (output[0][0].mean(axis=0) for output in outputs)
    return np.array([mean / np.linalg.norm(mean) for mean in means], np.float32)


class SentenceTransformerEmbedder(LocalEmbedder):
    """Any sentence-transformers model, by name or folder, with the prompts it asks for."""

    def __init__(self, setting: EmbeddingModel, source: Source) -> None:
        if importlib.util.find_spec("sentence_transformers") is None:
            raise needs_extra(setting.name)
        self.name = full_name(setting)
        self._setting, self._source = setting, source
        self._model = Lazy(lambda: source.sentence_transformer("SentenceTransformer", setting.name))

    def check(self) -> None:
        self._model.get()

    def fingerprint(self) -> int | None:
        for folder in self._source.folders(self._setting.name):
            if weights := sorted(folder.glob("*.safetensors")) or sorted(folder.glob("*.bin")):
                return fingerprint(weights)
        return None

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        model = self._model.get()
        encode = model.encode_query if query else model.encode_document
        vectors = encode(
            [encodable(text) for text in texts],
            prompt=prefixes(self._setting)[0 if query else 1] or None,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float32)


def choose(embedder: Choice, source: Source) -> Embedder:
    """The embedder for a setting. Offline, a missing model is an error now and not later."""
    if isinstance(embedder, Embedder):
        return embedder
    setting = as_setting(embedder)
    if setting.hosted:
        return HostedEmbedder(setting)
    default = setting.source == DEFAULT
    if default and any(prefixes(setting)):
        raise InputError("The default embedder takes no prefixes.")
    chosen = OnnxEmbedder(source) if default else SentenceTransformerEmbedder(setting, source)
    if source.offline:
        chosen.check()
    return chosen


def as_setting(embedder: object) -> EmbeddingModel:
    if embedder is None or isinstance(embedder, str | os.PathLike):
        embedder = EmbeddingModel(DEFAULT if embedder is None else os.fspath(embedder))
    if not isinstance(embedder, EmbeddingModel):
        raise InputError(
            "embedder must be a model's name or folder, an EmbeddingModel, or an object with "
            f"`name` and `embed`, not {embedder!r}."
        )
    return replace(embedder, source=DEFAULT) if embedder.source == "default" else embedder


def download(
    folder: Path, *, embedder: str | None = None, reranker: str | None = None
) -> list[Path]:
    """Fetches the models into `folder`, for a machine with no network. Returns their folders."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _download(folder, embedder, reranker)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


def _download(folder: Path, embedder: str | None, reranker: str | None) -> list[Path]:
    if embedder and "://" in embedder:
        raise InputError("An embedder at a URL has nothing to download.")
    default = embedder in (None, "default", DEFAULT)
    saved = [copy_files(DEFAULT, MINI_LM.files, folder, MINI_LM.revision)] if default else []
    others = {"SentenceTransformer": None if default else embedder, "CrossEncoder": reranker}
    for kind, name in others.items():
        if name and Path(name).is_dir():
            raise InputError(
                f"{name} is already a folder. Copy it, and name the copy as the model."
            )
        if name:
            Source().sentence_transformer(kind, name).save(str(folder / name))
            saved.append(folder / name)
    return saved


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _shared_model(source: Source, model: OnnxModel) -> Lazy[tuple[Any, Any]]:
    """One copy of the model serves every store in the process."""
    return Lazy(lambda: onnx.load(*source.files(model.name, model.files, model.revision)))
