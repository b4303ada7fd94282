from tests.fakes import replied, said
from tests.server.test_api import call


def test_a_changed_rule_is_marked_and_threaded(client, local_memory):
    for text in ("Always answer in French.", "From now on, reply in German."):
        call(client, "POST", "messages", {"messages": [said(text)]})
    local_memory.flush()
    [outdated] = call(client, "GET", "messages")[0]["outdated"]
    assert (outdated["how"], outdated["now"]) == ("replaced", "From now on, reply in German.")
    [rule] = call(client, "GET", "state")["preferences"]
    assert len(call(client, "GET", "items/thread", id=rule["id"])) == 2
    for step in ("pin", "unpin", "confirm"):
        call(client, "POST", f"items/{step}", id=rule["id"])
    assert call(client, "GET", "state")["preferences"][0]["origin"] == "captured"
    assert call(client, "GET", "items/possible") == []


def test_a_task_has_a_date(client):
    id = call(client, "POST", "tasks", {"title": "Renew it", "due": "2026-07-30"})["id"]
    assert call(client, "GET", "tasks")[0]["due"] == "2026-07-30"
    call(client, "PATCH", "tasks", {"due": ""}, id=id)
    assert call(client, "GET", "tasks")[0]["due"] is None


def test_what_is_withheld_is_restored_or_erased(client):
    for session in ("monday", "tuesday"):
        talk = [said("Tom is in hospital."), replied("Oh."), said("Forget that."), replied("Done.")]
        call(client, "PUT", "messages", {"messages": talk, "session": session})
    assert call(client, "GET", "messages") == []
    first, second = call(client, "GET", "withheld")
    assert first["messages"][0]["text"] == "Tom is in hospital."
    call(client, "POST", "restore", id=first["id"])
    call(client, "POST", "forget", {"ids": [second["id"]]})
    assert [message["session"] for message in call(client, "GET", "messages")] == ["monday"] * 4
    assert call(client, "GET", "withheld") == []
