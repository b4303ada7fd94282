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
from corecall.facade import Memory
from corecall.llm import LLM
from corecall.prompt.context import Context
from corecall.retrieval.embedders import Embedder
from corecall.retrieval.reranker import Reranker
from corecall.turn import Turn
from corecall.user import User
from corecall.world import World

__all__ = [
    "LLM",
    "BudgetError",
    "ConflictError",
    "Context",
    "CorecallError",
    "CorecallWarning",
    "Embedder",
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
