"""One LangChain agent for every user, with memory.

pip install '.[langchain]' langchain-openai
OPENAI_API_KEY=... python examples/with_langchain.py
"""

from langchain.agents import create_agent

from corecall import Memory
from corecall.integrations.langchain import MemoryMiddleware

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]


def status(database: str) -> str:
    """Says whether a database is up."""
    return f"{database} is up"


with Memory("memory.db") as memory:
    middleware = [MemoryMiddleware(memory, budget=1000)]
    agent = create_agent("openai:gpt-6.1-terra", [status], middleware=middleware)
    for session, question in TALK:
        config = {"configurable": {"user_id": "ada", "thread_id": session}}
        print(agent.invoke({"messages": question}, config)["messages"][-1].text)
