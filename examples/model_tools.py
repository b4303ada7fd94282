"""A model that keeps its own notes with the ready-made tools, over two conversations.

    OPENAI_API_KEY=... python examples/model_tools.py

Set OPENAI_BASE_URL and MODEL to use another server or model.
"""

import os

from openai import OpenAI

from corecall import Memory
from corecall.tools import Tools

client, model = OpenAI(), os.environ.get("MODEL", "gpt-6.1-terra")


def answer(user, question, session):
    tools = Tools(user)
    schemas = tools.schemas()
    with user.turn(question, session=session, budget=3000, tools=schemas) as turn:
        while True:
            done = client.chat.completions.create(
                model=model, messages=turn.messages, tools=schemas
            )
            reply = done.choices[0].message
            turn.add(reply)
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                result = tools.call(call.function.name, call.function.arguments)
                turn.add({"role": "tool", "tool_call_id": call.id, "content": result})


with Memory("memory.db") as memory:
    ada = memory.user("ada")
    print(answer(ada, "Our staging database is called heron. Note our naming style too.", "monday"))
    print(answer(ada, "What is our staging database called?", "tuesday"))
