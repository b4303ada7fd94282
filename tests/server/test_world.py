import pytest

from corecall.transfer import import_file
from tests.fakes import said

GUIDE = "# Plans\n\n## Team\n\nTeams get ten seats.\n\n## Solo\n\nA solo plan has one seat."


def test_an_entry_is_set_found_removed_and_erased(client, local_memory):
    at = {"key": "help/plans?", "scope": "acme"}
    client.put("/api/world/entry", params=at, json={"text": GUIDE, "source": "wiki"})
    assert client.get("/api/world/entry", params=at).json()["text"] == GUIDE
    assert client.get("/api/world/entries").json() == []
    [hit] = client.post("/api/world/search?scope=acme", json={"query": "solo"}).json()
    assert (hit["headings"], hit["source"]) == (["Plans", "Solo"], "wiki")
    assert client.delete("/api/world/entry", params=at).status_code == 204
    assert client.get("/api/world/entry", params=at).status_code == 404
    assert client.post("/api/world/forget", params=at).json() == {"cleared": True}
    assert not any(event.payload for event in local_memory.world.log())


def test_a_folder_is_sent_whole_and_what_went_is_removed(client):
    def send(documents):
        return client.put("/api/world/folder?name=help", json={"documents": documents})

    assert send({"a.md": "A", "b.md": "B"}).json()["added"] == ["help/a.md", "help/b.md"]
    assert send({"a.md": "Changed", "x" * 999: "Its key is too long"}).status_code == 422
    report = send({"a.md": "A"}).json()
    assert (report["removed"], report["unchanged"]) == (["help/b.md"], 1)


def test_an_export_imports_into_another_store(client, local_memory, open_memory, tmp_path):
    local_memory.user("ada", scope="acme").add(said("Grüße \ud800"))
    (file := tmp_path / "ada.jsonl").write_bytes(client.get("/api/export?user=ada").content)
    copy = open_memory(tmp_path / "copy.db").user("ada")
    import_file(copy, file)
    assert [message.text for message in copy.history(all_scopes=True)] == ["Grüße \ud800"]
    assert "Grüße" in client.get("/api/export?user=ada&format=markdown").text
    assert client.get("/api/export?user=nobody").status_code == 404
    assert "every scope" in client.get("/api/export?user=ada&scope=acme").text


def test_history_search_and_recall_take_a_metadata_filter(client, local_memory):
    for ticket in (7, 8):
        local_memory.user("ada").add(said(f"Parcel no{ticket}"), metadata={"ticket": ticket})
    wanted = {"ticket": 8}
    asked = {"query": "Parcel?", "session": "new", "strategy": "retrieval"}
    for answer in (
        client.get("/api/messages", params={"user": "ada", "metadata": '{"ticket": 8}'}),
        client.post("/api/search?user=ada", json={"query": "parcel", "metadata": wanted}),
        client.post("/api/context?user=ada", json=asked | {"recall_metadata": wanted}),
    ):
        assert "no8" in answer.text and "no7" not in answer.text


@pytest.mark.parametrize("metadata", ["ticket=8", "[8]", '{"n": NaN}', "[" * 5000])
def test_a_bad_filter_is_422(client, metadata):
    answer = client.get("/api/messages", params={"user": "ada", "metadata": metadata})
    assert (answer.status_code, answer.json()["error"]["param"]) == (422, "metadata")
