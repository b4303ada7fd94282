"""The names that files give to fields and roles, in any letter case and spacing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import product

from corecall.errors import InputError
from corecall.transfer.readers.reading import BrokenError, ReadOptions, quoted

# Where a file has several names for one field, the earliest here wins.
FIELDS = {
    "role": "role authorrole messagerole sender speaker author from",
    "content": "content messagecontent text messagetext message body utterance value",
    "time": "timestamp datetime createdat createtime created sentat at ts time date "
    "timestamputc timeutc createdatutc timestampms createdon messagetime messagedate "
    "datetimeutc dateutc dateandtime createddate datecreated datesent sentdate timesent unixtime",
    "session": "session sessionid conversationid conversation threadid thread chatid chat "
    "chatname conversationtitle",
    "user": "userid user username",
}


def _either(speakers: str, nouns: str) -> str:
    """Each speaker joined to each noun, singular and plural."""
    pairs = product(speakers.split(), nouns.split())
    return " ".join(f"{speaker}{noun} {speaker}{noun}s" for speaker, noun in pairs)


# A record that holds a whole exchange has these in place of a role and content.
EXCHANGE = {
    "question": _either("user human customer", "input message prompt query question text")
    + " prompt question query instruction input request human message text user prompts questions",
    "answer": _either(
        "ai assistant bot chatbot agent model llm gpt chatgpt generated",
        "output response message reply answer text",
    )
    + " response answer completion output reply assistant bot chatbot ai chatgpt responses answers",
}
_ROLES = {
    "user": "user human customer you me",
    "assistant": "assistant ai bot chatbot agent model gpt chatgpt claude copilot gemini bard bing",
    "system": "system",
    "developer": "developer",
    "tool": "tool observation functionresponse",
    "function": "function",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_PUNCTUATION = re.compile(r"[\W_]+")


def folded(name: str) -> str:
    """Reduce `Created At`, `created_at` and `createdAt` to one spelling."""
    return _folded(name[:100])


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold())


def check_names(options: ReadOptions) -> None:
    """Refuse a `columns` or `roles` option that names no field or role."""
    for field in options.columns:
        if field not in FIELDS | EXCHANGE:
            raise InputError(f"--column sets one of {', '.join(FIELDS | EXCHANGE)}, not {field!r}.")
    for role in options.roles.values():
        if role not in _ROLES:
            raise InputError(f"--role maps a name to one of {', '.join(_ROLES)}, not {role!r}.")


def find_fields(names: Iterable[str], chosen: Mapping[str, str]) -> Mapping[str, str]:
    """Map each field that is present to the name that it goes by. `chosen` overrides.

    "question" and "answer" are found together or not at all, and then "role" and "content" are not.
    """
    return _find_fields(tuple(names), tuple(chosen.items()))


@lru_cache(maxsize=32)
def _find_fields(names: tuple[str, ...], chosen: tuple[tuple[str, str], ...]) -> dict[str, str]:
    found = _match(names, dict(chosen), FIELDS)
    if {"role", "content"} <= found.keys() and not EXCHANGE.keys() & dict(chosen):
        return found
    envelope = {field: FIELDS[field] for field in ("time", "session", "user")}
    exchange = _match(names, dict(chosen), EXCHANGE | envelope)
    return exchange if EXCHANGE.keys() <= exchange.keys() else found


def _match(
    names: Iterable[str], chosen: Mapping[str, str], fields: Mapping[str, str]
) -> dict[str, str]:
    free = {folded(name): name for name in reversed(list(names))}
    found = {}
    for field in sorted(fields, key=lambda field: field not in chosen):
        usual = fields[field].split()
        wanted = [folded(chosen[field])] if field in chosen else usual
        if known := next((name for name in wanted if name and name in free), None):
            found[field] = free.pop(known)
    return found


def is_role(word: object) -> bool:
    return isinstance(word, str) and folded(word) in _ROLE_OF


def find_role(value: object, chosen: Mapping[str, str]) -> str:
    """The provider's role for a file's word. `chosen` adds to the usual words."""
    if not isinstance(value, str) or not value.strip():
        raise BrokenError("the message has no role")
    word = folded(value)
    role = next((role for name, role in chosen.items() if folded(name) == word), _ROLE_OF.get(word))
    if role is None:
        user, assistant = (quoted(f"{value.strip()}={role}") for role in ("user", "assistant"))
        remedy = f"Say who it is, with --role {user} or --role {assistant}"
        raise BrokenError(f"{quoted(value)} is not a known role", remedy)
    return role
