"""Carries images and files from one provider's form to another's."""

from corecall.memory.records.content import Json

_HOMES = {
    "image_url": "chat",
    "input_audio": "chat",
    "file": "chat",
    "input_image": "responses",
    "input_file": "responses",
    "image": "anthropic",
    "document": "anthropic",
}


def convert(part: Json, format: str) -> Json | str:
    """The part as that format writes it, or a note of what it was if it cannot be carried."""
    if _HOMES[part["type"]] == format:
        return {key: value for key, value in part.items() if key != "cache_control"}
    if (url := _image_url(part)) is None:
        return placeholder(part)
    if format == "chat":
        return {"type": "image_url", "image_url": {"url": url}}
    if format == "responses":
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    header, _, data = url.removeprefix("data:").partition(",")
    source = {"type": "base64", "media_type": header.partition(";")[0], "data": data}
    return {"type": "image", "source": source}


def placeholder(part: Json) -> str:
    return "[image not shown]" if "image" in part["type"] else "[attachment not shown]"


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
