"""An Anthropic client with memory, under its own tool runner.

pip install '.[anthropic]'
ANTHROPIC_API_KEY=... python examples/with_anthropic.py
"""

from anthropic import Anthropic, beta_tool

from corecall import Memory
from corecall.integrations import with_memory

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]


@beta_tool
def status(database: str) -> str:
    """Says whether a database is up."""
    return f"{database} is up"


with Memory("memory.db") as memory, Anthropic() as shared:
    for session, question in TALK:
        client = with_memory(shared, memory.user("ada"), session=session, budget=1000)
        runner = client.beta.messages.tool_runner(
            model="claude-haiku-4-5",
            max_tokens=1000,
            tools=[status],
            messages=[{"role": "user", "content": question}],
        )
        print(runner.until_done().content[-1].text)
