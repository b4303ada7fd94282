"""Stand-ins with the real interfaces, and short ways to write messages and run commands."""

import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent


class ToyEmbedder:
    """Texts that share words are close."""

    def __init__(self, name="toy", size=64):
        self.name, self.size = name, size

    def embed(self, texts, *, query=False):
        vectors = np.full((len(texts), self.size), 1e-3, np.float32)
        for row, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                row[zlib.crc32(word.encode()) % self.size] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def count_words(text):
    """A token for each short run of letters, and each mark."""
    return len(re.findall(r"\w{1,8}|[^\w\s]", text))


def said(text):
    return {"role": "user", "content": text}


def replied(text):
    return {"role": "assistant", "content": text}


def called(*ids, name="lookup", arguments=None):
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def returned(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def undated(messages):
    """A prompt's messages, less one that gives only today's date, and the fixed reply to that."""
    for place, message in enumerate(messages):
        content = message.get("content")
        text = content[-1].get("text") if content and isinstance(content, list) else content
        if re.fullmatch(r"Today: \w+ [\d-]+", str(text)):
            return messages[:place] + messages[place + 2 :]
    return messages


def python(*arguments, **options):
    """Runs Python in a new process that can import the package and `tests`."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | options.pop("env", {})
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=env, **options)


def corecall(*arguments, **options):
    return python("-m", "corecall", *arguments, **options)
