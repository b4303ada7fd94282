"""A Python string can hold lone surrogates, which UTF-8 cannot."""


def encodable(text: str) -> str:
    """The text with `?` for each lone surrogate, which tokenizers and HTTP clients refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def byte_size(text: str) -> int:
    """Its length in UTF-8."""
    return len(text.encode(errors="replace"))
