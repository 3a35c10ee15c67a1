"""Ops that CUDA runs as one, where meta tensors would run their parts: attention, RNNs, RMS norm.

Each keeps for its gradient what CUDA's kernel keeps.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from .canonical import Op, cudnn_tf32, make_op
from .recorder import Recorder
from .schema import Arguments, tensors_in

_Allocation = tuple[tuple[int, ...], torch.dtype]

# By PyTorch's numbers, in the order in which it tries them unless told otherwise.
_BACKENDS = {
    SDPBackend.FLASH_ATTENTION.value: "flash",
    SDPBackend.EFFICIENT_ATTENTION.value: "efficient",
    SDPBackend.MATH.value: "math",
    SDPBackend.CUDNN_ATTENTION.value: "cudnn",
}

# What cuDNN's reserve space holds for each hidden unit and time step: gates, states and output.
_RESERVED_PER_UNIT = {"lstm": 6, "gru": 6, "rnn_tanh": 2, "rnn_relu": 2}


def _empty(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


class _Whole(torch.autograd.Function):
    """Saves its inputs, the `kept` allocations, and its first `kept_outputs` outputs."""

    @staticmethod
    def forward(
        ctx: Any,
        recorder: Recorder,
        op: Op,
        outputs: list[_Allocation],
        kept: list[_Allocation],
        kept_outputs: int,
        *inputs: Tensor,
    ) -> tuple[Tensor, ...]:
        ctx.recorder, ctx.op, ctx.arity = recorder, op, len(inputs)
        ctx.set_materialize_grads(False)
        recorder.add({**op, "args": dict(op["args"])})
        results = tuple(_empty(*output) for output in outputs)
        saved = [_empty(*one) for one in kept]
        recorder.note_outputs([*results, *saved])
        ctx.save_for_backward(*inputs, *results[:kept_outputs], *saved)
        return results

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors[: ctx.arity]  # A checkpoint recomputes here.
        wanted = ctx.needs_input_grad[-ctx.arity :]
        op = {**ctx.op, "args": dict(ctx.op["args"])}
        if op["name"] in _RESERVED_PER_UNIT and not wanted[-1]:
            op["args"]["grad"] = "input"
        ctx.recorder.add(op, is_gradient=True)
        gradients = [
            torch.empty_like(t) if w else None for t, w in zip(inputs, wanted, strict=True)
        ]
        ctx.recorder.note_outputs(tensors_in(gradients))
        return *[None] * 5, *gradients


def _apply(recorder: Recorder, *arguments: Any) -> tuple[Tensor, ...]:
    recorder.gradients.note_inputs(tensors_in(arguments))
    return _Whole.apply(recorder, *arguments)  # type: ignore[no-untyped-call,no-any-return]


def _backend_arguments() -> Arguments:
    """What `sdpa_kernel` and its kin leave to PyTorch, as an op's arguments: none by default."""
    strictly_deterministic = (
        torch.are_deterministic_algorithms_enabled()
        and not torch.is_deterministic_algorithms_warn_only_enabled()
    )
    switches = {
        "flash": torch._C._get_flash_sdp_enabled(),
        "efficient": torch._C._get_mem_efficient_sdp_enabled(),
        "math": torch._C._get_math_sdp_enabled(),
        "cudnn": torch._C._get_cudnn_sdp_enabled() and not strictly_deterministic,
    }
    order = [_BACKENDS[n] for n in torch._C._get_sdp_priority_order() if n in _BACKENDS]
    enabled = [name for name in order if switches[name]] or ["math"]
    reordered = order != list(_BACKENDS.values())
    if len(enabled) == 1 or (reordered and enabled[0] == "math"):
        return {"backend": enabled[0]}
    if reordered:
        return {"backends": "+".join(enabled), "set_priority": True}
    return {} if enabled == order else {"backends": "+".join(enabled)}


