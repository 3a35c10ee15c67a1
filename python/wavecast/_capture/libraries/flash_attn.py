"""flash-attn's functions for training, as attention on the flash backend.

Their tensors are batch x length x heads x size. Where flash-attn is not installed, a module with
these functions stands in for it.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import itertools
import sys
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .. import whole_ops
from ..recorder import Recorder
from .patches import Patches

Window = tuple[int, int]
_NO_WINDOW = (-1, -1)

_recorders: list[Recorder] = []  # That of the running capture. Code may keep these functions.


def _recorder() -> Recorder:
    if not _recorders:
        raise ImportError(
            "flash-attn is not installed. wavecast stands in for it only in a capture"
        )
    return _recorders[-1]


def _visible(queries: int, keys: int, causal: bool, window: Window) -> int:
    """The scores that are computed. The last query lines up with the last key."""

    def up_to(reach: int) -> int:
        first, last = keys - queries + reach + 1, keys + reach  # Keys seen, if there were no ends.
        low, high = max(first, 0), min(last, keys)
        ramp = (low + high) * (high - low + 1) // 2 if low <= high else 0
        return ramp + keys * min(max(last - keys, 0), queries)

    left, right = window
    before = up_to(-left - 1) if left >= 0 else 0
    return up_to(0 if causal else right if right >= 0 else queries) - before


def _attend(q: Tensor, k: Tensor, v: Tensor, **arguments: Any) -> Tensor:
    with torch._C.DisableTorchFunction():
        inputs = [tensor.transpose(1, 2) for tensor in (q, k, v)]
        result, _ = whole_ops.fused_attention(_recorder(), inputs, backend="flash", **arguments)
        return result.transpose(1, 2)


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = _NO_WINDOW,
    *_: Any,
    **__: Any,
) -> Tensor:
    queries, keys = q.shape[1], k.shape[1]
    visible = _visible(queries, keys, causal, window_size)
    narrowed = 0 < visible < _visible(queries, keys, causal, _NO_WINDOW)
    density = visible / (queries * keys) if narrowed else None
    return _attend(q, k, v, is_causal=causal, dropout_p=dropout_p or None, density=density)


def _lengths(offsets: Tensor, tokens: int) -> list[int]:
    with torch._C.DisableTorchFunction():
        known = not _recorder().values.assumption([offsets])
    if known:
        return [end - start for start, end in itertools.pairwise(offsets.tolist())]
    _recorder().approximations.note("packed sequences of unknown lengths are taken to be alike")
    count = len(offsets) - 1
    return [tokens // count] * count


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = _NO_WINDOW,
    softcap: float = 0.0,
    *_: Any,
    **__: Any,
) -> Tensor:
    pairs = list(zip(_lengths(cu_seqlens_q, len(q)), _lengths(cu_seqlens_k, len(k)), strict=True))
    if all((a * len(pairs), b * len(pairs)) == (len(q), len(k)) for a, b in pairs):
        q, k, v = (torch.unflatten(tensor, 0, (len(pairs), -1)) for tensor in (q, k, v))
        return flash_attn_func(q, k, v, dropout_p, None, causal, window_size).flatten(0, 1)
    visible = sum(_visible(*pair, causal, window_size) for pair in pairs)
    density = max(visible, 1) / (len(q) * len(k))
    q, k, v = (tensor.unsqueeze(0) for tensor in (q, k, v))
    return _attend(q, k, v, dropout_p=dropout_p or None, density=density).squeeze(0)


def flash_attn_qkvpacked_func(qkv: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    q, k, v = qkv.unbind(-3)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_kvpacked_func(q: Tensor, kv: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    k, v = kv.unbind(-3)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *args: Any, **kwargs: Any
) -> Tensor:
    sizes = cu_seqlens, cu_seqlens, max_seqlen, max_seqlen
    q, k, v = qkv.unbind(-3)
    return flash_attn_varlen_func(q, k, v, *sizes, *args, **kwargs)


def flash_attn_varlen_kvpacked_func(q: Tensor, kv: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    k, v = kv.unbind(-3)
    return flash_attn_varlen_func(q, k, v, *args, **kwargs)


# By the autograd function that the real one hands its arguments to, in the same order.
_FUNCTIONS = {
    "FlashAttnFunc": flash_attn_func,
    "FlashAttnQKVPackedFunc": flash_attn_qkvpacked_func,
    "FlashAttnKVPackedFunc": flash_attn_kvpacked_func,
    "FlashAttnVarlenFunc": flash_attn_varlen_func,
    "FlashAttnVarlenQKVPackedFunc": flash_attn_varlen_qkvpacked_func,
    "FlashAttnVarlenKVPackedFunc": flash_attn_varlen_kvpacked_func,
}
_INTERFACE = "flash_attn.flash_attn_interface"


def stand_in_if_missing(patches: Patches) -> None:
    if "flash_attn" in sys.modules or importlib.util.find_spec("flash_attn"):
        return
    for name in ("flash_attn", _INTERFACE):
        spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        vars(module).update({each.__name__: each for each in _FUNCTIONS.values()})
        vars(module).update(__version__="2.8.0")
        patches.callback(sys.modules.pop, name, None)


def adapt(recorder: Recorder, patches: Patches) -> None:
    def adapt_installed(module: ModuleType) -> None:
        for name, function in _FUNCTIONS.items():
            patches.replace(getattr(module, name, None), "apply", function)

    _recorders.append(recorder)
    patches.callback(_recorders.pop)
    stand_in_if_missing(patches)
    patches.on_import(_INTERFACE, adapt_installed)
