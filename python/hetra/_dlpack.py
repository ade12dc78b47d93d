"""Tensors on a GPU, handed over by DLPack's rules."""

import contextlib
import dataclasses
import sys
from typing import Any

from hetra import _core
from hetra._context import Context
from hetra._tables import is_on_device

DEFAULT_STREAM = 1  # DLPack's name for CUDA's default stream, which hetra's own waits for


def current_gpu(tensor: Any) -> Any:
    """PyTorch and CuPy order an export on the current GPU's stream, so that must be the tensor's GPU."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(tensor, torch.Tensor):
        return torch.cuda.device_of(tensor)
    device = getattr(tensor, "device", None)
    return device if isinstance(device, contextlib.AbstractContextManager) else contextlib.nullcontext()


def handed_over(values: Any, context: Context | None) -> tuple[Any, Context | None]:
    """What the library reads, and the context in which to read it.

    For a tensor on a GPU, that is a context for its GPU, whose stream its maker has told to wait for it.
    """
    if not is_on_device(values):
        return values, context
    gpu = int(values.__dlpack_device__()[1])
    given = context or Context()
    if given.gpu not in (None, gpu):
        raise _core.InvalidArgument(f"the data are on GPU {gpu}, and the context is for GPU {given.gpu}")
    with current_gpu(values):
        capsule = values.__dlpack__(stream=given.stream or DEFAULT_STREAM)
    return capsule, dataclasses.replace(given, gpu=gpu)
