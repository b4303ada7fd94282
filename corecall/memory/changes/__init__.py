"""The rules by which a stream changes."""
