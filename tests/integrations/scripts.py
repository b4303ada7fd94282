"""Scripts a model's steps, and reads the requests that it received."""

import json

from tests.fakes import count_words
from tests.model_server import Reply, tool_call
from tests.prompt.rules import check_anthropic, check_chat, check_responses

_MARKUP = {"type", "id", "status", "cache_control", "signature"}


def calls(*cities, thinking=None):
    made = [tool_call("weather", {"city": city}, id=f"call_{city}") for city in cities]
    return Reply(tool_calls=made, thinking=thinking)


def messages(request):
    return request.body.get("messages") or request.body["input"]


def prompt(request):
    """Every text that the model was given, whatever the format."""
    body = request.body
    return "\n".join(_texts([body.get("system"), body.get("instructions"), messages(request)]))


def tokens(request, count=count_words):
    tools = request.body.get("tools")
    return count(prompt(request)) + (count(json.dumps(tools)) if tools else 0)


def check_valid(request):
    checks = {"/v1/responses": check_responses, "/v1/messages": check_anthropic}
    checks.get(request.path, check_chat)(messages(request))


def stored(user, session=None):
    """Each message's text, its calls' ids, and its results."""
    contents = [message.content for message in user.history(session=session)]
    parts = ([c.text, *(x.id for x in c.calls), *(r.text for r in c.results)] for c in contents)
    return [part for message in parts for part in message if part]


def _texts(value):
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key not in _MARKUP]
    if isinstance(value, list):
        return [text for inner in value for text in _texts(inner)]
    return [value] if isinstance(value, str) else []
