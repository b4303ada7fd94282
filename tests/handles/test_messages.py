from datetime import UTC, date, datetime, timedelta

import pytest
from pydantic import BaseModel

from corecall import InputError
from tests.fakes import called, replied, returned, said

PROVIDERS = [
    (
        said([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "u"}}]),
        "user",
        "Look",
    ),
    ({"role": "developer", "content": "Be brief"}, "system", "Be brief"),
    ({"role": "assistant", "content": None, "refusal": "No"}, "assistant", "No"),
    (called("1"), "assistant", ""),
    (returned("1", "42"), "tool", "42"),
    ({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "x"}, "assistant", ""),
    ({"type": "function_call", "call_id": "2", "name": "f", "arguments": "{}"}, "assistant", ""),
    ({"type": "function_call_output", "call_id": "2", "output": "43"}, "tool", "43"),
    (
        replied([{"type": "output_text", "text": "Hi"}]) | {"phase": "final_answer"},
        "assistant",
        "Hi",
    ),
    (replied([{"type": "thinking", "thinking": "Hm", "signature": "s"}]), "assistant", ""),
    (said([{"type": "tool_result", "tool_use_id": "3", "content": "44"}]), "tool", "44"),
]
AWKWARD = ["nul\0byte", "lone \ud800 half", "<|endoftext|>", '"a" AND NOT (b* OR', "%_?'--", " "]


def test_every_providers_messages_are_stored_unaltered(user):
    ids = user.add([body for body, _, _ in PROVIDERS])
    assert [(m.body, m.role, m.text) for m in user.history()] == PROVIDERS
    assert [message.id for message in user.history()] == ids


def test_a_client_librarys_object_is_stored_as_it_was_sent(user):
    class Reply(BaseModel):
        role: str
        content: str
        audio: str | None = None

    user.add(Reply(role="assistant", content="Hi"))
    assert user.history()[0].body == replied("Hi")


def test_a_retry_with_ids_stores_nothing_twice(user):
    first = user.add([said("a"), replied("b")], ids=["1", "2"], metadata={"app": "web"})
    assert user.add([said("a"), replied("b"), said("c")], ids=["1", "2", "3"])[:2] == first
    assert [(m.ref, m.metadata) for m in user.history()] == [
        ("1", {"app": "web"}),
        ("2", {"app": "web"}),
        ("3", None),
    ]
    with pytest.raises(InputError, match="'1' belongs to another message"):
        user.add(said("different"), ids=["1"])


