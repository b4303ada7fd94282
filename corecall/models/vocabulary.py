"""Finding, downloading and opening tiktoken's vocabularies.

tiktoken's own download has no timeout and lands in a temporary folder. So the files are fetched
here, under the names that its cache uses, and it is only ever shown a folder that holds them.
"""

import hashlib
import os
import tempfile
import threading
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corecall.errors import ModelError

WAIT = 15.0  # Seconds for which a count waits on a download.
SILENCE = 5.0  # Seconds without a byte after which a host counts as unreachable.
RETRY_AFTER = 6 * 3600  # Seconds for which every process on the machine skips a failed host.

_ORIGIN = "https://openaipublic.blob.core.windows.net"
_HUB_REPOSITORY = "openai-community/gpt2"


@dataclass(frozen=True)
class File:
    """One file of a vocabulary. With `hub_name` it comes from Hugging Face, not from OpenAI."""

    path: str
    sha256: str
    hub_name: str | None = None

    @property
    def cache_name(self) -> str:
        return hashlib.sha1(f"{_ORIGIN}/{self.path}".encode(), usedforsecurity=False).hexdigest()

    def matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256


FILES = {
    "o200k_base": [
        File(
            "encodings/o200k_base.tiktoken",
            "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        )
    ],
    "cl100k_base": [
        File(
            "encodings/cl100k_base.tiktoken",
            "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        )
    ],
    "gpt2": [
        File(
            "gpt-2/encodings/main/vocab.bpe",
            "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
            "merges.txt",
        ),
        File(
            "gpt-2/encodings/main/encoder.json",
            "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
            "vocab.json",
        ),
    ],
}


def caches() -> list[Path]:
    """Where vocabularies are looked for. A download goes to the first that can be written."""
    from platformdirs import user_cache_path

    chosen = os.environ.get("TIKTOKEN_CACHE_DIR")
    lasting = user_cache_path("corecall") / "tiktoken"
    tiktokens_own = Path(tempfile.gettempdir()) / "data-gym-cache"
    return [*([Path(chosen)] if chosen else []), lasting, tiktokens_own]


def find(name: str, folders: Iterable[Path]) -> Path | None:
    """The first folder that holds the whole vocabulary, undamaged."""
    for folder in folders:
        with suppress(OSError):
            if all(file.matches((folder / file.cache_name).read_bytes()) for file in FILES[name]):
                return folder
    return None


def fetch(name: str) -> Path:
    """Download into a cache and return its folder, waiting `WAIT` seconds at most.

    A failure is noted on disk, so that later processes do not wait too. A download that is only
    slow goes on in the background, and the next process finds it.
    """
    note = f"{name}.failed"
    for folder in caches():
        with suppress(OSError):
            if 0 <= time.time() - (folder / note).stat().st_mtime < RETRY_AFTER:
                raise ModelError(f"its download failed recently; delete {folder / note} to retry")

    result: Future[Path] = Future()

    def run() -> None:
        try:
            result.set_result(save(receive(name), caches()))
        except ModelError as error:
            result.set_exception(error)

    # On a thread, because no socket timeout covers a name lookup or a host that trickles.
    threading.Thread(target=run, name="corecall-vocabulary", daemon=True).start()
    try:
        return result.result(WAIT)
    except (ModelError, TimeoutError) as error:
        with suppress(ModelError):
            save({note: b""}, caches())
        raise ModelError(str(error) or f"its download took over {WAIT:g} seconds") from error


def receive(name: str) -> dict[str, bytes]:
    """A vocabulary's files by cache name, copied from a cache if one has them, or downloaded."""
    if folder := find(name, caches()):
        return {file.cache_name: (folder / file.cache_name).read_bytes() for file in FILES[name]}
    return {file.cache_name: _get(file) for file in FILES[name]}


def _get(file: File) -> bytes:
    try:
        if file.hub_name:
            from huggingface_hub import get_session, hf_hub_url

            url = hf_hub_url(_HUB_REPOSITORY, file.hub_name, endpoint=os.environ.get("HF_ENDPOINT"))
            response: Any = get_session().get(url, timeout=SILENCE)
        else:
            import httpx

            origin = (os.environ.get("CORECALL_VOCABULARY_URL") or _ORIGIN).rstrip("/")
            response = httpx.get(f"{origin}/{file.path}", timeout=SILENCE, follow_redirects=True)
    except Exception as error:  # The hub's HTTP library, and so its errors, differ by release.
        raise ModelError(f"its download failed: {type(error).__name__}: {error}") from error
    if response.status_code != 200:
        raise ModelError(f"its download failed with HTTP status {response.status_code}")
    if not file.matches(response.content):
        raise ModelError("its download has the wrong checksum")
    return bytes(response.content)


def save(files: dict[str, bytes], folders: list[Path]) -> Path:
    """Write into the first folder that allows it. No reader ever sees half a file."""
    problems = []
    for folder in folders:
        partial = folder / f"{uuid.uuid4().hex}.tmp"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, data in files.items():
                partial.write_bytes(data)
                partial.replace(folder / name)
        except OSError as error:
            problems.append(f"{folder} ({error.strerror})")
            with suppress(OSError):
                partial.unlink()
        else:
            return folder
    raise ModelError(f"it could not be written to {' or '.join(problems)}")


def read(name: str, folder: Path) -> dict[str, Any]:
    """The arguments of a `tiktoken.Encoding`, from a folder that `find` has vouched for.

    Not thread-safe: the environment is the only way to tell tiktoken where to look.
    """
    from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS  # type: ignore[import-untyped]

    previous = os.environ.get("TIKTOKEN_CACHE_DIR")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
    try:
        return dict(ENCODING_CONSTRUCTORS[name]())
    finally:
        if previous is None:
            del os.environ["TIKTOKEN_CACHE_DIR"]
        else:
            os.environ["TIKTOKEN_CACHE_DIR"] = previous
