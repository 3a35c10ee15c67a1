"""torchrun's environment for rank 0, and a process group that has no other process."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch.distributed as dist
from torch.multiprocessing.spawn import spawn, start_processes

from ..._capture import CaptureError
from ..rebinding import rebind
from .ranks import Ranks


def _set_environment(ranks: Ranks) -> None:
    os.environ.update(dict.fromkeys(("RANK", "LOCAL_RANK", "GROUP_RANK", "ROLE_RANK"), "0"))
    os.environ.update(
        WORLD_SIZE=str(ranks.count),
        ROLE_WORLD_SIZE=str(ranks.count),
        LOCAL_WORLD_SIZE=str(ranks.local),
        GROUP_WORLD_SIZE=str(ranks.count // ranks.local),
        MASTER_ADDR="localhost",
        MASTER_PORT="29500",
        TORCHELASTIC_RUN_ID="wavecast",
    )


def _spawn(fn: Callable[..., Any], args: tuple[Any, ...] = (), *_: Any, **__: Any) -> Any:
    fn(0, *args)
    return SimpleNamespace(join=lambda *_, **__: True)


def pretend_group(ranks: Ranks) -> None:
    # Importing this registers torch's own backend that communicates nothing.
    fake = importlib.import_module("torch.testing._internal.distributed.fake_pg")

    real_init, real_new = dist.init_process_group, dist.new_group

    @functools.wraps(real_init)
    def init_process_group(*args: Any, **kwargs: Any) -> None:
        size = inspect.signature(real_init).bind(*args, **kwargs).arguments.get("world_size", -1)
        if size < 1 and not ranks.has_torchrun:
            raise CaptureError("the script is written for torchrun. Add --gpus N")
        if size > 0 and size != ranks.count and ranks.has_torchrun:
            ranks.notes.note(f"the script is set up for {size} GPUs, and not for {ranks.count}")
        elif size > 0:
            ranks.count = size
        real_init("fake", store=fake.FakeStore(), rank=0, world_size=max(size, 0) or ranks.count)

    @functools.wraps(real_new)
    def new_group(ranks: Any = None, *_: Any, **__: Any) -> Any:
        return real_new(ranks)

    if ranks.has_torchrun:
        _set_environment(ranks)
    rebind(
        {
            real_init: init_process_group,
            real_new: new_group,
            dist.get_backend: lambda *_, **__: dist.Backend.NCCL,
            spawn: _spawn,
            start_processes: _spawn,
        }
    )
