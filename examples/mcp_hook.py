"""A Claude Code hook that stores each prompt and each final reply. See docs/guides/mcp.md.

    python mcp_hook.py --db ~/memory.db --user ada

Its arguments go to `corecall add`, and it reads the hook's event from standard input.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

event = json.loads(sys.stdin.buffer.read())
if event["hook_event_name"] == "UserPromptSubmit":
    message = {"role": "user", "content": event.get("prompt")}
else:
    message = {"role": "assistant", "content": event.get("last_assistant_message")}

if message["content"]:
    # The same words at the same point in the transcript are a retry, and are stored once.
    transcript = Path(event["transcript_path"])
    place = transcript.stat().st_size if transcript.exists() else 0
    id = hashlib.sha256(json.dumps([place, message]).encode()).hexdigest()[:16]
    add = [sys.executable, "-m", "corecall", "add", "--session", event["session_id"], "--id", id]
    # The host would show the model whatever this prints, and take status 2 as "block the prompt".
    done = subprocess.run(
        [*add, *sys.argv[1:]], input=json.dumps(message).encode(), stdout=subprocess.DEVNULL
    )
    sys.exit(1 if done.returncode else 0)
