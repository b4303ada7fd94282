"""The fields of each provider's request that the proxy reads. The others go upstream unread."""

from typing import Annotated, Any, ClassVar, Self

from fastapi import Header
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from corecall.prompt.formats import Format
from corecall.server.schemas import Body, Filter, Name, few_enough


def _utf8(header: str) -> str:
    """The framework reads headers as Latin-1, and so do some clients write them."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeDecodeError:
        return header


_NameHeader = Annotated[Annotated[Name, AfterValidator(_utf8)] | None, Header()]
_Messages = Annotated[list[dict[str, Any]], BeforeValidator(few_enough), Field(min_length=1)]
_UserId = Annotated[str | None, Field(description="The user's id, if nothing else gives it.")]


class Wishes(Body):
    """What a request asks of the memory. Headers come first. It is not sent upstream."""

    user: Name | None = None
    session: Name | None = None
    scope: Name | None = None
    budget: int | None = Field(default=None, ge=1)
    timezone: Name | None = Field(default=None, description="Such as Europe/Lisbon.")
    metadata: dict[str, Any] | None = Field(default=None, description="Stored with each message.")
    recall_metadata: Filter | None = None


async def wishes_in_headers(
    x_corecall_user: _NameHeader = None,
    x_corecall_session: _NameHeader = None,
    x_corecall_scope: _NameHeader = None,
    x_corecall_budget: Annotated[int | None, Header(ge=1)] = None,
    x_corecall_timezone: _NameHeader = None,
) -> Wishes:
    return Wishes(
        user=x_corecall_user,
        session=x_corecall_session,
        scope=x_corecall_scope,
        budget=x_corecall_budget,
        timezone=x_corecall_timezone,
    )


class ModelRequest(BaseModel):
    """`path` is under the base URL, and `user_field` is where the provider takes a user's id."""

    model_config = ConfigDict(extra="allow")

    format: ClassVar[Format]
    path: ClassVar[str]
    user_field: ClassVar[str] = "user"

    tools: list[Any] | None = None
    corecall: Wishes = Wishes()

    def user_id(self) -> str | None:
        raise NotImplementedError


class _OpenAIRequest(ModelRequest):
    user: _UserId = None

    def user_id(self) -> str | None:
        return self.user


class ChatRequest(_OpenAIRequest):
    """Every other field goes upstream as it is."""

    format = "chat"
    path = "chat/completions"

    messages: _Messages
    functions: list[Any] | None = None


class ResponsesRequest(_OpenAIRequest):
    """Every other field goes upstream as it is."""

    format = "responses"
    path = "responses"

    input: _Messages
    instructions: str | None = None
    previous_response_id: Name | None = Field(None, description="Continues that one's session.")
    background: bool | None = None
    stream: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _listed(cls, body: object) -> object:
        if isinstance(body, dict) and isinstance(text := body.get("input"), str):
            return body | {"input": [{"role": "user", "content": text}]}
        return body

    @model_validator(mode="after")
    def _is_answered_here(self) -> Self:
        if self.background and not self.stream:
            raise ValueError("A `background` reply would never pass through here. Stream it")
        return self


class MessagesMetadata(BaseModel):
    user_id: _UserId = None


class MessagesRequest(ModelRequest):
    """Every other field goes upstream as it is."""

    format = "anthropic"
    path = "messages"
    user_field = "metadata.user_id"

    messages: _Messages
    metadata: MessagesMetadata | None = None

    def user_id(self) -> str | None:
        return self.metadata.user_id if self.metadata else None
