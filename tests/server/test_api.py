import json
from urllib.parse import quote

import jsonschema
import pytest

from tests.fakes import replied, said

ADA = {"user": "ada"}


def call(client, method, path, body=None, **query):
    """The answer, which must succeed and fit the OpenAPI schema."""
    response = client.request(method, f"/api/{path}", params=ADA | query, json=body)
    assert response.is_success, response.text
    if response.status_code == 204:
        return None
    schema = client.app.openapi()
    described = schema["paths"][f"/api/{path}"][method.lower()]["responses"]["200"]
    shape = described["content"]["application/json"]["schema"]
    assert shape
    jsonschema.validate(response.json(), shape | {"components": schema["components"]})
    return response.json()


def test_overviews_and_explanations_are_served(local_memory, client_for):
    client = client_for(local_memory)
    ids = call(client, "POST", "messages", {"messages": [said("A kayak."), said("An oar.")]})["ids"]
    hits = call(client, "POST", "search", {"query": "", "overview": "latest"})
    assert [hit["id"] for hit in hits] == ids
    body = {"query": "Kayak?", "session": "new", "strategy": "stateless", "explain": ids[0]}
    assert "strategy" in call(client, "POST", "context", body)["receipt"]["explained"]["reason"]


def test_what_is_stored_comes_back_in_history_search_and_context(memory, client_for):
    client = client_for(memory)
    messages = [said("The staging database is called heron."), replied("Noted.")]
    body = {"messages": messages, "session": "monday", "at": "2026-03-02T09:00+01:00"}
    ids = call(client, "POST", "messages", body)["ids"]
    call(client, "POST", "corrections", {"text": "Use snake_case."})
    call(client, "POST", "messages", {"messages": [said("My staging database is owl.")]}, user="bo")

    history = call(client, "GET", "messages")
    assert [(m["id"], m["body"]) for m in history] == list(zip(ids, messages, strict=True))
    assert history[0]["at"] == "2026-03-02T09:00:00+01:00"
    assert [m["text"] for m in call(client, "GET", "messages", offset=1)] == ["Noted."]
    assert [s["name"] for s in call(client, "GET", "sessions")] == ["monday"]
    assert call(client, "POST", "search", {"query": "staging", "limit": 1})[0]["id"] == ids[0]
    context = call(client, "POST", "context", {"query": "Which staging database?", "budget": 200})
    assert "heron" in context["text"] and "snake_case" in context["system"]
    assert "owl" not in context["text"] and context["tokens"] <= 200
    assert call(client, "GET", "users") == ["ada", "bo"]


def test_retries_add_nothing(client):
    for _ in range(2):
        call(client, "POST", "messages", {"messages": [said("One")], "ids": ["a"]})
        call(client, "PUT", "messages", {"messages": [said("Two"), replied("3")], "session": "s"})
        call(client, "POST", "tasks", {"title": "Ship it"})
        call(client, "POST", "corrections", {"text": "No emoji."})
    assert [m["text"] for m in call(client, "GET", "messages")] == ["One", "Two", "3"]
    state = call(client, "GET", "state")
    assert len(state["tasks"]) == len(state["corrections"]) == 1


def test_core_state_is_changed_and_removed(client):
    call(client, "POST", "preferences", {"key": "a/b", "value": 4})
    call(client, "PATCH", "items", {"text": "five"}, id="a/b")
    call(client, "POST", "preferences", {"key": "tabs", "value": True}, scope="work")
    task = call(client, "POST", "tasks", {"title": "Ship it"})["id"]
    call(client, "PATCH", "tasks", {"status": "done"}, id=task)
    assert [t["status"] for t in call(client, "GET", "tasks")] == ["done"]
    assert [p["text"] for p in call(client, "GET", "state")["preferences"]] == ["five"]
    call(client, "DELETE", "items", id="a/b")
    assert [p["key"] for p in call(client, "GET", "state", scope="work")["preferences"]] == ["tabs"]

    call(client, "POST", "messages", {"messages": [said("I prefer dark mode.")]})
    [captured] = call(client, "GET", "state")["preferences"]
    call(client, "POST", "items/pin", id=captured["id"])
    assert call(client, "GET", "state")["preferences"][0]["origin"] == "pinned"


