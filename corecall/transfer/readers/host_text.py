"""Tell the user's words from what a coding agent's host writes under the user's role."""

import re

from corecall.transfer.fences import fenced

# The hosts' tags have a hyphen or an underscore, which HTML's own do not.
_ELEMENT = re.compile(r"\s*+<(?!pasted)([a-z]++[-_ ][a-z_-]++)(?:\s[^<>]*+)?>.*?</\1>", re.DOTALL)
_ADDED_TAGS = (
    "system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook|"
    "session-start-hook|environment_context|user_instructions|local-command-caveat|"
    "system[-_]instructions?|[a-z-]{0,20}(?:app|browser)-context"
)
# A tag in the middle of a line is only being talked about.
_ADDED = re.compile(
    rf"(?:(?<![^\n>])|(?=<[\w-]++>\n))<({_ADDED_TAGS})(?:\s[^<>]*+)?>.*?(?:</\1>|\Z)", re.DOTALL
)
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>")
_BARE_COMMAND = re.compile(r"/[\w:-]+")
_REQUEST = re.compile(r"^## My request(?: for Codex)?:[ \t\r]*$", re.MULTILINE)
# What Codex puts before the request opens with a tag, or a heading such as "# Selected text:".
_EDITOR_CONTEXT = re.compile(r"\s*+(?:<|##? .*:[ \t\r]*$)", re.MULTILINE)
_RELAYS = r"(?!command-)[a-z_-]+[-_](?:notification|message|task)"
# The host goes on in prose after such an element, to say what to do about it.
_RELAYED = rf"<({_RELAYS}|channel|tick)[\s>].*</\1>"
# Any other tag with a hyphen that is left open is likelier to be a web component in a question.
_CUT_SHORT = (
    rf"<(?!pasted)({_RELAYS}|(?:command|bash|system|user)-[a-z-]++|[a-z]++_[a-z_-]++)"
    r"(?:\s[^<>]*+)?>\n(?!.*</\1>)"
)
# A person might begin with the same words as these, so more of each is matched.
_SHAPES = (
    # Claude Code
    r"\w+ hook (?:feedback|blocking error|additional context):",
    r"Continue from where you left off\.(?:\Z| (?:Note: t|T)his session )",
    r"Implement the following plan:(?:\r?\n\r?\n|\s*+#)",
    r"Tool loaded\.\Z",
    # Codex
    r"Automation: [^\n]*\sAutomation ID: ",
    r"<image name=|(?:</?image>\s*+)++\Z",
    r"<(skill|heartbeat|INSTRUCTIONS)>(?:\r?\n|.*</\1>)",
)
_NOTICES = [re.compile(each, re.DOTALL) for each in (_RELAYED, _CUT_SHORT, *_SHAPES)]
_OPENINGS = (
    # Claude Code
    "<task-notification",
    "<teammate-message",
    "<local-command-",
    "[SYSTEM NOTIFICATION",
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "Your task is to create a detailed summary of the conversation",
    "Base directory for this skill:",
    "[Usage limit",
    "[Your previous response had no visible output",
    "Your tool call was malformed",
    "The previous response failed to produce a valid tool call",
    "Output token limit hit.",
    "Unknown slash command:",
    "Unknown skill:",
    "A session-scoped Stop hook",
    "Another Claude session sent a message",
    "[Image: ",
    # Codex
    "<automation",
    "# AGENTS.md instructions",
    "PLEASE IMPLEMENT THIS PLAN",
    "A previous agent produced the plan",
    "Generate a file named AGENTS.md that serves as a contributor guide",
    "The following is the Codex agent history",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec",
    "Another language model started to solve this problem",
    "You were originally given instructions from a user",
)


def own_words(text: str) -> str:
    """What the user typed, or nothing. A slash command counts only if it has arguments."""
    text = _request(text).strip()
    if text.startswith("<command-") and (command := _COMMAND.search(text)):
        text = f"/{command[1].lstrip('/')} {within('command-args', text)}".strip()
    elif text.startswith("<user-memory-input>"):
        text = within("user-memory-input", text)
    tagged = _end_of_tags(text)
    if _is_notice(text) or _is_notice(text[tagged:].lstrip()) or tagged == len(text):
        return ""
    # Either of them may have written tags that stand before words. Capture passes over a fence.
    return f"{fenced(text[:tagged])}\n{text[tagged:].lstrip()}" if tagged else text


def without_additions(text: str) -> str:
    """Less the reminders and context that the host adds to prompts and to tools' results."""
    return _ADDED.sub("", text)


def within(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _request(prompt: str) -> str:
    """Less the host's additions, and the open files and the like that an editor puts first."""
    text = without_additions(prompt)
    heading = _REQUEST.search(text)
    if heading and ("Codex" in heading[0] or _EDITOR_CONTEXT.match(prompt)):
        return text[heading.end() :]
    return text


def _is_notice(text: str) -> bool:
    is_known = text.startswith(_OPENINGS) or any(notice.match(text) for notice in _NOTICES)
    return is_known or bool(_BARE_COMMAND.fullmatch(text))


def _end_of_tags(text: str) -> int:
    """New kinds of notice keep arriving, and this is the shape that they come in."""
    reached = 0
    while found := _ELEMENT.match(text, reached):
        reached = found.end()
    return reached
