"""Words, sentences and dates."""
