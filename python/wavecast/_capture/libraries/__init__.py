"""Adapters for the libraries whose kernels meta tensors cannot run. Each is one module."""

from __future__ import annotations

from ..recorder import Recorder
from . import bitsandbytes, flash_attn, flex_attention, liger, transformers
from .patches import Patches


def adapt_libraries(recorder: Recorder, patches: Patches) -> None:
    """None of them needs to be installed, or to be imported yet."""
    for adapter in (bitsandbytes, flash_attn, flex_attention, liger, transformers):
        adapter.adapt(recorder, patches)
