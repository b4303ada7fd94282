"""Opens a store for a command, with the embedder that its options name or else without one."""

from typing import Any

from corecall import EmbeddingModel, InputError, Memory, ModelError
from corecall.retrieval.embedders import NONE
from corecall.retrieval.store_embedder import OwnEmbedderError

NEED_NO_MODEL = frozenset(
    {"backup", "diff", "erase", "export", "forget", "history", "log", "sessions", "stats"}
    | {"users", "verify"}
)
"""The commands that go on when a model cannot be had."""


def open_memory(db: str, *, needs_models: bool, **options: Any) -> Memory:
    """Only an application can supply an embedder of its own, so no command waits for that."""
    try:
        return Memory(db, **options)
    except OwnEmbedderError:
        return open_memory(db, needs_models=needs_models, **options | {"embedder": NONE})
    except ModelError:
        if needs_models:
            raise
        options |= {"embedder": NONE, "reranker": None, "counter": len}
        return Memory(db, **options)


def embedder_setting(
    embedder: str | None,
    embedder_model: str | None,
    query_prefix: str | None,
    passage_prefix: str | None,
) -> EmbeddingModel | str | None:
    if (embedder_model, query_prefix, passage_prefix) == (None, None, None):
        return embedder
    if embedder is None:
        raise InputError("--embedder-model, --query-prefix and --passage-prefix need --embedder.")
    return EmbeddingModel(
        embedder, model=embedder_model, query_prefix=query_prefix, passage_prefix=passage_prefix
    )
