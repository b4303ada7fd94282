"""What outlives a run: vectors, and the scores of one that was interrupted. Neither holds text."""

import json
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from corecall.bench.histories import digest
from corecall.compression.tokens import TokenCounter
from corecall.errors import CorecallWarning, InputError, ModelError
from corecall.retrieval.embedders import Embedder

Cache = bool | str | os.PathLike[str]


def cache_folder(cache: Cache) -> Path | None:
    """The default folder is done without if it cannot be written, but a chosen one is not."""
    if cache is False:
        return None
    if not isinstance(cache, bool | str | os.PathLike):
        raise InputError(f"cache must be True, False or a folder, not {cache!r}.")
    folder = user_cache_path("corecall") / "bench" if isinstance(cache, bool) else Path(cache)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        problem = None if os.access(folder, os.W_OK) else "Permission denied"
    except OSError as error:
        problem = error.strerror
    if problem is None:
        return folder
    if cache is not True:
        raise InputError(f"Cannot use {folder} as the cache folder: {problem}.")
    warnings.warn(f"Nothing is cached in {folder}: {problem}.", CorecallWarning, stacklevel=3)
    return None


class CachedEmbedder:
    """Keeps each history's vectors in a file of its own, so only one history's are in memory.

    Questions are embedded afresh, since that is part of the latency.
    """

    def __init__(self, embedder: Embedder, folder: Path | None) -> None:
        self.name = embedder.name
        self._embedder, self._folder = embedder, folder
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._failure: ModelError | None = None
        # A missing model must fail here: a store would go on by keywords, and skew the scores.
        # The vector also tells apart two models of one name.
        sample = np.asarray(embedder.embed(["Which model is this?"]), np.float32)
        self.identity = digest(f"{self.name} {sample.round(3).tolist()}")

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        try:
            return self._embed(texts, query)
        except ModelError as error:
            self._failure = error
            raise

    def check(self) -> None:
        """Call before keeping a score, which is of keywords alone if the model failed midway."""
        if self._failure:
            raise self._failure

    def _embed(self, texts: Sequence[str], query: bool) -> NDArray[np.float32]:
        if query or not texts:
            return self._embedder.embed(texts, query=query)
        keys = [digest(text) for text in texts]
        if new := {k: text for k, text in zip(keys, texts, strict=True) if k not in self._vectors}:
            self._vectors.update(zip(new, self._embedder.embed(list(new.values())), strict=True))
        return np.array([self._vectors[key] for key in keys], np.float32)

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Loads the vectors kept under a name. They are saved even if the block is interrupted."""
        path = self._folder and self._folder / f"{digest(self.identity + name)}.npz"
        self._vectors = _load(path) if path else {}
        known = len(self._vectors)
        try:
            yield
        finally:
            if path and len(self._vectors) > known:
                _save(path, self._vectors.copy())


class Journal:
    """The finished pieces of a run, a line each. `identity` is all that its scores depend on."""

    def __init__(self, folder: Path | None, identity: object, *, resume: bool) -> None:
        self._path = folder and folder / f"{digest(repr((identity, _code())))}.jsonl"
        self.done: dict[str, Any] = {}
        if not resume:
            self.discard()
        if self._path and self._path.exists():
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A line that a kill cut short is redone.
                    self.done.update(json.loads(line))

    def add(self, key: str, value: object) -> None:
        self.done[key] = value
        if self._path:
            with self._path.open("a", encoding="ascii") as file:
                file.write(f"\n{json.dumps({key: value})}")

    def discard(self) -> None:
        """A finished run leaves no scores, so the next one measures the code as it is then."""
        if self._path:
            self._path.unlink(missing_ok=True)


def counter_identity(count: TokenCounter) -> object:
    """Two functions may share a name, as all lambdas do."""
    return count.name, count("Which counter is this?"), count("Zoë's 1,024 tokens. " * 50)


def _code() -> list[int]:
    """Differs after an upgrade or an edit, so that no report mixes the scores of two versions."""
    files = (path for path in sorted(Path(__file__).parents[1].rglob("*")) if path.is_file())
    return [zlib.crc32(path.read_bytes()) for path in files if "__pycache__" not in path.parts]


def _load(path: Path) -> dict[str, NDArray[np.float32]]:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return dict(zip(saved["keys"].astype(str).tolist(), saved["vectors"], strict=True))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return {}


def _save(path: Path, vectors: dict[str, NDArray[np.float32]]) -> None:
    part = path.with_suffix(f".{os.getpid()}.part")
    try:
        with part.open("wb") as file:
            keys, rows = np.array(list(vectors), "S"), np.array(list(vectors.values()), np.float32)
            np.savez(file, keys=keys, vectors=rows)
        part.replace(path)
    except OSError as error:
        warnings.warn(f"Vectors were not cached: {error}.", CorecallWarning, stacklevel=2)
    finally:
        part.unlink(missing_ok=True)
