"""A function from text to text, with memory.

pip install '.[openai]'
OPENAI_API_KEY=... python examples/with_function.py
"""

from openai import OpenAI

from corecall import Memory
from corecall.integrations import with_memory

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]
client = OpenAI()


def agent(prompt: str) -> str:
    return client.responses.create(model="gpt-6.1-terra", input=prompt).output_text


with Memory("memory.db") as memory:
    for session, question in TALK:
        ask = with_memory(agent, memory.user("ada"), session=session, budget=1000)
        print(ask(question))
