"""What a host tells a hook. Claude Code and Codex use the same names."""

import json
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from corecall.errors import InputError
from corecall.transfer.readers.host_text import own_words


class HookEvent(BaseModel):
    """`agent_id` is set when the event is a subagent's, and `source` when a session starts."""

    name: str = Field(alias="hook_event_name")
    session: str = Field(alias="session_id", min_length=1)
    cwd: str | None = None
    transcript_path: str | None = None
    agent_id: str | None = None
    agent_transcript_path: str | None = None
    source: str | None = None
    prompt: str | None = None
    last_assistant_message: str | None = None
    tool_use_id: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_response: Any = None

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            # Pydantic's own parser refuses half an emoji, which a host leaves when it cuts text.
            return cls.model_validate(json.loads(data))
        except ValidationError as error:
            first = error.errors()[0]
            problem = " ".join([*map(str, first["loc"]), first["msg"].lower()])
        except (ValueError, RecursionError):
            problem = "it is not JSON"
        raise InputError(f"Standard input does not hold a hook's event: {problem}.")

    @property
    def users_words(self) -> str:
        """Hosts also submit their own notices as prompts."""
        return "" if self.agent_id else own_words(self.prompt or "")

    @property
    def reply(self) -> str:
        return "" if self.agent_id else (self.last_assistant_message or "").strip()
