import subprocess
import sys
import warnings

import numpy as np
import pytest

from corecall.errors import CorecallWarning
from corecall.memory.changes import forgetting
from corecall.memory.records.base import Message
from corecall.retrieval import chroma, meaning, retriever
from tests.retrieval.streams import Letters, Streams
from tests.servers import ChromaServer

pytestmark = pytest.mark.filterwarnings("error::corecall.errors.CorecallWarning")


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr(chroma, "REST", 0)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ChromaServer(tmp_path_factory.mktemp("chroma")) as server:
        yield server


@pytest.fixture(params=["embedded", "server"])
def vectors(request):
    return "chroma" if request.param == "embedded" else request.getfixturevalue("server").url


def copied(streams, user="ada"):
    """How many of the user's vectors a search through Chroma covers."""
    with streams.retriever.index(view := streams.view(user)) as index:
        return streams.retriever._chroma.nearest(view, index.origin, np.ones(256, np.int8), 1)[1]


def on_disk(folder, streams, user):
    """A check for whether a Chroma folder has the bytes of the user's first vector."""
    vector = np.frombuffer(streams.view(user).vectors()[0][1], np.int8).astype(np.float32)
    files = (folder / "memory.db.chroma").rglob
    return lambda: any(vector.tobytes() in f.read_bytes() for f in files("*") if f.is_file())


def collections(server, streams):
    import chromadb

    with chromadb.HttpClient(
        server.url, settings=chromadb.Settings(anonymized_telemetry=False)
    ) as c:
        ours = streams.store.setting("chroma_server")
        return [each.get() for each in c.list_collections() if ours in each.name]


def test_it_finds_what_exact_search_finds(open_streams, vectors, monkeypatch):
    streams = open_streams(vectors=vectors)
    streams.say(*(f"Parcel {number} arrived." for number in range(150)), day=1)
    streams.chat()
    streams.embed()
    assert copied(streams) == 156
    assert streams.scores("glaciars") == open_streams().scores("glaciars")
    # With next to nothing compared exactly, only Chroma can lead to it.
    monkeypatch.setattr(meaning, "_SAMPLE", 2)
    monkeypatch.setattr(retriever, "_CANDIDATES", 3)
    assert streams.find("lentills")[0].startswith("Simmer")
    assert len(streams.find("lentills", limit=100, by="vectors")) < 10
    assert len(streams.find("parcels", session="day 55")) == 1


def test_it_catches_up_with_what_another_process_embedded(open_streams, vectors):
    streams, other = open_streams(vectors=vectors), open_streams()
    streams.say("Hello there.")
    streams.embed()
    other.chat()
    other.embed()
    assert streams.find("glaciars")[0].startswith("Glaciers")
    assert copied(streams) == 1
    streams.retriever.sweep()
    assert copied(streams) == 7


def test_forgetting_a_message_rebuilds_the_collection(open_streams, vectors):
    streams = open_streams(vectors=vectors)
    streams.chat()
    streams.embed()
    with streams.store.write("ada") as draft:
        forgetting.forget(draft, streams.view().read(Message)[:2])
    assert streams.retriever.forget(streams.view().stream)
    assert streams.find("glaciars")[0].startswith("Glaciers")
    streams.retriever.sweep()
    assert copied(streams) == 4


def test_an_erasure_takes_the_vectors_out_of_the_folder(open_streams, tmp_path):
    streams = open_streams(vectors="chroma")
    streams.say("The password is zanzibar.", user="bob")
    streams.chat()
    streams.embed()
    held = on_disk(tmp_path, streams, "bob")
    assert held()
    assert streams.retriever.forget(streams.store.erase("bob"))
    assert streams.find("glaciars")[0].startswith("Glaciers")
    streams.retriever.sweep()
    assert copied(streams) == 6
    assert not held()


@pytest.mark.parametrize("owner_is_open", [True, False])
def test_an_erasure_by_a_process_without_chroma_reaches_it(open_streams, tmp_path, owner_is_open):
    owner, other = open_streams(vectors="chroma"), open_streams()
    owner.chat()
    owner.embed()
    held = on_disk(tmp_path, owner, "ada")
    if not owner_is_open:
        owner.retriever.close()
    assert other.retriever.forget(other.store.erase("ada")) != owner_is_open
    assert held() == owner_is_open
    owner.retriever.sweep()
    assert not held()


def test_a_second_process_searches_exactly_and_never_loads_chroma(open_streams, tmp_path):
    streams = open_streams(vectors="chroma")
    streams.chat()
    streams.embed()
    script = """
import pathlib, sys
from tests.retrieval.streams import Letters, Streams
streams = Streams(pathlib.Path(sys.argv[1]), embedder=Letters(), vectors="chroma")
print(streams.find("glaciars")[0][:8], "chromadb" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed == "Glaciers False\n"


def test_a_damaged_folder_is_built_again(open_streams, tmp_path):
    streams = open_streams(vectors="chroma")
    streams.chat()
    streams.embed()
    streams.retriever.close()
    next((tmp_path / "memory.db.chroma").rglob("chroma.sqlite3")).write_bytes(b"damaged" * 1000)
    with pytest.warns(CorecallWarning, match="Chroma failed"):
        assert streams.find("glaciars")[0].startswith("Glaciers")
    streams.retriever.sweep()
    assert copied(streams) == 6


def test_stores_share_a_server_which_gets_no_text(open_streams, server, tmp_path):
    first = open_streams(vectors=server.url)
    second = Streams(tmp_path / "second", embedder=Letters(), vectors=server.url)
    first.chat()
    second.say("Hello there.")
    first.embed()
    second.embed()
    [held] = collections(server, second)
    assert (held["ids"], held["documents"], held["metadatas"]) == (["0"], [None], [None])
    assert copied(first) == 6
    second.close()


@pytest.mark.parametrize("lose_data", [True, False])
def test_work_goes_on_while_the_server_is_down_and_it_catches_up(open_streams, server, lose_data):
    streams = open_streams(vectors=server.url)
    streams.say("The password is zanzibar.", user="bob")
    streams.say("Hello there.")
    streams.embed()
    server.stop(lose_data=lose_data)
    try:
        with pytest.warns(CorecallWarning, match="searched exactly") as warned:
            streams.chat()
            streams.embed()
            assert streams.find("glaciars")[0].startswith("Glaciers")
            assert not streams.retriever.forget(streams.store.erase("bob"))
        assert len(warned) == 1
    finally:
        server.start()
    with warnings.catch_warnings(action="ignore"):  # Its pooled connections may be dead.
        streams.retriever.sweep()
    streams.retriever.sweep()
    assert [len(held["ids"]) for held in collections(server, streams)] == [7]
