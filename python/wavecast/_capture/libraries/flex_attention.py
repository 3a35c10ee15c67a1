"""FlexAttention, as the fused attention that it compiles to, with the density of its block mask."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.attention.flex_attention as flex
from torch import Tensor

from .. import whole_ops
from ..recorder import Recorder
from .patches import Patches

_MOST_BLOCKS = 256  # Along each side. A larger mask is sampled.


def _block_ends(length: int, block: int) -> Tensor:
    """The first and the last position of each block."""
    starts = range(0, length, block * -(-length // (block * _MOST_BLOCKS)))
    ends = [(start, min(start + block, length) - 1) for start in starts]
    return torch.tensor(ends).flatten().to("meta")


def _density(recorder: Recorder, queries: int, keys: int, block_mask: tuple[Any, ...]) -> float:
    """The share of the blocks that the kernel visits, judged by their corners in one head."""
    *_, query_block, key_block, mask_mod = block_mask
    with recorder.unrecorded():
        first = torch.zeros((), dtype=torch.int64, device="meta")
        rows, columns = _block_ends(queries, query_block), _block_ends(keys, key_block)
        seen = mask_mod(first, first, rows[:, None], columns[None, :])
        if recorder.values.assumption([seen]):
            recorder.approximations.note("a block mask's values are unknown, so it hides nothing")
            return 1.0
        with torch._C._DisableTorchDispatch():
            corners = recorder.values.read(seen).expand(len(rows), len(columns))
            blocks = corners.reshape(len(rows) // 2, 2, -1, 2).any(3).any(1)
            return max(int(blocks.sum()), 1) / blocks.numel()


def adapt(recorder: Recorder, patches: Patches) -> None:
    densities: dict[object, float] = {}

    def attend(q: Tensor, k: Tensor, v: Tensor, _: Any, block_mask: Any, *__: Any) -> Any:
        with torch._C.DisableTorchFunction():
            key = q.shape[-2], k.shape[-2], block_mask[-1]
            if key not in densities:
                densities[key] = _density(recorder, *key[:2], block_mask)
            backend = "efficient" if q.dtype == torch.float32 else "flash"
            result, sums = whole_ops.fused_attention(
                recorder, [q, k, v], backend=backend, density=densities[key]
            )
            return result, sums, sums

    patches.replace(flex, "flex_attention_hop", attend)
    patches.replace(flex, "_FLEX_ATTENTION_DISABLE_COMPILE_DEBUG", True)
