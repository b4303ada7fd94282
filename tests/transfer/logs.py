"""Lines of Claude Code's and Codex's logs, shaped as those hosts write them."""

from datetime import UTC, datetime, timedelta
from itertools import count


class _Log:
    def __init__(self, session="s1", cwd="/home/ada/shop", start=datetime(2026, 3, 4, tzinfo=UTC)):
        self.session, self.cwd, self._start, self._numbers = session, str(cwd), start, count()

    def stamp(self):
        self.number = next(self._numbers)
        return (self._start + timedelta(milliseconds=self.number)).isoformat()


class ClaudeCode(_Log):
    def line(self, role, content, **more):
        about = {"timestamp": self.stamp(), "uuid": f"u{self.number}", "cwd": self.cwd}
        about |= {"parentUuid": f"u{self.number - 1}", "sessionId": self.session}
        return {"type": role, **about, "message": {"role": role, "content": content}, **more}

    def opening(self):
        return [{"type": "queue-operation", "operation": "enqueue", "sessionId": self.session}]

    def prompt(self, text):
        return [self.line("user", text)]

    def hosts_text(self, text):
        return [self.line("user", text, isMeta=True)]

    def reply(self, text):
        thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "x"}
        return [self.line("assistant", [b]) for b in (thinking, {"type": "text", "text": text})]

    def run(self, id, command, output, name="Bash"):
        call = {"type": "tool_use", "id": id, "name": name, "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        return [self.line("assistant", [call]), self.line("user", [result])]


class Codex(_Log):
    def line(self, kind, **payload):
        return {"timestamp": self.stamp(), "type": kind, "payload": payload}

    def message(self, role, text):
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
        return self.line("response_item", type="message", role=role, content=content)

    def opening(self):
        return [
            self.line("session_meta", id=self.session, cwd=self.cwd),
            self.message("developer", "Always ask before you delete."),
            self.message(
                "user", f"<environment_context><cwd>{self.cwd}</cwd></environment_context>"
            ),
        ]

    def prompt(self, text):
        return [
            self.message("user", text),
            self.line("event_msg", type="user_message", message=text),
        ]

    def hosts_text(self, text):
        return [self.message("user", text)]

    def reply(self, text):
        event = self.line("event_msg", type="agent_message", message=text)
        return [event, self.message("assistant", text)]

    def run(self, id, command, output, name="shell"):
        call = {"name": name, "arguments": f'{{"command": "{command}"}}', "call_id": id}
        return [
            self.line("response_item", type="function_call", **call),
            self.line("response_item", type="function_call_output", call_id=id, output=output),
        ]
