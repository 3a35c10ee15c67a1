"""Describes copies between the host and the GPU, for which it knows what memory is pinned."""

from __future__ import annotations

import weakref

import torch
from torch import Tensor

from .canonical import Op, make_op


class Transfers:
    def __init__(self) -> None:
        self._pinned: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def pin(self, tensor: Tensor) -> Tensor:
        self._pinned.add(tensor.untyped_storage())
        return tensor

    def to_device(self, source: Tensor, target: Tensor, non_blocking: bool) -> Op:
        """The CPU casts and broadcasts first, so what crosses is like the target."""
        op = self._copy("copy_to_device", target, source, non_blocking)
        del op["inputs"][0]["storage"]
        return op

    def to_host(self, source: Tensor, target: Tensor | None, non_blocking: bool) -> Op:
        return self._copy("copy_to_host", source, target, non_blocking)

    def _copy(self, name: str, on_gpu: Tensor, on_host: Tensor | None, non_blocking: bool) -> Op:
        pinned = on_host is not None and on_host.untyped_storage() in self._pinned
        return make_op(name, [on_gpu], pinned=pinned or None, non_blocking=non_blocking or None)
