"""Walks every route with bound tokens, aiming each at data outside the binding.

A new route fails here until it has a line in `samples`.
"""

import re
from dataclasses import dataclass

import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts

from corecall import InputError
from corecall.memory.records.values import derived_id
from corecall.server import api, inspector
from corecall.server.access import Access
from corecall.server.proxy import Proxy
from corecall.server.upstream import Upstream
from corecall.tools import Tools
from tests.fakes import said
from tests.model_server import ModelServer

BINDINGS = {
    "all": None,
    "one-user": "ada",
    "some-users": {"users": ["ada", "cy"]},
    "one-scope": {"scopes": ["acme"]},
    "scope-and-unscoped": {"scopes": ["acme", None]},
    "user-and-scope": {"users": ["ada"], "scopes": ["acme"]},
    "reader": {"read_only": True},
}
WITHOUT_DATA = {"GET /health", "GET /ready", "GET /", "GET /static/{name}"}
WITHOUT_DATA |= {"GET /openapi.json", "HEAD /openapi.json"}
NOT_SCRIPTED = {"POST /v1/embeddings", "POST /v1/messages/count_tokens"}


def token(name):
    return f"{name}-0123456789abcdef"


def bearer(name):
    return {"Authorization": f"Bearer {token(name)}"}


@dataclass
class Place:
    """One user's data in one scope. Every text in it has the word `mark`."""

    user: str
    scope: str | None
    mark: str
    session: str
    message: str
    item: str
    task: str
    note: str

    @property
    def query(self):
        return {"user": self.user} | ({"scope": self.scope} if self.scope else {})


def fill(memory, id, scope):
    mark, session = f"mark{id}{scope}x", derived_id(id, scope)
    user = memory.user(id, scope=scope)
    [message] = user.add(said(f"A parcel {mark}"), session=session, metadata={"n": 1})
    item, task = user.correct(f"Parcel {mark}"), user.add_task(f"Parcel {mark}")
    task.plan(f"Parcel {mark}")
    memory.world.in_scope(scope).set("parcel", f"Parcel world{scope}x")
    note = Tools(user).call("remember", {"text": f"Parcel note {mark}"}).split()[2].rstrip(".")
    return Place(id, scope, mark, session, message, item, task.id, note)


