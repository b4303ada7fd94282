"""Parts a model's answer from the thinking that some servers leave in front of it."""

import re

_TAGS = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"\s*(?:<(?:{_TAGS})>|\[THINK\])")
# Some chat templates write the opening tag themselves, so the reply has only the closing one. It
# ends its line, or is glued to the words around it as a tag that is mentioned would not be.
_LONE_CLOSING = re.compile(
    r"""</think>(?:[ \t]*(?:\r?\n|$)|(?<=[\w.!?]</think>)(?![`'"])|(?<=\n</think>)(?=\w))"""
)


def answer(reply: str) -> str:
    """The reply without its thinking. It is empty if the reply was cut off while thinking.

    A tag that the answer only mentions, in a sentence or in code, is left alone.
    """
    start = 0
    while opening := _OPENING.match(reply, start):
        tag = opening[0].lstrip()
        closing = f"{tag[0]}/{tag[1:]}"
        if (end := reply.find(closing, opening.end())) < 0:
            return ""
        start = end + len(closing)
    if not start and "<think>" not in reply and (lone := _LONE_CLOSING.search(reply)):
        before = reply[: lone.start()]
        in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
        start = 0 if in_code else lone.end()
    return reply[start:].lstrip() if start else reply
