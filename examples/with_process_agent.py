"""One stateless `process(input)` agent for every user. Its state arrives as metadata.

pip install '.[openai]'
OPENAI_API_KEY=... python examples/with_process_agent.py
"""

import asyncio
from dataclasses import dataclass

from openai import AsyncOpenAI

from corecall.aio import AsyncMemory
from corecall.integrations import with_memory

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]


@dataclass
class Input:
    message: str
    metadata: dict | None = None


@dataclass
class Agent:
    client: AsyncOpenAI

    async def process(self, input: Input) -> str:
        history = (input.metadata or {}).get("history", [])
        messages = [*history, {"role": "user", "content": input.message}]
        reply = await self.client.chat.completions.create(model="gpt-6.1-terra", messages=messages)
        return reply.choices[0].message.content


async def main():
    async with AsyncMemory.open("memory.db") as memory, AsyncOpenAI() as client:
        agent = with_memory(Agent(client), memory, budget=1000)
        for session, question in TALK:
            metadata = {"user_id": "ada", "conversation_id": session}
            print(await agent.process(Input(question, metadata)))


asyncio.run(main())
