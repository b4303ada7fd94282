"""A store's record of its embedder, so that two models' vectors are never compared."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from corecall.errors import StoreError
from corecall.memory.store import Store
from corecall.models.hub import Source
from corecall.retrieval import embedders
from corecall.retrieval.embedders import DEFAULT, NONE, AbsentEmbedder, Choice, Embedder
from corecall.retrieval.embedding_model import EmbeddingModel, prefixes

_NAME = "embedder"
_SOURCE = "embedder_by_name"  # Empty if the embedder is an object of the application's.
_OPTIONS = "embedder_options"
_REINDEXING = "(an interrupted reindex)"


class OwnEmbedderError(StoreError):
    """The store's embedder is an object that only its application can supply."""


class StoreEmbedder:
    """The embedder for a store: the one that is given, or else the one that it records."""

    def __init__(self, store: Store, given: Choice, source: Source, *, reindex: bool) -> None:
        self._store = store
        self._setting: EmbeddingModel | None = None
        self.embedder: Embedder
        if isinstance(given, Embedder):
            self.embedder = given
        elif isinstance(given, str) and given == NONE:
            self.embedder = AbsentEmbedder(store.setting(_NAME) or DEFAULT)
        else:
            self._setting = self._settle(given, reindex=reindex)
            self.embedder = embedders.choose(self._setting, source)

    def adopt(self) -> None:
        """A new store records the embedder, and an old one must have this one."""
        if self._store.setting(_NAME) is None:
            self._store.set_settings(self._settings(), replace=False)
        self.check()
        if self._setting and self._setting.hosted and self._setting != self._recorded():
            self.record()  # The same model, at another URL or with other limits.

    def check(self) -> None:
        recorded, name = self._store.setting(_NAME), self.embedder.name
        if recorded != name:
            raise StoreError(_mismatch(recorded, name))

    def record(self) -> None:
        self._store.set_settings(self._settings())

    def disown(self) -> None:
        """Has every process refuse the store until a reindex has been finished."""
        self._store.set_settings({_NAME: _REINDEXING})

    def _settle(self, given: Choice, *, reindex: bool) -> EmbeddingModel:
        """The setting in full. Prefixes that it leaves out are the ones that the store has used."""
        recorded, name = self._recorded(), self._store.setting(_NAME)
        if given is not None:
            setting = _with_whole_path(embedders.as_setting(given))
        elif recorded:
            setting = replace(recorded, query_prefix=None, passage_prefix=None)
        elif name in (None, DEFAULT) or reindex:
            setting = EmbeddingModel(DEFAULT)
        else:
            raise OwnEmbedderError(_mismatch(name, DEFAULT))
        if recorded and recorded.name == setting.name and name != setting.name:
            return _with_prefixes(setting, recorded.query_prefix, recorded.passage_prefix)
        # A store that has used no prefixes goes on without them until it is reindexed.
        return _with_prefixes(setting, "", "") if name == setting.name and not reindex else setting

    def _recorded(self) -> EmbeddingModel | None:
        if not (source := self._store.setting(_SOURCE)):
            return None
        return EmbeddingModel(source, **json.loads(self._store.setting(_OPTIONS) or "{}"))

    def _settings(self) -> dict[str, str]:
        if self._setting is None:
            return {_NAME: self.embedder.name, _SOURCE: "", _OPTIONS: "{}"}
        options = asdict(self._setting)
        options["query_prefix"], options["passage_prefix"] = prefixes(self._setting)
        source = options.pop("source")
        return {_NAME: self.embedder.name, _SOURCE: source, _OPTIONS: json.dumps(options)}


def _with_whole_path(setting: EmbeddingModel) -> EmbeddingModel:
    """The store must find a model's folder from any working directory."""
    if setting.source == DEFAULT or not os.path.isdir(setting.source):  # noqa: PTH112
        return setting
    return replace(setting, source=str(Path(setting.source).resolve()))


def _with_prefixes(
    setting: EmbeddingModel, query: str | None, passage: str | None
) -> EmbeddingModel:
    """Fills in those that the setting leaves out."""
    return replace(
        setting,
        query_prefix=query if setting.query_prefix is None else setting.query_prefix,
        passage_prefix=passage if setting.passage_prefix is None else setting.passage_prefix,
    )


def _mismatch(recorded: str | None, name: str) -> str:
    return (
        f"This store's vectors are from {recorded}, not {name}. Open it with the same "
        "embedder, or switch with `corecall reindex` (in Python, `reindex=True`)."
    )
