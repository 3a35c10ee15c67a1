"""Tensor subclasses that run each op as others on the tensors that they wrap, as torchao's do."""

from __future__ import annotations

from torch import Tensor

from .schema import tensors_in


def is_wrapper(tensor: Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__


def wrapped(tensor: Tensor) -> list[Tensor]:
    """The plain tensors that hold its data. A subclass that wraps none holds its own."""
    inner = tensors_in(vars(tensor).values()) if is_wrapper(tensor) else []
    return [plain for each in inner for plain in wrapped(each)] or [tensor]
