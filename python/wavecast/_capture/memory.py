"""Follows every storage from the op that makes it to the moment that torch frees it."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from .canonical import dtype_name
from .subclasses import wrapped


@dataclass(slots=True, eq=False)
class Block:
    """What is known of a meta tensor's storage."""

    size_bytes: int
    shape: list[int]
    dtype: torch.dtype
    serial: int
    uses: list[int] = field(default_factory=list)  # An op's index, then its input's, for each.
    writers: list[int] = field(default_factory=list)  # Ops.
    made_by_node: int | None = None  # In backward: autograd's sequence number.
    gradient_of: Block | None = None
    on_host: bool = False
    listed: bool = True
    role: str = "activation"
    first_op: int | None = None
    last_op: int | None = None
    data: torch.UntypedStorage | None = None  # On the CPU, where the values are known.
    assumed: str = ""  # If the data follows from a stand-in, the warning for whoever uses it.


class Memory:
    def __init__(self, ops: list[dict[str, Any]]) -> None:
        self._ops = ops  # The recorder's list, whose length is the time.
        self._live: dict[int, tuple[Block, object]] = {}
        self._freed: list[Block] = []
        self._serials = itertools.count()
        self._listing = True

    def block(self, tensor: torch.Tensor) -> Block:
        """A storage that is new is taken to be a result of the latest op."""
        tensor = wrapped(tensor)[0]
        storage = tensor.untyped_storage()
        key = id(storage)  # torch keeps a storage's Python object for as long as the storage.
        if key not in self._live:
            block = Block(
                storage.nbytes(),
                list(tensor.shape),
                tensor.dtype,
                next(self._serials),
                listed=self._listing,
                first_op=self._now(),
            )
            self._live[key] = block, weakref.ref(storage, lambda _: self._free(key))
        return self._live[key][0]

    @contextlib.contextmanager
    def unlisted(self) -> Iterator[None]:
        """The tensors that are made meanwhile are left out of the document."""
        self._listing = False
        try:
            yield
        finally:
            self._listing = True

    def note_uses(self, op: dict[str, Any], recording: bool) -> None:
        """Takes the `storage` keys out of the inputs of the op that comes next."""
        for index, spec in enumerate(op["inputs"]):
            entry = self._live.get(spec.pop("storage", 0))
            if entry and recording:
                entry[0].uses += len(self._ops), index

    def note_outputs(self, tensors: Iterable[torch.Tensor]) -> None:
        """Of the latest op."""
        node = torch._C._current_autograd_node()
        for block in dict.fromkeys(self.block(tensor) for tensor in tensors if tensor.is_meta):
            block.writers.append(self._now())
            if node is not None and block.first_op == self._now():
                block.made_by_node = node._sequence_nr()

    def fill(self, tensors: Iterable[torch.Tensor]) -> None:
        """A kernel writes unknown values. A tensor allocated empty for it is its result."""
        for block in (self.block(tensor) for tensor in tensors if tensor.is_meta):
            block.data = None
            if block.first_op is not None and not block.writers and not block.uses:
                block.first_op = self._now()

    def on_host(self, tensor: torch.Tensor) -> bool:
        return not tensor.is_meta or self.block(tensor).on_host

    def mark(self, tensor: object, role: str) -> None:
        if isinstance(tensor, torch.Tensor) and tensor.is_meta:
            for plain in wrapped(tensor):
                self.block(plain).role = role

    def mark_parameter(self, parameter: torch.Tensor) -> None:
        self.mark(parameter, "parameter")
        if parameter.is_meta and parameter.grad is not None and parameter.grad.is_meta:
            self.mark(parameter.grad, "gradient")
            self.block(parameter.grad).gradient_of = self.block(parameter)

    def start_step(self) -> None:
        self._freed.clear()
        for block, _ in self._live.values():
            block.first_op, block.uses, block.writers = None, [], []

    def step_left_tensors(self) -> bool:
        return any(block.first_op is not None for block, _ in self._live.values())

    def document(self, ops: list[dict[str, Any]]) -> dict[str, Any]:
        """Also gives `ops`, a copy of the recorder's, their `outputs`."""
        blocks = [block for block, _ in self._live.values()] + self._freed
        blocks = [block for block in blocks if block.size_bytes and not block.on_host]
        blocks = [block for block in blocks if block.listed]
        blocks.sort(key=lambda block: block.serial)
        indices: dict[Block | None, int] = {block: index for index, block in enumerate(blocks)}
        allocations = []
        for index, block in enumerate(blocks):
            allocation = {
                "role": block.role,
                "bytes": block.size_bytes,
                "first_op": block.first_op,
                "last_op": block.last_op,
                "shape": block.shape,
                "uses": list(block.uses),
                "dtype": dtype_name(block.dtype),
                "gradient_of": indices.get(block.gradient_of),
            }
            allocations.append(
                {key: value for key, value in allocation.items() if value is not None}
            )
            for writer in block.writers:
                ops[writer].setdefault("outputs", []).append(index)
        parameter_bytes = sum(block.size_bytes for block in blocks if block.role == "parameter")
        return {"parameter_bytes": parameter_bytes, "allocations": allocations}

    def close(self) -> None:
        self._live.clear()

    def _now(self) -> int:
        return max(len(self._ops) - 1, 0)

    def _free(self, key: int) -> None:
        block, _ = self._live.pop(key)
        if self._ops:
            block.last_op, block.data = self._now(), None
            self._freed.append(block)
