import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write bytes, text or JSON to a file and return its path."""

    def save(content, name="file"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
