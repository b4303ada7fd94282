"""What steps cost."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from corecall.compression.tokens import Count
from corecall.memory.records.content import Json
from corecall.prompt import bodies, media
from corecall.prompt.steps import Step

REPLY_TOKENS = 3
_MESSAGE_TOKENS = 3
_OPAQUE = {
    *("signature", "thought_signature", "encrypted_content", "encrypted_index", "data", "base64")
}


@dataclass(frozen=True)
class Meter:
    """The customary Chat Completions estimate, with tool ids and all other fields counted too.

    If `capped`, no image costs more than `image_tokens`.
    """

    count: Count
    image_tokens: int
    capped: bool = False

    def wrapper(self, role: str) -> int:
        return _MESSAGE_TOKENS + self.count(role)

    def __call__(self, step: Step) -> int:
        if not step.messages:  # The library's fixed steps are shared between counters.
            return self._cost(step)
        if step.tokens is None:
            step.tokens = self._cost(step)
        return step.tokens

    def total(self, steps: Iterable[Step]) -> int:
        return sum(map(self, steps))

    def attachment(self, part: Json) -> int:
        """A document that is given as text can be counted, and may be far larger than an image."""
        source = part.get("source")
        is_text = isinstance(source, dict) and source.get("type") in ("text", "content")
        if is_text or media.is_only_words(part):
            return self.count(json.dumps(part, ensure_ascii=False))
        tokens = media.tokens(part, self.image_tokens)
        return min(tokens, self.image_tokens) if self.capped else tokens

    def unread(self, step: Step) -> int:
        """The cost of its reasoning, and of the fields that the library does not know."""
        pieces = [piece for body in step.native for piece in bodies.unread(body)]
        wrappings = [result.native for result in step.results if result.native]
        if step.results and step.format == "anthropic":
            wrappings.append(bodies.result_wrapping(step.messages))
        pieces += (piece for each in wrappings for piece in bodies.unread_fields(each))
        return sum(map(self._piece, pieces))

    def _cost(self, step: Step) -> int:
        count = self.count
        tokens = self.wrapper(step.role) + max(len(step.parts) - 1, 0)
        tokens += sum(count(p) if isinstance(p, str) else self.attachment(p) for p in step.parts)
        tokens += 1 + count(step.name) if step.name else 0
        tokens += sum(self.wrapper(step.role) for body in step.native[1:] if "role" in body)
        for call, result in zip(step.calls, step.results, strict=True):
            tokens += _MESSAGE_TOKENS + count(call.name) + count(call.arguments)
            tokens += 2 * (count(call.id) + 2)  # It may be replaced by a short one.
            tokens += self.wrapper("tool") + count(result.text)
            tokens += sum(map(self.attachment, result.media))
        return tokens + self.unread(step)

    def _piece(self, piece: Json) -> int:
        """What is encrypted is billed as the text that it hides, at about four bytes a token."""
        hidden = sum(map(len, _opaque(piece))) // 4
        return hidden + self.count(json.dumps(_shown(piece), ensure_ascii=False))


def _opaque(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [inner] if _is_opaque(key, inner) else _opaque(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _opaque(inner)


def _shown(value: object) -> object:
    if isinstance(value, dict):
        return {key: _shown(inner) for key, inner in value.items() if not _is_opaque(key, inner)}
    return [_shown(inner) for inner in value] if isinstance(value, list) else value


def _is_opaque(key: str, value: object) -> bool:
    return key in _OPAQUE and isinstance(value, str)
