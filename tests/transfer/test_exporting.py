import io
import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from corecall import InputError, NotFoundError
from corecall.transfer import export_user, import_file, storing
from tests.counting_run import Ask, counting
from tests.fakes import called, replied, returned, said
from tests.transfer.samples import FIXTURES


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


@pytest.fixture
def copy(local_memory):
    return local_memory.user("copy")


def exported(user, **options):
    text = io.StringIO()
    export_user(user, text, **options)
    return text.getvalue()


def restore(user, text, **options):
    return import_file(user, io.BytesIO(text.encode()), **options)


def texts(user):
    return [message.text for message in user.history()]


def preferences(user):
    return {item.key: item.text for item in user.state().preferences}


TEXT = st.lists(
    st.text(max_size=8)
    | st.sampled_from(["\0", "\udc00", "\u2028", "\x85", "\r\n", "I prefer tea. ", "Use tabs. "]),
    max_size=3,
).map(lambda pieces: "".join(pieces) + ".")
TIME = st.builds(
    lambda minutes, offset: (
        datetime(2025, 1, 1, tzinfo=timezone(timedelta(minutes=offset)))
        + timedelta(minutes=minutes)
    ),
    st.integers(0, 10**5),
    st.sampled_from([0, 330, -480]),
)


def _forget(user, text, at):
    user.forget(*(message.id for message in user.history(limit=1)))


def _task(user, text, at):
    task = user.add_task(text)
    task.plan([text], reason=text)
    task.subtask(text)
    if at.minute % 2:
        task.finish()


STEPS = [
    lambda user, text, at: user.add([said(text), replied(text)], at=at, metadata={"k": [text]}),
    lambda user, text, at: user.add([called("c"), returned("c", text)], session="s", at=at),
    lambda user, text, at: user.add([said(f"I saw {n} {text}") for n in range(70)], at=at),
    lambda user, text, at: user.sync([said("Hi"), replied("Hello"), said(text)], session="sync"),
    lambda user, text, at: user.prefer("tone", text),
    lambda user, text, at: user.remove(user.correct(text)),
    lambda user, text, at: user.in_scope("work").correct(text),
    lambda user, text, at: user.session("s").set("key", {"text": text}),
    lambda user, text, at: counting(user, f"run {user.version}").start(Ask(words=["a"])),
    _task,
    _forget,
]
_names = count()


@pytest.mark.slow
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
@given(steps=st.lists(st.tuples(st.sampled_from(STEPS), TEXT, TIME), min_size=2, max_size=10))
def test_export_then_import_gives_an_equal_state(local_memory, steps, monkeypatch):
    monkeypatch.setattr(storing, "BATCH", 25)
    source, copy = (local_memory.user(f"user {next(_names)}") for _ in range(2))
    source.prefer("language", "Python")
    for step, text, at in steps:
        step(source, text, at)
    local_memory.flush()
    restore(copy, exported(source))
    local_memory.flush()
    assert copy.log() == source.log()
    assert copy.in_scope("work").state() == source.in_scope("work").state()
    assert copy.history() == source.history()
    middle = source.version // 2
    assert copy.as_of(middle).state() == source.as_of(middle).state()
    assert copy.context("What did I see?").text == source.context("What did I see?").text


def test_an_export_moves_to_another_database(location, ada, open_memory, tmp_path):
    import_file(ada, FIXTURES / "chatgpt.json")
    ada.prefer("seat", "window")
    ada.forget(ada.history()[1].id)
    export_user(ada, tmp_path / "ada.jsonl")
    other = open_memory(location.replace("memory.db", "other.db"))
    report = import_file(other, tmp_path / "ada.jsonl")
    assert (report.formats, report.users, report.added) == (["Corecall"], ["ada"], 9)
    assert other.user("ada").history() == ada.history()
    assert other.user("ada").search("ticket", by="keywords")
    assert other.verify() == []
    assert "six hours" not in (tmp_path / "ada.jsonl").read_text(encoding="utf-8")


def test_the_same_or_a_later_export_adds_only_what_is_new(ada, copy):
    ada.add([said("one")])
    first = exported(ada)
    restore(copy, first)
    copy.add([said("local")])
    ada.add([said("two")])
    assert restore(copy, exported(ada)).added == 1
    assert restore(copy, first).added == restore(copy, exported(ada)).added == 0
    assert texts(copy) == ["one", "local", "two"]


def test_a_merge_keeps_the_newer_value_of_each_preference(ada, copy, local_memory):
    copy.prefer("editor", "ed")
    ada.prefer("editor", "vi")
    ada.prefer("editor", "vim")
    ada.prefer("shell", "sh")
    copy.prefer("shell", "fish")
    assert restore(copy, exported(ada)).skipped == {"changed here since": 1}
    assert preferences(copy) == {"editor": "vim", "shell": "fish"}
    assert local_memory.verify() == []


