"""Attaches memory to an agent that already works.

The frameworks have a module each: `openai_agents`, `langchain` and `pydantic_ai`.
"""

from corecall.integrations.attach import with_memory
from corecall.integrations.stateless import export_metadata, export_metadata_async

__all__ = ["export_metadata", "export_metadata_async", "with_memory"]
