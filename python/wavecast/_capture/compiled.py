"""Tells which ops torch.compile would take. During a capture, compiled code runs eagerly."""

from __future__ import annotations

import sys
from types import FrameType

import torch
import torch._dynamo


def _running_mode() -> str | None:
    """Every way to compile puts one wrapper of Dynamo's on the stack. The outermost decides."""
    mode, dynamo = None, vars(torch._dynamo.eval_frame)
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals is dynamo and frame.f_code.co_name == "compile_wrapper":
            # Only Inductor has a configuration. Other backends fuse nothing that is modelled.
            config = getattr(frame.f_locals.get("self"), "compiler_config", None)
            if config is not None:
                mode = "reduce-overhead" if config.get("triton.cudagraphs") else "default"
        frame = frame.f_back
    return mode


class Compiled:
    def __init__(self) -> None:
        self._nodes: dict[int, str | None] = {}  # By autograd's sequence number.

    def note_node(self, node: int) -> None:
        if node not in self._nodes:
            self._nodes[node] = _running_mode()

    def mode(self, phase: str) -> str | None:
        """Of the op that is running. A gradient is compiled if its forward op was."""
        if phase == "backward":
            node = torch._C._current_autograd_node()
            return None if node is None else self._nodes.get(node._sequence_nr())
        return None if phase == "optimizer" else _running_mode()
