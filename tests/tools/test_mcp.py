import asyncio
import os
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

from corecall.handles.owner import stream_of
from corecall.memory.records.base import Item
from corecall.tools.mcp import STATE_URI, create_server
from tests.fakes import ROOT, count_words, said


def talk(user, conversation, **options):
    async def run():
        async with Client(create_server(user, budget=300), **options) as client:
            return await conversation(client)

    return asyncio.run(run())


async def text(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_core_state_is_in_the_instructions_and_the_resource(local_memory, mode):
    ada = local_memory.user("ada", scope="work")
    ada.correct("Use snake_case. \ud800")
    ada.add([said("I prefer dark mode.")])
    ada.in_scope("home").correct("Water the ferns.")

    async def conversation(client):
        assert "snake_case" in client.instructions and "ferns" not in client.instructions
        assert "dark mode" in client.instructions.partition("<stated>")[2]
        await text(client, "remember", text="Likes tea.")
        [resource] = (await client.list_resources()).resources
        assert resource.uri == STATE_URI
        assert "Likes tea." in (await client.read_resource(STATE_URI)).contents[0].text

    talk(ada, conversation, mode=mode)
    assert {item.scope for item in ada.state().preferences} == {"work"}


@pytest.mark.parametrize("pinned", [3, 200])
def test_the_instructions_fit_what_claude_code_reads(local_memory, pinned):
    ada = local_memory.user("ada")
    for number in range(pinned):
        ada.correct(f"Rule {number} is about 🦩🦩🦩.")
    with stream_of(ada).write() as draft:
        for n in range(60):
            text = f"Table t{n} has the primary key k{n} and no other."
            draft.put(Item(at=draft.now(), type="preference", text=text, origin="captured"))

    instructions = create_server(ada, budget=2000).instructions
    assert 1500 < len(instructions.encode("utf-16-le")) // 2 <= 2048
    assert "Rule 2 is about 🦩🦩🦩." in instructions and instructions.endswith("for it.")
    assert instructions.count("<stated>") == instructions.count("</stated>") == (pinned == 3)
    assert "Rule" not in create_server(ada, budget=2000, hooked=True).instructions


def test_context_keeps_to_its_budget_and_stores_nothing(local_memory):
    ada = local_memory.user("ada")
    ada.correct("Use snake_case.")
    ada.add([said(f"Staging box {n} is called heron, as we said before.") for n in range(80)])
    local_memory.user("bo").add([said("My staging box is called owl.")])
    local_memory.flush()
    version = ada.version

    async def conversation(client):
        for asked, most in ((120, 120), (10**6, 300)):
            found = await text(client, "context", query="Which staging box?", budget=asked)
            assert "snake_case" in found and "owl" not in found and "Which" not in found
            assert "(ok)" not in found
            assert "heron" in found.partition("<")[2] and count_words(found) <= most

    talk(ada, conversation)
    assert ada.version == version


def test_mistakes_reach_the_model_as_errors(local_memory):
    ada = local_memory.user("ada")
    pinned = ada.correct("Use snake_case.")

    async def conversation(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["context"].annotations.read_only_hint
        assert not tools["forget"].annotations.read_only_hint
        for name, arguments, complaint in [
            ("forget", {"id": pinned}, "pinned"),
            ("context", {"query": "x", "budget": 3}, "budget is 3"),
            ("search_memory", {"query": "x", "user": "bo"}, "user:"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and complaint in result.content[0].text
        with pytest.raises(MCPError, match="no tool"):
            await client.call_tool("fly", {})

    talk(ada, conversation)


def test_two_servers_share_one_file(tmp_path):
    def start(*more):
        arguments = [
            "-m",
            "corecall",
            "mcp",
            "--db",
            str(tmp_path / "m.db"),
            "--user",
            "a/b",
            *more,
        ]
        env = os.environ | {"PYTHONPATH": str(ROOT)}
        return Client(StdioServerParameters(command=sys.executable, args=arguments, env=env))

    async def run():
        async with start() as one, start("--scope", "work") as two:
            await asyncio.gather(
                *(text(one, "add_task", title=f"Shared {n}") for n in range(10)),
                *(text(two, "add_task", title=f"Work {n}") for n in range(10)),
            )
            assert (await text(one, "list_memory")).count(" task: ") == 10
            assert (await text(two, "list_memory")).count(" task: ") == 20
            id = (await text(one, "remember", text="Keeps bees.")).split()[-1].rstrip(".")
            assert "bees" in await text(two, "search_memory", query="bees")
            await text(two, "forget", id=id)
            assert "bees" not in await text(one, "context", query="Which insects?")
            await text(one, "restore", id=id)
            assert "bees" in await text(two, "context", query="Which insects?")

    asyncio.run(run())
