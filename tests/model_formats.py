"""A scripted reply as OpenAI's Responses API and Anthropic's Messages API would send it."""

import json
import re
from uuid import uuid4


def _words(text):
    return re.findall(r"\S+\s*|\s+", text)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _response(reply, body):
    output = []
    if reply.thinking:
        output.append({"type": "reasoning", "summary": [], "encrypted_content": reply.thinking})
    done = {"status": "completed"}
    if reply.content:
        content = [{"type": "output_text", "text": reply.content, "annotations": []}]
        output.append({"type": "message", "role": "assistant", "content": content, **done})
    for call in reply.tool_calls:
        output.append({"type": "function_call", "call_id": call["id"], **call["function"], **done})
    usage = {
        "input_tokens": 1,
        "output_tokens": 1,
        "total_tokens": 2,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "created_at": 1,
        **done,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "model": body["model"],
        "output": [{"id": f"item_{uuid4().hex}", **item} for item in output],
        "usage": usage,
    }


def _response_events(reply, body):
    response = _response(reply, body)
    begun = response | {"status": "in_progress", "output": []}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(response["output"]):
        events += [{"output_index": index, "item_id": item["id"]} | e for e in _item_events(item)]
    events.append({"type": "response.completed", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _item_events(item):
    empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
    yield {"type": "response.output_item.added", "item": item | empty}
    for part in item.get("content", []):
        first = {"content_index": 0, "logprobs": []}
        yield {"type": "response.content_part.added", "part": part | {"text": ""}, **first}
        for word in _words(part["text"]):
            yield {"type": "response.output_text.delta", "delta": word, **first}
    for half in _halves(item["arguments"]) if "arguments" in item else ():
        yield {"type": "response.function_call_arguments.delta", "delta": half}
    yield {"type": "response.output_item.done", "item": item}


def _message(reply, body):
    blocks = []
    if reply.thinking:
        blocks.append({"type": "thinking", "thinking": reply.thinking, "signature": "signed"})
    if reply.content:
        blocks.append({"type": "text", "text": reply.content})
    for call in reply.tool_calls:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": blocks,
        "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _message_events(reply, body):
    message = _message(reply, body)
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        empty, deltas = _block_parts(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


def _block_parts(block):
    if block["type"] == "tool_use":
        halves = _halves(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": h} for h in halves]
    keys = [key for key in ("text", "thinking", "signature") if key in block]
    deltas = [{"type": f"{key}_delta", key: word} for key in keys for word in _words(block[key])]
    return dict.fromkeys(keys, ""), deltas


FORMATS = {
    "/v1/responses": (_response, _response_events),
    "/v1/messages": (_message, _message_events),
}