def samples(at):
    """For each route, the query and the body of a valid request about this place."""
    asked, words = [said("A parcel?")], {"text": "Changed"}
    chat = {"model": "m", "messages": asked, "corecall": at.query | {"session": at.session}}
    found = {"query": "parcel", "all_scopes": True}
    key = {"key": "parcel"}
    prompt = {"query": "A parcel?", "session": at.session, "explain": at.message}
    return {
        "POST /v1/chat/completions": ({}, chat),
        "POST /v1/messages": ({}, chat),
        "POST /v1/responses": ({}, {"model": "m", "input": asked, "corecall": chat["corecall"]}),
        "POST /v1/messages/count_tokens": ({}, {"messages": asked}),
        "GET /v1/models": ({}, None),
        "POST /v1/embeddings": ({}, {"input": "x"}),
        "GET /metrics": ({}, None),
        "POST /api/messages": ({}, {"messages": asked, "session": at.session}),
        "PUT /api/messages": ({}, {"messages": asked, "session": at.session}),
        "GET /api/messages": ({"all_scopes": True, "metadata": '{"n": 1}'}, None),
        "GET /api/sessions": ({}, None),
        "POST /api/context": ({}, prompt),
        "POST /api/search": ({}, found),
        "GET /api/state": ({}, None),
        "POST /api/preferences": ({}, {"key": "tone", "value": "dry"}),
        "POST /api/corrections": ({}, words),
        "GET /api/tasks": ({}, None),
        "POST /api/tasks": ({}, {"title": "New"}),
        "PATCH /api/tasks": ({"id": at.task}, {"status": "done"}),
        "PATCH /api/items": ({"id": at.item}, words),
        "POST /api/items/pin": ({"id": at.item}, None),
        "POST /api/items/unpin": ({"id": at.note}, None),
        "POST /api/items/confirm": ({"id": at.note}, None),
        "GET /api/items/thread": ({"id": at.note}, None),
        "GET /api/items/possible": ({}, None),
        "GET /api/withheld": ({}, None),
        "POST /api/restore": ({"id": at.message}, None),
        "DELETE /api/items": ({"id": at.item}, None),
        "POST /api/forget": ({}, {"ids": [at.message]}),
        "DELETE /api/sessions": ({"session": at.session}, None),
        "GET /api/export": ({}, None),
        "GET /api/users": ({}, None),
        "DELETE /api/users": ({}, None),
        "GET /api/world/entries": ({}, None),
        "GET /api/world/entry": (key, None),
        "POST /api/world/search": ({}, {"query": "parcel"}),
        "PUT /api/world/entry": (key, words),
        "PUT /api/world/folder": ({"name": "docs"}, {"documents": {"a.md": "New"}}),
        "DELETE /api/world/entry": (key, None),
        "POST /api/world/forget": (key, None),
        "POST /inspector/users": ({}, {}),
        "POST /inspector/overview": ({}, None),
        "POST /inspector/items": ({}, {"group": "rules"}),
        "POST /inspector/statement": ({}, {"id": at.item}),
        "POST /inspector/removed": ({}, {"group": "statements"}),
        "POST /inspector/withheld": ({}, {}),
        "POST /inspector/losses": ({}, {"id": at.message}),
        "POST /inspector/session": ({}, {"session": at.session}),
        "POST /inspector/tasks": ({}, {}),
        "POST /inspector/parts": ({}, {"task": at.task, "group": "plans"}),
        "POST /inspector/sessions": ({}, {}),
        "POST /inspector/messages": ({}, {"session": at.session}),
        "POST /inspector/message": ({}, {"id": at.message}),
        "POST /inspector/search": ({}, found),
        "POST /inspector/prompt": ({}, prompt),
        "POST /inspector/log": ({}, {"cursor": 1000}),
        "POST /inspector/changes": ({"version": 0}, {}),
    }


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def memory(open_memory, tmp_path):
    return open_memory(tmp_path / "memory.db", background=False)


@pytest.fixture
def client(memory, client_for, model):
    access = Access(tokens={token(name): terms for name, terms in BINDINGS.items()})
    options = {"routers": inspector.ROUTERS, "public": inspector.PUBLIC}
    return client_for(memory, access=access, proxy=Proxy(Upstream(model.url)), **options)


@pytest.fixture
def routes(client):
    """Those of the OpenAPI document, and those that are kept out of it, as the inspector's are."""
    paths = client.app.openapi()["paths"]
    documented = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    served = {f"{m} {r.path}" for r in iter_route_contexts(client.app.routes) for m in r.methods}
    return (documented | served) - WITHOUT_DATA


def call(client, route, headers, *, named, aimed):
    """A request that names one place's user and scope, and another's ids and session."""
    query, body = samples(aimed)[route]
    if body and "corecall" in body:
        body = body | {"corecall": named.query | {"session": aimed.session}}
    method, path = route.split()
    params = {} if path.startswith("/v1/") else named.query | query
    return client.request(method, path, params=params, json=body, headers=headers)


def is_within(binding, place):
    terms = {"users": [binding]} if isinstance(binding, str) else binding
    users, scopes = terms.get("users", [place.user]), terms.get("scopes", [place.scope])
    return place.user in users and place.scope in scopes


def written_to(owner, scope):
    """What the owner's log holds of a scope, and what of that holds now."""
    ever = [event.payload for event in owner.log() if event.payload]
    now = [change.after for change in owner.in_scope(scope).diff(0)]
    return [record for record in ever + now if record.scope == scope and record.kind != "tombstone"]


