"""What is relevant: passages, keywords, embeddings, vector indexes and ranking."""
