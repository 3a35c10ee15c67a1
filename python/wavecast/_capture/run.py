"""Runs a step inside the layers of a capture, and puts torch back afterwards."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch._dynamo  # Optimizers import it, and it must see the real torch.cuda when they do.

from . import op_table
from .cuda_rules import cuda_rules
from .libraries import adapt_libraries
from .libraries.patches import Patches
from .pretend_cuda import CudaTensors, pretend_cuda
from .recorder import Recorder
from .training import Training
from .trouble import CaptureError, explained

_turn = threading.RLock()  # Other threads wait for this one,
_capturing = threading.Lock()  # and this one tells a capture within a capture.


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


@contextlib.contextmanager
def capturing(recorder: Recorder, patches: Patches) -> Iterator[Training]:
    """Whatever runs meanwhile runs on the pretend GPU."""
    tensors = CudaTensors(recorder)
    training = Training(recorder, tensors)
    with _settings_restored(), pretend_cuda(recorder), cuda_rules(recorder), patches:
        adapt_libraries(recorder, patches)
        with (
            training.watch(),
            recorder.layers.watch(),
            recorder.inputs.watch(),
            recorder,
            tensors,
            _default_device_restored(),
        ):
            yield training


def step_document(recorder: Recorder, training: Training, name: str) -> dict[str, Any]:
    """The workload file's JSON for what has been recorded since the step's start."""
    training.mark_parameters()
    ops = [dict(op) for op in recorder.ops]
    if all(op_table.kind(op["name"]) == "transfer" for op in ops):
        raise CaptureError('it ran no op on the GPU. Move the model and its input to "cuda"')
    return {
        "wavecast_workload": 1,
        "name": name,
        "source": "capture",
        "provenance": {"torch": str(torch.__version__), **recorder.inputs.facts(ops)},
        "warnings": recorder.approximations.warnings(),
        "layers": recorder.layers.assign(ops),
        "ops": ops,
        "memory": recorder.memory.document(ops),
    }


def _record(
    make_step: Callable[[], Callable[[], object]], recorder: Recorder, name: str
) -> dict[str, Any]:
    with capturing(recorder, Patches()) as training:
        step = make_step()
        if not callable(step):
            raise CaptureError(
                f"make_step returned {type(step).__name__}. Return the function that runs one step"
            )
        training.run_step(step)
        # Optimizer state, gradients and caches that the first step leaves change the next one.
        if recorder.memory.step_left_tensors():
            training.run_step(step)
        return step_document(recorder, training, name)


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
            return _record(make_step, recorder, name)
        except Exception as error:
            raise CaptureError(explained(error)) from error
