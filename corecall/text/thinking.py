"""Parts a model's answer from the thinking that some servers leave in front of it."""

import re

_TAGS = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"\s*<({_TAGS})>")
# Some chat templates write the opening tag themselves, so the reply has only the closing one.
_LONE_CLOSING = re.compile(r"</think>[ \t]*(?:\r?\n|$)")


def answer(reply: str) -> str:
    """The reply without its thinking. It is empty if the reply was cut off while thinking.

    A tag that the answer only mentions, in a sentence or in code, is left alone.
    """
    start = 0
    while opening := _OPENING.match(reply, start):
        closing = f"</{opening[1]}>"
        if (end := reply.find(closing, opening.end())) < 0:
            return ""
        start = end + len(closing)
    if not start and "<think>" not in reply and (lone := _LONE_CLOSING.search(reply)):
        start = 0 if reply.count("```", 0, lone.start()) % 2 else lone.end()
    return reply[start:].lstrip() if start else reply
