"""Lets a script load weights without reading them, so that any model fits in memory."""

from __future__ import annotations

import os
import zipfile
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._capture.libraries.patches import Patches
from .._capture.recorder import MOST_REAL_ELEMENTS, Recorder
from .rebinding import rebind

# By safetensors' names. Whole numbers may be data, such as tokens, and are read.
_WEIGHTS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


class _Forwarding:
    def __init__(self, real: Any, recorder: Recorder) -> None:
        self._real = real
        self._recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Slice(_Forwarding):
    def __getitem__(self, index: Any) -> Tensor:
        tensor = torch.empty(self.get_shape(), dtype=_WEIGHTS[self.get_dtype()], device="meta")
        with torch._C.DisableTorchFunction():
            self._recorder.memory.block(tensor).on_host = True
        return tensor[index]


class _File(_Forwarding):
    def __enter__(self) -> _File:
        self._real.__enter__()
        return self

    def __exit__(self, *how: Any) -> None:
        self._real.__exit__(*how)

    def get_slice(self, key: str) -> Any:
        part = self._real.get_slice(key)
        is_large = torch.Size(part.get_shape()).numel() > MOST_REAL_ELEMENTS
        return _Slice(part, self._recorder) if is_large and part.get_dtype() in _WEIGHTS else part

    def get_tensor(self, key: str) -> Any:
        part = self.get_slice(key)
        return part[...] if isinstance(part, _Slice) else self._real.get_tensor(key)

    def get_tensors(self) -> dict[str, Tensor]:
        return {key: self.get_tensor(key) for key in self._real.keys()}  # noqa: SIM118


def leave_weights_unread(recorder: Recorder, patches: Patches) -> None:
    def adapt_safetensors(module: ModuleType) -> None:
        real_open = module.safe_open

        def safe_open(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
            file = real_open(filename, framework, "cpu", **options)
            return _File(file, recorder) if framework in ("pt", "torch", "pytorch") else file

        rebind({real_open: safe_open})

    real_load = torch.load

    def load(f: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(f, (str, os.PathLike)) and zipfile.is_zipfile(f):
            kwargs["mmap"] = True
        return real_load(f, *args, **kwargs)

    patches.on_import("safetensors", adapt_safetensors)
    rebind({real_load: load})
