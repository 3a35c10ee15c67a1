"""The collectives that a script calls itself, as if every rank had what rank 0 has."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from ..._capture import CaptureError
from ..._capture.libraries.patches import Patches
from ..._capture.schema import Arguments, tensors_in
from ..rebinding import rebind
from .ranks import Ranks

# Up to this size, a collective is of losses or counts, and takes no time worth a warning.
MOST_UNNAMED_ELEMENTS = 1024

_DONE = SimpleNamespace(wait=lambda *_, **__: True, is_completed=lambda: True)

_SPLITTING = {
    "torch.distributed": "send recv isend irecv batch_isend_irecv all_to_all all_to_all_single",
    "torch.distributed.tensor.parallel.api": "parallelize_module",
    "torch.distributed.pipelining.stage": "PipelineStage",
    "deepspeed": "initialize",
}


def _reduce(a: Arguments, size: int) -> None:
    if a["op"] == dist.ReduceOp.SUM and a["tensor"].dtype != torch.bool:
        a["tensor"].mul_(size)


def _fill(outputs: list[Any] | None, value: Any) -> None:
    for index, output in enumerate(outputs or ()):
        if not isinstance(value, torch.Tensor):
            outputs[index] = value  # type: ignore[index]
        elif output.shape == value.shape:
            output.copy_(value)


def _gather_into(a: Arguments, size: int) -> None:
    a["output_tensor"].view(size, -1).copy_(a["input_tensor"].reshape(1, -1))


def _nothing(*_: Any) -> None:
    pass


_RESULTS: dict[str, Callable[[Arguments, int], None]] = {
    "all_reduce": _reduce,
    "reduce": _reduce,
    "all_gather": lambda a, _: _fill(a["tensor_list"], a["tensor"]),
    "gather": lambda a, _: _fill(a["gather_list"], a["tensor"]),
    "all_gather_object": lambda a, _: _fill(a["object_list"], a["obj"]),
    "gather_object": lambda a, _: _fill(a["object_gather_list"], a["obj"]),
    "all_gather_into_tensor": _gather_into,
    **dict.fromkeys(("broadcast", "broadcast_object_list", "scatter"), _nothing),
    **dict.fromkeys(("barrier", "monitored_barrier"), _nothing),
    **dict.fromkeys(("reduce_scatter", "reduce_scatter_tensor"), _nothing),
}


def _refuse(name: str, *_: Any, **__: Any) -> NoReturn:
    raise CaptureError(
        f"{name} splits the model or its work among GPUs, which cannot be followed. Run the script "
        "for one GPU and give --strategy, or give `wavecast predict` the model's config.json"
    )


def _refuse_all(names: str, module: ModuleType) -> None:
    replacements = {}
    for name in names.split():
        if isinstance(real := getattr(module, name), type):
            real.__init__ = functools.partial(_refuse, name)  # type: ignore[misc]
        else:
            replacements[real] = functools.partial(_refuse, name)
    rebind(replacements)


def pretend_collectives(
    ranks: Ranks,
    patches: Patches,
    unrecorded: Callable[[], contextlib.AbstractContextManager[object]],
) -> None:
    def stand_in(name: str) -> Callable[..., Any]:
        real = getattr(dist, name)
        signature = inspect.signature(real)

        @functools.wraps(real)
        def collective(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            size = dist.get_world_size(bound.arguments["group"])
            elements = max((t.numel() for t in tensors_in(bound.arguments.values())), default=0)
            if size > 1 and elements > MOST_UNNAMED_ELEMENTS and name != "broadcast":
                ranks.notes.note(f"the time of this {name} is left out")
            with unrecorded(), torch.no_grad():
                _RESULTS[name](bound.arguments, size)
            return _DONE if bound.arguments.get("async_op") else None

        return collective

    rebind({getattr(dist, name): stand_in(name) for name in _RESULTS})
    for module, names in _SPLITTING.items():
        patches.on_import(module, functools.partial(_refuse_all, names))
