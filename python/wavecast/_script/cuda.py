"""What whole scripts ask of torch.cuda, beyond what a step does."""

from __future__ import annotations

import collections
from typing import Any

import torch

from .._capture.libraries.patches import Patches


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


class Generator(torch.Generator, metaclass=_AnyGenerator):
    """Nothing is drawn on the pretend GPU, so a generator for it can be the CPU's."""

    def __new__(cls, device: Any = None) -> Any:
        return torch._C.Generator("cpu")


def pretend_gpus(count: int, patches: Patches) -> None:
    answers = {
        "device_count": count,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8, device="cpu"),
        "get_rng_state_all": [],
        "memory_stats": collections.defaultdict(int),
        "initial_seed": 0,
        "utilization": 0,
        **dict.fromkeys(("set_rng_state_all", "seed", "seed_all", "ipc_collect")),
        **dict.fromkeys(("reset_max_memory_allocated", "reset_accumulated_memory_stats")),
        **dict.fromkeys(("set_per_process_memory_fraction", "set_sync_debug_mode")),
    }
    for name, answer in answers.items():
        for module in (torch.cuda, torch.accelerator):
            patches.replace(module, name, lambda *_, answer=answer, **__: answer)
    patches.replace(torch._C, "_cuda_clearCublasWorkspaces", lambda: None)
    patches.replace(torch, "Generator", Generator)
