"""What the page reads, and the guards in front of it."""

import pytest

from corecall.server.access import Access
from corecall.server.inspector import PUBLIC, ROUTERS, history, prompt, state, users, versions
from tests.fakes import replied, said

ADAS = "ada-0123456789abcdef"
ROUTES = [
    f"/inspector{route.path}"
    for part in (users, state, history, prompt, versions)
    for route in part.router.routes
]


@pytest.fixture
def reader(client_for):
    def start(memory):
        client = client_for(memory, routers=ROUTERS, public=PUBLIC)

        def read(route, whose="user=ada", **body):
            response = client.post(f"/inspector/{route}?{whose}", json=body)
            assert response.status_code == 200, response.text
            return response.json()

        return read

    return start


@pytest.fixture
def read(reader, local_memory):
    return reader(local_memory)


def every(read, route, **body):
    page = read(route, **body)
    rows = page["rows"]
    while page["next"] is not None:
        page = read(route, **body | {"cursor": page["next"]})
        rows += page["rows"]
    return rows


def test_only_the_pages_files_are_served_without_a_token(client_for, local_memory):
    access = Access(tokens={ADAS: "ada"})
    client = client_for(local_memory, access=access, routers=ROUTERS, public=PUBLIC)
    for path in PUBLIC:
        assert "default-src 'none'" in client.get(path).headers["content-security-policy"]
    token = {"X-Corecall-Token": ADAS}
    assert client.get("/static/files.py", headers=token).status_code == 404
    assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 403

    for route in ROUTES:
        assert client.post(f"{route}?user=ada", json={}).status_code == 401
        foreign = token | {"Origin": "https://elsewhere.example"}
        assert client.post(f"{route}?user=ada", json={}, headers=foreign).status_code == 403
        other = client.post(f"{route}?user=bob", json={}, headers=token)
        assert other.status_code == 403 or [row["id"] for row in other.json()["rows"]] == ["ada"]


def test_its_routes_are_not_in_the_public_schema(client_for, local_memory, client):
    inspecting = client_for(local_memory, routers=ROUTERS, public=PUBLIC)
    assert inspecting.get("/openapi.json").json() == client.get("/openapi.json").json()


def test_scopes_are_listed_and_kept_apart(reader, memory, user):
    user.prefer("language", "Python")
    user.in_scope("work").prefer("language", "Go")
    user.in_scope("home/é").add(said("Hello"))
    gone = user.in_scope("gone")
    gone.forget(gone.correct("No emoji."))
    read = reader(memory)
    assert read("overview")["scopes"] == ["home/é", "work"]
    assert read("messages")["rows"] == []
    [item] = read("items", "user=ada&scope=work", group="preferences")["rows"]
    assert (item["text"], item["scope"], item["earlier"]) == ("Go", "work", [])


def test_earlier_values_include_what_a_statement_superseded(read, local_memory):
    ada = local_memory.user("ada")
    ada.add(said("I prefer short answers."))
    ada.add(said("Actually, I prefer long answers."))
    local_memory.flush()
    [held] = ada.state().preferences
    ada.pin(held.id)
    ada.edit(held.id, "Long answers.")
    [item] = read("items", group="preferences")["rows"]
    assert [old["text"] for old in item["earlier"]] == [held.text, "I prefer short answers."]
    assert item["earlier"][1]["sources"][0]["text"] == "I prefer short answers."


def test_paging_loses_and_repeats_nothing(read, local_memory):
    ada = local_memory.user("ada")
    ids = ada.add([(said, replied)[n % 2](f"Pear {n}") for n in range(200)], capture=False)
    task = ada.add_task("Count")
    for number in range(51):
        local_memory.user(f"user {number:02}").add(said("Hello"), capture=False)
        task.result(number)
    local_memory.flush()

    def ids_of(route, **body):
        return [row["id"] for row in every(read, route, **body)]

    assert ids_of("messages", role="user") == ids[::2]
    assert ids_of("messages", newest_first=True) == ids[::-1]
    assert sorted(ids_of("search", query="pear", role="user")) == sorted(ids[::2])
    assert ids_of("users", match="USER") == [f"user {number:02}" for number in range(51)]
    results = every(read, "parts", task=task.id, group="results")
    assert [int(row["text"]) for row in results] == list(range(50, -1, -1))
    log = every(read, "log", cursor=10**6)
    assert [row["version"] for row in log] == list(range(ada.version, 0, -1))


def test_what_was_forgotten_is_in_no_version(read, ada):
    version = ada.version
    ada.forget(ada.history()[0].id)
    past = f"user=ada&version={version}"
    answers = [read(route, past) for route in ("messages", "sessions", "changes", "prompt")]
    answers += [read("items", past, group="preferences"), log := read("log", cursor=100)]
    assert "short answers" not in str(answers) and "TypeScript" in str(answers)
    assert any(row.get("erased") for row in log["rows"])


def test_the_receipt_words_shared_knowledge_too(read, ada, local_memory):
    local_memory.world.set("backups", "Backups run nightly.")
    local_memory.flush()
    included = read("prompt", query="When do backups run?")["receipt"]["included"]
    assert "backups: Backups run nightly." in [entry["text"] for entry in included]
