"""Core state, tasks, session state and the world."""

from datetime import UTC, date, datetime, timedelta

import pytest

from corecall import InputError, NotFoundError
from corecall.handles.owner import stream_of
from corecall.memory.changes import statements
from corecall.memory.records.base import Item
from tests.fakes import replied, said


def test_a_preference_replaces_the_one_with_its_key_and_the_old_value_stays_in_the_log(user):
    id = user.prefer("language", "Python")
    assert user.prefer("language", "TypeScript") == id
    assert [(p.key, p.text) for p in user.state().preferences] == [("language", "TypeScript")]
    assert [item.text for item in user.revisions(id)] == ["Python", "TypeScript"]
    user.remove("language")
    assert user.state().preferences == []
    assert "TypeScript" not in user.context("Which language?").text


def test_corrections_can_be_changed_and_removed(user):
    id = user.correct("Use tabs.")
    assert user.correct("Use tabs.") == id
    user.edit(id, "Use spaces.")
    assert [(c.text, c.origin) for c in user.state().corrections] == [("Use spaces.", "pinned")]
    user.remove(id)
    with pytest.raises(NotFoundError, match=id):
        user.edit(id, "Use nothing.")


def test_a_scoped_preference_hides_the_unscoped_one(user):
    user.prefer("language", "Python")
    work = user.in_scope("work")
    work.prefer("language", "Go")
    assert [p.text for p in work.state().preferences] == ["Go"]
    assert [p.text for p in user.in_scope("home").state().preferences] == ["Python"]


def test_a_captured_item_gets_the_system_role_only_once_it_is_pinned(user):
    user.add(said("I can't eat gluten."))
    [item] = user.state().preferences
    context = user.context("Dinner?", session="new")
    assert "gluten" in context.text and "gluten" not in context.system
    user.pin(item.id)
    assert "gluten" in user.context("Dinner?", session="new").system


def test_a_rejected_item_is_not_captured_again(memory, user):
    user.add(said("I can't eat gluten."))
    user.remove(user.state().preferences[0].id)
    memory.flush()
    assert user.state().preferences == []


def test_only_active_tasks_are_in_the_prompt(user):
    done, active = user.add_task("Write the parser"), user.add_task("Ship it")
    done.constrain("No regular expressions")
    done.finish()
    active.update(title="Ship the importer")
    assert user.context("Hi").system == "## Active tasks\n- Ship the importer"
    assert {task.status for task in user.tasks()} == {"active", "done"}


def test_a_task_is_shown_with_headings_and_marks(user):
    task = user.add_task("Migrate")
    task.plan("Do it all at once")
    task.plan(["Copy", "Switch"], reason="too risky")
    for title, status in zip("ABCD", ("complete", "failed", "in_progress", "pending"), strict=True):
        task.subtask(title)
        task.subtask(title, status)
    task.result({"rows": 12, "tables": ["users", "orders"]})
    task.error("Timed out")
    assert (
        "<progress>\n## Task: Migrate\nPlan, revision 2 (too risky):\n 1. Copy\n 2. Switch\n"
        "Subtasks, 1 of 4 complete:\n[x] A\n[!] Failed: B\n[>] In progress: C\n[ ] D\n"
        "Latest results:\n- rows: 12; tables: (users, orders)\n"
        "Latest errors:\n- Timed out\n</progress>"
    ) in user.context("Go on").text
    assert [plan.reason for plan in task.state().plans] == [None, "too risky"]


def test_a_constraint_from_step_3_is_verbatim_at_step_700(local_memory):
    user = local_memory.user("ada")
    id = user.add_task("Audit the warehouse").id
    with user.batch(user.version, agent="auditor") as batch:
        task = batch.task(id)
        for step in range(1, 701):
            if step == 3:
                task.constrain("Never write to the\nproduction database.")
            task.subtask(f"Count aisle {step}", "complete")
            task.result("Aisle 12 has a cracked beam" if step == 12 else f"Aisle {step} is fine")
            if step % 50 == 0:
                task.plan([f"Go on from aisle {step}"], reason="halfway")
                task.error(f"Scanner {step} failed")
    context = user.context("Where was the cracked beam?", budget=800)
    assert context.tokens <= 800
    assert "Never write to the\nproduction database." in context.system
    for expected in ("revision 14", "Aisle 700 is fine", "Aisle 12 has a cracked beam"):
        assert expected in context.text
    user.task(id).lift("Never write to the\nproduction database.")
    assert "production" not in user.context("Go on").text


def test_session_state_is_in_its_own_prompts_while_fresh(user):
    session = user.session("s")
    session.set("city", {"name": "Oslo"})
    session.note("Check the ferry first")
    session.cache("weather", "sleet")
    session.set("stale", "old news", ttl=timedelta(microseconds=1))
    text = user.context("Go on", session="s").text
    assert (
        "Working memory:\n- city: name: Oslo\nScratchpad:\n- Check the ferry first\n"
        "Tool results:\n- weather: sleet\n</notes>"
    ) in text
    assert "Oslo" not in user.context("Go on", session="other").text
    assert session.get("city") == {"name": "Oslo"}
    assert {note.expires_at - note.at for note in session.entries()} == {timedelta(hours=1)}
    with pytest.raises(NotFoundError, match="stale"):
        session.get("stale")
    session.end()
    assert session.entries() == []


