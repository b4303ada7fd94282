"""A Pydantic AI agent with memory.

pip install '.[pydantic-ai]' 'pydantic-ai-slim[openai]'
OPENAI_API_KEY=... python examples/with_pydantic_ai.py
"""

import asyncio

from pydantic_ai import Agent

from corecall.aio import AsyncMemory
from corecall.integrations.pydantic_ai import MemoryCapability

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]


def status(database: str) -> str:
    """Says whether a database is up."""
    return f"{database} is up"


async def main():
    agent = Agent("openai:gpt-6.1-terra", instructions="Be brief.", tools=[status])
    async with AsyncMemory.open("memory.db") as memory:
        for session, question in TALK:
            remembering = MemoryCapability(memory.user("ada"), session=session, budget=1000)
            print((await agent.run(question, capabilities=[remembering])).output)


asyncio.run(main())
