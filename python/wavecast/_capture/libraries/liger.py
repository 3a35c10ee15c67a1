"""Triton's launches. Liger's kernels become the fused ops, and any other is an unknown op."""

from __future__ import annotations

import itertools
import math
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..canonical import dtype_name, make_op
from ..recorder import Recorder
from ..schema import Arguments, tensors_in
from .patches import Patches


class _Kernel(NamedTuple):
    """The op that it is, and its parameters that are that op's inputs and outputs."""

    op: str
    inputs: str
    outputs: str
    gradient: bool = False


_RMS_NORM = _Kernel("fused_rms_norm", "X_ptr W_ptr", "Y_ptr RSTD_ptr")
_RMS_NORM_GRADIENT = _Kernel("fused_rms_norm", "X_ptr W_ptr", "dX_ptr dW_ptr", True)
_KERNELS = {
    "_rms_norm_forward_kernel": _RMS_NORM,
    "_block_rms_norm_forward_kernel": _RMS_NORM,
    "_rms_norm_backward_kernel": _RMS_NORM_GRADIENT,
    "_block_rms_norm_backward_kernel": _RMS_NORM_GRADIENT,
    "_layer_norm_forward_kernel": _Kernel("fused_layer_norm", "X_ptr W_ptr", "Y_ptr"),
    "_layer_norm_backward_kernel": _Kernel("fused_layer_norm", "X_ptr W_ptr", "DX_ptr", True),
    "_swiglu_forward_kernel": _Kernel("fused_gated_activation", "a_ptr b_ptr", "c_ptr"),
    "_swiglu_backward_kernel": _Kernel(
        "fused_gated_activation", "a_ptr b_ptr", "a_ptr b_ptr", True
    ),
    "_geglu_tanh_forward_kernel": _Kernel("fused_gated_activation", "a b", "c"),
    "_geglu_tanh_backward_kernel": _Kernel("fused_gated_activation", "a b", "a b", True),
    "_triton_rope": _Kernel("fused_rotary", "q_ptr k_ptr cos sin", "q_ptr k_ptr"),
    "liger_cross_entropy_kernel": _Kernel("fused_cross_entropy", "X_ptr Y_ptr", "X_ptr loss_ptr"),
    "element_mul_kernel": _Kernel("mul", "X_ptr grad_output_ptr", "X_ptr"),
}


def _launch(recorder: Recorder, function: Any, given: Arguments) -> None:
    def named(names: str) -> list[Tensor]:
        return tensors_in(given.get(name) for name in names.split())

    of_liger = function.__module__.startswith("liger_kernel.")
    kernel = _KERNELS.get(function.__name__) if of_liger else None
    if kernel and all(name in given for name in kernel.inputs.split()):
        op = make_op(kernel.op, named(kernel.inputs))
        recorder.add(op, kernel.gradient or bool(given.get("BACKWARD_PASS")))
        recorder.memory.fill(named(kernel.outputs))
        recorder.note_outputs(named(kernel.outputs))
    else:
        tensors = tensors_in(given.values())
        recorder.add(make_op(f"triton::{function.__name__}", tensors))
        recorder.memory.fill(tensor for tensor in tensors if tensor.is_floating_point())


class _LinearLoss(torch.autograd.Function):
    """Computes its gradients in forward, and holds one chunk of the logits meanwhile."""

    @staticmethod
    def forward(ctx: Any, recorder: Recorder, target: Tensor, *operands: Tensor) -> Tensor:
        input, weight, *bias = operands
        ctx.recorder, ctx.wanted = recorder, ctx.needs_input_grad[2:]
        ctx.op = make_op("fused_linear_cross_entropy", [input, weight, target, *bias])
        if torch.is_autocast_enabled("cuda"):
            for spec in ctx.op["inputs"][:2]:
                spec["dtype"] = dtype_name(torch.get_autocast_dtype("cuda"))
        recorder.add({**ctx.op, "args": {}})
        rows, width = input.shape
        chunk = min(2 ** math.ceil(math.log2(-(-rows // -(-len(weight) // width)))), rows)
        dtype = getattr(torch, ctx.op["inputs"][0]["dtype"])
        loss = torch.empty((), dtype=torch.float32, device="meta")
        logits = torch.empty(chunk, len(weight), dtype=dtype, device="meta")
        trained = list(itertools.compress(operands, ctx.wanted))
        gradients = [torch.empty_like(tensor) for tensor in trained]
        recorder.note_outputs([loss, logits, *gradients])
        for tensor, gradient in zip(trained, gradients, strict=True):
            recorder.memory.block(gradient).gradient_of = recorder.memory.block(tensor)
        ctx.save_for_backward(*gradients)
        return loss

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [tensor.detach() for tensor in ctx.saved_tensors]
        ctx.recorder.add({**ctx.op, "args": {}}, is_gradient=True)
        ctx.recorder.note_outputs(gradients)
        return None, None, *[gradients.pop(0) if wanted else None for wanted in ctx.wanted]


def adapt(recorder: Recorder, patches: Patches) -> None:
    def launch(kernel: Any, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
        while hasattr(kernel, "fn"):  # Through an autotuner, to the function in Python.
            kernel = kernel.fn
        with torch._C.DisableTorchFunction():
            _launch(recorder, kernel, given)

    def adapt_triton(module: ModuleType) -> None:
        for launcher in ("JITFunction", "Autotuner", "Heuristics"):
            patches.replace(getattr(module, launcher, None), "run", launch)

    def adapt_loss(module: ModuleType) -> None:
        function = module.LigerFusedLinearCrossEntropyFunction
        in_parts = function.apply

        def whole(
            input: Tensor, weight: Tensor, target: Tensor, bias: Any = None, *rest: Any
        ) -> Any:
            # A loss for each token, or a further result, runs as its chunks' products.
            if any(option is True or (type(option) is str and option == "none") for option in rest):
                return in_parts(input, weight, target, bias, *rest)
            operands = tensors_in([input, weight, bias])
            with torch._C.DisableTorchFunction():
                recorder.gradients.note_inputs(operands)
                loss = _LinearLoss.apply(recorder, target, *operands)  # type: ignore[no-untyped-call]
            return loss, None, None, None

        patches.replace(function, "apply", whole)

    patches.on_import("triton.runtime", adapt_triton)
    patches.on_import("liger_kernel.ops.fused_linear_cross_entropy", adapt_loss)
