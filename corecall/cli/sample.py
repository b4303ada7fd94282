"""What `corecall demo` stores and asks."""

import json
from datetime import UTC, datetime, timedelta
from importlib.resources import files

from corecall import User

SYSTEM = "You are Ada's assistant."
QUESTION = "What did we decide about retrying failed uploads, and who do I tell if it still fails?"
NEEDED = {
    "the decision on retries": "three times",
    "who to tell": "Priya",
    "her correction": "snake_case",
    "her pinned preference": "TypeScript",
}


def remember(user: User) -> None:
    """Stores five weeks of invented conversation, ending yesterday."""
    user.prefer("language", "TypeScript")
    user.add_task("Ship the photo importer")
    now = datetime.now(UTC)
    for session in json.loads((files(__package__) / "conversation.json").read_bytes()):
        messages = [
            {"role": ("user", "assistant")[number % 2], "content": text}
            for number, text in enumerate(session["turns"])
        ]
        user.add(messages, session=session["name"], at=now - timedelta(days=session["days_ago"]))
