"""Describes a call of an ATen op as the workload file's op. docs/ops.md has the conventions."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import op_table
from .schema import Arguments, Schema, tensors_in, words
from .shapes import memory_format

Op = dict[str, Any]

_UNSPOKEN = words(
    "memory_format layout pin_memory non_blocking transposed output_mask cudnn_enabled out"
)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def tensor_spec(tensor: Tensor) -> dict[str, Any]:
    return {
        "shape": list(tensor.shape),
        "dtype": dtype_name(tensor.dtype),
        "strides": list(tensor.stride()),
        "requires_grad": tensor.requires_grad,
        "storage": id(tensor.untyped_storage()),  # For `Memory.note_uses`, which removes it.
    }


def make_op(name: str, inputs: list[Tensor], **arguments: object) -> Op:
    return {"name": name, "inputs": [tensor_spec(t) for t in inputs], "args": _texts(arguments)}


def _texts(arguments: Arguments) -> dict[str, str]:
    return {key: text for key, value in arguments.items() if (text := _text(value))}


def _spoken(bound: Arguments) -> Arguments:
    return {key: value for key, value in bound.items() if key not in _UNSPOKEN}


def _text(value: object) -> str:
    """Empty for what an op table cannot spell."""
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, (float, str)):
        return str(value)
    if isinstance(value, torch.dtype):
        return dtype_name(value)
    if isinstance(value, (list, tuple)) and all(isinstance(item, int) for item in value):
        return "x".join(map(_text, value))
    return ""


def cudnn_tf32(input: Tensor, kind: str) -> bool | None:
    """False where the user turned it off, and None for torch's default."""
    allowed = getattr(torch.backends.cudnn, kind).fp32_precision == "tf32"
    return False if input.dtype == torch.float32 and not allowed else None


def describe(schema: Schema, bound: Arguments, result: Any) -> Op:
    name, implied = op_table.canonical(schema.name)
    arguments = {**implied, **_spoken(bound)}
    inputs = tensors_in(arguments.values())
    if op_table.kind(name) == "lists":
        return _over_lists(name, bound, schema.in_place)
    if schema.in_place:
        arguments["inplace"] = True
    if name == "convolution":
        return _convolution(bound, arguments, inputs)
    if name == "_grouped_mm":
        return _even_groups(bound["self"], bound["mat2"], bound["offs"])
    if op_table.kind(name) == "product" and all(t.dtype == torch.float32 for t in inputs[:2]):
        arguments["tf32"] = torch.backends.cuda.matmul.fp32_precision == "tf32" or None
    elif name == "batch_norm":
        inputs = tensors_in(bound[key] for key in ("input", "weight", "bias"))
    elif not inputs and isinstance(result, Tensor):
        inputs, arguments = [result], {}  # A new tensor says its own size and dtype.
    if "::" in name and (results := tensors_in([result])):
        arguments["result"] = results[0].shape  # It tells whether an unknown op is a product.
    op = make_op(name, inputs)
    op["args"] = _texts(arguments)
    if name in ("to", "clone") and result.stride() == inputs[0].stride():
        del op["inputs"][0]["strides"]  # In whatever order, it is read straight through.
    return op


def _convolution(bound: Arguments, arguments: Arguments, inputs: list[Tensor]) -> Op:
    if not bound["transposed"]:
        del arguments["output_padding"]
    if memory_format(*inputs[:2]) != torch.contiguous_format:
        arguments["memory_format"] = "channels_last"
    arguments["tf32"] = cudnn_tf32(inputs[0], "conv")
    arguments["benchmark"] = torch.backends.cudnn.benchmark or None
    kind = "conv_transpose" if bound["transposed"] else "conv"
    return make_op(f"{kind}{inputs[1].dim() - 2}d", inputs, **arguments)


def _even_groups(left: Tensor, right: Tensor, offsets: Tensor | None) -> Op:
    """A grouped product as a batched one. The groups share out one dimension of a 2-D operand."""
    groups = len(left if offsets is None else offsets)
    (m, k), n = left.shape[-2:], right.shape[-1]
    m, k, n = (
        -(-size // groups) if shared else size
        for size, shared in zip(
            (m, k, n),
            (left.dim() < right.dim(), left.dim() == right.dim() == 2, left.dim() > right.dim()),
            strict=True,
        )
    )
    shapes = [groups, m, k], [groups, k, n]
    op = make_op("bmm", [], transpose_a=left.stride(-1) != 1, transpose_b=right.stride(-1) != 1)
    return {**op, "inputs": [{"shape": shape, "dtype": dtype_name(left.dtype)} for shape in shapes]}


def _over_lists(name: str, bound: Arguments, in_place: bool) -> Op:
    lists = [tensors_in(v) for k, v in bound.items() if isinstance(v, list) and k != "state_steps"]
    lists = [tensors for tensors in lists if tensors]
    inputs = [{"shape": list(t.shape), "dtype": dtype_name(t.dtype)} for t in tensors_in(lists)]
    flags = {key: bound.get(key) or None for key in ("amsgrad", "momentum")}
    op = make_op(name, [], lists=len(lists), inplace=in_place or None, **flags)
    return {**op, "inputs": inputs}


def describe_gradient(schema: Schema, bound: Arguments, forward: Op | None) -> Op | None:
    """An `X_backward` kernel as X, or None for any other op. `forward` made the running node."""
    stem, backward, _ = schema.name.partition("_backward")
    if not backward or "::" in stem:
        return None
    name = op_table.canonical(schema.name if op_table.is_alias(schema.name) else stem)[0]
    if forward and forward["name"].startswith("conv" if name == "convolution" else name):
        op = {"name": forward["name"], "inputs": forward["inputs"], "args": dict(forward["args"])}
        op["args"].pop("grad", None)
    elif name == "convolution":
        arguments = {key: bound[key] for key in ("stride", "padding", "dilation", "groups")}
        arguments["output_padding"] = bound["output_padding"]
        op = _convolution(bound, arguments, [bound["input"], bound["weight"]])
    else:
        gradient, *inputs = tensors_in(bound.values())
        op = make_op(name, [bound["input"]] if "input" in bound else inputs or [gradient])
        op["args"] = _texts(_spoken(bound))
        if shape := bound.get("input_sizes") or bound.get("input_size"):
            op["inputs"] = [{"shape": list(shape), "dtype": dtype_name(gradient.dtype)}]
    if "output_mask" in bound:
        wanted = zip(("input", "weight", "bias"), bound["output_mask"], strict=False)
        op["args"]["grad"] = "+".join(role for role, computed in wanted if computed)
    return op


def hidden_copies(schema: Schema, bound: Arguments) -> list[Tensor]:
    """The operands that CUDA's implementation first copies into the layout that it needs."""
    if schema.name in ("convolution", "convolution_backward"):
        layout = memory_format(bound["input"], bound["weight"])
    elif schema.name in ("native_batch_norm", "native_batch_norm_backward"):
        layout = memory_format(bound["input"])
    elif schema.name.startswith(("native_layer_norm", "_softmax", "_log_softmax")):
        layout = torch.contiguous_format
    else:
        return []
    operands = tensors_in(bound.values())
    return [
        tensor
        for tensor in operands
        if tensor.dim() == operands[0].dim() and not tensor.is_contiguous(memory_format=layout)
    ]
