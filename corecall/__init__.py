"""Memory for LLM agents, within a hard token budget."""

from importlib import import_module
from typing import TYPE_CHECKING

from corecall.errors import (
    BudgetError,
    ConflictError,
    CorecallError,
    CorecallWarning,
    InputError,
    ModelError,
    NotFoundError,
    StoreError,
)

# The rest loads on first use, so that a coding agent's hook need not wait for it.
_HOMES = {
    "Memory": "corecall.handles.memory",
    "Turn": "corecall.handles.turn",
    "User": "corecall.handles.user",
    "World": "corecall.handles.world",
    "LLM": "corecall.models.llm",
    "Context": "corecall.prompt.prompt",
    "Embedder": "corecall.retrieval.embedders",
    "EmbeddingModel": "corecall.retrieval.embedding_model",
    "Reranker": "corecall.retrieval.reranker",
}

if TYPE_CHECKING:
    from corecall.handles.memory import Memory
    from corecall.handles.turn import Turn
    from corecall.handles.user import User
    from corecall.handles.world import World
    from corecall.models.llm import LLM
    from corecall.prompt.prompt import Context
    from corecall.retrieval.embedders import Embedder
    from corecall.retrieval.embedding_model import EmbeddingModel
    from corecall.retrieval.reranker import Reranker
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'corecall' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "LLM",
    "BudgetError",
    "ConflictError",
    "Context",
    "CorecallError",
    "CorecallWarning",
    "Embedder",
    "EmbeddingModel",
    "InputError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Reranker",
    "StoreError",
    "Turn",
    "User",
    "World",
]