def test_updating_a_world_key_replaces_its_text_in_search_and_recall(memory, user):
    memory.world.set("refunds", "Refunds take thirty days.", source="handbook")
    memory.world.set("refunds", "Refunds take five days.", source="handbook 2")
    memory.flush()
    assert [hit.text for hit in memory.world.search("refunds")] == ["Refunds take five days."]
    assert memory.world.get("refunds").source == "handbook 2"
    context = user.context("How long do refunds take?")
    assert "five days" in context.text and "thirty" not in context.text
    assert context.system == ""


def test_a_users_words_never_enter_the_world(memory, user):
    user.add([said("The office is in Leeds."), replied("Noted.")])
    memory.flush()
    assert memory.world.version == 0


def test_a_scoped_world_entry_is_seen_only_in_its_scope(memory):
    memory.world.in_scope("acme").set("refunds", "Refunds take five days.")
    for scope, seen in (("acme", True), ("globex", False), (None, False)):
        text = memory.user("ada", scope=scope).context("How long do refunds take?").text
        assert ("five days" in text) == seen


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda user, task: user.task("nope"), "no task 'nope'"),
        (lambda user, task: user.remove("nope"), "no preference"),
        (lambda user, task: user.prefer("k", None), "must be a string"),
        (lambda user, task: user.correct(" "), "is empty"),
        (lambda user, task: task.subtask("x", "nearly"), "Unknown status"),
        (lambda user, task: task.update(title="New", status="nearly"), "Unknown status"),
        (lambda user, task: task.lift("nope"), "no constraint"),
        (lambda user, task: task.result(object()), "not JSON"),
        (lambda user, task: user.session().set("k", {1: 2}), "not JSON"),
        (lambda user, task: user.session().set("k", 1, ttl=60), "timedelta"),
        (lambda user, task: user.session().remove("nope"), "no fresh entry"),
        (lambda user, task: user.as_of(99), "no version 99"),
        (lambda user, task: user.as_of(1).prefer("k", "v"), "cannot write"),
        (lambda user, task: user.forget(task.id, "nope"), "no message"),
    ],
)
def test_bad_input_leaves_the_log_as_it_was(local_memory, call, cause):
    user = local_memory.user("ada")
    task = user.add_task("Ship")
    before = user.log()
    with pytest.raises(InputError, match=cause):
        call(user, task)
    assert user.log() == before


def test_a_result_keeps_its_json(user):
    task, results = user.add_task("Count"), [{"rows": [1, 2]}, [], "", None]
    for result in results:
        task.result(result)
    assert [result.data for result in task.state().results] == results
    assert "rows: (1, 2)" in user.context("Go on").text


def test_a_scope_gets_the_unscoped_session_state_that_it_lists(user):
    user.session("s").set("host", "db2")
    work = user.in_scope("work").session("s")
    assert work.get("host") == "db2"
    work.set("host", "db3")
    assert (work.get("host"), user.session("s").get("host")) == ("db3", "db2")


def test_a_failed_subtask_is_not_buried_by_later_ones(local_memory):
    user = local_memory.user("ada")
    with user.batch(0, agent="a") as batch:
        task = batch.add_task("Migrate")
        for step in range(100):
            task.subtask(f"Step {step}", "failed" if step == 5 else "complete")
    assert "[!] Failed: Step 5" in user.context(budget=400).text


def captured(user, text, **fields):
    with stream_of(user).write() as draft:
        made = {"type": "fact", "origin": "captured", "extractor": "test"} | fields
        return draft.put(Item(at=draft.now(), text=text, **made))


def test_a_possible_statement_is_confirmed_or_rejected(user):
    kept, dropped = (captured(user, text, sure=False) for text in ("I row.", "I ski."))
    assert [item.id for item in user.possible()] == [kept.id, dropped.id]
    assert user.state().facts == []
    user.confirm(kept.id)
    user.remove(dropped.id)
    assert [(item.text, item.origin) for item in user.state().facts] == [("I row.", "captured")]
    assert user.possible() == []


def test_only_what_was_captured_can_be_unpinned(user):
    item = captured(user, "I live in Leeds.", sources=("message",))
    user.edit(item.id, "Lives in York.")
    assert "Facts about the user\n- Lives in York." in user.context("Hi").system
    user.unpin(item.id)
    context = user.context("Hi")
    assert context.system == ""
    assert "Noted in" in context.text  # They are not the user's own words.
    with pytest.raises(InputError, match="never captured"):
        user.unpin(user.prefer("tone", "dry"))


def test_a_thread_is_the_same_from_any_of_its_statements(user):
    items = [captured(user, f"I live in {town}.") for town in ("Leeds", "York", "Hull")]
    captured(user, "I row.")
    with stream_of(user).write() as draft:
        statements.supersede(draft, items[0], by=items[1])
        statements.link(draft, items[1], later=items[2])
    for item in items:
        assert [each.id for each in user.thread(item.id)] == [each.id for each in items]


@pytest.mark.parametrize(
    ("given", "due"),
    [
        ("2026-07-30", date(2026, 7, 30)),
        (date(2026, 7, 30), date(2026, 7, 30)),
        ("2026-07-30T00:00", datetime(2026, 7, 30, tzinfo=UTC)),
    ],
)
def test_a_task_is_due_on_a_day_or_at_a_time(local_memory, given, due):
    task = local_memory.user("ada").add_task("Renew it", due=given)
    assert task.state().due == due
    with pytest.raises(InputError, match="ISO 8601"):
        task.update(due="soon")
