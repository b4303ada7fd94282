import io
import json
from datetime import UTC, datetime

import pytest

from corecall import InputError
from corecall.transfer import import_file, storing
from tests.transfer.samples import FIXTURES, fixture, lines, said

PEOPLE = "user,role,content\nada,user,Ada's plan\nbob,user,Bob's plan\n"


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def texts(user):
    return [message.text for message in user.history()]


@pytest.mark.parametrize(
    ("name", "format", "count"),
    [
        ("chatgpt.json", "ChatGPT", 10),
        ("claude.json", "Claude", 6),
        ("openai.jsonl", "messages", 4),
        ("anthropic.json", "messages", 5),
        ("chat.csv", "CSV", 6),
    ],
)
def test_each_format_is_stored_once(name, format, count, ada):
    report = import_file(ada, FIXTURES / name)
    assert (report.formats, report.added, len(ada.history())) == ([format], count, count)
    again = import_file(ada, FIXTURES / name)
    assert (again.added, again.skipped["already stored"]) == (0, count)


def test_times_and_sessions_are_the_originals(user, memory):
    import_file(user, FIXTURES / "openai.jsonl")
    assert user.history()[0].at.isoformat() == "2025-03-14T09:30:00+01:00"
    assert user.search("Lyon", by="keywords")[0].session == "order"
    assert memory.verify() == []


def test_an_imported_tool_call_keeps_its_result_in_a_prompt(ada):
    import_file(ada, FIXTURES / "chatgpt.json")
    roles = [message["role"] for message in ada.context("And a month?", session="rent").messages]
    assert roles[roles.index("tool") - 1] == "assistant"


def test_preferences_are_captured_but_tasks_are_not(ada, local_memory, save):
    messages = [said("I prefer dark roast coffee."), said("Remind me to renew the passport.")]
    import_file(ada, save(messages))
    local_memory.user("live").add(messages)
    local_memory.flush()
    assert local_memory.user("live").state().tasks
    assert ada.state().preferences and not ada.state().tasks


def test_a_later_export_adds_only_what_is_new(ada, save):
    earlier = json.loads(fixture("chatgpt.json"))[:1]
    earlier[0] |= {"current_node": "a1", "title": "New chat"}
    assert import_file(ada, save(earlier)).added == 2
    assert import_file(ada, FIXTURES / "chatgpt.json").added == 8
    assert len(set(texts(ada))) == 10


def test_a_forgotten_message_does_not_come_back(user):
    import_file(user, FIXTURES / "chat.csv")
    user.forget(user.history()[0].id)
    report = import_file(user, FIXTURES / "chat.csv")
    assert report.skipped == {"forgotten here": 1, "already stored": 5}
    assert not any("F28" in text for text in texts(user))


def test_an_interrupted_import_resumes(ada, save, monkeypatch):
    monkeypatch.setattr(storing, "BATCH", 2)
    expected = [f"{number % 3} " + "x" * 200_000 for number in range(9)]
    path = save(lines(*map(said, expected)))

    def interrupt(stage, done, total):
        if stage == "storing" and done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_file(ada, path, progress=interrupt)
    kept = len(ada.history())
    assert 0 < kept < 9
    assert import_file(ada, path).added == 9 - kept
    assert texts(ada) == expected


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (said(7), "'content' must be"),
        (said("x", session="s" * 2000), "the session has 2,000 characters"),
        (said("x", extra=json.loads("[" * 150 + "]" * 150)), "nested more than 100"),
        (said("x", score=float("nan")), "not JSON"),
        (said("x", time="9999-01-01"), "year 9999"),
        ({"type": "note", "content": "x"}, "not a message"),
    ],
)
def test_a_late_bad_record_stores_nothing_unless_skipped(bad, problem, ada, save, monkeypatch):
    monkeypatch.setattr(storing, "BATCH", 1)
    path = save(lines(said("one"), said("two"), bad))
    with pytest.raises(InputError, match=f"line 3: .*{problem}"):
        import_file(ada, path)
    assert ada.version == 0
    report = import_file(ada, path, skip_broken=True)
    assert (report.added, report.skipped, len(report.problems)) == (2, {"broken": 1}, 1)


def test_a_late_date_settles_the_order_of_earlier_ones(ada, save):
    table = "role,content,time\nuser,a,03/04/2025\n"
    with pytest.raises(InputError, match=r"line 2: .*--date-order"):
        import_file(ada, save(table))
    import_file(ada, save(table + "user,b,04/13/2025\nuser,c,\n"), timezone="Asia/Tokyo")
    times = [message.at.isoformat() for message in ada.history()]
    assert times == ["2025-03-04T00:00:00+09:00", *["2025-04-13T00:00:00+09:00"] * 2]


def test_without_times_messages_take_that_of_the_import(ada, save):
    before = datetime.now(UTC)
    report = import_file(ada, save("role,content\nuser,a\ntool,b\n"), session="notes")
    assert [(m.session, m.role, m.at >= before) for m in ada.history()] == [
        ("notes", "user", True),
        ("notes", "tool", True),
    ]
    assert sum(report.notes.values()) == 2


def test_each_row_goes_to_its_own_user(local_memory, save):
    assert import_file(local_memory, save(PEOPLE)).users == ["ada", "bob"]
    assert texts(local_memory.user("bob")) == ["Bob's plan"]
    with pytest.raises(InputError, match=r"line 4: .*--user"):
        import_file(local_memory, save(PEOPLE + ",user,Whose?\n"))


def test_one_user_never_gets_the_rows_of_several(ada, local_memory, save):
    report = import_file(ada, save(PEOPLE))
    assert (texts(ada), sum(report.skipped.values())) == (["Ada's plan"], 1)
    with pytest.raises(InputError, match="names 2 users"):
        import_file(local_memory.user("eve"), save(PEOPLE))
    assert local_memory.users() == ["ada"]


def test_a_file_of_one_user_can_be_given_another_name(ada, save):
    report = import_file(ada, save("user,role,content\nu-17,user,Hello\n"))
    assert (texts(ada), list(report.notes)[-1]) == (["Hello"], "users renamed, 'u-17' to 'ada'")


def test_a_scoped_handle_imports_into_its_scope(ada):
    import_file(ada.in_scope("work"), FIXTURES / "chat.csv")
    assert (len(ada.history()), len(ada.in_scope("work").history())) == (0, 6)


def test_a_stream_with_any_string_in_a_large_wrapper(ada):
    expected = ["\0\ud800<|endoftext|>", "x" * 2_500_000, "last"]
    wrapper = {"messages": [said(text) for text in expected], "session": "named last"}
    import_file(ada, io.BytesIO(json.dumps(wrapper).encode()))
    assert [m.text for m in ada.history(session="named last")] == expected


@pytest.mark.parametrize(
    "options",
    [{"date_order": "dym"}, {"columns": {"mood": "x"}}, {"roles": {"a": "boss"}}, {"session": ""}],
)
def test_a_bad_option_is_refused(options, ada):
    with pytest.raises(InputError):
        import_file(ada, FIXTURES / "chat.csv", **options)
