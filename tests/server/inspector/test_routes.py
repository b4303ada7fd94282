"""What the page reads, and the guards in front of it."""

import json

import pytest
from fastapi.routing import iter_route_contexts
from hypothesis import given
from hypothesis import strategies as st

from corecall.handles.display import like_words
from corecall.server.access import Access
from corecall.server.inspector import PUBLIC, ROUTERS, history, sessions
from corecall.server.inspector.markdown import rendered
from corecall.server.inspector.tool_text import unescaped
from tests.fakes import called, replied, returned, said
from tests.server.inspector.steps import stated

ADAS = "ada-0123456789abcdef"
ROUTES = [r.path for r in iter_route_contexts(ROUTERS[1].routes) if "inspector" in r.path]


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

    assert "/inspector/items" in ROUTES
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
    [item] = read("items", "user=ada&scope=work", group="rules")["rows"]
    assert (item["text"], item["scope"]) == ("Go", "work")


def test_a_thread_has_each_wording_with_the_source_of_its_words(read, local_memory):
    ada = local_memory.user("ada")
    old = stated(ada, "I live in Leeds.")
    held = stated(ada, "I live in Bristol.", replaces=old)
    ada.pin(held.id)
    ada.edit(held.id, "Lives in Bristol")
    rows = read("statement", id=held.id)["rows"]
    assert [(row["text"], row["standing"], row["cited"]) for row in rows] == [
        ("Lives in Bristol", "holds", 0),
        ("I live in Bristol.", "earlier wording", 1),
        ("I live in Leeds.", "replaced", 1),
    ]


def test_paging_loses_and_repeats_nothing(read, local_memory, monkeypatch):
    monkeypatch.setattr(history, "_MOST_READ", 70)
    ada = local_memory.user("ada")
    ids = ada.add([(said, replied)[n % 2](f"Pear {n}") for n in range(200)], capture=False)
    task = ada.add_task("Count")
    for number in range(51):
        local_memory.user(f"user {number:02}").add(said("Hello"), capture=False)
        task.result(number)
    local_memory.flush()

    def ids_of(route, **body):
        return [row["id"] for row in every(read, route, **body)]

    assert read("messages", role="system")["next"] and ids_of("messages", role="system") == []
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
    answers += [read("items", past, group="rules"), log := read("log", cursor=100)]
    assert "short answers" not in str(answers) and "TypeScript" in str(answers)
    assert any(row.get("erased") for row in log["rows"])


def test_the_receipt_words_shared_knowledge_too(read, ada, local_memory):
    local_memory.world.set("backups", "Backups run nightly.")
    local_memory.flush()
    included = read("prompt", query="When do backups run?")["receipt"]["included"]["rows"]
    assert "backups: Backups run nightly." in [entry["text"] for entry in included]


def test_every_answer_is_small_however_much_is_stored(read, local_memory):
    ada = local_memory.user("ada")
    long = "pear " * 2000
    task = ada.add_task("Count")
    for number in range(60):
        ada.add(said(long), session=f"s{number}", capture=False, metadata={"title": long})
        ada.remove(ada.correct(f"{number} {long}"))
        task.subtask(f"Step {number}")
    ada.add(called(*map(str, range(500))), capture=False)
    ada.add(replied("|a" * 200 + "|\n" + "|-" * 200 + "|\n" + "a\n" * 340))
    asked = {
        "sessions": {"match": "pear"},
        "messages": {"newest_first": True},
        "removed": {"group": "statements"},
        "losses": {"id": task.id},
        "tasks": {},
        "log": {"cursor": 1000},
        "prompt": {"query": "A pear?", "budget": 300},
    }
    for route, body in asked.items():
        answer = read(route, **body)
        assert len(answer.get("rows", ())) <= 50 and len(json.dumps(answer)) < 150_000, route


def test_a_search_finds_each_title_and_reads_few_conversations(read, local_memory, monkeypatch):
    ada = local_memory.user("ada")
    for number in range(6):
        ada.add(said("Hello"), session=f"t{number}", metadata={"title": f"Café {number}"})
    ada.add(said("Hello"), session="late")
    ada.add(replied("Hello."), session="late", metadata={"title": "Cafe\u0301 hours"})
    for number in range(60):
        ada.add(said("Which cafe?"), session=f"u{number}", capture=False)
    assert len(every(read, "sessions", match="CAFE", titles=True)) == 7
    assert read("sessions", match="café")["total"] == 67

    opened = []
    monkeypatch.setattr(
        sessions, "session_opening", lambda _, name: opened.append(name) or ("", "")
    )
    assert read("sessions", match="tea", titles=True)["total"] == 0
    assert opened == ["late"]


def test_results_find_calls_that_share_an_id_or_are_far_back(read, local_memory):
    both = called("", "")
    both["tool_calls"][1] = called("", name="second")["tool_calls"][0]
    many = [str(number) for number in range(9)]
    talk = [said("Go"), both, returned("", "a"), returned("", "b"), called(*many, name="far")]
    talk += [returned(id, "c") for id in (*many, "unknown")]
    local_memory.user("ada").add(talk, capture=False)
    labels = [row["blocks"][0]["label"] for row in read("messages", role="tool")["rows"]]
    assert labels == ["lookup", "second", *["far"] * 9, ""]


def test_odd_markdown_loses_no_words(read, local_memory):
    nested = ["> " * 100 + "end", "*a " * 200 + "end" + " a*" * 200, "[" * 900 + "end"]
    odd = [*nested, "[end]: http://a.example", "| Run |\n| - |\n| `ls | end` |"]
    local_memory.user("ada").add([*map(replied, odd)])
    drawn = [json.dumps(row["blocks"][0]["nodes"]) for row in read("messages")["rows"]]
    assert ["end" in each for each in drawn] == [True] * 5


PIECES = ["\n", " ", "pear", "\ud800", "\0", "é", "*", "`", "~~", "# ", "> ", "2. ", "|a|\n|-|\n"]
PIECES += ["```py\n", "```html\n", "<script>", "&#0;", "![", "[a](", ")", "<http://xn--", "//", ">"]
HARMLESS = "p h4 ul ol li blockquote pre code em strong s hr table thead tbody tr th td span mark"


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_markdown_makes_only_harmless_elements(pieces):
    pending = rendered("".join(pieces), like_words("pear"))
    for node in pending:
        if isinstance(node, list):
            assert node[0].partition(".")[0] in HARMLESS.split()
            pending += node[1:]
        else:
            assert isinstance(node, str) or node.keys() == {"start"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            json.dumps({"out": "é\nb", "rows": [{"a": 1}, []]}),
            "out:\n  é\n  b\nrows:\n  - a: 1\n  - []",
        ),
        ("data:image/png;base64," + "A" * 400, "[image/png, 300 bytes]"),
        (json.dumps([{"text": json.dumps({"city": "Zürich"})}]), "- text:\n    city: Zürich"),
        (json.dumps({"id": "007", "said": '"so"'}), 'id: 007\nsaid: "so"'),
        (("aB3d" * 19 + "\n") * 4 + "aB==\nok", "[encoded data, 229 bytes]\nok"),
        ("-" * 300, "-" * 300),
        ("[" * 1400, "[" * 1400),
        ("12.50", "12.50"),
        (json.dumps({"out": "\x1b[31mboom\x1b[0m"}), "out: boom"),
    ],
    ids=["json", "bytes", "nested", "quoted", "wrapped", "rule", "deep", "number", "colour"],
)
def test_a_tools_text_is_made_readable(text, shown):
    assert unescaped(text) == shown
