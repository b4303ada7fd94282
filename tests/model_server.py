"""A scripted model on loopback that records what it is sent.

It speaks Chat Completions, Responses and Anthropic's Messages.

    with ModelServer("first reply", Reply(status=500), lambda body: "every later one") as server:
        LLM(server.url, model="scripted").complete(messages)
        assert server.requests[0].body["messages"] == messages

Steps are used in order, and the last one repeats. A step is text, a dict (sent as JSON text), a
`Reply`, or a function from the request's body to one of those.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.model_formats import FORMATS

USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


@dataclass
class Reply:
    content: str | None = None
    tool_calls: list = field(default_factory=list)  # Made with `tool_call`.
    status: int = 200  # Any other sends `content` as the error's message.
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None  # Sent as the whole body, as it is.
    thinking: str | None = None  # Reasoning, in the formats that have it.
    cut: bool = False  # The connection breaks half-way through the body.
    wait: threading.Event | None = None  # Nothing is sent until it is set, or the server stops.


@dataclass
class Request:
    path: str
    headers: dict  # Names are in lower case.
    body: dict


def tool_call(name, arguments, id="call_1"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


class ModelServer:
    def __init__(self, *script):
        self.script = list(script) or ["OK."]
        self.requests = []
        self._lock = threading.Lock()
        self._waits = []
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        for wait in self._waits:
            wait.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if callable(step):
            step = step(request.body)
        if not isinstance(step, Reply):
            step = Reply(step if isinstance(step, str) else json.dumps(step))
        if step.wait:
            self._waits.append(step.wait)
            step.wait.wait(60)
        return step


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # The default of five drops connections that arrive together.


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = {"object": "list", "data": [{"id": "scripted", "object": "model"}]}
        self.send(Reply(status=200 if self.path == "/v1/models" else 404), models)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path != "/v1/chat/completions" and path not in FORMATS:
            self.send(Reply(status=404), {"error": {"message": "no such path"}})
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.model.answer(Request(self.path, headers, body))
        with suppress(ConnectionError):  # The client may have timed out, as its test intended.
            if reply.status != 200:
                self.send(reply, {"error": {"message": reply.content or "scripted failure"}})
            elif body.get("stream"):
                self.stream(reply, _events(path, reply, body))
            else:
                self.send(reply, FORMATS.get(path, [_completion])[0](reply, body))

    def send(self, reply, value):
        data = json.dumps(value).encode() if reply.raw is None else reply.raw
        self.begin(reply, {"Content-Type": "application/json", "Content-Length": len(data)})
        self.wfile.write(data[: len(data) // 2] if reply.cut else data)

    def stream(self, reply, events):
        promised = {"Content-Length": len("".join(events))} if reply.cut else {}
        self.begin(reply, {"Content-Type": "text/event-stream"} | promised)
        if reply.raw is not None:
            self.wfile.write(reply.raw)
            return
        for event in events[: len(events) // 2] if reply.cut else events:
            self.wfile.write(event.encode())

    def begin(self, reply, headers):
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def _events(path, reply, body):
    if path in FORMATS:
        events = FORMATS[path][1](reply, body)
        return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return [f"data: {data}\n\n" for data in [*map(json.dumps, _chunks(reply, body)), "[DONE]"]]


def _envelope(kind, body, choices):
    model = body.get("model", "scripted")
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": model, "choices": choices}


def _ending(reply):
    return {"index": 0, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}


def _completion(reply, body):
    message = {"role": "assistant", "content": reply.content}
    if reply.tool_calls:
        message["tool_calls"] = reply.tool_calls
    choice = {**_ending(reply), "message": message}
    return {**_envelope("chat.completion", body, [choice]), "usage": USAGE}


def _chunks(reply, body):
    """A word at a time, and each call's arguments in two halves, as real servers split them."""
    deltas = [{"role": "assistant"}]
    deltas += [{"content": word} for word in re.findall(r"\S+\s*|\s+", reply.content or "")]
    for index, call in enumerate(reply.tool_calls):
        arguments = call["function"]["arguments"]
        half = len(arguments) // 2
        first = {**call, "function": {**call["function"], "arguments": arguments[:half]}}
        for part in (first, {"function": {"arguments": arguments[half:]}}):
            deltas.append({"tool_calls": [{"index": index, **part}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    for choice in [*choices, {**_ending(reply), "delta": {}}]:
        yield _envelope("chat.completion.chunk", body, [choice])
    if (body.get("stream_options") or {}).get("include_usage"):
        yield {**_envelope("chat.completion.chunk", body, []), "usage": USAGE}
