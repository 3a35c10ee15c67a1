"""Sees parameters, backward passes and optimizers, for ops' phases and tensors' roles."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from .pretend_cuda import CudaTensors
from .recorder import Recorder
from .schema import Arguments, tensors_in
from .shapes import meta_like
from .subclasses import is_wrapper


class Training:
    def __init__(self, recorder: Recorder, tensors: CudaTensors) -> None:
        self._recorder = recorder
        self._tensors = tensors
        self._parameters: list[weakref.ref[torch.Tensor]] = []
        self._has_optimizer = False
        self._updated = False
        self._outer_phases: list[str] = []  # Of the optimizers that are stepping.
        self._new_optimizer = torch.optim.Optimizer.__init__
        self._new_parameter = torch.nn.Parameter.__new__
        self._new_lazy_parameter: Any = torch.nn.UninitializedParameter.__new__
        self._run_engine = torch.autograd.graph._engine_run_backward

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        def new_optimizer(optimizer: torch.optim.Optimizer, *args: Any, **kwargs: Any) -> None:
            self._new_optimizer(optimizer, *args, **kwargs)
            self._has_optimizer = True

        with (
            mock.patch.object(torch.optim.Optimizer, "__init__", new_optimizer),
            mock.patch.object(torch.nn.Parameter, "__new__", staticmethod(self._parameter)),
            mock.patch.object(torch.nn.UninitializedParameter, "__new__", staticmethod(self._lazy)),
            mock.patch.object(torch.autograd, "_engine_run_backward", self._backward),
            register_optimizer_step_pre_hook(self._before_optimizer),
            register_optimizer_step_post_hook(self._after_optimizer),
        ):
            yield

    def run_step(self, step: Callable[[], object]) -> None:
        self._recorder.start_step()
        self._updated = False
        step()
        if self._has_optimizer and not self._updated:
            self._recorder.approximations.note(
                "a call did not step the optimizer. Accumulate gradients within one call"
            )

    def mark_parameters(self) -> None:
        with torch._C.DisableTorchFunction():
            for reference in self._parameters:
                if (parameter := reference()) is not None:
                    self._recorder.memory.mark_parameter(parameter)

    def _parameter(self, cls: Any, data: Any = None, requires_grad: bool = True) -> Any:
        """Parameters start on the GPU, so that moving a model keeps its weights tied."""
        if data is not None and is_wrapper(data):
            # Moving a model swaps such a tensor, which a weak reference would prevent.
            parameter = self._new_parameter(cls, data.cuda(), requires_grad)
            with torch._C.DisableTorchFunction():
                self._recorder.memory.mark(parameter, "parameter")
            return parameter
        with torch._C.DisableTorchFunction():
            data = torch.empty(0) if data is None else data
            data = data if data.is_meta else meta_like(data)
            self._recorder.memory.block(data).on_host = False
            parameter = self._new_parameter(cls, data, requires_grad)
        self._parameters.append(weakref.ref(parameter))
        return parameter

    def _lazy(
        self, cls: Any, requires_grad: bool = True, device: Any = None, dtype: Any = None
    ) -> Any:
        parameter = self._new_lazy_parameter(cls, requires_grad, "meta", dtype)
        self._parameters.append(weakref.ref(parameter))
        return parameter

    def _backward(self, roots: Any, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            self._recorder.gradients.watch(roots)
        # torch leaves a function mode while that handles `backward`, but checkpoints and hooks run
        # the user's code in there.
        with self._recorder.in_backward(), self._tensors:
            result = self._run_engine(roots, *args, **kwargs)
        if self._recorder.phase != "backward":
            self.mark_parameters()
        return result

    def _before_optimizer(
        self, _: torch.optim.Optimizer, args: tuple[Any, ...], kwargs: Arguments
    ) -> tuple[tuple[Any, ...], Arguments]:
        """A closure, such as Lightning's, runs forward and backward inside the optimizer's step."""
        outer = self._recorder.phase
        self._outer_phases.append(outer)
        self._recorder.phase = "optimizer"
        self._updated = True
        closure: Any = kwargs.get("closure", args[1] if len(args) > 1 else None)
        if not callable(closure):
            return args, kwargs

        def outside_optimizer() -> Any:
            nonlocal outer
            self._recorder.phase = outer
            try:
                return closure()
            finally:
                outer, self._recorder.phase = self._recorder.phase, "optimizer"

        if "closure" in kwargs:
            return args, {**kwargs, "closure": outside_optimizer}
        return (args[0], outside_optimizer, *args[2:]), kwargs

    def _after_optimizer(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        outer = self._outer_phases.pop()
        self._recorder.phase = "other" if outer == "forward" else outer
        with torch._C.DisableTorchFunction():
            for state in optimizer.state.values():
                for tensor in tensors_in(state.values() if isinstance(state, dict) else [state]):
                    self._recorder.memory.mark(tensor, "optimizer_state")