def test_the_same_words_twice_are_two_messages(user):
    assert user.add(said("yes")) != user.add(said("yes"))
    assert len(user.history()) == 2


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "wizard", "content": "x"}, "Unknown role 'wizard'"),
        ({"content": "x"}, "needs a 'role'"),
        ({"role": "user"}, "needs 'content'"),
        (said(5), "'content' must be"),
        (said([{"text": "x"}]), "'type' must be"),
        ({"role": "tool", "content": "x"}, "'tool_call_id' must be"),
        (said("x") | {"extra": {1, 2}}, "not JSON"),
        (said("x") | {"extra": float("nan")}, "not JSON"),
        (said("x" * (8 * 2**20 + 1)), "over the limit of 8 MiB"),
        ("text", "must be a dict"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_message_stores_none(local_memory, message, cause):
    with pytest.raises(InputError, match=f"Message 2: .*{cause}"):
        local_memory.user("ada").add([said("fine"), message])
    assert local_memory.users() == []


def test_any_string_is_safe(memory):
    for text in AWKWARD:
        user = memory.user(f"id {text}", scope=f"scope {text}")
        user.add(said(text), session=f"session {text}", ids=[f"ref {text}"])
        user.prefer(f"key {text}", f"value {text}")
        memory.flush()
        assert [(m.text, m.session) for m in user.history()] == [(text, f"session {text}")]
        assert user.state().preferences[0].text == f"value {text}"
        assert len(user.search(text)) <= 1
        assert user.context(text, system=text).text.encode()
    assert memory.users() == [f"id {text}" for text in AWKWARD]
    assert memory.verify() == []


def test_a_two_megabyte_message_is_found_by_its_last_words(local_memory):
    user = local_memory.user("ada")
    user.add(replied("Filler words go here. " * 100_000 + "The gate code is ERR_4021."))
    assert "ERR_4021" in user.search("ERR_4021")[0].passage
    assert "ERR_4021" in user.context("What is the gate code?", budget=300, session="new").text


def test_times_without_a_zone_are_utc_and_history_is_in_the_order_said(user):
    user.add(said("third"), at="2026-03-02T01:00+00:30")
    user.add(said("first"), at=date(2026, 3, 1))
    user.add(said("second"), at=datetime.fromisoformat("2026-03-01T12:00"))
    assert [m.text for m in user.history()] == ["first", "second", "third"]
    assert user.history()[1].at == datetime(2026, 3, 1, 12, tzinfo=UTC)
    with pytest.raises(InputError, match="ISO 8601"):
        user.add(said("x"), at="03/04/2025")


def test_history_and_search_share_their_filters(memory, user):
    for day, session in enumerate("aab", 1):
        pair = [said(f"tea {day}"), replied(f"more tea {day}")]
        user.add(pair, session=session, at=date(2026, 1, day))
    memory.flush()
    for filters, expected in [
        ({"session": "b"}, ["tea 3", "more tea 3"]),
        ({"role": "user", "since": "2026-01-02", "until": "2026-01-03"}, ["tea 2"]),
    ]:
        assert [m.text for m in user.history(**filters)] == expected
        assert {hit.text for hit in user.search("tea", **filters)} == set(expected)
    assert [m.text for m in user.history(newest_first=True, offset=1, limit=1)] == ["tea 3"]
    assert user.search("tea", offset=2, limit=2) == user.search("tea", limit=4)[2:]
    assert [(s.name, s.messages) for s in user.sessions()] == [("a", 4), ("b", 2)]


def test_users_are_isolated(memory):
    ada = memory.user("ada")
    [id] = ada.add([said("green tea")])
    memory.flush()
    before = ada.search("tea")
    for other in ("Ada", "ada ", "ad", "ad%", "world"):
        assert memory.user(other).history() == memory.user(other).search("tea") == []
        memory.user(other).add([said("tea tea tea")] * 3)
        with pytest.raises(InputError):
            memory.user(other).forget(id)
    memory.user("ad").erase()
    memory.flush()
    assert ada.search("tea") == before


def test_a_scope_sees_itself_and_the_unscoped(memory):
    plain, work, home = (memory.user("ada", scope=scope) for scope in (None, "work", "home"))
    for user, word in ((plain, "anywhere"), (work, "office"), (home, "garden")):
        user.add(said(f"tea {word}"))
    assert [m.text for m in plain.history()] == ["tea anywhere"]
    assert {hit.text for hit in work.search("tea")} == {"tea anywhere", "tea office"}
    assert "garden" not in work.context("tea garden?").text.removesuffix("tea garden?")
    with pytest.raises(InputError, match="belongs to no scope"):
        work.add(said("x"), session="default")


@pytest.mark.parametrize("id", ["", "  ", None, 7, "x" * 1001])
def test_a_bad_user_id(local_memory, id):
    with pytest.raises(InputError, match="user id"):
        local_memory.user(id)


def test_an_offset_with_seconds_is_read_back_as_the_same_instant(user):
    at = datetime.fromisoformat("1850-01-01T12:00+00:53:28")
    user.add(said("From an old letter"), at=at)
    [message] = user.history()
    assert (message.at, message.at.utcoffset()) == (at, timedelta(minutes=53))


@pytest.mark.parametrize("fate", ["retracted", "forgotten", "in another scope"])
def test_an_id_that_is_out_of_sight_does_not_swallow_new_words(user, fate):
    ids = user.add([said("q"), replied("a")], session="s", ids=["1", "2"])
    if fate == "retracted":
        user.sync([said("q"), replied("b")], session="s")
    elif fate == "forgotten":
        user.forget(ids[1])
    else:
        user = user.in_scope("work")
    with pytest.raises(InputError, match="belongs to"):
        user.add(replied("new words"), session="s", ids=["2"])


@pytest.mark.parametrize("kind", ["human", "user", "tool_use"])
def test_a_part_or_a_frameworks_dict_is_not_stored_as_an_empty_reply(local_memory, kind):
    with pytest.raises(InputError, match="needs a 'role'"):
        local_memory.user("ada").add({"type": kind, "content": "Hello"})


def test_a_resent_history_follows_a_message_dated_in_the_future(user):
    user.add(said("q"), at="2100-01-01")
    for _ in range(2):
        user.sync([said("q"), replied("a"), said("more")])
    assert [message.text for message in user.history()] == ["q", "a", "more"]


def test_an_id_that_json_would_change_is_refused(local_memory):
    with pytest.raises(InputError, match="UTF-16"):
        local_memory.user(chr(0xD83D) + chr(0xDE00))
