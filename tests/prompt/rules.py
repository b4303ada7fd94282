"""Each provider's rules for a request, and a token count of the tests' own."""

import json
import re


def chat_tokens(messages, count):
    total = 3
    for message in messages:
        total += 3 + count(message["role"]) + count(message["content"] or "")
        total += 1 + count(message["name"]) if "name" in message else 0
        total += count(message.get("tool_call_id", ""))
        for call in message.get("tool_calls") or []:
            total += count(call["id"]) + sum(map(count, call["function"].values()))
    return total


def check_turns(messages):
    """The user speaks first, and then only after a reply. Gemini's calls follow no other reply."""
    roles = "".join(m["role"][0] for m in messages if m["role"] not in ("system", "developer"))
    assert not roles.startswith(("a", "t")) and not re.search("uu|tu|aa", roles), roles


def check_chat(messages):
    check_turns(messages)
    waiting = []
    for number, message in enumerate(messages):
        assert message["role"] != "system" or number == 0
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls") or []]
            assert len(set(waiting)) == len(waiting)
            for call in message.get("tool_calls") or []:
                json.loads(call["function"]["arguments"])
    assert not waiting


def check_responses(items):
    calls, outputs = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    sides = [
        "u" if item.get("role") == "user" else "a" for item in items if item.get("role") != "system"
    ]
    assert sides[:1] != ["a"] and "uu" not in "".join(sides)
    assert calls == outputs and len(set(calls)) == len(calls)
    for item, following in zip(items, [*items[1:], None], strict=False):
        if item.get("type") == "reasoning":
            assert following and following.get("role", "assistant") == "assistant"
            assert following.get("type") != "function_call_output"


def check_anthropic(messages):
    used, waiting = [], []
    for number, message in enumerate(messages):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        assert blocks and message["role"] == ("user", "assistant")[number % 2]
        assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting
        assert all(block["type"] != "tool_result" for block in blocks[len(waiting) :])
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        calls = [block for block in blocks if block["type"] == "tool_use"]
        assert all(isinstance(c["input"], dict) and re.fullmatch(r"[\w-]+", c["id"]) for c in calls)
        waiting = [call["id"] for call in calls]
        used += waiting
    assert not waiting and len(set(used)) == len(used)


CHECKS = {"chat": check_chat, "responses": check_responses, "anthropic": check_anthropic}
