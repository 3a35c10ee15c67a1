"""Makes an op's results: meta tensors with the shapes and strides that CUDA's kernel would give.

Most of torch's meta kernels are Python and take up to milliseconds, so their answers are kept.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .schema import Arguments, Schema, map_tensors

META = torch.device("meta")
_MOST_ANSWERS = 100_000


class _Layout(NamedTuple):
    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype


_answers: dict[object, Any] = {}


def meta_like(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


def memory_format(*tensors: Tensor) -> torch.memory_format:
    """Channels last if the strides of any of the tensors suggest it, by ATen's rule."""
    for tensor in tensors:
        if tensor.dim() in (4, 5) and _channels_are_last(tensor.shape, tensor.stride()):
            return torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d
    return torch.contiguous_format


def _channels_are_last(shape: torch.Size, strides: tuple[int, ...]) -> bool:
    least = strides[1]
    if least == 0:
        return False
    for dim in (1, *range(len(shape) - 1, 1, -1), 0):
        if strides[dim] < least or (dim == 0 and least == strides[1]):
            return False
        least = strides[dim] * shape[dim]
    return True


def _empty(like: Tensor, layout: torch.memory_format, shape: Any = None) -> Tensor:
    return torch.empty(shape or like.shape, dtype=like.dtype, device=META, memory_format=layout)


def _convolution(op: Any, a: Arguments) -> Tensor:
    shape = op(*a.values()).shape
    return _empty(a["input"], memory_format(a["input"], a["weight"]), shape)


def _convolution_backward(_: Any, a: Arguments) -> tuple[Tensor | None, ...]:
    layout = memory_format(a["input"], a["weight"])
    wanted = a["output_mask"]
    return (
        _empty(a["input"], layout) if wanted[0] else None,
        _empty(a["weight"], layout) if wanted[1] else None,
        _empty(a["weight"], torch.contiguous_format, a["bias_sizes"]) if wanted[2] else None,
    )


def _per_channel(input: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.empty(input.shape[1], dtype=dtype, device=META)


def _batch_norm(_: Any, a: Arguments) -> tuple[Tensor, ...]:
    input = a["input"]
    statistics = [_per_channel(input, torch.float32) for _ in range(2)]
    return _empty(input, memory_format(input)), *statistics


def _batch_norm_backward(_: Any, a: Arguments) -> tuple[Tensor | None, ...]:
    input, wanted = a["input"], a["output_mask"]
    affine = [_per_channel(input, a["weight"].dtype) if one else None for one in wanted[1:]]
    return _empty(input, memory_format(input)) if wanted[0] else None, *affine


def _layer_norm(_: Any, a: Arguments) -> tuple[Tensor, ...]:
    input, rank = a["input"], len(a["normalized_shape"])
    rows = (*input.shape[:-rank], *[1] * rank)
    statistics = [torch.empty(rows, dtype=torch.float32, device=META) for _ in range(2)]
    return _empty(input, torch.contiguous_format), *statistics


def _layer_norm_backward(_: Any, a: Arguments) -> tuple[Tensor | None, ...]:
    return tuple(
        _empty(a[key], torch.contiguous_format) if wanted else None
        for key, wanted in zip(("input", "weight", "bias"), a["output_mask"], strict=True)
    )


def _softmax(_: Any, a: Arguments) -> Tensor:
    dtype = torch.float32 if a["half_to_float"] else a["self"].dtype
    return torch.empty(a["self"].shape, dtype=dtype, device=META)


def _softmax_backward(_: Any, a: Arguments) -> Tensor:
    return torch.empty(a["output"].shape, dtype=a["input_dtype"], device=META)


def _ctc_loss(_: Any, a: Arguments) -> tuple[Tensor, Tensor]:
    """Lengths in a tensor are unread: targets have their padded length, or else their mean."""
    scores, targets, lengths = a["log_probs"], a["targets"], a["target_lengths"]
    steps, batch = scores.shape[:2]
    if not isinstance(lengths, Tensor):
        longest = max(lengths)
    else:
        longest = targets.shape[1] if targets.dim() == 2 else -(-len(targets) // batch)
    return scores.new_empty(batch), scores.new_empty(batch, steps, 2 * longest + 1)


def _grouped_mm(_: Any, a: Arguments) -> Tensor:
    left, right = a["self"], a["mat2"]
    groups = () if left.dim() != right.dim() else (len(a["offs"] if left.dim() == 2 else left),)
    return _empty(left, torch.contiguous_format, (*groups, left.shape[-2], right.shape[-1]))


def _addmm(op: Any, a: Arguments) -> Any:
    if "out_dtype" not in a:
        return op(a["self"], a["mat1"], a["mat2"])
    return torch.mm(a["mat1"], a["mat2"]).to(a["out_dtype"])


# Where the meta kernel is missing, has another layout than CUDA's, or runs a whole decomposition.
_RULES: dict[str, Callable[[Any, Arguments], Any]] = {
    "addmm": _addmm,
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "native_batch_norm": _batch_norm,
    "native_batch_norm_backward": _batch_norm_backward,
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "_ctc_loss": _ctc_loss,
    "_ctc_loss_backward": lambda _, a: meta_like(a["log_probs"]),
    "_grouped_mm": _grouped_mm,
    "_softmax": _softmax,
    "_log_softmax": _softmax,
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax_backward_data": _softmax_backward,
}


def _signature(value: Any) -> object:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, (list, tuple)):
        return tuple([_signature(item) for item in value])
    return type(value), value


def _build(answer: Any) -> Any:
    if isinstance(answer, _Layout):
        return torch.empty_strided(answer.shape, answer.strides, dtype=answer.dtype, device=META)
    if isinstance(answer, (list, tuple)):
        return type(answer)([_build(item) for item in answer])
    return answer


def results(op: Any, schema: Schema, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """For an op that is not a view. Its arguments may include real tensors."""
    if schema.in_place or (schema.written and not schema.returns):
        return args[0] if schema.returns else None
    if schema.name == "_pack_padded_sequence":  # It reads its lengths, which are on the CPU.
        return op(*args, **kwargs)
    if "out_dtype" in schema.parameters and "out" in kwargs:
        return kwargs["out"]
    if schema.written:
        return op(*map_tensors(_as_meta, args), **map_tensors(_as_meta, kwargs))
    key = op, _signature(args), _signature(tuple(kwargs.items())), torch.get_default_dtype()
    if key not in _answers:
        args, kwargs = map_tensors(_as_meta, (args, kwargs))
        rule = _RULES.get(schema.name)
        made = rule(op, schema.bind(args, kwargs)) if rule else op(*args, **kwargs)
        if len(_answers) >= _MOST_ANSWERS:
            _answers.clear()
        _answers[key] = map_tensors(lambda t: _Layout(t.shape, t.stride(), t.dtype), made)
    return _build(_answers[key])


def _as_meta(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_meta else meta_like(tensor)
