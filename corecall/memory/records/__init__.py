"""The things that a stream holds."""
