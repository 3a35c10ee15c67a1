"""Runs a step inside the layers of a capture, and puts torch back afterwards."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._dynamo  # Optimizers import it, and it must see the real torch.cuda when they do.
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from . import op_table
from .cuda_rules import cuda_rules
from .libraries import adapted_libraries
from .pretend_cuda import CudaTensors, pretend_cuda
from .recorder import Recorder
from .schema import tensors_in
from .shapes import meta_like
from .subclasses import is_wrapper
from .trouble import CaptureError, explained

_turn = threading.RLock()  # Other threads wait for this one,
_capturing = threading.Lock()  # and this one tells a capture within a capture.


class _Training:
    """Sees parameters, backward passes and optimizers, for ops' phases and tensors' roles."""

    def __init__(self, recorder: Recorder, tensors: CudaTensors) -> None:
        self._recorder = recorder
        self._tensors = tensors
        self._parameters: list[weakref.ref[torch.Tensor]] = []
        self._has_optimizer = False
        self._updated = False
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

    def _before_optimizer(self, *_: Any) -> None:
        self._recorder.phase = "optimizer"
        self._updated = True

    def _after_optimizer(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        self._recorder.phase = "other"
        with torch._C.DisableTorchFunction():
            for state in optimizer.state.values():
                for tensor in tensors_in(state.values() if isinstance(state, dict) else [state]):
                    self._recorder.memory.mark(tensor, "optimizer_state")


@contextlib.contextmanager
def _settings_restored() -> Iterator[None]:
    """Undoes the global settings that training scripts commonly make."""
    backends: Any = torch.backends
    with contextlib.ExitStack() as stack:
        for owner in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn):
            stack.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
        for switch in ("benchmark", "deterministic"):
            stack.callback(setattr, backends.cudnn, switch, getattr(backends.cudnn, switch))
        with contextlib.suppress(RuntimeError):  # It refuses if both ways to set TF32 were used.
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        with contextlib.suppress(RuntimeError):
            stack.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
        for name in ("flash", "mem_efficient", "cudnn", "math"):
            enabled = getattr(backends.cuda, f"{name}_sdp_enabled")()
            stack.callback(getattr(backends.cuda, f"enable_{name}_sdp"), enabled)
        stack.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


@contextlib.contextmanager
def _default_device_restored() -> Iterator[None]:
    def chosen() -> Any:
        context = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
        return context and context.device

    before = chosen()
    try:
        yield
    finally:
        if chosen() != before:
            torch.set_default_device(before)


def _record(make_step: Callable[[], Callable[[], object]], recorder: Recorder) -> dict[str, Any]:
    tensors = CudaTensors(recorder)
    training = _Training(recorder, tensors)
    with (
        _settings_restored(),
        pretend_cuda(recorder),
        cuda_rules(recorder),
        adapted_libraries(recorder),
        training.watch(),
        recorder.layers.watch(),
        recorder,
        tensors,
        _default_device_restored(),
    ):
        step = make_step()
        if not callable(step):
            raise CaptureError(
                f"make_step returned {type(step).__name__}. Return the function that runs one step"
            )
        training.run_step(step)
        # Optimizer state, gradients and caches that the first step leaves change the next one.
        if recorder.memory.step_left_tensors():
            training.run_step(step)
        training.mark_parameters()
        if all(op_table.kind(op["name"]) == "transfer" for op in recorder.ops):
            raise CaptureError('it ran no op on the GPU. Move the model and its input to "cuda"')
        layers = recorder.layers.assign(recorder.ops)
        return {"layers": layers, "ops": recorder.ops, "memory": recorder.memory.document()}


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    with _turn:
        if _capturing.locked():
            raise CaptureError("Another capture is running. Capture one step at a time")
        with _capturing:
            yield


def run(make_step: Callable[[], Callable[[], object]], name: str) -> dict[str, Any]:
    recorder = Recorder()
    with _alone(), contextlib.closing(recorder.memory):
        try:
            step = _record(make_step, recorder)
        except Exception as error:
            raise CaptureError(explained(error)) from error
    return {
        "wavecast_workload": 1,
        "name": name,
        "source": "capture",
        "provenance": {"torch": str(torch.__version__)},
        "warnings": recorder.approximations.warnings(),
        **step,
    }
