"""Run a frozen PyTorch network on onnxruntime, which on a CPU takes half the time and spares importing PyTorch."""

import logging
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from devtempo_models.arrays import FloatArray


def cache_folder() -> Path:
    return user_cache_path("devtempo")


def exported(name: str, build: Callable[[], Any], example: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """It is exported once for each `name`. Each call takes one core, and several threads may call at once."""
    import onnxruntime

    path = cache_folder() / f"{name}.onnx"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = path.read_bytes() if path.exists() else _export(build(), example, path)
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, {"inputs": inputs})[0]


def _export(network: Any, example: FloatArray, path: Path) -> bytes:
    import torch

    # The exporter logs a warning for each optional operator library that is not installed.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    options: dict[str, Any] = {"input_names": ["inputs"], "dynamic_shapes": ({0: torch.export.Dim.DYNAMIC},)}
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(network, (torch.from_numpy(example),), verbose=False, **options)
    graph: bytes = program.model_proto.SerializeToString()
    # With no cache to write to, each process exports it anew.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch := path.with_name(uuid.uuid4().hex)).write_bytes(graph)
        scratch.replace(path)
    return graph
