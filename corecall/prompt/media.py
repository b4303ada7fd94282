"""Carries images and files from one provider's form to another's, and prices images."""

import base64
import io
import math
import re
import struct

import imagesize

from corecall.memory.records.content import MEDIA, Format, Json
from corecall.prompt.bodies import takes_part

DEFAULT_TOKENS = 1000
_LOW_DETAIL_TOKENS = 85
_HEADER = 400_000  # Characters of base64 in which to look for an image's size.
_NAMES_MEDIA = re.compile("image|audio|video|media|doc|file|attachment|url|uri|source|data|base64")


def convert(part: Json, format: Format) -> Json | None:
    """The part as that format writes it, or None if it cannot be carried."""
    if takes_part(format, part):
        return part
    if (url := _image_url(part)) is None:
        return None
    detail = _detail(part)
    if format == "chat":
        chosen = {"detail": detail} if detail in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": url, **chosen}}
    if format == "responses":
        return {"type": "input_image", "image_url": url, "detail": detail or "auto"}
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    header, _, data = url.removeprefix("data:").partition(",")
    source = {"type": "base64", "media_type": header.partition(";")[0], "data": data}
    return {"type": "image", "source": source}


def placeholder(part: Json) -> str:
    return "[image not shown]" if "image" in part["type"] else "[attachment not shown]"


def is_usual(part: Json) -> bool:
    """An image, a file or a sound, in one of the three formats' own words."""
    return part["type"] in MEDIA


def is_only_words(part: Json) -> bool:
    """Whether the model is shown no more than its JSON, to judge by its type and its fields."""
    if part["type"] == "container_upload":  # The file goes to the model's sandbox.
        return True
    return not (is_usual(part) or any(map(_NAMES_MEDIA.search, (part["type"], *part))))


def tokens(part: Json, usual: int) -> int:
    """What its provider charges for an attachment, where that is known, and otherwise `usual`.

    A caller who has changed `usual` knows their model, so sizes are then not looked at.
    """
    detail = _detail(part)
    if detail == "low":
        return min(_LOW_DETAIL_TOKENS, usual)
    # Many vendors share Chat Completions. A `detail` is the sign that it is OpenAI's.
    known = part["type"] in ("image", "input_image") or detail
    if not (known and usual == DEFAULT_TOKENS and (size := _size(part))):
        return usual
    return _anthropic_tokens(*size) if part["type"] == "image" else _openai_tokens(*size)


def _anthropic_tokens(width: int, height: int) -> int:
    """A token for each patch of 28 pixels, after scaling down to 1,568 a side and 1,600 tokens."""
    scale = min(1568 / max(width, height), 1)
    return min(math.ceil(width * scale / 28) * math.ceil(height * scale / 28), 1600)


def _openai_tokens(width: int, height: int) -> int:
    """170 for each tile of 512 pixels, after scaling down to 2,048 by 768, and 85 for the whole."""
    scale = min(2048 / max(width, height), 768 / min(width, height), 1)
    across, down = (math.ceil(round(side * scale) / 512) for side in (width, height))
    return _LOW_DETAIL_TOKENS + 170 * across * down


def _size(part: Json) -> tuple[int, int] | None:
    """Of an image that is in the message. One at an address is never fetched."""
    url = _image_url(part) or ""
    if not url.startswith("data:"):
        return None
    try:
        header = base64.b64decode(url[: 2 * _HEADER].partition(",")[2][:_HEADER])
        width, height = imagesize.get(io.BytesIO(header))
    except (ValueError, struct.error):
        return None
    return (width, height) if min(width, height) > 0 else None


def _detail(part: Json) -> object:
    inner = part.get("image_url")
    return inner.get("detail") if isinstance(inner, dict) else part.get("detail")


def _image_url(part: Json) -> str | None:
    if "image" not in part["type"]:
        return None
    source = part.get("image_url") or part.get("source")
    if not isinstance(source, dict):
        return source if isinstance(source, str) else None
    if source.get("type") == "base64":
        return f"data:{source.get('media_type')};base64,{source.get('data')}"
    url = source.get("url")
    return url if isinstance(url, str) else None
