import asyncio
import inspect
import threading

import pytest
from pydantic import BaseModel

from corecall import ConflictError, InputError, Memory, StoreError, Turn, User, World, aio
from corecall.handles.session import Session
from corecall.handles.task import TaskHandle
from corecall.memory.store import Store
from corecall.runs import Run
from tests.fakes import ToyEmbedder, called, count_words, replied, returned, said

TWINS = {
    Memory: aio.AsyncMemory,
    User: aio.AsyncUser,
    World: aio.AsyncWorld,
    Turn: aio.AsyncTurn,
    Session: aio.AsyncSession,
    TaskHandle: aio.AsyncTask,
    Run: aio.AsyncRun,
}
# These read nothing, or return what is awaited or entered.
IMMEDIATE = {"user", "world", "session", "in_scope", "context", "messages", "turn", "batch"}


class Count(BaseModel):
    n: int


def parameters(member):
    member = member.fget if isinstance(member, property) else member
    return [(p.name, p.kind, p.default) for p in inspect.signature(member).parameters.values()]


@pytest.fixture
def store_threads(memory, monkeypatch):
    threads = set()
    for name in ("view", "write", "rebase", "erase", "streams"):

        def spy(*args, original=getattr(Store, name), **options):  # noqa: B008
            threads.add(threading.current_thread())
            return original(*args, **options)

        monkeypatch.setattr(Store, name, spy)
    return threads


@pytest.mark.parametrize("blocking", TWINS, ids=lambda kind: kind.__name__)
def test_every_call_has_a_twin_with_its_signature(blocking):
    names = [name for name in dir(blocking) if not name.startswith("_")]
    assert [name for name in names if not hasattr(TWINS[blocking], name)] == []
    for name in names:
        twin = getattr(TWINS[blocking], name)
        assert parameters(twin) == parameters(getattr(blocking, name)), name
        assert inspect.iscoroutinefunction(twin) or name in IMMEDIATE, name


def test_open_takes_the_arguments_of_memory_and_the_block_closes_it(tmp_path):
    async def main():
        options = {"embedder": ToyEmbedder(), "counter": count_words}
        async with aio.AsyncMemory.open(tmp_path / "m.db", **options) as memory:
            await memory.user("ada").add(said("Hi"))
        with pytest.raises(StoreError):
            await memory.users()
        memory = await aio.AsyncMemory.open(tmp_path / "m.db", **options)
        assert await memory.users() == ["ada"]
        await memory.close()

    asyncio.run(main())
    assert parameters(aio.AsyncMemory.open) == parameters(Memory)
    with pytest.raises(InputError, match=r"AsyncMemory\.open"):
        aio.AsyncMemory("m.db")


def test_a_whole_day_never_uses_the_store_on_the_event_loop(memory, store_threads):
    async def main(memory):
        ada = memory.user("ada").in_scope("work")
        await ada.prefer("units", "metres")
        await memory.world.set("roof", "The weather station is on the roof.")
        task = await ada.add_task("Forecast")
        await (await ada.task(task.id)).subtask("Look outside")
        await ada.session().set("city", "Oslo")
        async with ada.turn("What does the weather station say?") as turn:
            assert all(word in turn.context.text for word in ("metres", "roof", "outside", "Oslo"))
            await turn.add([called("a"), returned("a", "Sleet")])
            assert turn.messages[-1] == returned("a", "Sleet")
            await turn.add(replied("Sleet."))
        assert (await ada.search("sleet", role="assistant"))[0].text == "Sleet."
        assert await (await ada.as_of(1)).history() == []

        definition = {"initial": Count(n=0), "events": [Count], "handlers": {}}
        reducer = {"reducer": lambda state, event: (Count(n=state.n + event.n), [])}
        run = aio.AsyncRun(Run(ada.blocking, "sum", **definition, **reducer))
        await run.start(Count(n=1))
        assert await run.send(Count(n=2)) == await run.drive() == await run.state() == Count(n=3)
        assert await aio.list_runs(ada) == [await run.status()]
        assert await ada.in_scope(None).erase() and await memory.users() == []

    asyncio.run(main(aio.AsyncMemory(memory)))
    assert store_threads and threading.current_thread() not in store_threads


def test_a_batch_commits_whole_or_not_at_all(memory, store_threads):
    async def write(ada, version, value, *, fail=False):
        async with ada.batch(version, agent=value) as batch:
            await batch.prefer("units", value)
            await batch.prefer(value, "seen")
            if fail:
                raise KeyError(value)

    async def main(ada):
        version = await ada.version()
        with pytest.raises(KeyError):
            await write(ada, version, "feet", fail=True)
        await write(ada, version, "metres")
        with pytest.raises(ConflictError):
            await write(ada, version, "yards")
        return {item.key: item.text for item in (await ada.state()).preferences}

    found = asyncio.run(main(aio.AsyncMemory(memory).user("ada")))
    assert found == {"units": "metres", "metres": "seen"}
    assert threading.current_thread() not in store_threads


def test_a_user_is_exported_and_imported(local_memory, tmp_path):
    async def main(memory):
        await memory.user("ada").add(said("Hi"))
        await aio.export_user(memory.user("ada"), tmp_path / "ada.jsonl")
        await aio.import_file(memory.user("copy"), tmp_path / "ada.jsonl")
        return await memory.user("copy").history()

    assert [m.text for m in asyncio.run(main(aio.AsyncMemory(local_memory)))] == ["Hi"]
