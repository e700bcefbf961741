"""Run a network over many pictures."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import cpu_count

from devtempo_models.arrays import FloatArray
from devtempo_models.learning.backbones import device

_CUDA_FACTOR = 8
# More threads only wait for each other in Python.
_MAX_THREADS = 4
_MAX_EXPORTED_THREADS = 8


def in_batches(
    count: int, prepare: Callable[[range], FloatArray], network: Callable[[Any], Any], cpu_size: int = 8
) -> FloatArray:
    """The network's output for each row. `prepare` gives the input of some rows, and is called on several threads."""
    import torch

    on_cuda = device() == "cuda"
    size = cpu_size * (_CUDA_FACTOR if on_cuda else 1)
    batches = _batches(count, size)

    def run(inputs: FloatArray) -> FloatArray:
        with torch.inference_mode():
            return np.asarray(network(torch.from_numpy(inputs).to(device())).cpu().numpy())

    n_threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(min(n_threads, _MAX_THREADS), initializer=torch.set_num_threads, initargs=(1,))
    try:
        if on_cuda:
            # Each thread that uses the GPU sets up cuDNN anew, so the others only prepare its input.
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                return np.concatenate([run(inputs) for inputs in pool.map(prepare, batches)])
        # Whole batches on one core each are faster than PyTorch's sharing of every small convolution.
        return np.concatenate(list(pool.map(lambda rows: run(prepare(rows)), batches)))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(n_threads)


def on_each_core(count: int, run: Callable[[range], FloatArray], size: int = 4) -> FloatArray:
    """As `in_batches`, for a network that was exported."""
    pool = ThreadPoolExecutor(min(cpu_count(), _MAX_EXPORTED_THREADS))
    try:
        return np.concatenate(list(pool.map(run, _batches(count, size))))
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
