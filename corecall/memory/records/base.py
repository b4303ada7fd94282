"""The things that a stream holds. Each is the payload of the event that wrote it."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from corecall.memory.records import content
from corecall.memory.records.content import Content, Format, Json, Role
from corecall.memory.records.searchable import searchable
from corecall.memory.records.values import derived_id, new_id

# Parents of items and tasks, so that a prompt never reads the ones that no longer hold.
CURRENT, POSSIBLE, ENDED = "", "possible", "ended"

Origin = Literal["pinned", "captured"]
ItemType = Literal["preference", "correction", "fact"]
Importance = Literal["safety", "rule", "conditional rule", "fact", "taste"]
CaptureMode = Literal["all", "no_tasks", "none"]


def session_id(session: str) -> str:
    """The `parent` of everything in a session."""
    return derived_id("session", session)


@lru_cache(maxsize=1024)
def scope_id(scope: str | None) -> str:
    """How the views name a scope, since they hold no text."""
    return "" if scope is None else derived_id("scope", scope)


class Record(BaseModel):
    """A value in a stream. Writing another with the same `id` replaces it.

    `version` is that of the event that wrote it, and 0 until then. `sources` are the ids of the
    messages that it was derived from.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ClassVar[str]
    payload_version: ClassVar[int] = 1

    id: str = Field(default_factory=new_id)
    at: datetime
    scope: str | None = None
    sources: tuple[str, ...] = ()
    version: int = 0

    @property
    def parent(self) -> str:
        """The id of the session, task or run that this belongs to."""
        return ""

    @property
    def searchable(self) -> str:
        """The text that search indexes. Empty for a record that is never recalled."""
        return ""

    @property
    def speaker(self) -> str:
        """The label that recall puts before the text."""
        return self.kind

    @property
    def label(self) -> str:
        """How a conflict or a diff names this record."""
        return f"{self.kind}:{self.id}"

    def changed(self, changes: dict[str, Any]) -> Self:
        return self.model_copy(update=changes)


class InSession(Record):
    session: str

    @property
    def parent(self) -> str:
        return session_id(self.session)


@dataclass(frozen=True)
class Outdated:
    """`words` of a message no longer hold. `now` is what stands in their place, if anything.

    They were "replaced" by a later statement, or "edited" by the application.
    """

    how: Literal["replaced", "edited"]
    words: str
    now: str | None

    @property
    def mark(self) -> str:
        """What a prompt, a tool's result or a listing says beside the message."""
        return "since changed" if self.how == "replaced" else "since edited"


class Message(InSession):
    """`body` is the provider's JSON, unaltered. `ref` is the caller's own id for it.

    `position` is one more than that of the newest message in the session when it was stored.
    `format` is that of the request that brought it, where that matters. A reply with signed
    thinking has a `seal`, which is a digest of the prompt that it answered.
    """

    kind = "message"

    body: Json
    position: int = 0
    ref: str | None = None
    metadata: Json | None = None
    capture: CaptureMode = "all"
    outdated: tuple[Outdated, ...] = Field(default=(), exclude=True)
    """It is never stored. `history` fills it in."""
    format: Format | None = None
    seal: str | None = None
    shares_facts: bool = False
    """Whether what the user says here about themselves holds in every scope."""

    @cached_property
    def content(self) -> Content:
        return content.read(self.body)

    @property
    def role(self) -> Role:
        """A tool's result has the role "tool", whichever role its provider gave it."""
        return self.content.role

    @property
    def text(self) -> str:
        """What was said, or what the tools returned."""
        said = self.content
        return "\n".join(r.text for r in said.results) if said.role == "tool" else said.text

    @property
    def has_attachments(self) -> bool:
        """Such a message can be megabytes long, however few its words."""
        return bool(self.content.media) or any(result.media for result in self.content.results)

    @cached_property
    def searchable(self) -> str:
        return searchable(self.content)

    @property
    def speaker(self) -> str:
        return self.content.name or self.role

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two messages that say the same, however a client wrote them out."""
        said, audio = self.content, self.body.get("audio")
        # An audio reply is sent back as its id, without its transcript.
        audio_id = audio.get("id") if isinstance(audio, dict) else None
        return derived_id(
            said.role,
            str(audio_id or said.text.strip()),
            [(call.id, call.name) for call in said.calls],
            [(result.call_id, result.text) for result in said.results],
            json.dumps(said.media, sort_keys=True),
        )


class Statement(Record):
    """Core state. It is pinned if the application set it, and otherwise captured.

    `extractor` names the rules, model or tool that captured it, with their version, and
    `confidence` is the extractor's own, from 0 to 1. A statement that is not `sure` is only
    possible: it is left out of `state()`, and offered to a prompt when it bears on the question.
    `said_by` is the name on its message. `before` is the sentence that came before it, kept when
    it cannot be understood alone. A repeat names the statement that it was `merged_into`.
    """

    origin: Origin = "pinned"
    extractor: str | None = None
    sure: bool = True
    confidence: float | None = None
    said_by: str | None = None
    before: str | None = None
    unedited: str | None = None
    """The words that were captured, if the application has since rewritten them."""
    merged_into: str | None = None

    @property
    def speaker(self) -> str:
        return self.said_by or "user"

    def in_context(self, words: str) -> str:
        """The statement's words, after the sentence that they need."""
        return f"{self.before} {words}" if self.before else words


class Item(Statement):
    """A preference, a correction or a fact about the user.

    One that is `superseded_by` another no longer holds. `followed_by` names later items that may
    be on its subject: they all hold, but it is never shown without them. `importance` decides what
    stands in every prompt when not everything fits.
    """

    kind = "item"

    type: ItemType
    text: str
    key: str | None = None
    superseded_by: str | None = None
    followed_by: tuple[str, ...] = ()
    importance: Importance | None = None

    @property
    def parent(self) -> str:
        if self.superseded_by:
            return ENDED
        return CURRENT if self.sure else POSSIBLE

    @property
    def searchable(self) -> str:
        indexed = self.origin == "captured" and not self.superseded_by
        return self.in_context(self.text) if indexed else ""

    @property
    def label(self) -> str:
        return f"{self.type}:{self.key or self.id}"


class Note(InSession):
    """Session state: a value in working memory, a scratchpad line or a cached tool result."""

    kind = "note"

    type: Literal["working", "scratchpad", "tool_result"]
    key: str | None = None
    value: Any = None
    expires_at: datetime

    @property
    def label(self) -> str:
        return f"{self.type}:{self.key or self.id}"


class Knowledge(Record):
    """A fact or document in the world's stream. `at` is when it was last updated.

    One that was loaded from a folder has a hash of that folder's path in `folder`.
    """

    kind = "knowledge"

    key: str
    text: str
    source: str | None = None
    folder: str | None = None

    @property
    def searchable(self) -> str:
        return self.text

    @property
    def speaker(self) -> str:
        return self.key

    @property
    def label(self) -> str:
        return f"knowledge:{self.key}"


class Tombstone(Record):
    """Takes the id of something forgotten, so that a resend or an import cannot bring it back.

    For a message it keeps the ids of its session and scope and the fingerprint, which are hashes,
    and the version at which it was `written`, which tells the summariser where the hole is.
    """

    kind = "tombstone"

    within: str = ""
    holder: str | None = None  # The id of the message's scope. Format 1 did not keep it.
    fingerprint: str = ""
    written: int = 0

    @property
    def parent(self) -> str:
        return self.within