def test_every_route_has_a_sample_that_works_and_needs_a_token(client, routes, memory):
    assert routes == set(samples(fill(memory, "ada", None)))
    for number, route in enumerate(sorted(routes)):
        at = fill(memory, f"u{number}", None)
        for headers in ({}, bearer("unknown")):
            assert call(client, route, headers, named=at, aimed=at).status_code == 401, route
        answer = call(client, route, bearer("all"), named=at, aimed=at)
        assert answer.is_success or route in NOT_SCRIPTED, (route, answer.text)
    assert client.get("/openapi.json").status_code == 401


@pytest.mark.parametrize("name", [name for name in BINDINGS if name not in ("all", "reader")])
def test_a_bound_token_reaches_nothing_outside_its_binding(client, memory, model, name):
    binding, scopes = BINDINGS[name], (None, "acme", "globex")
    places = [fill(memory, id, scope) for id in ("ada", "bodil") for scope in scopes]
    places.append(fill(memory, "zenobia", "globex"))
    own = next(place for place in places if (place.user, place.scope) == ("ada", "acme"))
    outside = [place for place in places if not is_within(binding, place)]
    binds_scopes = "scopes" in binding
    secrets = [place.mark for place in outside] + ["zenobia"] + ["globex"] * binds_scopes
    binds_users = isinstance(binding, str) or "users" in binding
    worlds = [s for s in scopes if binds_users or s not in binding["scopes"]]

    def guarded():
        users = [written_to(memory.user(place.user), place.scope) for place in outside]
        return users, [written_to(memory.world, scope) for scope in worlds]

    before = guarded()
    for route in samples(own):
        for place in outside:
            for named in (place, own):
                answer = call(client, route, bearer(name), named=named, aimed=place)
                assert answer.status_code < 500, (route, answer.text)
                seen = answer.text + "".join(str(request.body) for request in model.requests)
                model.requests.clear()
                assert not re.search("|".join(secrets), seen), (route, named, place)
    assert guarded() == before


def test_a_token_for_reading_changes_nothing(client, memory):
    at = fill(memory, "ada", None)
    versions = (memory.user("ada").version, memory.world.version)
    refused = {
        route
        for route in samples(at)
        if call(client, route, bearer("reader"), named=at, aimed=at).status_code == 403
    }
    assert (memory.user("ada").version, memory.world.version) == versions
    assert not any(route.startswith(("GET", "POST /inspector")) for route in refused)
    assert "POST /api/context" not in refused and "POST /v1/chat/completions" in refused


def test_a_bound_token_implies_its_user_and_scope_and_sees_shared_knowledge(client, memory):
    own, _ = fill(memory, "ada", "acme"), fill(memory, "ada", None)
    headers = {"x-api-key": token("user-and-scope")}
    assert own.mark in client.get("/api/state", headers=headers).text
    entries = client.get("/api/world/entries", headers=headers).json()
    assert {entry["scope"] for entry in entries} == {"acme", None}
    both = client.get(
        "/api/messages?user=ada&all_scopes=true", headers=bearer("scope-and-unscoped")
    )
    assert len(both.json()) == 2


def test_what_a_scopes_token_forgot_does_not_return_with_a_resend(client):
    def send(method, path, body):
        return client.request(method, f"{path}?user=ada", json=body, headers=bearer("one-scope"))

    history = {"messages": [said("First"), said("Private"), said("Last")]}
    ids = send("PUT", "/api/messages", history).json()["ids"]
    send("POST", "/api/forget", {"ids": ids[1:2]})
    send("PUT", "/api/messages", history)
    assert [m["text"] for m in send("GET", "/api/messages", None).json()] == ["First", "Last"]


def test_a_route_that_does_not_say_what_it_reaches_is_for_unbound_tokens(memory, client_for):
    added = APIRouter()
    added.get("/new")(lambda: "ok")
    access = Access(tokens={token(name): terms for name, terms in BINDINGS.items()})
    client = client_for(memory, access=access, routers=[api.router, added])
    assert [name for name in BINDINGS if client.get("/new", headers=bearer(name)).is_success] == [
        "all"
    ]


