"""What `corecall demo` stores and asks."""

import json
from datetime import date, datetime, timedelta
from importlib.resources import files

from corecall import User

SYSTEM = "You are Ada's assistant."
QUESTION = "What did we decide about retrying failed uploads, and who do I tell if it still fails?"

_DAYS_TO_RENEW = 12


def needed(today: date) -> dict[str, str]:
    """What a good answer or the next one may need, and the words that show it is in a prompt."""
    return {
        "the decision on retries": "three times",
        "who to tell": "Priya",
        "a rule from 6 months ago": "snake_case",
        "a fact that has changed": "York",
        "a task's due date": f"due {today + timedelta(_DAYS_TO_RENEW)}",
        "her pinned preference": "TypeScript",
    }


def remember(user: User, now: datetime) -> None:
    """Stores six months of invented conversation, ending the day before `now`."""
    user.prefer("language", "TypeScript")
    user.add_task("Ship the photo importer")
    due = now + timedelta(_DAYS_TO_RENEW)
    for session in json.loads((files(__package__) / "conversation.json").read_bytes()):
        turns = (text.format(due=f"{due.day} {due:%B}") for text in session["turns"])
        messages = [
            {"role": ("user", "assistant")[number % 2], "content": text}
            for number, text in enumerate(turns)
        ]
        user.add(messages, session=session["name"], at=now - timedelta(days=session["days_ago"]))
