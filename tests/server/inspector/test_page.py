"""The page, used as a person would use it."""

import json
import re

from playwright.sync_api import expect

from corecall.server.access import Access
from tests.fakes import called, replied, returned, said
from tests.server.inspector.steps import go, item, loading, press

MARKUP = '<img src=x onerror="document.title=1"></pre><script>document.title=1</script>&amp;'
TOKEN = "ada-0123456789abcdef"


def test_an_item_shows_its_past_and_its_source(visit, ada):
    page = visit()
    page.get_by_role("link", name="ada").click()
    language = item(page, "TypeScript")
    language.locator("summary").click()
    expect(language.locator(".thread li > .words")).to_have_text(["TypeScript", "Python"])

    captured = item(page, "short answers")
    captured.locator("summary").click()
    expect(captured.locator("blockquote")).to_contain_text("Thanks for the draft.")
    captured.get_by_role("link", name="user in style").click()
    expect(page.locator(".target")).to_contain_text("Thanks for the draft.")
    expect(page.locator(".message").last).to_contain_text("Noted.")


def test_items_are_pinned_edited_added_removed_and_forgotten(visit, ada):
    page = visit("user=ada")
    press(item(page, "short answers"), "Pin")
    expect(item(page, "short answers").locator(".badge")).to_have_text("pinned")
    press(item(page, "short answers"), "Unpin")
    expect(item(page, "short answers").locator(".badge")).to_have_count(0)

    press(item(page, "TypeScript"), "Edit")
    page.get_by_label("Text").fill("  ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("empty")
    page.get_by_label("Text").fill("Rust")
    page.keyboard.press("Enter")
    expect(item(page, "Rust").get_by_role("button", name="Edit")).to_be_focused()
    assert {(p.text, p.origin) for p in ada.state().preferences} == {
        ("Rust", "pinned"),
        ("I prefer short answers.", "captured"),
    }

    press(page, "Add a correction")
    page.get_by_label("Text").fill("No emoji.")
    press(page, "Save")
    press(item(page, "No emoji."), "Remove")
    expect(page.get_by_label("Removed")).to_contain_text("No emoji.")

    version = ada.version
    press(item(page, "Rust"), "Forget")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert ada.version == version
    press(item(page, "Rust"), "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(item(page, "Rust")).to_have_count(0)
    assert "Rust" not in str(ada.log()) and "No emoji." in str(ada.log())


def test_a_change_goes_to_the_user_whose_item_is_on_screen(visit, ada, local_memory):
    bob = local_memory.user("bob")
    bob.prefer("language", "Haskell")
    bob.prefer("tea", "green")
    page = visit("user=ada")
    expect(item(page, "TypeScript")).to_be_visible()
    with loading(page, "user=bob", "**/overview?user=bob"):
        with page.expect_response("**/api/items?*"):
            press(item(page, "TypeScript"), "Remove")
        ada.prefer("language", "Rust")
        page.get_by_label("Filter core state").fill("language")  # This reads the next user's.
        with page.expect_response("**/api/items?*"):
            press(item(page, "Haskell"), "Remove")
    assert [event.kind for event in ada.log()[-2:]] == ["item.removed", "item.added"]
    assert [p.text for p in bob.state().preferences] == ["green"]


def test_changes_stay_in_the_chosen_scope(visit, local_memory):
    ada = local_memory.user("ada")
    home, work = ada.in_scope("home"), ada.in_scope("work")
    for scoped in (home, work):
        scoped.prefer("tone", "plain")
        scoped.add(said("The key is under the mat."), ids=["1"], capture=False)
    page = visit("user=ada&scope=work")
    press(item(page, "plain"), "Edit")
    page.get_by_label("Text").fill("formal")
    press(page, "Save")
    expect(item(page, "formal")).to_be_visible()
    press(page, "Add a task")
    page.get_by_label("Text").fill("Send the invoice")
    press(page, "Save")
    expect(item(page, "Send the invoice")).to_contain_text("scope: work")
    go(page, "History")
    press(page.locator(".message"), "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.get_by_text("No messages")).to_be_visible()
    assert [p.text for each in (ada, home, work) for p in each.state().preferences] == [
        "plain",
        "formal",
    ]
    assert (len(home.history()), home.tasks()) == (1, [])
    page.get_by_role("main").get_by_role("link", name="home").click()
    expect(page.locator(".message")).to_have_count(1)


def test_a_tab_can_be_clicked_while_the_page_is_drawn_again(visit, ada):
    page = visit("user=ada")
    expect(item(page, "TypeScript")).to_be_visible()
    with loading(page, "user=ada&view=state", "**/overview?*"):
        page.locator("#tab-tasks").hover()
        page.mouse.down()
    expect(page.get_by_role("main")).not_to_have_attribute("aria-busy", "true")
    page.mouse.up()
    expect(page.get_by_text("No tasks")).to_be_visible()


def test_history_is_searched_filtered_and_forgotten(visit, ada):
    page = visit("user=ada&view=history", timezone_id="Asia/Tokyo")
    messages = page.locator(".message")
    expect(messages).to_have_count(4)
    page.get_by_label("Said by").select_option("assistant")
    expect(messages.locator(".words")).to_have_text(["Three it is.", "Noted."])
    page.get_by_label("From").fill("2026-03-06")  # 23:30 on the 5th in UTC.
    page.get_by_label("To", exact=True).fill("2026-03-06")
    expect(messages.locator(".words")).to_have_text(["Three it is."])
    page.get_by_role("link", name="Thanks for the draft").click()
    page.get_by_role("link", name="Clear the filters").click()
    expect(messages).to_have_count(4)

    page.get_by_label("Search").fill("failing upload")
    expect(messages.first.locator("mark")).to_have_text(["failed", "uploads"])
    press(messages.first, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.locator(".heading")).to_contain_text("3 messages")
    assert not any("retry" in message.text for message in ada.history())


def test_a_long_history_comes_a_page_at_a_time(visit, local_memory):
    texts = [f"Line {n}" for n in range(130)] + ["Long " * 1000 + "end."]
    ids = local_memory.user("ada").add([*map(replied, texts)], capture=False)
    page = visit(f"user=ada&view=history&message={ids[60]}")
    lines = page.locator(".message .words")
    expect(lines).to_have_text(texts[10:111])
    expect(page.locator(".target")).to_be_in_viewport()
    press(page, "Show earlier")
    press(page, "Show later")
    press(page, "Show all 5,004 characters")
    expect(lines).to_have_text(texts)
    expect(page.get_by_role("button", name="Show")).to_have_count(0)


def test_a_task_shows_its_plans_and_parts(visit, ada):
    task = ada.add_task("Migrate")
    task.plan(["Dump"])
    task.plan(["Dump", "Compare"], reason="rows were lost")
    task.subtask("Restore", "in_progress")
    task.constrain("Not before 18:00.")
    task.result({"rows": 12})
    task.error("Disk full")
    page = visit("user=ada&view=tasks")
    for text in ("2. Compare", "rows were lost", "in progress", "18:00", "rows: 12", "Disk full"):
        expect(page.get_by_text(text)).to_be_visible()
    page.get_by_text("1 earlier plan").click()
    expect(page.get_by_text("Revision 1")).to_be_visible()
    press(page, "Mark done")
    expect(page.get_by_role("button", name="Reopen")).to_be_visible()
    assert task.state().status == "done"


def test_the_prompt_is_the_librarys_at_each_budget(visit, ada):
    question, version = "How often do we retry uploads?", ada.version
    page = visit("user=ada&view=prompt")
    page.get_by_label("Question").fill(question)
    slider = page.get_by_role("slider", name="Budget")
    slider.press("ArrowLeft")
    context = ada.context(question, budget=3500)
    expect(page.get_by_text(f"{context.tokens} of 3,500 tokens")).to_be_visible()
    shown = page.locator(".exact pre")
    assert shown.all_text_contents() == [message["content"] for message in context.messages]
    sizes = [*context.receipt.tokens.values(), 3500 - context.tokens]
    expect(page.locator(".legend strong")).to_have_text([f"{size:,}" for size in sizes])
    expect(page.get_by_label("Receipt")).to_contain_text("We retry failed uploads three times.")

    press(page, "JSON")
    slider.press("Home")
    context = ada.context(question, budget=50)
    expect(page.get_by_text(f"{context.tokens} of 50 tokens")).to_be_visible()
    assert json.loads(shown.text_content()) == context.messages
    expect(page.locator(".receipt li")).to_have_count(
        len(context.receipt.included + context.receipt.left_out)
    )

    page.get_by_label("Budget in tokens").fill("5")
    page.get_by_role("button", name=re.compile(r"Use \d+ tokens")).click()
    expect(page.locator(".legend li").last).to_have_text("Unused 0")
    go(page, "History")
    go(page, "Prompt")
    expect(page.get_by_label("Question")).to_have_value(question)
    assert ada.version == version


def test_stepping_back_shows_each_view_as_it_was(visit, ada):
    page = visit("user=ada&view=versions")
    page.locator("#version-2").click()
    expect(page.get_by_label("Changes")).to_contain_text("4 messages more")
    press(page, "Previous version")
    expect(page.get_by_label("Changes").locator("del")).to_have_text("language: Python")
    go(page, "Core state")
    expect(page.locator(".statement")).to_have_text(["language Python"])
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    go(page, "History")
    expect(page.get_by_text("No messages")).to_be_visible()
    go(page, "Prompt")
    expect(page.locator(".exact")).to_contain_text("language: Python")
    page.get_by_role("link", name="Back to the latest").click()
    expect(page.locator(".exact")).to_contain_text("language: TypeScript")


def test_stored_text_is_only_ever_text(visit, local_memory):
    user = local_memory.user(MARKUP, scope=MARKUP)
    user.prefer(MARKUP, MARKUP)
    loop = [said(MARKUP), called("c", name=MARKUP), returned("c", MARKUP), replied(MARKUP)]
    user.add(loop, session=MARKUP, metadata={"title": MARKUP}, capture=False)
    user.add_task(MARKUP).plan(MARKUP, reason=MARKUP)
    page = visit()
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_label("Scope").select_option(index=1)
    expect(page.locator(".key")).to_have_text(MARKUP)
    for view in ("Core state", "History", "Tasks", "Prompt", "Versions"):
        go(page, view)
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("img:not(.brand img), body script")).to_have_count(0)
    refusal = "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
    assert page.evaluate(refusal) == "TypeError"


def test_odd_ids_each_reach_their_own_user(visit, local_memory):
    ids = ["..", "a/b?c=d&e#f", "a+b %41", "a+b %41 ", "王小明 😀", "x\ud800", "x\ufffd"]
    for number, id in enumerate(ids):
        local_memory.user(id).prefer("number", number)
    page, seen = visit(), []
    for position in range(len(ids)):
        page.locator(".person").nth(position).click()
        seen.append(page.locator(".statement").text_content())
        page.go_back()
    assert sorted(seen) == [f"number {number}" for number in range(len(ids))]


def test_the_keyboard_is_enough(visit, ada, local_memory):
    local_memory.user("adam").prefer("tea", "green")
    page = visit()
    expect(page.get_by_label("Find a user")).to_be_focused()
    page.keyboard.type("ada\n")
    expect(item(page, "TypeScript")).to_be_visible()
    page.keyboard.press("2")
    expect(page.get_by_label("Search")).to_be_visible()
    page.keyboard.type("/retry 3[")
    page.keyboard.press("Escape")
    page.keyboard.type("[[")
    expect(page.locator("#past")).to_contain_text(f"Version {ada.version - 2},")
    expect(page.get_by_label("Search")).to_have_value("retry 3[")
    page.keyboard.type("]]?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#past")).to_be_hidden()
    page.keyboard.press("u")
    expect(page.get_by_label("Find a user")).to_be_focused()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(item(page, "green")).to_be_visible()


def test_it_follows_the_theme_and_fits_a_phone(visit, ada):
    ada.add_task("W" * 300).subtask("W" * 300)
    ada.add(said("W" * 300), session="W" * 300)
    page = visit("user=ada", color_scheme="dark", viewport={"width": 360, "height": 700})
    for view in ("History", "Tasks", "Prompt", "Versions", "Core state"):
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 19, 24)")
    press(page, "Theme: system")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 249)")


