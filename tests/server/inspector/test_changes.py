"""A change made in the page does what was meant, and no more."""

import numpy as np
import pytest
from playwright.sync_api import expect

from corecall.handles.owner import stream_of
from tests.fakes import replied, said
from tests.server.inspector.steps import (
    confirm,
    go,
    item,
    loading,
    message,
    press,
    stated,
    withhold,
)


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


@pytest.mark.parametrize(
    ("location", "vectors"),
    [("sqlite", "exact"), ("postgres", "exact"), ("sqlite", "chroma")],
    indirect=["location"],
)
def test_forget_leaves_no_repeat_and_no_earlier_value(
    visit, open_memory, location, vectors, tmp_path
):
    memory = open_memory(location, vectors=vectors)
    ada = memory.user("ada")
    task = stated(ada, "Call the dentist", type="task")
    stated(ada, "Ring the dentist", type="task", repeats=task)
    stated(ada, "I live in Bristol.", replaces=stated(ada, "I live in Leeds."))
    ada.add(said("The safe opens with zanzibar."), capture=False)
    memory.flush()
    page = visit("user=ada", memory=memory)
    for shown, hidden in (("Call the dentist", "Ring the dentist"), ("Bristol", "Leeds")):
        press(item(page, shown), "Forget")
        expect(page.locator(".losses")).to_contain_text(hidden)
        confirm(page, "Forget")
        expect(item(page, shown)).to_have_count(0)
    assert {event.payload.kind for event in ada.log() if event.payload} == {"message", "tombstone"}

    [(_, stored)] = stream_of(ada).view().vectors(after=ada.history()[-1].version - 1, limit=1)
    vector = np.frombuffer(stored, np.int8).astype(np.float32).tobytes()

    def in_chroma():
        files = (tmp_path / "memory.db.chroma").rglob("*")
        return any(vector in file.read_bytes() for file in files if file.is_file())

    assert in_chroma() == (vectors == "chroma")
    go(page, "History")
    page.get_by_label("Search").fill("zanzibar")
    press(page.locator(".message", has=page.locator("mark")), "Forget")
    confirm(page, "Forget")
    expect(page.locator("#toast")).to_have_text("Forgotten.")
    expect(message(page, "zanzibar")).to_have_count(0)
    assert "zanzibar" not in str([ada.log(), ada.search("zanzibar", by="vectors")])
    assert memory.verify() == [] and not in_chroma()


def test_a_statement_can_take_the_messages_that_it_came_from(visit, ada):
    home = stated(ada, "I live in Leeds.", metadata={"title": "Housing"})
    stated(ada, "Leeds is my home.", repeats=home)
    stated(ada, "I live in Bristol.", replaces=ada.state().facts[0])
    ada.add(said("Hello"), capture=False)
    page = visit("user=ada")
    press(item(page, "Bristol"), "Forget")
    expect(page.locator(".losses li")).to_have_count(2)
    page.get_by_label("Also forget the 3 messages").check()
    expect(page.locator(".losses")).to_contain_text("Housing")
    confirm(page, "Forget")
    assert [each.text for each in ada.history()] == ["Hello"]
    assert not any(word in str(ada.log()) for word in ("Leeds", "Bristol", "Housing"))


def test_forget_names_all_that_goes_with_a_message_or_a_conversation(visit, ada):
    fact = stated(ada, "I use vim.", metadata={"title": "Editors"})
    ada.edit(fact.id, "Uses Neovim")
    task = stated(ada, "Move the archive", type="task")
    ada.task(task.id).result("1,840 files moved")
    page = visit("user=ada&view=history&session=default")
    losses = page.locator(".losses li")
    press(message(page, "I use vim."), "Forget")
    expect(losses).to_contain_text(["Uses Neovim", "Editors", "I use vim."])
    expect(losses.first).to_contain_text("pinned fact")
    confirm(page, "Cancel")
    press(message(page, "Move the archive"), "Forget")
    expect(page.get_by_role("dialog")).to_contain_text("also erases 1 task and 1 result")
    confirm(page, "Cancel")
    assert len(ada.history()) == 2
    press(page, "Forget conversation")
    expect(losses).to_have_count(7)
    confirm(page, "Forget conversation")
    assert ada.history() == ada.tasks() == ada.state().facts == []


def test_what_is_no_longer_in_use_can_be_forgotten(visit, ada):
    ada.remove(ada.correct("No emoji."))
    ada.add_task("Order boxes").finish()
    for day in ("Monday", "Tuesday"):
        ada.sync([said("Hello"), replied("Hello."), said(f"Is {day} free?")])
    ada.in_scope("work").prefer("tone", "dry")
    page = visit("user=ada")

    def forget(within):
        press(within, "Forget")
        confirm(page, "Forget")

    page.get_by_role("heading", name="Removed").click()
    forget(item(page, "No emoji."))
    go(page, "Tasks")
    forget(page.locator(".task"))
    go(page, "History")
    page.get_by_role("link", name="1 message taken out").click()
    expect(message(page, "Monday")).to_contain_text("retracted")
    forget(message(page, "Monday"))
    go(page, "Versions")
    forget(page.locator(".log li", has_text="tone: dry"))
    log = str(ada.log())
    assert "Tuesday" in log and not any(w in log for w in ("emoji", "boxes", "Monday", "dry"))


