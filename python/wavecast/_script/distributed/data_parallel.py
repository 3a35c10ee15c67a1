"""DistributedDataParallel and its kin, as wrappers that only call their module."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils._pytree import tree_map_only

from ..._capture.libraries.patches import Patches
from .ranks import Ranks


def _pretend_ddp(ranks: Ranks, patches: Patches) -> None:
    synced: set[nn.Module] = set()  # In this update.

    def build(ddp: Any, module: nn.Module, device_ids: Any = None, *_: Any, **__: Any) -> None:
        nn.Module.__init__(ddp)
        ddp.module, ddp.device_ids = module, device_ids
        ddp.process_group = torch.distributed.group.WORLD
        ddp.require_backward_grad_sync = True
        ddp.require_forward_param_sync = ddp.find_unused_parameters = ddp.static_graph = False
        ddp.reducer = _Reducer()
        ranks.strategy = ranks.strategy or "ddp"

    def note_sync(ddp: nn.Module) -> None:
        if ddp in synced and ranks.count > 1:
            ranks.notes.note(
                "without no_sync, each pass sums its gradients. The prediction has that only in "
                "the last, so the real step communicates more"
            )
        synced.add(ddp)

    def forward(ddp: Any, *args: Any, **kwargs: Any) -> Any:
        if ddp.device_ids:  # It moves its input to its GPU.
            args, kwargs = tree_map_only(Tensor, Tensor.cuda, (args, kwargs))
        if ddp.require_backward_grad_sync and torch.is_grad_enabled():
            note_sync(ddp)
        return ddp.module(*args, **kwargs)

    def register_comm_hook(*_: Any, **__: Any) -> None:
        ranks.notes.note("a communication hook is left out, with any compression")

    methods = {
        "__init__": build,
        "forward": forward,
        "register_comm_hook": register_comm_hook,
        "join": lambda *_, **__: contextlib.nullcontext(),
        "_set_static_graph": lambda _: None,
        "train": nn.Module.train,
        "__getstate__": lambda ddp: {**vars(ddp), "process_group": None},
        "__setstate__": nn.Module.__setstate__,
    }
    for name, method in methods.items():
        patches.replace(DistributedDataParallel, name, method)
    register_optimizer_step_post_hook(lambda *_: synced.clear())


class _Reducer:
    """Lightning calls this itself when a script runs its own backward pass."""

    def prepare_for_backward(self, *_: Any) -> None:
        pass

    _rebuild_buckets = prepare_for_backward


def _pretend_data_parallel(ranks: Ranks, patches: Patches) -> None:
    def build(wrapper: Any, module: nn.Module, device_ids: Any = None, *_: Any, **__: Any) -> None:
        nn.Module.__init__(wrapper)
        wrapper.module = module
        wrapper.device_ids = list(device_ids or range(ranks.count))

    def forward(wrapper: Any, *args: Any, **kwargs: Any) -> Any:
        """The first GPU runs its share of the batch, and then has the results of all."""
        gpus = ranks.count
        if torch.cuda.is_available():
            args, kwargs = tree_map_only(Tensor, Tensor.cuda, (args, kwargs))
        if gpus == 1:
            return wrapper.module(*args, **kwargs)
        ranks.strategy = "ddp"
        ranks.notes.note("DataParallel is predicted as DistributedDataParallel, which is faster")
        rows: list[int] = []

        def share(tensor: Tensor) -> Tensor:
            rows.extend(tensor.shape[:1])
            return tensor.chunk(gpus)[0] if tensor.dim() else tensor

        def gathered(tensor: Tensor) -> Tensor:
            return torch.cat([tensor if tensor.dim() else tensor[None]] * gpus)[
                : rows[0] if tensor.dim() else gpus
            ]

        args, kwargs = tree_map_only(Tensor, share, (args, kwargs))
        return tree_map_only(Tensor, gathered, wrapper.module(*args, **kwargs))

    patches.replace(nn.DataParallel, "__init__", build)
    patches.replace(nn.DataParallel, "forward", forward)


def pretend_data_parallel(ranks: Ranks, patches: Patches) -> None:
    _pretend_ddp(ranks, patches)
    _pretend_data_parallel(ranks, patches)

    def batch_norm(module: Any, input: Tensor) -> Tensor:
        if ranks.count > 1 and module.training and not ranks.notes.has("SyncBatchNorm"):
            ranks.notes.note("SyncBatchNorm is timed as a batch norm, without its communication")
        return nn.modules.batchnorm._BatchNorm.forward(module, input)

    def adapt_zero(module: ModuleType) -> None:
        def build(_: Any, params: Any, optimizer_class: Any, *__: Any, **options: Any) -> Any:
            for own in ("process_group", "parameters_as_bucket_view", "overlap_with_ddp"):
                options.pop(own, None)
            ranks.strategy = "zero1"
            optimizer = optimizer_class(params, **options)
            optimizer.consolidate_state_dict = lambda *_, **__: None
            return optimizer

        module.ZeroRedundancyOptimizer.__new__ = build

    patches.replace(nn.SyncBatchNorm, "forward", batch_norm)
    patches.on_import("torch.distributed.optim.zero_redundancy_optimizer", adapt_zero)
