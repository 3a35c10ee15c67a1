"""The choices that torch makes above autograd for CUDA tensors and not for meta ones.

They are kernels under a dispatch key that is borrowed for the capture. There they also see the ops
that other ops call, such as the `nll_loss` in `cross_entropy`, as CUDA's autocast does.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from . import op_table, whole_ops
from .recorder import Recorder
from .schema import Arguments, map_tensors, schema_of, tensors_in

BORROWED_KEY = torch._C.DispatchKey.AutocastIPU  # type: ignore[attr-defined]


def _dropout(_: Recorder, __: str, a: Arguments) -> Any:
    if not (a["train"] and 0 < a["p"] < 1):
        return NotImplemented
    return torch.native_dropout(a["input"], a["p"], True)[0]


def _softmax(_: Recorder, name: str, a: Arguments) -> Any:
    if (a["self"].dtype, a["dtype"]) != (torch.float16, torch.float32):
        return NotImplemented
    return getattr(torch, f"_{name}")(a["self"], a["dim"], True)  # It widens as it goes.


def _cell(recorder: Recorder, name: str, _: Arguments) -> Any:
    recorder.approximations.note(f"{name}'s gates are timed as several kernels, where CUDA has one")
    return NotImplemented


# Each returns NotImplemented where CUDA does what every device does.
_ROUTES: dict[str, Callable[[Recorder, str, Arguments], Any]] = {
    "scaled_dot_product_attention": whole_ops.attention,
    "rms_norm": whole_ops.rms_norm,
    **dict.fromkeys(("lstm", "gru", "rnn_tanh", "rnn_relu"), whole_ops.recurrent),
    **dict.fromkeys(("lstm_cell", "gru_cell"), _cell),
    "dropout": _dropout,
    "softmax": _softmax,
    "log_softmax": _softmax,
}


@functools.cache
def _overloads() -> list[tuple[Any, str]]:
    found = []
    for name, policy in (dict.fromkeys(_ROUTES, "none") | op_table.autocast_policies()).items():
        packet = getattr(torch.ops.aten, name, None)
        for overload in packet.overloads() if packet else ():
            op = getattr(packet, overload)
            plain = not schema_of(op).written and "Dimname" not in overload.title()
            if plain and torch._C._dispatch_has_kernel(op.name()):
                found.append((op, policy))
    return found


def _castable(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.dtype != torch.float64


class _Rules:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.cast_weights: dict[Tensor, Tensor] = {}

    def kernel(self, op: Any, policy: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            if not any(tensor.is_meta for tensor in tensors_in(args)):
                return op.redispatch(keys.remove(BORROWED_KEY), *args, **kwargs)
            bound = schema_of(op).bind(args, kwargs)
            if policy == "none" or not torch.is_autocast_enabled("cuda"):
                return self._route(op, keys, bound, {}, args, kwargs)
            torch.set_autocast_enabled("cuda", False)
            try:
                return self._route(op, keys, bound, self._autocast(policy, bound), args, kwargs)
            finally:
                torch.set_autocast_enabled("cuda", True)

    def _route(
        self,
        op: Any,
        keys: Any,
        bound: Arguments,
        changed: Arguments,
        args: tuple[Any, ...],
        kwargs: Arguments,
    ) -> Any:
        schema = schema_of(op)
        if route := _ROUTES.get(schema.name):
            result = route(self._recorder, schema.name, {**bound, **changed})
            if result is not NotImplemented:
                return result
        given = dict(zip(schema.parameters, args, strict=False))
        return op.redispatch(keys.remove(BORROWED_KEY), **{**given, **kwargs, **changed})

    def _autocast(self, policy: str, bound: Arguments) -> Arguments:
        """The arguments that change."""
        tensors = tensors_in(bound.values())
        if policy == "float32_result":
            widens = _castable(tensors[0]) and bound["dtype"] is None
            return {"dtype": torch.float32} if widens else {}
        lower = policy == "lower" or (
            policy == "widest" and all(tensor.dtype != torch.float32 for tensor in tensors)
        )
        dtype = torch.get_autocast_dtype("cuda") if lower else torch.float32
        return {
            key: map_tensors(lambda tensor: self._cast(tensor, dtype), value)
            for key, value in bound.items()
            if tensors_in([value])
        }

    def _cast(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        if not _castable(tensor) or tensor.dtype == dtype:
            return tensor
        is_weight = tensor.requires_grad and tensor.is_leaf and not tensor._is_view()
        if not (is_weight and tensor.dtype == torch.float32 and torch.is_autocast_cache_enabled()):
            return tensor.to(dtype)
        if tensor not in self.cast_weights:
            self.cast_weights[tensor] = tensor.to(dtype)
        return self.cast_weights[tensor]


@contextlib.contextmanager
def cuda_rules(recorder: Recorder) -> Iterator[None]:
    rules = _Rules(recorder)
    scoped: Any = torch.library._scoped_library
    with scoped("aten", "IMPL") as kernels, scoped("_", "IMPL") as others:
        others.fallback(torch.library.fallthrough_kernel, BORROWED_KEY.name)
        for op, policy in _overloads():
            kernel = functools.partial(rules.kernel, op, policy)
            kernels.impl(op, kernel, BORROWED_KEY.name, with_keyset=True)
        included = torch._C._dispatch_tls_local_include_set().add(BORROWED_KEY)
        excluded = torch._C._dispatch_tls_local_exclude_set().remove(BORROWED_KEY)
        with (
            torch._C._ForceDispatchKeyGuard(included, excluded),
            mock.patch.object(torch, "clear_autocast_cache", rules.cast_weights.clear),
        ):
            yield
