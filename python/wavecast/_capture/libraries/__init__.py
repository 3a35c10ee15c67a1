"""Adapters for the libraries whose kernels meta tensors cannot run. Each is one module."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..recorder import Recorder
from . import bitsandbytes, flash_attn, flex_attention, liger, transformers
from .patches import Patches


@contextlib.contextmanager
def adapted_libraries(recorder: Recorder) -> Iterator[None]:
    """None of them needs to be installed, or to be imported yet."""
    with Patches() as patches:
        for adapter in (bitsandbytes, flash_attn, flex_attention, liger, transformers):
            adapter.adapt(recorder, patches)
        yield
