"""The bodies of the JSON API, as its OpenAPI schema shows them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from corecall.handles.erasing import Loss
from corecall.handles.folders import MOST_FILES
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.handles.user import By
from corecall.memory import labels
from corecall.memory.changes import conversation
from corecall.memory.records import values
from corecall.memory.records.base import Outdated
from corecall.memory.records.content import Role
from corecall.memory.records.tasks import TaskStatus
from corecall.prompt.formats import Format
from corecall.prompt.request import Strategy
from corecall.retrieval.query import Overview

MOST_MESSAGES = 10_000


def _time(text: str) -> str:
    values.moment(text)
    return text


def few_enough(messages: object) -> object:
    """Before any is read, since each costs far more than its few bytes suggest."""
    if isinstance(messages, list) and len(messages) > MOST_MESSAGES:
        raise ValueError(
            f"There are {len(messages):,}; the limit for one request is {MOST_MESSAGES:,}."
        )
    return messages


def _filter(metadata: dict[str, Any]) -> dict[str, Any]:
    labels.wanted(metadata)
    return metadata


def _value(value: object) -> object:
    return value if isinstance(value, int | float) else values.text(value, "value")


Time = Annotated[str, AfterValidator(_time), Field(description="ISO 8601. UTC if it has no zone.")]
Name = Annotated[str, AfterValidator(lambda text: values.name(text, "value"))]
Text = Annotated[str, AfterValidator(lambda text: values.text(text, "value"))]
Messages = Annotated[
    list[dict[str, Any]],
    BeforeValidator(few_enough),
    AfterValidator(conversation.checked),
    Field(
        description=f"Up to {MOST_MESSAGES:,}, in Chat Completions, Responses or Anthropic form."
    ),
]
Filter = Annotated[
    dict[str, Any],
    AfterValidator(_filter),
    Field(description="Only messages whose metadata has all of these values."),
]


class Body(BaseModel):
    """A misspelt field is refused, since ignoring it would quietly do something else."""

    model_config = ConfigDict(extra="forbid", strict=True)


class History(Body):
    messages: Messages
    session: Name | None = None


class NewMessages(History):
    at: Time | None = None
    ids: list[Name] | None = Field(None, description="Yours. With them a retry adds nothing.")
    metadata: dict[str, Any] | None = None
    capture: bool = True


class ContextRequest(Body):
    query: str | dict[str, Any] | None = Field(None, description="The incoming message.")
    budget: int = Field(DEFAULT_BUDGET, ge=1)
    session: Name | None = None
    system: str | None = None
    now: Time | None = None
    strategy: Strategy = "hybrid"
    format: Format = "chat"
    tools: list[dict[str, Any]] = []
    reserve: int = Field(0, ge=0)
    recall_metadata: Filter | None = None
    explain: Name | None = Field(None, description="The id of a message to account for.")


class SearchRequest(Body):
    query: str
    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    session: Name | None = None
    role: Role | None = None
    since: Time | None = None
    until: Time | None = None
    min_similarity: float | None = Field(None, ge=-1, le=1)
    by: By = "both"
    now: Time | None = None
    metadata: Filter | None = None
    all_scopes: bool = Field(False, description="Every scope of the user's that the token reaches.")
    overview: Overview | None = Field(None, description="Hits that cover this, in time order.")


class WorldSearch(Body):
    query: str
    limit: int = Field(10, ge=1, le=1000)


class EntryText(Body):
    text: Text
    source: Name | None = None


class Documents(Body):
    documents: dict[Name, str] = Field(max_length=MOST_FILES, description="Each text, by its path.")
    source: Name | None = Field(None, description="Where they are published, such as a URL.")
    dry_run: bool = False


class Preference(Body):
    key: Name
    value: Annotated[str | int | float | bool, PlainValidator(_value, str | float | bool)]


class Wording(Body):
    text: Text


class NewTask(Body):
    title: Text
    due: Time | None = None


class TaskChange(Body):
    title: Text | None = None
    status: TaskStatus | None = None
    due: Literal[""] | Time | None = Field(None, description="Empty to take the date away.")


class Ids(Body):
    ids: Annotated[list[Name], BeforeValidator(few_enough)]


class Forgetting(Ids):
    dry_run: bool = False


class Losses(BaseModel):
    losses: list[Loss]


class Id(BaseModel):
    id: str


class Erased(BaseModel):
    cleared: bool = Field(description="False if the bytes are still to be cleared from the files.")


class StoredMessage(BaseModel):
    id: str
    role: Role
    text: str
    session: str
    scope: str | None
    at: datetime
    body: dict[str, Any] = Field(description="The message as it was given.")
    ref: str | None = Field(description="Your own id for it.")
    outdated: list[Outdated] = Field(description="What it stated that no longer holds.")
    metadata: dict[str, Any] | None


class Problem(BaseModel):
    message: str
    type: str
    param: str | None = Field(description="The field that was wrong, where there is one.")
    code: str


class Failure(BaseModel):
    error: Problem
