"""One server for two customers, each with its own documents and token.

    python examples/two_customers.py

It starts `corecall serve` on a temporary store, and needs the `server` extra.
"""

import json
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

POLICIES = {
    "acme": "# Refunds\n## Starter plan\nWithin 14 days.\n## Enterprise plan\nWithin 90 days.",
    "globex": "# Refunds\n## Enterprise plan\nWithin 45 days, as store credit.",
}
ORDERS = {"acme": "anvil", "globex": "hammock"}
QUESTION = "How long do I have for a refund of my order on the Enterprise plan?"


@contextmanager
def server(tokens):
    """Its URL. Each token is bound to the scope that has its customer's name."""
    with tempfile.TemporaryDirectory() as folder:
        bindings = {token: {"scopes": [customer]} for customer, token in tokens.items()}
        Path(folder, "tokens.json").write_text(json.dumps(bindings))
        command = [sys.executable, "-m", "corecall", "serve", "--quiet", "--port", "0"]
        command += ["--db", f"{folder}/memory.db", "--tokens", f"{folder}/tokens.json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.terminate()


def call(customer, method, path, body=None, **query):
    headers = {"Authorization": f"Bearer {tokens[customer]}"}
    address = f"{url}/api/{path}"
    return httpx.request(method, address, params=query, json=body, headers=headers, timeout=300)


tokens = {customer: secrets.token_hex(24) for customer in POLICIES}
with server(tokens) as url:
    # Both customers have a user called sam, and a document called refunds.md.
    for customer, policy in POLICIES.items():
        documents = {"documents": {"refunds.md": policy}}
        call(customer, "PUT", "world/folder", documents, name="help").raise_for_status()
        said = {"role": "user", "content": f"My order was for one {ORDERS[customer]}."}
        history = {"messages": [said], "session": f"{customer}-ticket-1"}
        call(customer, "POST", "messages", history, user="sam").raise_for_status()

    for customer, other in (("acme", "globex"), ("globex", "acme")):
        answer = call(customer, "POST", "context", {"query": QUESTION}, user="sam")
        print(f"--- The prompt for {customer}'s sam ---\n{answer.json()['text']}\n")

        attempts = {
            "documents": call(customer, "GET", "world/entries", scope=other),
            "history": call(customer, "GET", "messages", user="sam", scope=other),
            "export": call(customer, "GET", "export", user="sam"),
        }
        for what, answer in attempts.items():
            print(f"{customer} asks for the other's {what}: {answer.status_code}")
        everywhere = call(customer, "GET", "messages", user="sam", all_scopes=True).json()
        print(f"{customer} asks for all scopes: {[message['text'] for message in everywhere]}\n")
