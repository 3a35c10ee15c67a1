"""bitsandbytes' 4-bit layers and optimizers, as the kernels that its CUDA backend launches."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..canonical import make_op
from ..cuda_rules import BORROWED_KEY
from ..recorder import Recorder
from ..schema import Arguments, schema_of, tensors_in
from .patches import Patches


def _dequantized(recorder: Recorder, inputs: list[Tensor], shape: Any, **arguments: Any) -> Tensor:
    recorder.add(make_op("dequantize_4bit", inputs, **arguments))
    weight = torch.empty(shape, dtype=arguments["dtype"], device="meta")
    recorder.note_outputs([weight])
    return weight


def _dequantize(recorder: Recorder, a: Arguments) -> Tensor:
    inputs = [a["A"], a["absmax"]]
    return _dequantized(recorder, inputs, a["shape"], dtype=a["dtype"], blocksize=a["blocksize"])


def _product(recorder: Recorder, a: Arguments) -> Tensor:
    """Only for a few rows, as in decoding, is there one kernel for both."""
    stored = tensors_in([a["B"], a["absmax"], a["absmax_8bit"]])
    for tensor in stored:
        recorder.memory.mark(tensor, "parameter")
    nested = a["absmax_8bit"] is not None or None
    weight = _dequantized(
        recorder, stored, a["shapeB"], dtype=a["A"].dtype, blocksize=a["blocksize"], nested=nested
    )
    return torch.nn.functional.linear(a["A"], weight, a["bias"])


def _restore_scales(_: Recorder, a: Arguments) -> Any:
    return a["A"].to(a["dtype"])


def _update(name: str, recorder: Recorder, a: Arguments) -> None:
    states = tensors_in([a["state1"], a["state2"]])
    recorder.add(make_op(name, [a["p"], a["g"], *states], states=len(states)))
    recorder.note_outputs([a["p"], *states])


_KERNELS: dict[str, Callable[[Recorder, Arguments], Any]] = {
    "dequantize_4bit": _dequantize,
    "dequantize_blockwise": _restore_scales,
    "gemm_4bit": _product,
    "optimizer_update_8bit_blockwise": functools.partial(_update, "adam_8bit"),
    "optimizer_update_32bit": functools.partial(_update, "adam_32bit"),
}


def adapt(recorder: Recorder, patches: Patches) -> None:
    def kernel(op: Any, follow: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            if any(tensor.is_meta for tensor in tensors_in(args)):
                return follow(recorder, schema_of(op).bind(args, kwargs))
            return op.redispatch(keys.remove(BORROWED_KEY), *args, **kwargs)

    def adapt_ops(_: ModuleType) -> None:
        library = patches.enter_context(torch.library._scoped_library("bitsandbytes", "IMPL"))
        for name, follow in _KERNELS.items():
            if packet := getattr(torch.ops.bitsandbytes, name, None):
                run = functools.partial(kernel, packet.default, follow)
                library.impl(packet.default, run, BORROWED_KEY.name, with_keyset=True)

    def state_on_the_gpu(optimizer: Any, weight: Tensor, dtype: Any = torch.float32) -> Tensor:
        if optimizer.is_paged:
            recorder.approximations.note("a paged optimizer's state is taken to stay on the GPU")
        return torch.zeros_like(weight, dtype=dtype)

    patches.on_import("bitsandbytes._ops", adapt_ops)
    patches.on_import(
        "bitsandbytes.optim.optimizer",
        lambda module: patches.replace(module.Optimizer8bit, "get_state_buffer", state_on_the_gpu),
    )
