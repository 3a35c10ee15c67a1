"""Records the ops that a CUDA run of a training step would launch, without a GPU.

The step runs on meta tensors, which have shapes and no data. From the user's code down:

    pretend_cuda   shows those tensors as CUDA's, and answers for torch.cuda
    cuda_rules     makes the choices that torch makes for CUDA alone: autocast, and `whole_ops`
    libraries      does the same for the kernels of bitsandbytes, flash-attn, Liger and Triton
    (autograd)     is torch's own, so it saves and frees what it would on a GPU
    recorder       takes the kernels' place, with `shapes`, `values`, `memory` and `canonical`;
                   `training`, `gradients`, `layers` and `inputs` add the rest of the step's graph

Importing this package does not import torch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .trouble import CaptureError

__all__ = ["CaptureError", "capture_document"]


def capture_document(
    make_step: Callable[[], Callable[[], object]], name: str | None = None
) -> dict[str, Any]:
    """Returns the workload file's JSON for a steady-state call of `make_step()`'s result.

    `make_step` is called once, and the step at most twice. Raises CaptureError.
    """
    from .run import run

    return run(make_step, name or getattr(make_step, "__name__", "step"))
