"""Memory for LLM agents, within a hard token budget."""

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
from corecall.handles.memory import Memory
from corecall.handles.turn import Turn
from corecall.handles.user import User
from corecall.handles.world import World
from corecall.models.llm import LLM
from corecall.prompt.prompt import Context
from corecall.retrieval.embedders import Embedder
from corecall.retrieval.embedding_model import EmbeddingModel
from corecall.retrieval.reranker import Reranker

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
