"""Lets code that is written for CUDA run: "cuda" means meta, and meta tensors say "cuda"."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, cast
from unittest import mock

import torch
import torch.utils._device
import torch.utils.checkpoint
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader

from .recorder import Recorder
from .schema import Arguments
from .shapes import META
from .subclasses import is_wrapper
from .trouble import CaptureError, calling_package

CUDA = torch.device("cuda", 0)
CPU = torch.device("cpu")

_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray)

# Unless this is off, transformers downloads CUDA kernels for a model that seems to be on a GPU.
_HUB_KERNELS = "USE_HUB_KERNELS"

# These libraries ask about the GPU as they start, which changes none of a step's ops.
_SAME_OPS_EVERYWHERE = ("bitsandbytes", "liger_kernel", "lightning", "lightning_fabric", "torchao")


def _is_gpu(device: Any) -> bool:
    return isinstance(device, int) or torch.device(device).type in ("cuda", "meta")


def _named(args: tuple[Any, ...], kwargs: Arguments) -> tuple[tuple[Any, ...], Arguments]:
    """Spells out a device that is given by its number, which torch would ask the driver about."""
    if args and type(args[0]) is int:
        return (CUDA, *args[1:]), kwargs
    return args, {**kwargs, "device": CUDA} if type(kwargs.get("device")) is int else kwargs


def _getter(name: str) -> Any:
    return getattr(Tensor, name).__get__


class CudaTensors(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder
        self._moving: Tensor | None = None
        on_host = self._on_host
        self._constructors = torch.utils._device._device_constructors()
        self._handlers: dict[Any, Callable[..., Any]] = {
            _getter("device"): lambda t: CPU if on_host(t) else CUDA,
            _getter("is_cuda"): lambda t: not on_host(t),
            _getter("is_cpu"): on_host,
            _getter("is_meta"): lambda t: False,
            Tensor.get_device: lambda t: -1 if on_host(t) else 0,
            Tensor.data.__set__: self._set_data,  # type: ignore[attr-defined]
            Tensor.grad.__set__: self._set_grad,  # type: ignore[union-attr]
            Tensor.to: self._to,
            Tensor.cuda: self._cuda,
            Tensor.type: self._type,
            Tensor.type_as: lambda t, other: self._to(t, other),
            Tensor.pin_memory: lambda t, *_: recorder.transfers.pin(t),
            Tensor.record_stream: lambda t, stream: None,
            Tensor.new_tensor: self._new_tensor,
        }
        for reads in (Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__format__):
            self._handlers[reads] = self._on_values(reads)

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in (torch.device, torch._C._nn._parse_to):
            args, kwargs = _named(args, kwargs)
            return func(*args, **kwargs)
        if func in (Tensor.to, Tensor.cuda) and is_wrapper(args[0]) and args[0] is not self._moving:
            return self._move_wrapper(func, args, kwargs)
        if handler := self._handlers.get(func):
            return handler(*args, **kwargs)
        device = kwargs.get("device")
        if device is None and func in self._constructors:
            device = torch.utils._device.CURRENT_DEVICE  # Of `with torch.device("cuda")`.
        if device is None or not _is_gpu(device):
            return func(*args, **kwargs)
        if func in _FROM_DATA and not (args and isinstance(args[0], Tensor)):
            return self._from_data(func, *args, **kwargs)
        return func(*args, **{**kwargs, "device": META})

    def _move_wrapper(self, func: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        """A subclass may move the tensors that it wraps, where a plain copy would unpack them."""
        subclass = type(args[0])
        outer, self._moving = self._moving, args[0]
        try:
            with self:
                return subclass.__torch_function__(func, (subclass,), args, kwargs)
        finally:
            self._moving = outer

    def _on_host(self, tensor: Tensor) -> bool:
        with torch._C.DisableTorchFunction():  # A lazy module's parameter refuses most questions.
            return self._recorder.memory.on_host(tensor)

    def _from_data(self, make: Any, *args: Any, **kwargs: Any) -> Tensor:
        real = make(*args, **{**kwargs, "device": CPU})
        return self._to(real.detach(), META).requires_grad_(real.requires_grad)

    def _new_tensor(self, like: Tensor, data: Any, **kwargs: Any) -> Tensor:
        device = kwargs.pop("device", None) or like.device
        kwargs.setdefault("dtype", like.dtype)
        if _is_gpu(device):
            return self._from_data(torch.tensor, data, **kwargs)
        return torch.tensor(data, **kwargs)

    def _to(self, tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        on_host, always_copy = self._on_host, kwargs.pop("copy", False)
        args, kwargs = _named(args, kwargs)
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor) and on_host(args[0]):
            device = CPU
        options: Arguments = {"dtype": dtype or tensor.dtype, "memory_format": layout}
        if device is not None and _is_gpu(device) == on_host(tensor):
            options["device"] = META if _is_gpu(device) else CPU
            return cast(
                Tensor, torch.ops.aten._to_copy(tensor, non_blocking=non_blocking, **options)
            )
        if always_copy:  # A subclass's own `to` may not take this argument.
            options["copy"] = True
        return Tensor.to(tensor, **options)

    def _cuda(
        self, tensor: Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any
    ) -> Tensor:
        return self._to(tensor, META, non_blocking=non_blocking, **kwargs)

    def _type(self, tensor: Tensor, dtype: Any = None, *_: Any, **__: Any) -> Any:
        if dtype is None:
            return tensor.type().replace("torch.meta.", "torch.cuda.")
        if isinstance(dtype, torch.dtype):
            return tensor.to(dtype)
        name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
        legacy = getattr(torch, name.rpartition(".")[2])
        return self._to(tensor, META if ".cuda." in name else CPU, legacy.dtype)

    def _set_data(self, tensor: Tensor, data: Tensor) -> None:
        tensor.data = data if self._on_host(tensor) and data.is_cpu else self._to(data, META)

    def _set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        """A parameter stays on the GPU when its model is moved to the CPU, and so must this."""
        tensor.grad = self._to(grad, META) if grad is not None and tensor.is_meta else grad

    def _on_values(self, reads: Callable[..., Any]) -> Callable[..., Any]:
        def handler(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
            with torch._C._DisableTorchDispatch():
                self._recorder.download(tensor)
                value = self._recorder.values.read(tensor)
                return reads(value, *args, **kwargs)

        return handler


class _Inert(contextlib.nullcontext[Any]):
    """A stream, an event or a device guard: all work is taken to be on one stream."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)

    def _nothing(self, *_: Any, **__: Any) -> None:
        pass

    record = wait = synchronize = wait_stream = wait_event = record_event = _nothing

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def elapsed_time(self, _: Any) -> float:
        return 1.0


