"""The LLM client, and the files of local models."""