def test_a_double_click_changes_one_thing(visit, ada):
    for number in range(3):
        stated(ada, f"Fact {number}")
        stated(ada, f"Guess {number}", sure=False)
        ada.add_task(f"Task {number}")
    page = visit("user=ada")
    page.get_by_role("heading", name="Possible").click()

    def double_click(label, changed):
        """The second half comes after the page has been drawn again."""
        page.get_by_role("button", name=label, exact=True).first.hover()
        page.mouse.down(), page.mouse.up()
        expect(changed).to_have_count(1)
        page.mouse.down(click_count=2), page.mouse.up(click_count=2)

    version = ada.version
    double_click("Dismiss", page.get_by_label("Removed"))
    double_click("Pin", page.get_by_role("button", name="Unpin"))
    go(page, "Tasks")
    double_click("Mark done", page.get_by_role("button", name="Reopen"))
    go(page, "Versions")
    assert [e.kind for e in ada.log(after=version)] == [
        "item.rejected",
        "item.pinned",
        "task.finished",
    ]


def test_nothing_is_written_from_the_past(visit, ada):
    ada.prefer("tone", "dry")
    ada.prefer("tone", "warm")
    page = visit("user=ada&version=1")
    page.get_by_role("link", name="Back to the latest").click()
    press(item(page, "warm"), "Edit")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.go_forward()
    expect(item(page, "warm")).to_be_visible()
    with loading(page, "user=ada&version=1", "**/overview?*"):  # The old buttons are still there.
        press(item(page, "warm"), "Remove")
        expect(page.locator("#toast")).to_contain_text("read-only")
    assert ada.version == 2


def test_a_task_keeps_its_date_and_its_work(visit, ada):
    task = ada.task(stated(ada, "Move the archive", type="task", at="2026-03-01T10:00Z").id)
    task.finish()
    page = visit("user=ada&view=tasks")
    press(page, "Reopen")
    expect(page.locator(".task .meta")).to_have_text("activecapturedadded Mar 1, 2026")
    assert ada.tasks()[0].at.isoformat() == "2026-03-01T10:00:00+00:00"
    go(page, "Core state")
    expect(item(page, "archive")).to_contain_text("Mar 1, 2026")

    task.subtask("Pack")  # The page has not seen these.
    task.result("Two boxes")
    press(item(page, "archive"), "Remove")
    expect(page.get_by_role("dialog")).to_contain_text("1 subtask and 1 result would go too")
    assert task.state().results
    confirm(page, "Remove")
    assert ada.tasks() == []


def test_an_edit_is_told_of_one_made_elsewhere(visit, ada):
    ada.prefer("tone", "dry")
    task = ada.add_task("Pack", due="2030-01-01")
    page = visit("user=ada")
    expect(item(page, "dry")).to_be_visible()
    ada.edit("tone", "warm")
    press(item(page, "dry"), "Edit")
    page.get_by_label("Text").fill("curt")
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("now says “warm”")
    assert ada.state().preferences[0].text == "warm"
    confirm(page, "Save")
    expect(item(page, "curt")).to_be_visible()

    press(item(page, "Pack"), "Edit")
    page.get_by_label("Due").fill("2030-02-02")
    ada.prefer("tea", "green")  # A change to something else is no conflict.
    confirm(page, "Save")
    assert (ada.state().preferences[0].text, str(task.state().due)) == ("curt", "2030-02-02")


def test_a_change_that_reaches_every_scope_says_so(visit, ada):
    ada.prefer("tone", "dry")
    ada.in_scope("work").prefer("tea", "green")
    page = visit("user=ada&scope=work")
    for label in ("Edit", "Remove", "Forget"):
        press(item(page, "dry"), label)
        expect(page.get_by_role("dialog")).to_contain_text("applies in every scope")
        confirm(page, "Cancel")
    press(item(page, "green"), "Edit")
    expect(page.get_by_role("dialog")).not_to_contain_text("every scope")
    assert ada.version == 2


def test_the_profile_is_in_order_and_what_waits_can_be_decided(visit, ada):
    stated(ada, "I am allergic to nuts.", importance="safety")
    stated(ada, "I live in Leeds.", importance="fact")
    stated(ada, "I like jazz.", type="preference")
    stated(ada, "Never use emoji.", type="correction")
    stated(ada, "I may row.", sure=False)
    for title, due in (("Soon", "2090-01-01"), ("Some day", None), ("Late", "2020-01-01")):
        ada.add_task(title, due=due)
    withhold(ada, "I earn 61,000.", "pay")
    withhold(ada, "My door code is zanzibar.", "door")
    page = visit("user=ada", timezone_id="America/Los_Angeles")

    def listed(section):
        return page.get_by_label(section, exact=True).locator(".statement")

    expect(listed("Rules and preferences")).to_have_text(["Never use emoji.", "I like jazz."])
    expect(listed("Active tasks")).to_have_text(["Late", "Soon", "Some day"])
    expect(item(page, "Late")).to_contain_text("overdue: Jan 1, 2020")
    page.get_by_role("heading", name="Possible").click()
    press(item(page, "row"), "Confirm")
    expect(listed("Facts")).to_contain_text(["nuts", "Leeds", "row"])

    press(page.locator(".exchange", has_text="zanzibar"), "Erase")
    confirm(page, "Erase")
    expect(page.locator(".exchange")).to_have_count(1)
    press(page.locator(".exchange", has_text="61,000"), "Restore")
    expect(page.get_by_label("Withheld")).to_have_count(0)
    assert "zanzibar" not in str(ada.log())
    assert ada.history(session="pay")[0].text == "I earn 61,000."
