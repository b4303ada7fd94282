"""mem0, MemPalace and plain Chroma, all on MiniLM, as systems for `corecall bench`.

    corecall bench locomo10.json --system benchmarks.peers:Mem0 --system benchmarks.peers:MemPalace

Each stores every message as "speaker: text". Its best hits fill the budget in the same way, and in
the same layout, as those of the built-in `vectors`.
"""

import os
import tempfile
import uuid
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from corecall import bench
from corecall.memory.records import content

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SHORT_LINE = 12  # Tokens. A search asks for as many hits as such lines would fit.


class Peer:
    """`add` and `search` are what speed.py times. The rest is `corecall.bench.System`."""

    name: str

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)

    def clear(self) -> None:
        raise NotImplementedError

    def add(self, texts: Sequence[str], at: datetime) -> None:
        raise NotImplementedError

    def search(self, question: str, limit: int) -> list[tuple[str, datetime]]:
        raise NotImplementedError

    def remember(self, sessions: Sequence[bench.Session]) -> None:
        self.clear()
        for session in sessions:
            said = map(content.read, session.messages)
            if lines := [f"{m.name or m.role}: {m.text.strip()}" for m in said if m.text.strip()]:
                self.add(lines, session.at)

    def prompt(self, request: bench.Request) -> Sequence[dict]:
        return request.fill(self.search(request.question, request.budget // SHORT_LINE + 1))


class Mem0(Peer):
    """With no LLM (`infer=False`) and local Qdrant. It normally has an LLM extract facts.

    As `pip install mem0ai` leaves it, it searches by meaning alone. It adds keywords where
    fastembed and spaCy are installed, and then its name here says so.
    """

    name = "mem0 with keywords" if find_spec("fastembed") and find_spec("spacy") else "mem0"

    def __init__(self) -> None:
        super().__init__()
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(self.folder)}
        from mem0 import Memory

        qdrant = {"path": str(self.folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
        self._memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
                "llm": {"provider": "openai", "config": {"api_key": "never called"}},
                "history_db_path": str(self.folder / "history.db"),
            }
        )
        self._user = "first"  # A random one would count as a new setting, and stop a run resuming.

    def clear(self) -> None:
        self._memory.delete_all(user_id=self._user)
        self._user = uuid.uuid4().hex

    def add(self, texts: Sequence[str], at: datetime) -> None:
        messages = [{"role": "user", "content": text} for text in texts]
        self._memory.add(messages, user_id=self._user, metadata={"at": at.isoformat()}, infer=False)

    def search(self, question: str, limit: int) -> list[tuple[str, datetime]]:
        # Its default threshold would drop weak hits that the budget has room for.
        whose = {"user_id": self._user}
        hits = self._memory.search(question, filters=whose, top_k=limit, threshold=0.0)
        return [(h["memory"], datetime.fromisoformat(h["metadata"]["at"])) for h in hits["results"]]


class MemPalace(Peer):
    """Written and searched with the calls and defaults of its own agent integration.

    That is Chroma's nearest vectors, ranked again with BM25. It files two turns together.
    """

    name = "mempalace"
    turns = 2

    def __init__(self) -> None:
        super().__init__()
        os.environ["MEMPALACE_CONFIG_DIR"] = str(self.folder)
        self.clear()

    def clear(self) -> None:
        from mempalace.palace import get_collection

        self._palace = self.folder / uuid.uuid4().hex
        self._drawers = get_collection(str(self._palace))

    def add(self, texts: Sequence[str], at: datetime) -> None:
        from mempalace.convo_miner import file_conversation_exchange

        for start in range(0, len(texts), self.turns):
            file_conversation_exchange(
                self._drawers,
                wing="bench",
                room="conversations",
                text="\n".join(texts[start : start + self.turns]),
                source_file=f"session:{at.timestamp()}",
                agent="bench",
                authored_at=at.isoformat(),
            )

    def search(self, question: str, limit: int) -> list[tuple[str, datetime]]:
        from mempalace.searcher import search_memories

        hits = search_memories(question, str(self._palace), n_results=limit)["results"]
        return [(hit["text"], datetime.fromisoformat(hit["authored_at"])) for hit in hits]


class MemPalaceByTurn(MemPalace):
    """With each turn filed alone, as the other peers have it."""

    name = "mempalace by turn"
    turns = 1


class Chroma(Peer):
    """An embedded, persistent collection that holds one user."""

    name = "chroma"

    def __init__(self) -> None:
        super().__init__()
        import chromadb
        from sentence_transformers import SentenceTransformer

        settings = chromadb.Settings(anonymized_telemetry=False)
        self._client = chromadb.PersistentClient(str(self.folder), settings=settings)
        self._model = SentenceTransformer(MODEL)
        self.clear()

    def clear(self) -> None:
        for collection in self._client.list_collections():
            self._client.delete_collection(collection.name)
        self._collection = self._client.create_collection(
            uuid.uuid4().hex, metadata={"hnsw:space": "cosine"}, embedding_function=None
        )

    def add(self, texts: Sequence[str], at: datetime) -> None:
        self._collection.add(
            ids=[uuid.uuid4().hex for _ in texts],
            documents=list(texts),
            embeddings=self._model.encode(list(texts)),
            metadatas=[{"at": at.isoformat()} for _ in texts],
        )

    def search(self, question: str, limit: int) -> list[tuple[str, datetime]]:
        found = self._collection.query(self._model.encode([question]), n_results=limit)
        times = (datetime.fromisoformat(extra["at"]) for extra in found["metadatas"][0])
        return list(zip(found["documents"][0], times, strict=True))
