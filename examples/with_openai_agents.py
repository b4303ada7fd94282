"""An agent of the OpenAI Agents SDK, with memory.

pip install '.[openai-agents]'
OPENAI_API_KEY=... python examples/with_openai_agents.py
"""

import asyncio

from agents import Agent, Runner, function_tool

from corecall.aio import AsyncMemory
from corecall.integrations.openai_agents import MemoryHooks

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]


@function_tool
def status(database: str) -> str:
    """Says whether a database is up."""
    return f"{database} is up"


async def main():
    agent = Agent("colleague", model="gpt-6.1-terra", instructions="Be brief.", tools=[status])
    async with AsyncMemory.open("memory.db") as memory:
        for session, question in TALK:
            hooks = MemoryHooks(memory.user("ada"), session=session, budget=1000)
            result = await Runner.run(agent, question, hooks=hooks, run_config=hooks.run_config())
            print(result.final_output)


asyncio.run(main())