def attention(recorder: Recorder, _: str, a: Arguments) -> Tensor:
    query, key, value, mask = a["query"], a["key"], a["value"], a["attn_mask"]
    if mask is not None and mask.dtype == torch.bool:  # The kernels add the mask to the scores.
        mask = torch.where(mask, torch.scalar_tensor(0, dtype=query.dtype, device="meta"), -1e4)
    choice = _backend_arguments()
    if query.dim() != 4 or query.dtype == torch.float64:
        choice = {"backend": "math"}
    elif key.shape[-3:-2] != query.shape[-3:-2] and not a["enable_gqa"]:
        choice["enable_gqa"] = False  # One key head is broadcast, which only math does.
    inputs = tensors_in([query, key, value, mask])
    arguments = {"is_causal": a["is_causal"], "dropout_p": a["dropout_p"] or None, **choice}
    if choice.get("backend") != "math":
        return fused_attention(recorder, inputs, **arguments)[0]
    rows = tuple(query.shape[:-1])
    scores = (*rows, key.shape[-2])
    kept = [(scores, torch.float32)]  # It works in float32, and keeps the probabilities.
    if a["dropout_p"]:
        kept += [(scores, torch.float32), (scores, torch.bool)]
    op = make_op("scaled_dot_product_attention", inputs, **arguments)
    return _apply(recorder, op, [((*rows, value.shape[-1]), query.dtype)], kept, 0, *inputs)[0]


def fused_attention(
    recorder: Recorder, inputs: list[Tensor], **arguments: object
) -> tuple[Tensor, Tensor]:
    """The result, laid out like the query, and the logarithm of each row's sum."""
    query, _, value, *_ = inputs
    rows = tuple(query.shape[:-1])
    shape = (*rows, value.shape[-1])
    order = [*sorted(range(3), key=query.stride, reverse=True), 3]
    outputs = [(tuple(shape[dim] for dim in order), query.dtype), (rows, torch.float32)]
    op = make_op("scaled_dot_product_attention", inputs, **arguments)
    result, sums = _apply(recorder, op, outputs, [], 2, *inputs)
    return result.permute([order.index(dim) for dim in range(4)]), sums


def rms_norm(recorder: Recorder, _: str, a: Arguments) -> Tensor:
    input = a["input"].contiguous()
    inputs = tensors_in([input, a["weight"]])
    rows = tuple(input.shape[: -len(a["normalized_shape"])])
    output = tuple(input.shape), input.dtype
    op = make_op("rms_norm", inputs)
    return _apply(recorder, op, [output], [(rows, torch.float32)], 0, *inputs)[0]


def recurrent(recorder: Recorder, name: str, a: Arguments) -> tuple[Tensor, ...]:
    states = tensors_in([a["hx"]])
    packed, batch_first = "data" in a, a.get("batch_first", False)
    input = a["data"] if packed else a["input"]
    if batch_first:
        input = input.transpose(0, 1).contiguous()
    hidden, directions = states[-1].shape[-1], 2 if a["bidirectional"] else 1
    op = make_op(
        name,
        [input, states[0]],
        hidden_size=hidden,
        num_layers=a["num_layers"],
        bidirectional=a["bidirectional"],
        tf32=cudnn_tf32(input, "rnn"),
    )
    if packed:
        steps = len(a["batch_sizes"])
        mean_batch = -(-len(input) // steps)
        op["inputs"][0].update(shape=[steps, mean_batch, input.shape[-1]], strides=None)
        recorder.approximations.note("packed sequences are taken as a batch of their mean size")
    if states[0].shape[-1] != hidden:
        recorder.approximations.note("an LSTM with proj_size is timed as one without")
    rows = tuple(input.shape[:-1])
    shapes = [(*rows, directions * states[0].shape[-1]), *(tuple(s.shape) for s in states)]
    reserve = (*rows, a["num_layers"] * directions * hidden * _RESERVED_PER_UNIT[name])
    outputs = [(shape, input.dtype) for shape in shapes]
    kept = [(reserve, input.dtype)] if a["train"] else []
    output, *last = _apply(recorder, op, outputs, kept, 1, input, *states, *a["params"])
    return output.transpose(0, 1) if batch_first else output, *last
