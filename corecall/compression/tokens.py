"""Counting tokens, and cutting text to a count."""

import operator
import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from corecall.errors import CorecallWarning, InputError, ModelError
from corecall.models import vocabulary

if TYPE_CHECKING:
    from tiktoken import Encoding

Count = Callable[[str], int]
T = TypeVar("T")

DEFAULT = "o200k_base"
CHOICES = (DEFAULT, "cl100k_base")
MARK = "… [shortened]"

_STAND_IN = "gpt2"
_MARGIN_PERCENT = 10
# GPT-2 reads " 2024" as one token and newer vocabularies as three. Splitting digits as they do
# keeps the stand-in from falling far short on dates, prices and ids.
_STAND_IN_SPLIT = r"\p{N}{1,3}|'\p{Ll}+| ?\p{L}+| ?[^\p{L}\p{N}\s]+|\s+(?!\S)|\s"

_REMEMBERED = 32_768
_PIECE = 4096  # Characters encoded at once: a longer unbroken run can overflow tiktoken's stack.
_LAST_BREAK = re.compile(r".*(?:\S(?= )|\n(?=\w))", re.DOTALL)  # No token spans these places.
_LINE_END = re.compile(r"\n(?=\w)")
_MOST_LINES = 4096  # The lines of a huge text would flush all other counts.

_loading = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock in the middle of a load.
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


class TokenCounter:
    """Counts the tokens of any string. Loads on first use, and is safe to share between threads.

    Recent counts are remembered by hash, so erased text does not linger here.
    """

    def __init__(self, load: Callable[[], tuple[str, Count]]) -> None:
        self._load = load
        self._loaded: tuple[str, Count] | None = None
        self._counts: dict[tuple[int, int], int] = {}

    @property
    def name(self) -> str:
        """What really counts: the vocabulary, "gpt2+10%", "utf-8", or "custom:" and a name."""
        return self._ready()[0]

    def __call__(self, text: str) -> int:
        key = (hash(text), len(text))
        tokens = self._counts.get(key)
        if tokens is None:
            tokens = self._count(text)
            if len(self._counts) >= _REMEMBERED:
                self._counts.clear()
            self._counts[key] = tokens
        return tokens

    def _count(self, text: str) -> int:
        """Line by line where that is exact, since a block's lines were counted a moment ago."""
        name, count = self._ready()
        if name in CHOICES and text.count("\n") <= _MOST_LINES:
            *lines, last = _LINE_END.split(text)
            if lines:
                return sum(self(f"{line}\n") for line in lines) + self(last)
        return count(text)

    def _ready(self) -> tuple[str, Count]:
        if self._loaded is None:
            with _loading:
                self._loaded = self._loaded or self._load()
        return self._loaded


def load_counter(
    choice: str | Count = DEFAULT, *, models: Path | None = None, offline: bool = False
) -> TokenCounter:
    """A counter for a tiktoken vocabulary, or around the caller's own function.

    `models` is a folder that `download` filled. A vocabulary that cannot be had gives one warning
    and a cautious estimate. With `offline` nothing is fetched, and it is a `ModelError` at once.
    """
    if isinstance(choice, TokenCounter):
        return choice
    if callable(choice):
        name = getattr(choice, "__name__", type(choice).__name__)
        return TokenCounter(lambda: (f"custom:{name}", partial(_count_with_function, choice)))
    if choice not in CHOICES:
        raise InputError(
            f"Unknown token counter {choice!r}. "
            f"Use {' or '.join(CHOICES)}, or pass a function from text to a count."
        )
    downloaded = [Path(models) / "tiktoken"] if models else []
    if offline and not (
        vocabulary.find(choice, downloaded + vocabulary.caches())
        or vocabulary.find(_STAND_IN, downloaded)
    ):
        raise ModelError(
            f"The {choice} vocabulary is not on this machine, and offline is set. Run "
            "`corecall download DIR` where there is a network, and use DIR as the models folder."
        )
    return TokenCounter(partial(_load, choice, downloaded, offline))


def download(folder: Path, choice: str = DEFAULT) -> str:
    """Put a vocabulary under `folder` for use without a network, and return its name.

    If its host is unreachable, GPT-2's is saved in its place, with a warning.
    """
    name = choice
    try:
        try:
            files = vocabulary.receive(name)
        except ModelError as error:
            name, files = _STAND_IN, vocabulary.receive(_STAND_IN)
            _warn(choice, error, "GPT-2's is saved in its place, so counts will be estimates")
        vocabulary.save(files, [Path(folder) / "tiktoken"])
    except ModelError as error:
        raise ModelError(f"The {choice} vocabulary was not saved: {error}.") from error
    return name


