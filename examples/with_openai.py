"""An OpenAI client with memory: Chat Completions, streamed.

pip install '.[openai]'
OPENAI_API_KEY=... python examples/with_openai.py
"""

from openai import OpenAI

from corecall import Memory
from corecall.integrations import with_memory

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]

with Memory("memory.db") as memory, OpenAI() as shared:
    for session, question in TALK:
        client = with_memory(shared, memory.user("ada"), session=session, budget=1000)
        messages = [{"role": "user", "content": question}]
        stream = client.chat.completions.create(
            model="gpt-6.1-terra", messages=messages, stream=True
        )
        for chunk in stream:
            print(chunk.choices[0].delta.content or "", end="", flush=True)
        print()
