"""FSDP and `fully_shard`, which leave the model whole and only name the strategy.

A 16-bit policy runs as autocast, which a strategy that shards takes as 16-bit working weights.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from torch import nn

from ..._capture.libraries.patches import Patches
from ..rebinding import rebind
from .ranks import Ranks

_STRATEGIES = {
    "FULL_SHARD": "fsdp",
    "SHARD_GRAD_OP": "zero2",
    "NO_SHARD": "ddp",
    "HYBRID_SHARD": "hsdp",
    "_HYBRID_SHARD_ZERO2": "hsdp",
}
_NO_SYNC = "FSDP is predicted to sum gradients in every pass, and to keep only its share of them"
_OFFLOAD = "offloading to the CPU is left out: all is taken to stay on the GPUs"


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _no_context(*_: Any, **__: Any) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


def _apply_policy(module: nn.Module, policy: Any, ranks: Ranks) -> None:
    dtype = getattr(policy, "param_dtype", None)
    if dtype not in (torch.bfloat16, torch.float16):
        return
    if getattr(policy, "reduce_dtype", None) == torch.float32 and not ranks.notes.has("summed in"):
        ranks.notes.note("gradients are taken to be summed in 16 bits, where the script has 32")
    module.forward = torch.autocast("cuda", dtype)(module.forward)


def _adapt_wrapper(ranks: Ranks, patches: Patches, module: ModuleType) -> None:
    fsdp = module.FullyShardedDataParallel
    signature = inspect.signature(fsdp.__init__)

    def build(wrapper: Any, *args: Any, **kwargs: Any) -> None:
        given = signature.bind(wrapper, *args, **kwargs).arguments
        nn.Module.__init__(wrapper)
        wrapper._fsdp_wrapped_module = given["module"].cuda()
        wrapper._handle, wrapper._is_root, wrapper._use_orig_params = None, True, True
        wrapper.mixed_precision = given.get("mixed_precision") or module.MixedPrecision()
        ranks.strategy = _STRATEGIES[getattr(given.get("sharding_strategy"), "name", "FULL_SHARD")]
        if getattr(given.get("cpu_offload"), "offload_params", False):
            ranks.notes.note(_OFFLOAD)
        if (
            given.get("auto_wrap_policy") is None
            and not any(isinstance(inner, fsdp) for inner in given["module"].modules())
            and not ranks.notes.has("each layer")
        ):
            ranks.notes.note("FSDP is taken to wrap each layer, though it has no policy for that")
        _apply_policy(wrapper, wrapper.mixed_precision, ranks)

    @contextlib.contextmanager
    def no_sync(_: Any) -> Iterator[None]:
        ranks.notes.note(_NO_SYNC)
        yield

    def clip(wrapper: nn.Module, max_norm: float, norm_type: float = 2) -> torch.Tensor:
        return nn.utils.clip_grad_norm_(wrapper.parameters(), max_norm, norm_type)

    methods = {
        "__init__": build,
        "forward": lambda wrapper, *args, **kwargs: wrapper.module(*args, **kwargs),
        "no_sync": no_sync,
        "clip_grad_norm_": clip,
        "register_comm_hook": _nothing,
        "state_dict": lambda wrapper, *args, **kwargs: wrapper.module.state_dict(*args, **kwargs),
        "load_state_dict": lambda wrapper, *a, **k: wrapper.module.load_state_dict(*a, **k),
        **{
            name: getattr(nn.Module, name)
            for name in ("apply", "named_parameters", "named_buffers")
        },
        **dict.fromkeys(("state_dict_type", "summon_full_params"), staticmethod(_no_context)),
        "set_state_dict_type": staticmethod(_nothing),
        "fsdp_modules": staticmethod(lambda *_, **__: []),
        **dict.fromkeys(
            ("optim_state_dict", "full_optim_state_dict"),
            staticmethod(lambda model, optim, *_, **__: optim.state_dict()),
        ),
        "optim_state_dict_to_load": staticmethod(
            lambda model, optim, optim_state_dict, *_, **__: optim_state_dict
        ),
    }
    for name, method in methods.items():
        patches.replace(fsdp, name, method)


def _adapt_fully_shard(ranks: Ranks, patches: Patches, module: ModuleType) -> None:
    sharded = module.FSDPModule
    units = {"fsdp": 0, "zero2": 0}

    def requires_sync(_: Any, wanted: bool = True, *__: Any, **___: Any) -> None:
        if not wanted:
            ranks.notes.note(_NO_SYNC)

    def fully_shard(module: Any, *, mesh: Any = None, **options: Any) -> Any:
        # The root and the last layer are often left gathered, so the majority decides.
        units["zero2" if options.get("reshard_after_forward") is False else "fsdp"] += 1
        is_hybrid = mesh is not None and mesh.ndim == 2 and mesh.size(0) > 1
        ranks.strategy = "hsdp" if is_hybrid else max(units, key=units.__getitem__)
        if is_hybrid and mesh.size(1) != ranks.local and not ranks.notes.has("HSDP"):
            ranks.notes.note(f"HSDP shards among {mesh.size(1)} GPUs: give that as --gpus-per-node")
        is_offloaded = type(options.get("offload_policy")).__name__ == "CPUOffloadPolicy"
        if is_offloaded and not ranks.notes.has(_OFFLOAD):
            ranks.notes.note(_OFFLOAD)
        for name in ("full_tensor", "to_local"):  # Its weights and their norm would be DTensors.
            setattr(torch.Tensor, name, lambda tensor, **_: tensor)
        for each in module if isinstance(module, list) else [module]:
            each.cuda().__class__ = sharded_class(each.__class__)
            _apply_policy(each, options.get("mp_policy"), ranks)
        return module

    @functools.cache
    def sharded_class(plain: type) -> type:
        return type(f"FSDP{plain.__name__}", (sharded, plain), {})

    for name in list(vars(sharded)):
        if name.startswith(("set_", "reshard", "unshard")):
            patches.replace(sharded, name, _nothing)
    patches.replace(sharded, "set_requires_gradient_sync", requires_sync)
    patches.replace(sharded, "_apply", nn.Module._apply)
    patches.replace(sharded, "__new__", staticmethod(lambda cls, *_, **__: object.__new__(cls)))
    rebind({module.fully_shard: fully_shard, module.register_fsdp_forward_method: _nothing})


def pretend_sharding(ranks: Ranks, patches: Patches) -> None:
    patches.on_import(
        "torch.distributed.fsdp.fully_sharded_data_parallel",
        functools.partial(_adapt_wrapper, ranks, patches),
    )
    patches.on_import(
        "torch.distributed.fsdp._fully_shard._fully_shard",
        functools.partial(_adapt_fully_shard, ranks, patches),
    )
