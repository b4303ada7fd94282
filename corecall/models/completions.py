"""The ways in which servers of Chat Completions differ, in what they take and what they return."""

from dataclasses import dataclass, replace
from typing import Any

from corecall.text import thinking


@dataclass(frozen=True)
class Habits:
    """What has been learnt of one model. `plain` requests have no options at all."""

    limit_field: str = "max_tokens"
    takes_temperature: bool = True
    plain: bool = False
    thinks: bool = False

    def options(self, max_tokens: int | None, schema: object) -> dict[str, object]:
        options: dict[str, object] = {"temperature": 0} if self.takes_temperature else {}
        if max_tokens:
            options[self.limit_field] = max_tokens
        if schema:
            named = {"name": "answer", "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        return {} if self.plain else options

    def after_refusal(self, complaint: str) -> "Habits":
        """Without the option that the server names, or else without any."""
        if "max_completion_tokens" in complaint and self.limit_field == "max_tokens":
            return replace(self, limit_field="max_completion_tokens")
        if "temperature" in complaint and self.takes_temperature:
            return replace(self, takes_temperature=False)
        return replace(self, plain=True)


@dataclass(frozen=True)
class Completion:
    """A reply. It is `cut` if it ran to its token limit, and `reasoned` apart from its text."""

    text: str
    cut: bool = False
    reasoned: bool = False
    refused: bool = False

    @classmethod
    def read(cls, body: Any) -> "Completion":
        choice = body["choices"][0]
        message, reason = choice["message"], choice.get("finish_reason")
        text, usage = message.get("content"), body.get("usage") or {}
        reasoned = any(message.get(field) for field in ("reasoning_content", "reasoning"))
        reasoned |= bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        if isinstance(text, list):
            reasoned |= any(part["type"] == "thinking" for part in text)
            text = "".join(part["text"] for part in text if part["type"] == "text")
        if cut := reason == "length":
            # A server that hides the thinking has nothing to show for the tokens.
            text, reasoned = text or "", reasoned or not text
        refused = not text and bool(message.get("refusal") or reason == "content_filter")
        return cls(text, cut, reasoned, refused)

    @property
    def answer(self) -> str:
        return thinking.answer(self.text)

    @property
    def thought(self) -> bool:
        """Text that is cut off before any JSON is thinking whose opening tag the template wrote."""
        return (
            self.reasoned or self.answer != self.text or (self.cut and "{" not in self.text[:200])
        )
