"""Opens a model that runs on ONNX, with its tokenizer."""

import json
from pathlib import Path
from typing import Any

from corecall.errors import ModelError
from corecall.models.hub import first_line

_DOWNLOAD = "Delete that folder and download it again."


def load(
    model: Path, vocabulary: Path, *, remedy: str = _DOWNLOAD, keeps_buffers: bool = True
) -> tuple[Any, Any]:
    """The tokenizer, which neither pads nor cuts, and a session that runs on one thread.

    Rely only on the `ids` of an encoding: from 1.0 on, tokenizers gives no offsets.
    """
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = keeps_buffers
    try:
        # Edited in the file's settings, because releases of tokenizers differ in their methods.
        settings = json.loads(vocabulary.read_bytes()) | {"truncation": None, "padding": None}
        tokenizer = Tokenizer.from_str(json.dumps(settings))
        if hasattr(tokenizer, "compile"):  # From 1.0 on, only a compiled one encodes.
            tokenizer = tokenizer.compile()
        return tokenizer, onnxruntime.InferenceSession(
            str(model), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # Both libraries raise bare Exceptions.
        raise ModelError(
            f"The model in {vocabulary.parent} is damaged ({first_line(error)}). {remedy}"
        ) from error
