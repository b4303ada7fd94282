"""One record of a data file as a `History`: LoCoMo's, LongMemEval's, or Corecall's own."""

import re
import reprlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from corecall.bench.histories import History, Question, Session, day_after, plain, text_of
from corecall.errors import InputError
from corecall.memory.records import content, values

# Read here, because `strptime` takes the names of months from the locale.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LOCOMO_TIME = re.compile(rf"(\d+):(\d+) ([ap])m on (\d+) ({'|'.join(_MONTHS)})\w*,? (\d+)")
_LOCOMO_ID = re.compile(r"D:?0*(\d+):0*(\d+)")
_LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def history(record: object, number: int) -> History:
    """Raises `InputError` or pydantic's `ValidationError`, either of which names the field."""
    if isinstance(record, dict):
        if record.keys() & {"sessions", "questions"}:
            return _Own.model_validate(record).history(number)
        if record.keys() & {"conversation", "qa"}:
            return _Locomo.model_validate(record).history(number)
        if record.keys() & {"haystack_sessions", "haystack_dates"}:
            return _LongMemEval.model_validate(record).history(number)
    raise InputError(
        'this is not a history. Give an object with "sessions" and "questions", or a record of '
        "LoCoMo or LongMemEval. For chats with no questions, import them and use --db."
    )


def _locomo_time(text: object) -> datetime:
    if not (found := _LOCOMO_TIME.fullmatch(str(text).strip().lower())):
        raise ValueError(f"{reprlib.repr(text)} is not a time like '9:05 am on 2 March, 2024'")
    hour, minute, half, day, month, year = found.groups()
    clock = (int(hour) % 12 + 12 * (half == "p"), int(minute))
    return values.moment(
        datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=UTC)
    )


def _longmemeval_time(text: object) -> datetime:
    written = re.sub(r" \(\w+\)", "", str(text).strip())
    return values.moment(datetime.strptime(written, "%Y/%m/%d %H:%M").replace(tzinfo=UTC))


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: object) -> str:
    """An id or an answer may be written as a number."""
    return values.text(str(value) if type(value) in (int, float) else value, "value")


def _name(value: object) -> str:
    return values.name(_text(value), "name").strip()


_Text = Annotated[str, BeforeValidator(_text)]
_Name = Annotated[str, BeforeValidator(_name)]
_Texts = Annotated[list[_Text], BeforeValidator(_listed)]
_Time = Annotated[datetime, BeforeValidator(values.moment)]
_LongMemEvalTime = Annotated[datetime, BeforeValidator(_longmemeval_time)]


