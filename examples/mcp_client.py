"""The smallest MCP host: it starts `corecall mcp` and lends its tools to a model.

    OPENAI_API_KEY=... python examples/mcp_client.py "What is our staging database called?"

Set OPENAI_BASE_URL and MODEL to use another server or model.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI

command = ["-m", "corecall", "mcp", "--db", "memory.db", "--user", "ada"]
server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))


async def answer(question):
    async with Client(server) as memory, AsyncOpenAI() as client:
        tools = [
            {
                "type": "function",
                "function": {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.input_schema,
                },
            }
            for t in (await memory.list_tools()).tools
        ]
        messages = [
            {"role": "system", "content": memory.instructions},
            {"role": "user", "content": question},
        ]
        while True:
            done = await client.chat.completions.create(
                model=os.environ.get("MODEL", "gpt-6.1-terra"), messages=messages, tools=tools
            )
            messages.append(reply := done.choices[0].message)
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                result = await memory.call_tool(
                    call.function.name, json.loads(call.function.arguments)
                )
                text = result.content[0].text
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


print(asyncio.run(answer(sys.argv[1])))