def shorten(text: str, budget: int, count: Count) -> str:
    """`text` if it fits the budget, or else its start and a visible mark, within the budget.

    The cost follows the budget, not the text. A budget too small for any mark gives "".
    """
    fits, over = 0, max(4 * budget, 64)
    while over < len(text) and count(text[:over]) <= budget:
        over *= 2
    if len(text) <= 2 * over and count(text) <= budget:
        return text
    mark = next((mark for mark in (MARK, "…") if count(mark) <= budget), None)
    if mark is None:
        return ""
    over = min(over, len(text))
    while over - fits > 1 + fits // 256:
        middle = (fits + over) // 2
        if count(text[:middle] + mark) <= budget:
            fits = middle
        else:
            over = middle
    # Half of a word or number can read as another one.
    space = text.rfind(" ", max(fits - 24, fits // 2), fits + 1)
    if space > 0 and count(text[:space] + mark) <= budget:
        fits = space
    return text[:fits] + mark


def fitting_start(pieces: Sequence[T], budget: int, cost: Callable[[Sequence[T]], int]) -> list[T]:
    """All of the pieces if together they fit the budget, or else as many of the first as do.

    Counts of pieces need not add up, least of all with a caller's own counter.
    """
    fits, over = 0, len(pieces)
    if not pieces or cost(pieces) <= budget:
        return list(pieces)
    while over - fits > 1:
        middle = (fits + over) // 2
        fits, over = (middle, over) if cost(pieces[:middle]) <= budget else (fits, middle)
    return list(pieces[:fits])


def _load(choice: str, downloaded: list[Path], offline: bool) -> tuple[str, Count]:
    def encoding(name: str) -> "Encoding":
        folder = vocabulary.find(name, downloaded + vocabulary.caches())
        if folder is None and offline:
            raise ModelError("it is not on this machine, and offline is set")
        return _open(name, folder or vocabulary.fetch(name))

    try:
        return choice, partial(_count, encoding(choice))
    except ModelError as error:
        reason = error
    try:
        stand_in = encoding(_STAND_IN)
    except ModelError:
        _warn(choice, reason, "Counting UTF-8 bytes, so prompts fill about a quarter of a budget")
        return "utf-8", _count_bytes
    _warn(choice, reason, f"Estimating counts from GPT-2's, plus {_MARGIN_PERCENT}%")
    return f"{_STAND_IN}+{_MARGIN_PERCENT}%", partial(_estimate, stand_in)


_warned: set[tuple[str, str]] = set()


def _warn(choice: str, reason: ModelError, outcome: str) -> None:
    if (choice, outcome) not in _warned:
        _warned.add((choice, outcome))
        warnings.warn(
            f"The {choice} vocabulary is unavailable ({reason}). {outcome}. "
            "For exact counts, set TIKTOKEN_CACHE_DIR to a folder that holds it.",
            CorecallWarning,
            stacklevel=2,
        )


@cache
def _open(name: str, folder: Path) -> "Encoding":
    from tiktoken import Encoding

    arguments = vocabulary.read(name, folder)
    if name == _STAND_IN:
        arguments["pat_str"] = _STAND_IN_SPLIT
    return Encoding(**arguments)


def _count(encoding: "Encoding", text: str) -> int:
    tokens = start = 0
    while len(text) - start > _PIECE:
        found = _LAST_BREAK.match(text, start, start + _PIECE)
        end = found.end() if found else start + _PIECE
        # A cut inside a run can change the tokens on each side of it.
        tokens += len(encoding.encode_ordinary(text[start:end])) + (0 if found else 2)
        start = end
    return tokens + len(encoding.encode_ordinary(text[start:]))


def _estimate(encoding: "Encoding", text: str) -> int:
    return (_count(encoding, text) * (100 + _MARGIN_PERCENT) + 99) // 100


def _count_bytes(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


def _count_with_function(function: Count, text: str) -> int:
    try:
        tokens = operator.index(function(text))
    except Exception as error:  # The caller's code.
        raise ModelError(
            f"The token counter failed ({type(error).__name__}: {error}). "
            "It must return a whole number for any string."
        ) from error
    if tokens < 0:
        raise ModelError(f"The token counter returned {tokens}. A count cannot be negative.")
    return tokens