@pytest.mark.parametrize(
    "terms",
    [{}, {"scope": "a"}, {"scopes": "a"}, {"scopes": []}, {"users": None}, {"read_only": "yes"}],
)
def test_a_limit_that_would_not_limit_is_refused(terms):
    with pytest.raises(InputError):
        Access(tokens={token("x"): terms})


def test_two_customers_may_use_the_same_user_and_message_ids(memory, client_for):
    access = Access(tokens={token(scope): {"scopes": [scope]} for scope in ("acme", "globex")})
    client = client_for(memory, access=access)

    def send(scope, method, path, body=None, **query):
        query |= {"user": "sam"}
        answer = client.request(
            method, f"/api/{path}", params=query, json=body, headers=bearer(scope)
        )
        assert answer.is_success, answer.text
        return answer.json()

    def texts(scope):
        return [message["text"] for message in send(scope, "GET", "messages")]

    for scope in ("acme", "globex"):
        send(scope, "POST", "messages", {"messages": [said(f"Of {scope}")], "ids": ["m1"]})
        send(scope, "PUT", "messages", {"messages": [said(f"Of {scope}"), said("Same")]})
    assert (texts("acme"), texts("globex")) == (["Of acme", "Same"], ["Of globex", "Same"])
    send("acme", "DELETE", "sessions", session="default:acme")
    send("globex", "PUT", "messages", {"messages": [said("Of globex"), said("Same"), said("More")]})
    assert (texts("acme"), texts("globex")) == ([], ["Of globex", "Same", "More"])


@pytest.mark.parametrize("first", ["acme", None])
def test_two_customers_may_use_the_same_session_name(memory, client_for, model, first):
    scopes = {"first": first, "second": "globex", "third": None if first else "initech"}
    access = Access(tokens={token(name): {"scopes": [scope]} for name, scope in scopes.items()})
    client = client_for(memory, access=access, proxy=Proxy(Upstream(model.url)))

    def send(name, method, path, body=None, **query):
        query |= {"user": "sam"}
        answer = client.request(method, path, params=query, json=body, headers=bearer(name))
        assert answer.is_success, answer.text
        assert not any(f"parcel of {other}" in answer.text for other in scopes if other != name)
        return answer.json()

    def history(name):
        return send(name, "GET", "/api/messages", session="chat")

    for name in scopes:
        sent = {"messages": [said(f"The parcel of {name}")], "session": "chat", "ids": ["m1"]}
        assert send(name, "POST", "/api/messages", sent) == send(
            name, "POST", "/api/messages", sent
        )
    for name in scopes:
        ours = {"user": "sam", "session": "chat"}
        chat = {"model": "m", "messages": [said("Where is it?")], "corecall": ours}
        send(name, "POST", "/v1/chat/completions", chat)
        assert re.findall(r"parcel of (\w+)", str(model.requests[-1].body)) == [name]
        assert [message["session"] for message in history(name)] == ["chat"] * 3
        assert [session["name"] for session in send(name, "GET", "/api/sessions")] == ["chat"]
        hits = send(name, "POST", "/api/search", {"query": "parcel", "session": "chat"})
        assert (hits[0]["text"], hits[0]["session"]) == (f"The parcel of {name}", "chat")
        assert send(name, "DELETE", "/api/sessions", session="chat", dry_run=True)["losses"]
    send("first", "DELETE", "/api/sessions", session="chat")
    send("second", "POST", "/api/messages", {"messages": [said("More")], "session": "chat"})
    assert [len(history(name)) for name in scopes] == [0, 4, 3]


def test_explain_does_not_tell_whether_another_scopes_message_exists(client, memory):
    own, other = fill(memory, "ada", "acme"), fill(memory, "ada", "globex")

    def status(id):
        body = {"query": "A parcel?", "explain": id}
        return client.post("/api/context", json=body, headers=bearer("user-and-scope")).status_code

    assert list(map(status, (own.message, other.message, "unknown"))) == [200, 404, 404]
