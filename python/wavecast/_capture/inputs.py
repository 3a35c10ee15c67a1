"""Learns a step's batch and tokens from what the model that it trains is called with."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from . import op_table
from .canonical import Op


class Input(NamedTuple):
    shape: tuple[int, ...]
    is_integer: bool

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


def nested_tensors(value: Any) -> Iterator[Tensor]:
    """Those in a batch or in a model's output, the tokens first."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, nn.utils.rnn.PackedSequence):
        pass  # Its first dimension is neither samples nor tokens.
    elif isinstance(value, Mapping):
        for key in sorted(value, key=lambda key: key != "input_ids"):
            yield from nested_tensors(value[key])
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from nested_tensors(item)


def _sequence_batches(ops: list[Op]) -> set[int]:
    """The batches of attentions and RNNs, whose definitions say where that is."""
    found = set()
    for op in ops:
        kind, shape = op_table.kind(op["name"]), _first_shape(op)
        if kind == "attention" and len(shape) == 4:
            found.add(shape[0])
        elif kind == "recurrent" and len(shape) == 3:
            found.add(shape[0 if op.get("args", {}).get("batch_first") == "1" else 1])
    return found


def _first_shape(op: Op) -> list[int]:
    return op["inputs"][0].get("shape", []) if op.get("inputs") else []


class Inputs:
    """Sees the outermost calls of modules. In each pass, the first that is trained counts."""

    def __init__(self, before_model: Callable[[], None] = lambda: None) -> None:
        self.passes: list[Input] = []
        self.untrained_calls = 0  # Of evaluation, or of frozen models.
        self._before_model = before_model
        self._depth = 0
        self._awaited = True

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        run_engine = torch.autograd._engine_run_backward  # type: ignore[attr-defined]

        def backward(*args: Any, **kwargs: Any) -> Any:
            self._depth += 1  # A checkpoint calls its layers again.
            try:
                return run_engine(*args, **kwargs)
            finally:
                self._depth -= 1
                self._awaited = True

        with (
            register_module_forward_pre_hook(self._enter),
            register_module_forward_hook(self._leave, with_kwargs=True, always_call=True),
            mock.patch.object(torch.autograd, "_engine_run_backward", backward),
        ):
            yield

    def start_step(self) -> None:
        self.passes, self.untrained_calls, self._awaited = [], 0, True

    def facts(self, ops: list[Op]) -> dict[str, str]:
        """For the provenance. What cannot be told is left out."""
        if not self.passes:
            return {}
        shape, is_integer = self.passes[0]
        batches = _sequence_batches(ops)
        sequence_first = len(shape) > 1 and shape[0] not in batches and shape[1] in batches
        facts = {"batch": shape[1 if sequence_first else 0]}
        if is_integer and len(shape) == 2 and any(op["name"] == "embedding" for op in ops):
            facts["tokens_per_step"] = sum(each.elements for each in self.passes)
        return {key: str(count) for key, count in facts.items() if count}

    def _enter(self, module: nn.Module, *_: Any) -> None:
        if self._is_seen(module):
            if not self._depth:
                self._before_model()
            self._depth += 1

    def _leave(self, module: nn.Module, args: Any, *kwargs_and_output: Any) -> None:
        if not self._is_seen(module):
            return
        self._depth -= 1
        if self._depth:
            return
        *kwargs, output = kwargs_and_output  # torch leaves out the first after an exception.
        results = list(nested_tensors(output))
        if not torch.is_grad_enabled() or (results and not any(t.requires_grad for t in results)):
            self.untrained_calls += 1
            return
        # Positions and time steps have one dimension, and may have nothing to do with the batch.
        data = next((t for t in nested_tensors([args, kwargs]) if t.dim() > 1), None)
        if self._awaited and data is not None:
            self.passes.append(Input(tuple(data.shape), not data.is_floating_point()))
            self._awaited = False

    @staticmethod
    def _is_seen(module: nn.Module) -> bool:
        """DataParallel has the batch of all GPUs, and Dynamo would compile these hooks."""
        return not (torch.compiler.is_compiling() or isinstance(module, nn.DataParallel))