# The GPU that code sees if it asks. The ops that it then chooses are predicted for every GPU.
_PROPERTIES = SimpleNamespace(
    name="A100-SXM4-80GB",
    major=8,
    minor=0,
    total_memory=80 << 30,
    multi_processor_count=108,
    max_threads_per_multi_processor=2048,
    warp_size=32,
    clock_rate=1_410_000,
    L2_cache_size=40 << 20,
    memory_clock_rate=1_593_000,
    memory_bus_width=5120,
)
_ANSWERS: dict[str, Any] = {
    **dict.fromkeys(("is_available", "is_bf16_supported"), True),
    "is_current_stream_capturing": False,
    "device_count": 1,
    "memory_summary": "",
    "current_accelerator": torch.device("cuda"),
    "get_device_name": _PROPERTIES.name,
    "get_device_capability": (_PROPERTIES.major, _PROPERTIES.minor),
    "get_device_properties": _PROPERTIES,
    "mem_get_info": (_PROPERTIES.total_memory, _PROPERTIES.total_memory),
    **dict.fromkeys(("current_stream", "default_stream", "stream"), _Inert()),
    **dict.fromkeys(("current_device", "current_device_index"), 0),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
    **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
    **dict.fromkeys(("init", "synchronize", "set_device", "set_device_index", "set_stream")),
    **dict.fromkeys(("manual_seed", "manual_seed_all", "get_rng_state", "set_rng_state")),
    **dict.fromkeys(("empty_cache", "reset_peak_memory_stats")),
}


