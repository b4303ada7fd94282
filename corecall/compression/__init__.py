"""What fits: token counts, summaries and duplicates."""