def test_empty_and_failed_pages_say_what_to_do(visit, local_memory):
    page = visit()
    expect(page.get_by_text("This store has no users yet")).to_be_visible()
    page.evaluate("location.hash = 'user=ada'")
    expect(page.get_by_text("Nothing is stored for this user")).to_be_visible()
    assert local_memory.users() == []

    local_memory.user("ada").prefer("tea", "green")
    page.evaluate("location.hash = 'user=ada&version=9'")
    expect(page.get_by_role("alert")).to_contain_text("There is no version 9")
    page.context.set_offline(True)
    page.get_by_role("link", name="Go to the latest version").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    press(page, "Try again")
    expect(item(page, "green")).to_be_visible()


def test_it_asks_for_the_token_and_signs_out(visit, ada, local_memory):
    local_memory.user("bob").prefer("tea", "green")
    page = visit(access=Access(tokens={TOKEN: "ada"}))
    page.get_by_label("Token").fill("wrong")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Open")
    expect(page.locator(".person bdi")).to_have_text(["ada"])
    page.locator(".person").click()
    press(item(page, "TypeScript"), "Remove")
    expect(page.get_by_label("Removed")).to_contain_text("TypeScript")

    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    assert "TypeScript" not in page.content() and "ada" not in page.url


def test_a_token_that_reads_two_scopes_starts_in_one_and_is_offered_no_change(visit, ada):
    ada.in_scope("home").add(said("The key is under the mat."), capture=False)
    ada.in_scope("home").prefer("tone", "plain")
    page = visit(access=Access(tokens={TOKEN: {"scopes": ["home", "work"], "read_only": True}}))
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Open")
    page.locator(".person").click()
    expect(page.locator(".statement")).to_have_text(["tone plain"])
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