def test_a_merge_brings_back_nothing_that_was_forgotten(ada, copy, local_memory):
    for user in (ada, copy):
        user.add([said("From now on, always answer in Zanzibar Swahili.")], ids=["m"])
        user.add([said(f"I counted {n} sheep.") for n in range(70)], ids=list(map(str, range(70))))
    local_memory.flush()
    copy.forget(copy.history()[0].id)
    report = restore(copy, exported(ada))
    assert (report.added, report.skipped["forgotten here"]) == (0, 2)
    assert "Zanzibar" not in exported(copy)


def test_an_import_never_erases(ada, copy):
    [id] = ada.add([said("keep me")])
    restore(copy, exported(ada))
    ada.forget(id)
    assert restore(copy, exported(ada)).skipped["forgotten in the export, but kept here"] == 1
    assert texts(copy) == ["keep me"]


def test_a_cut_export_is_refused_and_the_whole_one_completes_it(ada, copy):
    ada.add([said("one"), said("two")])
    whole = exported(ada)
    cut = "".join(whole.splitlines(keepends=True)[:-1])
    with pytest.raises(InputError, match="cut short"):
        restore(copy, cut)
    assert restore(copy, cut, skip_broken=True).added == 1
    restore(copy, whole)
    assert copy.log() == ada.log()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"format":1', '"format":2', "newer release"),
        ('"role":"user"', '"role":"boss"', "line 2: .*Unknown role"),
        ("message.added", "hologram.added", "line 2: .*Upgrade"),
        ('"actor":"app"', '"actor":"\\ud800"', "line 2: .*actor"),
        ('"subject":"', '"subject":"0', "line 2: .*altered"),
        ('+00:00","sources', '","sources', "line 2: .*altered"),
    ],
)
def test_an_altered_export_is_refused(old, new, problem, ada, copy):
    ada.add([said("one")])
    with pytest.raises(InputError, match=problem):
        restore(copy, exported(ada).replace(old, new))
    assert copy.version == 0


def test_joined_exports_go_to_their_own_users(ada, copy, open_memory, tmp_path):
    ada.add([said("mine")])
    copy.add([said("yours")])
    other = open_memory(tmp_path / "other.db")
    restore(other, exported(ada) + exported(copy))
    assert [texts(other.user(id)) for id in other.users()] == [["mine"], ["yours"]]


def test_every_line_is_json_without_control_characters(ada):
    ada.add([said("\x1b[2J\x9b\u2028\ud800")])
    _, line = exported(ada).splitlines()
    assert line.isprintable()
    assert json.loads(line)["record"]["body"]["content"] == "\x1b[2J\x9b\u2028\ud800"


def test_markdown_shows_everything_and_keeps_text_inert(ada):
    ada.prefer("tone", "<b>dry</b>")
    ada.add_task("Move house").subtask("Book a van")
    ada.session("s").note("Van is 3.5 t")
    messages = [said("Two\nlines\x1b"), replied("```\n<script>"), called("c"), returned("c", "42")]
    ada.add(messages, session="s", at=datetime(2025, 3, 4, 9, 30, tzinfo=UTC))
    page = exported(ada, format="markdown")
    for expected in (
        "- tone: \\<b>dry\\</b> (pinned",
        "- [ ] Move house",
        "  - Subtask: Book a van (pending)",
        "## Session s\n\n**user**, 2025-03-04 09:30 UTC\n\n> Two\n> lines\\x1b\n",
        "````\n```\n<script>\n````",
        "lookup({})",
        "Van is 3.5 t",
    ):
        assert expected in page


def test_a_failed_export_harms_no_file(ada, local_memory, tmp_path):
    (tmp_path / "old").write_text("old")
    with pytest.raises(NotFoundError):
        export_user(ada, tmp_path / "old")
    ada.add([said("one")])
    with pytest.raises(InputError, match="is a database"):
        export_user(ada, tmp_path / "memory.db")
    with pytest.raises(InputError, match="Cannot write"):
        export_user(ada, tmp_path / "no" / "folder")
    assert ((tmp_path / "old").read_text(), local_memory.verify()) == ("old", [])


@pytest.mark.parametrize("call", [export_user, import_file])
@pytest.mark.parametrize("file", [None, 5, "a\0b", "\ud800", "x" * 5000], ids=range(5))
def test_what_is_no_file_is_refused(ada, call, file):
    ada.add(said("Hello"))
    with pytest.raises(InputError):
        call(ada, file)


def test_an_export_needs_a_user_and_a_text_file(ada):
    ada.add(said("Hello"))
    with pytest.raises(InputError, match="one user"):
        export_user("ada", io.StringIO())
    with pytest.raises(InputError, match="text mode"):
        export_user(ada, io.BytesIO())
