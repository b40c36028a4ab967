"""The libraries of the `voice` extra."""

import os
from pathlib import Path
from typing import Any

from byline.core.system import extras


def onnx_session(model: Path | bytes, threads: int = 1) -> Any:
    """Makes every onnxruntime session: on the CPU, with no telemetry and no spinning threads."""
    extras.require("voice")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    source = model if isinstance(model, bytes) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
