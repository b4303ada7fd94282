"""Memory for LLM agents, within a hard token budget."""
