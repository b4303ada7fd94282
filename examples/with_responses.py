"""An async OpenAI client with memory: the Responses API, with a tool loop.

pip install '.[openai]'
OPENAI_API_KEY=... python examples/with_responses.py
"""

import asyncio
import json

from openai import AsyncOpenAI

from corecall.aio import AsyncMemory
from corecall.integrations import with_memory

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]
PARAMETERS = {"type": "object", "properties": {"database": {"type": "string"}}}
TOOLS = [{"type": "function", "name": "status", "parameters": PARAMETERS}]


async def answer(client, question):
    items = [{"role": "user", "content": question}]
    while True:
        response = await client.responses.create(model="gpt-6.1-terra", input=items, tools=TOOLS)
        items += response.output
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        for call in calls:
            output = f"{json.loads(call.arguments)['database']} is up"
            items += [{"type": "function_call_output", "call_id": call.call_id, "output": output}]


async def main():
    async with AsyncMemory.open("memory.db") as memory, AsyncOpenAI() as shared:
        for session, question in TALK:
            client = with_memory(shared, memory.user("ada"), session=session, budget=1000)
            print(await answer(client, question))


asyncio.run(main())
