"""The setting that names an embedding model and says how to call it."""

import re
from dataclasses import KW_ONLY, dataclass
from urllib.parse import urlsplit

from corecall.errors import InputError
from corecall.memory.records import values

# Families that were trained with a prefix for questions and another for passages.
_PREFIXES = {
    r"(?<![a-z0-9])e5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"nomic-embed-text": ("search_query: ", "search_document: "),
}


@dataclass(frozen=True)
class EmbeddingModel:
    """An OpenAI-compatible URL with its `model`, or a sentence-transformers name or folder.

    The prefixes go before each question and each passage. Left out, they are the store's own or,
    for a new index, those that e5 and nomic models need. At a URL, a request holds up to `batch`
    texts, gets `timeout` seconds, and is tried `retries` more times if its failure may pass.
    The key is read from `CORECALL_EMBEDDER_KEY`, and is never stored.
    """

    source: str
    _: KW_ONLY
    model: str | None = None
    query_prefix: str | None = None
    passage_prefix: str | None = None
    batch: int = 32
    timeout: float = 30.0
    retries: int = 2

    def __post_init__(self) -> None:
        values.text(self.source, "embedder's URL, name or folder")
        if self.hosted:
            _check_url(self.source)
        if self.hosted != (self.model is not None):
            raise InputError(
                "An embedder at a URL needs its model's name, and no other takes one: use "
                "EmbeddingModel(url, model=NAME), or --embedder URL --embedder-model NAME."
            )
        values.text(self.name, "embedder's model")
        if not all(isinstance(p, str | None) for p in (self.query_prefix, self.passage_prefix)):
            raise InputError("An embedder's prefixes must be text.")
        values.whole(self.batch, "embedder's batch", least=1)
        values.whole(self.retries, "embedder's retries", least=0)
        if not values.is_between(self.timeout, 0.001, 3600):
            raise InputError(f"An embedder's timeout must be 0.001 to 3600, not {self.timeout!r}.")

    @property
    def hosted(self) -> bool:
        return "://" in self.source

    @property
    def name(self) -> str:
        """The model's own name, which does not change when it moves to another URL."""
        return self.source if self.model is None else self.model


def prefixes(setting: EmbeddingModel) -> tuple[str, str]:
    """What goes before a question, and before a passage."""
    usual = (pair for family, pair in _PREFIXES.items() if re.search(family, setting.name.lower()))
    query, passage = next(usual, ("", ""))
    return (
        query if setting.query_prefix is None else setting.query_prefix,
        passage if setting.passage_prefix is None else setting.passage_prefix,
    )


def full_name(setting: EmbeddingModel) -> str:
    """What a store records. It holds the prefixes, since other ones give other vectors."""
    query, passage = prefixes(setting)
    return f"{setting.name} with {query!r} and {passage!r}" if query or passage else setting.name


def _check_url(url: str) -> None:
    """The error does not quote the URL, which may hold a key."""
    try:
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and not ("@" in parts.netloc or parts.query)
    except ValueError:
        plain = False
    if not plain or parts.scheme not in ("http", "https"):
        raise InputError(
            "An embedder's URL must look like http://host:8080/v1. The store records it, so it "
            "may hold no login or query: put the key in CORECALL_EMBEDDER_KEY."
        )
