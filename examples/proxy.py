"""An ordinary OpenAI application that gets memory from its base URL.

    corecall serve --db memory.db --upstream https://api.openai.com/v1
    OPENAI_API_KEY=... python examples/proxy.py

Set CORECALL_URL and MODEL to use another address or model.
"""

import os

from openai import OpenAI

client = OpenAI(base_url=os.environ.get("CORECALL_URL", "http://127.0.0.1:8420") + "/v1")


def converse(*questions):
    messages = [{"role": "system", "content": "You are a helpful colleague."}]
    for question in questions:
        messages.append({"role": "user", "content": question})
        stream = client.chat.completions.create(
            model=os.environ.get("MODEL", "gpt-6.1-terra"),
            messages=messages,
            user="ada",
            stream=True,
        )
        reply = "".join(c.choices[0].delta.content or "" for c in stream if c.choices)
        messages.append({"role": "assistant", "content": reply})
        print(reply)


converse("Our staging database is called heron.", "No, use snake_case, never camelCase.")
converse("What is our staging database called?")
