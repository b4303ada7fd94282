"""Finds a model's files: in a folder, in the Hugging Face cache, or by a download."""

import shutil
import threading
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from corecall.errors import ModelError, missing_extra
from corecall.process.lazy import Lazy

DOWNLOAD_WAIT = 45.0
"""Seconds that a caller waits for a download. It goes on after that, and a later call finds it."""

_MOST_CHECKED = 32 * 2**20


@dataclass(frozen=True)
class Source:
    """Where models may come from: `folder` first, then the cache, then the hub unless `offline`."""

    folder: Path | None = None
    offline: bool = False

    def local(self, name: str) -> Path | None:
        """The folder of the model, if it was downloaded in advance or `name` is itself a folder."""
        places = [self.folder / name] if self.folder else []
        return next((place for place in [*places, Path(name)] if place.is_dir()), None)

    def files(self, name: str, files: Sequence[str], revision: str | None = None) -> list[Path]:
        """The paths of a model's files. Makes no network call when they are already here."""
        if found := self.at_hand(name, files, revision):
            return found
        if self.offline:
            raise self.missing(name)
        return _fetch_in_time(name, files, revision)

    def at_hand(self, name: str, files: Sequence[str], revision: str | None = None) -> list[Path]:
        """`files`, or nothing if they would have to be downloaded."""
        for folder in self.folders(name, revision):
            if all((folder / file).is_file() for file in files):
                return [folder / file for file in files]
        return []

    def folders(self, name: str, revision: str | None = None) -> Iterator[Path]:
        """Where the model may be on this machine, best first."""
        if folder := self.local(name):
            yield folder
        yield from _cached(name, revision)

    def missing(self, name: str) -> ModelError:
        place = f"in {self.folder} or the cache" if self.folder else "in the cache"
        return ModelError(
            f"The model {name} is not {place}, and offline is set. Run `corecall download DIR` "
            "on a machine with a network, and give that folder as `models`."
        )

    def sentence_transformer(self, kind: str, name: str) -> Any:
        """Loads a `SentenceTransformer` or a `CrossEncoder`, from local files if it can."""
        try:
            import sentence_transformers
        except ImportError as error:
            raise needs_extra(name) from error
        load = getattr(sentence_transformers, kind)
        try:
            with _no_progress_bar():
                return load(str(self.local(name) or name), local_files_only=True)
        except (OSError, ValueError) as error:
            if self.local(name):
                raise ModelError(f"{name} is not a model folder: {first_line(error)}") from error
            if self.offline:
                raise self.missing(name) from error
        _fetch_in_time(name, ["config.json"])  # Bounds the wait for a hub that cannot be reached.
        try:
            return load(name)
        except Exception as error:  # The hub's client and the loaders share no base class.
            raise ModelError(f"Could not load the model {name}: {first_line(error)}") from error


def needs_extra(name: str) -> ModelError:
    return ModelError(missing_extra(f"The model {name}", "sentence-transformers"))


def copy_files(name: str, files: Sequence[str], folder: Path, revision: str | None = None) -> Path:
    """Puts a model's files where `Source(folder)` finds them, however long that takes."""
    for file, path in zip(files, _fetch(name, files, revision), strict=True):
        target = folder / name / file
        target.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted copy is never taken for the model.
        Path(shutil.copyfile(path, f"{target}.part")).replace(target)
    return folder / name


def fingerprint(paths: Sequence[Path]) -> int:
    """A checksum of a model's files. Of a very large one it reads only the end."""
    return _checksum(tuple((path, path.stat().st_size, path.stat().st_mtime) for path in paths))


@cache
def _checksum(files: tuple[tuple[Path, int, float], ...]) -> int:
    checksum = 0
    for path, size, _ in files:
        with path.open("rb") as file:
            file.seek(max(size - _MOST_CHECKED, 0))
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def _cached(name: str, revision: str | None) -> Iterator[Path]:
    """Follows the cache's documented layout, since the hub's own look-up takes 0.3 s to import."""
    from huggingface_hub import constants

    model = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    if revision:
        yield model / "snapshots" / revision
    with suppress(OSError, ValueError):
        yield model / "snapshots" / (model / "refs" / "main").read_text("ascii").strip()


@contextmanager
def _no_progress_bar() -> Iterator[None]:
    """transformers draws one even for a local file, in the middle of the application's output."""
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def _fetch(name: str, files: Sequence[str], revision: str | None) -> list[Path]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    try:
        if revision:
            with suppress(HfHubHTTPError):  # A mirror may have only the main branch.
                return [Path(hf_hub_download(name, file, revision=revision)) for file in files]
        return [Path(hf_hub_download(name, file)) for file in files]
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise ModelError(f"Could not download the model {name}: {first_line(error)}") from error


_downloads: Lazy[dict[str, Future[list[Path]]]] = Lazy(dict)


def _fetch_in_time(name: str, files: Sequence[str], revision: str | None = None) -> list[Path]:
    """Only a process's first try at a model is waited for. Later ones finish in the background."""
    result: Future[list[Path]] = Future()

    def fetch() -> None:
        try:
            result.set_result(_fetch(name, files, revision))
        except ModelError as error:
            result.set_exception(error)

    earlier = _downloads.get().get(name)
    if earlier and earlier.done() and not earlier.exception():
        return _fetch(name, files, revision)
    if earlier is None or earlier.done():
        _downloads.get()[name] = result
        # A daemon, so that a stalled download does not keep the process from ending.
        threading.Thread(target=fetch, name="corecall-download", daemon=True).start()
    try:
        return _downloads.get()[name].result(0.1 if earlier else DOWNLOAD_WAIT)
    except TimeoutError:
        raise ModelError(f"The model {name} has not finished downloading.") from None