def test_an_edit_can_be_refused_if_its_record_has_changed(client, local_memory):
    ada = local_memory.user("ada")
    ada.prefer("tone", "dry")
    ada.prefer("tea", "green")
    path = "/api/items?user=ada&id=tone&unchanged_since=1"
    assert [client.patch(path, json={"text": t}).status_code for t in ("a", "b")] == [204, 409]
    assert ada.state().preferences[0].text == "a"


def test_erasure_of_a_message_a_session_and_a_user(client):
    ids = {
        text: call(client, "POST", "messages", {"messages": [said(text)], "session": text})["ids"]
        for text in "abc"
    }
    for planned in (
        call(client, "POST", "forget", {"ids": ids["c"], "dry_run": True}),
        call(client, "POST", "forget", {"ids": ids["c"]}, dry_run=True),
        call(client, "DELETE", "sessions", session="c", dry_run=True),
    ):
        assert [(loss["text"], loss["cause"]) for loss in planned["losses"]] == [("c", "named")]
    assert call(client, "POST", "forget", {"ids": ids["a"]}) == {"cleared": True}
    call(client, "DELETE", "sessions", session="b")
    assert [m["text"] for m in call(client, "GET", "messages")] == ["c"]
    call(client, "DELETE", "users")
    assert call(client, "GET", "users") == []


def test_ids_are_opaque_and_any_text_survives(client, local_memory):
    ids = ["a/b", "..", ".", "a b", "a+b", "a%2Fb", "A/B", "é?&#=", "a\x00", "\ud800", "\ufffd"]
    for id in ids:
        url = f"/api/messages?user={quote(id, safe='', errors='surrogatepass')}"
        body = json.dumps({"messages": [said(f"I am {id}")], "session": id})
        assert client.post(
            url, content=body, headers={"content-type": "application/json"}
        ).is_success
        assert [m["text"] for m in client.get(url).json()] == [f"I am {id}"]
    assert local_memory.users() == client.get("/api/users").json() == ids


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("messages", {"messages": []}, "user"),
        ("messages?user=a&user=b", {"messages": []}, "user"),
        ("messages?user=%FF", {"messages": []}, "user"),
        ("messages?user=", {"messages": []}, "user"),
        ("messages?user=a", {}, "messages"),
        ("messages?user=a", {"messages": ["hi"]}, "messages.0"),
        ("messages?user=a", {"messages": [{"role": "wizard", "content": "x"}]}, "messages"),
        ("messages?user=a", {"messages": [said("x")], "at": "noon"}, "at"),
        ("messages?user=a", {"messages": [said("x")], "sesion": "s"}, "sesion"),
        ("messages?user=a", {"messages": [said("x")], "session": " "}, "session"),
        ("messages?user=a", [], "body"),
        ("context?user=a", {"budget": "9"}, "budget"),
        ("context?user=a", {"query": "many words " * 50, "budget": 9}, "budget"),
        ("search?user=a", {"query": "x", "limit": 0}, "limit"),
        ("preferences?user=a", {"key": "k", "value": None}, "value"),
    ],
)
def test_a_malformed_request_names_its_field(client, local_memory, path, body, field):
    response = client.post(f"/api/{path}", json=body)
    assert (response.status_code, response.json()["error"]["param"]) == (422, field)
    assert local_memory.users() == []


@pytest.mark.parametrize(
    "body", [b"{", b"\xff\xfe\xfd", b"[" * 100_000, b'{"messages": [{"role": NaN}]}', b""]
)
def test_a_body_that_is_not_json_is_refused(client, body):
    headers = {"content-type": "application/json"}
    response = client.post("/api/messages?user=a", content=body, headers=headers)
    assert response.status_code in (400, 422)
    assert any(word in response.json()["error"]["message"] for word in ("body", "messages"))


def test_a_form_is_told_to_send_json(client):
    response = client.post("/api/corrections?user=a", data={"text": "x"})
    assert response.status_code == 415 and "application/json" in response.text


def test_what_is_not_there_is_404(client):
    assert client.delete("/api/items?user=a&id=nothing").status_code == 404
    assert client.get("/nowhere").json()["error"]["message"] == "Not Found"