def _load_in_process(loader: DataLoader[Any]) -> Any:
    """Workers and the thread that pins memory would run outside the capture."""
    loader = copy.copy(loader)
    if loader.pin_memory:
        collate: Any = loader.collate_fn
        pin: Any = torch.utils.data._utils.pin_memory.pin_memory
        loader.collate_fn = lambda samples: pin(collate(samples))
    loader.num_workers, loader.timeout, loader.pin_memory = 0, 0, False
    return torch.utils.data.dataloader._SingleProcessDataLoaderIter(loader)


def _refuse_ddp(*_: Any, **__: Any) -> None:
    raise CaptureError(
        "a capture is of one GPU's step. Leave DistributedDataParallel out, and predict with gpus=N"
    )


@contextlib.contextmanager
def pretend_cuda(recorder: Recorder) -> Iterator[None]:
    """Answers for torch.cuda and torch.accelerator, whether or not there is a GPU."""
    pretending = True

    def stand_in(owner: Any, name: str, answer: Any) -> tuple[Any, str, Any]:
        original = getattr(owner, name)

        def function(*args: Any, **kwargs: Any) -> Any:
            if not pretending:  # A module that was imported meanwhile has kept it.
                return original(*args, **kwargs)
            if name.startswith("get_device_") and calling_package() not in _SAME_OPS_EVERYWHERE:
                recorder.approximations.note(f"the GPU was said to be an {_PROPERTIES.name}")
            if name == "synchronize":
                recorder.synchronize()
            return answer

        return owner, name, function

    group = torch._C._group_tensors_by_device_and_dtype

    def group_as_cuda(*args: Any) -> Any:
        return {
            (CUDA if device == META else device, dtype): tensors
            for (device, dtype), tensors in group(*args).items()
        }

    make_wrapper: Any = Tensor._make_wrapper_subclass

    def wrapper_on_meta(*args: Any, device: Any = None, **kwargs: Any) -> Any:
        return make_wrapper(*args, device=META if device and _is_gpu(device) else device, **kwargs)

    real_save = torch.save

    def save(*args: Any, **kwargs: Any) -> None:
        if pretending:  # It would write tensors without data over the user's checkpoint.
            return recorder.approximations.note("torch.save was skipped")
        return real_save(*args, **kwargs)

    patches: list[tuple[Any, str, Any]] = [
        stand_in(module, name, answer)
        for module in (torch.cuda, torch.accelerator)
        for name, answer in _ANSWERS.items()
        if hasattr(module, name)
    ]
    patches += [(torch.cuda, name, _Inert) for name in ("Stream", "Event", "device")]
    patches += [stand_in(torch.cuda.nvtx, name, 0) for name in ("range_push", "range_pop", "mark")]
    patches += [
        (_Inert, "synchronize", lambda _: recorder.synchronize()),
        (torch._C, "_group_tensors_by_device_and_dtype", group_as_cuda),
        (torch.nn.RNNBase, "flatten_parameters", lambda _: None),
        (torch, "save", save),
        (Tensor, "_make_wrapper_subclass", staticmethod(wrapper_on_meta)),
        (torch.nn.DataParallel, "forward", lambda self, *args, **kw: self.module(*args, **kw)),
        (torch.nn.parallel.DistributedDataParallel, "__init__", _refuse_ddp),
        (torch.serialization, "default_restore_location", lambda storage, _: storage),
        (DataLoader, "_get_iterator", _load_in_process),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, replacement in patches:
            stack.enter_context(mock.patch.object(owner, name, replacement))
        if _HUB_KERNELS not in os.environ:
            os.environ[_HUB_KERNELS] = "NO"
            stack.callback(os.environ.pop, _HUB_KERNELS, None)
        # A checkpoint compares devices that it reads inside an op and outside of one.
        checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
        stack.enter_context(mock.patch.dict(checks, default=lambda t: (t.shape, t.dtype)))
        try:
            yield
        finally:
            pretending = False