class _OwnSession(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: _Name | None = None
    at: _Time
    messages: list[Any]


class _OwnQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt field would silently change a score.

    question: _Text
    evidence: _Texts = []
    quotes: _Texts = []
    kind: _Name | None = None
    answer: _Text | None = None
    at: _Time | None = None
    session: _Name | None = None


class _Own(BaseModel):
    id: _Name | None = None
    sessions: list[_OwnSession] = Field(min_length=1)
    questions: list[_OwnQuestion]

    def history(self, number: int) -> History:
        sessions: dict[str, Session] = {}
        texts: dict[str, str] = {}
        for n, given in enumerate(self.sessions):
            name = given.id or f"session-{n + 1}"
            if name in sessions:
                raise InputError(f"sessions[{n}].id: two sessions have the id {name!r}.")
            sessions[name] = _session(name, given.at, given.messages, f"sessions[{n}].messages")
            for message in sessions[name].messages:
                # A Responses item's id is the provider's, but it serves as a label all the same.
                if (label := message.pop("id", None)) is None:
                    continue
                if (label := str(label).strip()) in texts:
                    raise InputError(f"sessions[{n}]: two messages have the id {label!r}.")
                texts[label] = text_of(message)

        ordered = list(sessions.values())
        said = " ".join(plain(text_of(m)) for session in ordered for m in session.messages)
        questions = []
        for n, asked in enumerate(self.questions):
            if asked.session is not None and asked.session not in sessions:
                raise InputError(f"questions[{n}].session: there is no session {asked.session!r}.")
            evidence = _own_evidence(asked, texts, said, f"questions[{n}]")
            kind, at = asked.kind or "other", asked.at or day_after(ordered)
            questions.append(
                Question(asked.question, kind, at, evidence, asked.answer, asked.session)
            )
        return History(self.id or str(number), ordered, questions)


def _own_evidence(asked: _OwnQuestion, texts: dict[str, str], said: str, place: str) -> list[str]:
    for label in map(str.strip, asked.evidence):
        if label not in texts:
            raise InputError(f"{place}.evidence: no message has the id {reprlib.repr(label)}.")
    for quote in asked.quotes:
        if plain(quote) not in said:
            raise InputError(f"{place}.quotes: no message says {reprlib.repr(quote)}.")
    if evidence := _evidence([*(texts[label.strip()] for label in asked.evidence), *asked.quotes]):
        return evidence
    raise InputError(f'{place}: it needs "evidence" or "quotes" with a letter or digit in them.')


class _LocomoTurn(BaseModel):
    speaker: _Name
    dia_id: _Name
    text: str
    blip_caption: str | None = None

    @property
    def said(self) -> str:
        return f"{self.text} [photo: {self.blip_caption}]" if self.blip_caption else self.text


class _LocomoQuestion(BaseModel):
    question: _Text
    category: int = Field(ge=1, le=5)
    evidence: Annotated[list[str], BeforeValidator(_listed)]
    answer: Any = None


_LOCOMO_TURNS = TypeAdapter(dict[str, dict[str, list[_LocomoTurn]]])
_LOCOMO_TIMES = TypeAdapter(
    dict[str, dict[str, Annotated[datetime, BeforeValidator(_locomo_time)]]]
)


class _Locomo(BaseModel):
    sample_id: _Name | None = None
    conversation: dict[str, Any]
    qa: list[_LocomoQuestion]

    def history(self, number: int) -> History:
        """The first speaker plays the user. Category 5 has no answer in the text."""
        chat, field = self.conversation, "conversation"
        names = [key for key in chat if re.fullmatch(r"session_\d{1,9}", key)]
        if not names or not chat.keys() >= {"speaker_a", "speaker_b"}:
            raise InputError(f'{field}: it needs "speaker_a", "speaker_b" and "session_1".')
        roles = {
            str(chat["speaker_b"]).strip(): "assistant",
            str(chat["speaker_a"]).strip(): "user",
        }
        names.sort(key=lambda name: int(name.removeprefix("session_")))
        turns = _LOCOMO_TURNS.validate_python({field: {name: chat[name] for name in names}})[field]
        written = {f"{name}_date_time": chat.get(f"{name}_date_time") for name in names}
        times = _LOCOMO_TIMES.validate_python({field: written})[field]

        def message(turn: _LocomoTurn) -> dict[str, str]:
            if turn.speaker not in roles:
                raise InputError(f"turn {turn.dia_id}: {turn.speaker!r} is neither speaker.")
            return {"role": roles[turn.speaker], "name": turn.speaker, "content": turn.said}

        sessions = [
            _session(name, at, list(map(message, turns[name])), f"{field}.{name}")
            for name, at in zip(names, times.values(), strict=True)
        ]
        texts = {turn.dia_id: turn.said for name in names for turn in turns[name]}
        questions = []
        for qa in self.qa:
            # One string may hold several ids, one that no turn has, or a slip such as D:3:07.
            labels = [f"D{s}:{t}" for s, t in _LOCOMO_ID.findall(" ".join(qa.evidence))]
            kind = _LOCOMO_KINDS.get(qa.category)
            evidence = _evidence(texts[label] for label in labels if kind and label in texts)
            asked = (qa.question, kind or "adversarial", day_after(sessions))
            questions.append(Question(*asked, evidence, _answer(qa.answer)))
        return History(self.sample_id or str(number), sessions, questions)


class _LongMemEvalTurn(BaseModel):
    role: str
    content: Any
    has_answer: bool | None = None


class _LongMemEval(BaseModel):
    question_id: _Name | None = None
    question_type: _Name
    question: _Text
    question_date: _LongMemEvalTime
    answer: Any = None
    haystack_dates: list[_LongMemEvalTime]
    haystack_sessions: list[list[_LongMemEvalTurn]] = Field(min_length=1)

    def history(self, number: int) -> History:
        """Sessions are numbered afresh, because the published ids show which hold the answer."""
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise InputError(
                f"haystack_dates: there are {len(self.haystack_dates)} dates for "
                f"{len(self.haystack_sessions)} sessions."
            )
        sessions, marked = [], []
        for n, turns in enumerate(self.haystack_sessions):
            messages = [{"role": turn.role, "content": turn.content} for turn in turns]
            place = f"haystack_sessions[{n}]"
            sessions.append(_session(f"s{n}", self.haystack_dates[n], messages, place))
            marked += [m for m, turn in zip(messages, turns, strict=True) if turn.has_answer]
        name = self.question_id or str(number)
        # The authors' mark for a question that the history cannot answer.
        evidence = [] if name.endswith("_abs") else _evidence(map(text_of, marked))
        asked = (self.question, self.question_type, self.question_date)
        return History(name, sessions, [Question(*asked, evidence, _answer(self.answer))])


def _session(name: str, at: datetime, messages: Sequence[Any], place: str) -> Session:
    """Checked as `add` checks them, so that no run stops halfway at a bad message."""
    checked = []
    for n, message in enumerate(messages):
        try:
            content.read(body := values.json_copy(message, "message"))
        except InputError as error:
            raise InputError(f"{place}[{n}]: {error}") from None
        checked.append(body)
    return Session(name, at, checked)


def _evidence(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(plain, texts))))


def _answer(value: object) -> str | None:
    return None if value is None else str(value)
