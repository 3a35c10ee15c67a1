"""Keeps the values of the small tensors that code branches on: positions, masks and counters.

They are computed on the CPU where all of an op's inputs are known. So transformers sees that a mask
is all ones and asks for causal attention, as it does on a GPU.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .memory import Memory
from .schema import Arguments, Schema, map_tensors, tensors_in, words
from .trouble import Approximations, CaptureError

_MOST_INTEGERS = 1 << 20
_MOST_FLOATS = 1 << 12

# GradScaler's check is taken to find no overflow, so its flag keeps the 0 that it starts with.
_CHANGE_NOTHING = ("_amp_foreach_non_finite_check_and_unscale", "_amp_update_scale")
_SHAPED_BY_VALUES = words(
    "nonzero masked_select _unique _unique2 unique_dim unique_consecutive bincount"
)

# Which result of these ops is the choice.
_CHOICES = {"argmax": 0, "topk": 1, "max": 1}

_MADE_UP = "a value that only a real run has was read, and made up"
_EVEN = "choices, such as those of experts, are taken to be spread evenly"


def _small(tensor: Tensor) -> bool:
    return tensor.numel() <= (_MOST_FLOATS if tensor.is_floating_point() else _MOST_INTEGERS)


def shaped_by_values(schema: Schema, args: tuple[Any, ...], kwargs: Arguments) -> bool:
    if schema.name == "index":
        return any(index.dtype == torch.bool for index in tensors_in(args[1]))
    if schema.name == "repeat_interleave":
        return kwargs.get("output_size") is None
    return schema.name in _SHAPED_BY_VALUES


class Values:
    def __init__(self, memory: Memory, approximations: Approximations) -> None:
        self._memory = memory
        self._approximations = approximations

    def keep(self, tensor: Tensor, value: Tensor, assumed: str = "") -> None:
        """Gives a new meta tensor its value."""
        if tensor.is_meta and _small(tensor):
            block = self._memory.block(tensor)
            data = torch.empty(block.size_bytes, dtype=torch.uint8, device="cpu")
            block.data, block.assumed = data.untyped_storage(), assumed
            self._value(tensor).copy_(value)

    def read(self, tensor: Tensor) -> Tensor:
        """The value for the user's code to see, or ones (False) in its place."""
        self._note_assumption([tensor])
        return self._value(tensor)

    def follow(
        self, op: Any, schema: Schema, bound: Arguments, inputs: list[Tensor], result: Any
    ) -> None:
        """Computes what the op writes if that is cheap, and else forgets it."""
        if schema.name in _CHANGE_NOTHING:
            return
        written = [t for t in tensors_in(bound[key] for key in schema.written) if t.is_meta]
        outputs = written or tensors_in([result])
        if schema.name == "copy" and self._is_filled(bound["self"], bound["src"]):
            self.keep(bound["self"], self._value(bound["src"]), self.assumption([bound["src"]]))
            return
        known = all(map(self._known, inputs))
        # Scalars are followed from stand-ins, so that a loss comes out finite.
        scalar = not written and all(t.numel() == 1 and not t.requires_grad for t in outputs)
        scalar = scalar and torch.Tag.pointwise in op.tags
        computable = (known or scalar) and not schema.is_random and all(map(_small, outputs))
        if computable and (scalar or not any(t.requires_grad for t in inputs)):
            assumed = self.assumption(inputs)
            try:
                value = self._compute(op, bound)
            except (RuntimeError, IndexError):  # No CPU kernel, or a stand-in that does not fit.
                pass
            else:
                for tensor in written:
                    self._memory.block(tensor).assumed = assumed
                if not schema.written:
                    for tensor, real in zip(outputs, tensors_in([value]), strict=True):
                        self.keep(tensor, real, assumed)
                return
        for tensor in written:
            self._memory.block(tensor).data = None
        if schema.name in ("all", "_is_all_true"):
            self.keep(result, torch.tensor(True), _MADE_UP)
        elif schema.name in _CHOICES and bound.get("dim") is not None and not written:
            self._choose_evenly(outputs[_CHOICES[schema.name]], bound["self"], bound["dim"])

    def result_shaped_by_values(self, op: Any, schema: Schema, bound: Arguments) -> Any:
        """Real tensors where the values are known, and else meta ones of the largest shape."""
        inputs = tensors_in(bound.values())
        if all(map(self._known, inputs)):
            self._note_assumption(inputs)
            return self._compute(op, bound)
        if schema.name not in ("index", "masked_select", "nonzero"):
            raise CaptureError(
                f"the shape of {schema.name}'s result depends on values that only a real run has. "
                "Give it a fixed shape for the capture, or use wavecast.track on a GPU"
            )
        source = bound["self"]
        if schema.name == "nonzero":
            return source.new_empty((self._selected(source), source.dim()), dtype=torch.int64)
        if schema.name == "masked_select":
            mask = bound["mask"]
            repeats = max(source.numel() // mask.numel(), 1)  # Of a mask that is broadcast.
            return source.new_empty(self._selected(mask) * repeats)
        indices: list[Tensor | None] = []
        for index in bound["indices"]:
            if index is not None and index.dtype == torch.bool:
                positions = torch.empty(self._selected(index), dtype=torch.int64, device="meta")
                indices += [positions] * index.dim()
            else:
                indices.append(index)
        return op(source.to("meta"), indices)

    def _selected(self, mask: Tensor) -> int:
        if self.assumption([mask]) != _MADE_UP:
            return int(self.read(mask).count_nonzero())
        self._approximations.note(
            "a mask's values are unknown, so it is taken to select everything"
        )
        return mask.numel()

    def _compute(self, op: Any, bound: Arguments) -> Any:
        arguments = map_tensors(self._value, bound)
        if "device" in arguments:
            arguments["device"] = torch.device("cpu")
        return op(**arguments)

    def _is_filled(self, target: Tensor, source: Tensor) -> bool:
        """Whether a copy makes all of an integer tensor known, as gathering lengths does."""
        if self._known(target) or target.is_floating_point() or not self._known(source):
            return False
        return target.numel() * target.element_size() == self._memory.block(target).size_bytes

    def _known(self, tensor: Tensor) -> bool:
        return not tensor.is_meta or self._memory.block(tensor).data is not None

    def assumption(self, tensors: list[Tensor]) -> str:
        """The boldest that these values rest on, or "" if they are true."""
        blocks = [self._memory.block(tensor) for tensor in tensors if tensor.is_meta]
        found = {_MADE_UP if block.data is None else block.assumed for block in blocks}
        return next((text for text in (_MADE_UP, _EVEN) if text in found), "")

    def _note_assumption(self, tensors: list[Tensor]) -> None:
        if assumption := self.assumption(tensors):
            self._approximations.note(assumption)

    def _choose_evenly(self, choices: Tensor, scores: Tensor, dim: int) -> None:
        """Takes each index in turn, so that a router gives every expert its share."""
        if not (scores.dim() and scores.numel() and _small(choices)):
            return
        turns = torch.arange(choices.numel(), device="cpu") % scores.shape[dim]
        if choices.dim() == scores.dim():  # The several choices of one row must differ.
            turns = turns.view(choices.movedim(dim, -1).shape).movedim(-1, dim)
        self.keep(choices, turns.reshape(choices.shape), _EVEN)

    def _value(self, tensor: Tensor) -> Tensor:
        if not tensor.is_meta:
            return tensor
        data = self._memory.block(tensor).data
        if data is None:
            one = torch.full((), tensor.dtype != torch.bool, dtype=tensor.dtype, device="cpu")
            return one.expand(tensor.shape)
        empty = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return empty.set_(data, tensor.storage_offset(), tensor.shape, tensor.stride())
