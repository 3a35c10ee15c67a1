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


def _legacy_type(name: str) -> type:
    """Such as torch.cuda.FloatTensor."""
    on_cpu = getattr(torch, name)

    def new(_: type, *args: Any, device: Any = None) -> torch.Tensor:
        is_size = bool(args) and all(isinstance(size, int) for size in args)
        if is_size or (args and isinstance(args[0], torch.Size)):
            return torch.empty(*args, dtype=on_cpu.dtype, device="cuda")
        return torch.tensor(args[0] if args else [], dtype=on_cpu.dtype, device="cuda")

    return type(name, (), {"__new__": new, "__module__": "torch.cuda", "dtype": on_cpu.dtype})


def _set_default_tensor_type(kind: Any) -> None:
    name = kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"
    torch.set_default_dtype(getattr(torch, name.rpartition(".")[2]).dtype)
    torch.set_default_device("cuda" if ".cuda." in name else None)


def pretend_gpus(count: int, patches: Patches) -> None:
    answers: dict[str, Any] = {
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
    patches.replace(torch, "set_default_tensor_type", _set_default_tensor_type)
    for kind in ("Float", "Half", "BFloat16", "Double", "Long", "Int", "Byte", "Bool"):
        patches.replace(torch.cuda, f"{kind}Tensor", _legacy_type(f"{kind}Tensor"))
