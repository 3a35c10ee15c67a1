"""Stands where the kernels would: below autograd, where every op arrives in launch order."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from . import canonical, op_table, shapes
from .canonical import Op
from .compiled import Compiled
from .gradients import Gradients
from .inputs import Inputs
from .layers import Layers
from .memory import Memory
from .schema import Arguments, Schema, map_tensors, schema_of, tensors_in
from .subclasses import wrapped
from .transfers import Transfers
from .trouble import Approximations, CaptureError
from .values import Values, shaped_by_values

# A CPU tensor up to this size is real, so that samplers, lengths and schedules work.
MOST_REAL_ELEMENTS = 1 << 18

_APPROXIMATED = {
    "_grouped_mm": "a grouped product's groups are taken to be of one size",
    "_sparse_coo_tensor_with_dims_and_tensors": "a sparse tensor is taken to be dense",
}


def _refuse_real_model(inputs: list[Tensor]) -> None:
    """A capture would replace its weights with meta tensors, or train them."""
    for tensor in inputs:
        if not tensor.is_meta and (isinstance(tensor, torch.nn.Parameter) or not tensor.is_cpu):
            raise CaptureError(
                "this uses real weights or GPU memory. Build the model and its input in make_step"
            )


def _builds_graph(inputs: list[Tensor]) -> bool:
    """Of more than scalars, which may be losses on their way to a log."""
    return torch.is_grad_enabled() and any(t.requires_grad and t.numel() > 1 for t in inputs)


class Recorder(TorchDispatchMode):
    def __init__(self, most_real_elements: int = MOST_REAL_ELEMENTS) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.ops: list[Op] = []
        self.approximations = Approximations()
        self.memory = Memory(self.ops)
        self.values = Values(self.memory, self.approximations)
        self.gradients = Gradients(self.memory)
        self.layers = Layers()
        self.inputs = Inputs(self._before_model)
        self.transfers = Transfers()
        self.at_next_batch: Callable[[], None] | None = None  # Called once, before its first op.
        self._most_real_elements = most_real_elements
        self._compiled = Compiled()
        self.phase = "forward"
        self._pass = 0
        self._dispatched = 0
        self._subclass_depth = 0
        self._recording = False
        self._op_of_node: dict[int, int | None] = {}  # By autograd's sequence number.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled during a capture, and the guard against it is slow.

    def start_step(self) -> None:
        self._recording = True
        self.phase = "forward"
        self._pass = 0
        self.ops.clear()
        self.gradients.start_step()
        self.layers.start_step()
        self.inputs.start_step()
        self._op_of_node.clear()
        self.memory.start_step()
        self.approximations.start_step()

    @contextlib.contextmanager
    def in_backward(self) -> Iterator[None]:
        outer, self.phase = self.phase, "backward"
        try:
            yield
        finally:
            self.phase = "other" if outer == "forward" else outer

    def add(self, op: Op, is_gradient: bool = False) -> None:
        """Appends an op that launches kernels."""
        self.memory.note_uses(op, self._recording)
        if not self._recording:
            return
        op["phase"] = self.phase
        if self._pass:
            op["pass"] = self._pass
        if self.phase == "backward":
            if not is_gradient:
                op["args"]["grad"] = "none"
            if (forward := self._forward_index()) is not None:
                op["forward_op"] = forward
        leaves_graph = op_table.kind(op["name"]) in ("recurrent", "transfer")
        if not leaves_graph and (mode := self._compiled.mode(self.phase)):
            op["args"]["compile"] = mode
        self._claim_node(len(self.ops))
        self.layers.note_op()
        self.ops.append(op)

    def note_outputs(self, tensors: list[Tensor]) -> None:
        """Of the op that was added last."""
        if self._recording:
            with torch._C.DisableTorchFunction():
                self.memory.note_outputs(tensors)

    @contextlib.contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For what a capture works out for itself, which is no part of the step."""
        recording, self._recording = self._recording, False
        try:
            with self.memory.unlisted():
                yield
        finally:
            self._recording = recording

    def synchronize(self) -> None:
        self.add(canonical.make_op("synchronize", []))

    def download(
        self, source: Tensor, target: Tensor | None = None, non_blocking: bool = False
    ) -> None:
        """Notes that the host reads a tensor, which is a copy if that is on the GPU."""
        with torch._C.DisableTorchFunction():
            if not self.memory.on_host(source) and source.numel():
                self.add(self.transfers.to_host(source, target, non_blocking))

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            if subclasses := [each for each in types if each is not Tensor]:
                return self._run_in_subclass(subclasses[0], func, types, args, kwargs or {})
            if self._subclass_depth:  # Below autograd, nothing has split `contiguous` and its kin.
                with self:
                    parts = func.decompose(*args, **(kwargs or {}))
                if parts is not NotImplemented:
                    return parts
            return self._run(func, args, kwargs or {})

    def _run_in_subclass(
        self, subclass: Any, op: Any, types: Any, args: tuple[Any, ...], kwargs: Arguments
    ) -> Any:
        """The ops that a subclass runs come back here. If none does, it ran them out of sight."""
        before = self._dispatched
        self._subclass_depth += 1
        try:
            with self:
                result = subclass.__torch_dispatch__(op, types, args, kwargs)
        finally:
            self._subclass_depth -= 1
        schema = schema_of(op)
        launches = not schema.is_view and op_table.kind(schema.name) not in ("view", "bookkeeping")
        inputs = tensors_in((*args, *kwargs.values()))
        if launches and self._dispatched == before and any(t.is_meta for t in inputs):
            self.approximations.note(f"the ops of {subclass.__name__} cannot be followed")
            results = tensors_in([result])
            name = f"{subclass.__name__}::{schema.name}"
            self.add(canonical.make_op(name, inputs, result=results and results[0].shape))
            self.note_outputs([plain for tensor in results for plain in wrapped(tensor)])
        return result

    def _run(self, op: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        self._dispatched += 1
        schema = schema_of(op)
        inputs = tensors_in((*args, *kwargs.values()))
        if schema.name != "detach":  # Which is how deepcopy and state_dict read a model.
            _refuse_real_model(inputs)
        if self.at_next_batch and self._starts_batch(schema, inputs, kwargs):
            self._note_batch()
        self.gradients.note_inputs(inputs)
        if schema.is_view:
            if torch.is_grad_enabled():  # Else the node is that of an autograd.Function around it.
                self._claim_node(None)
            result = op(*args, **kwargs)
            if schema.name.startswith("resize") and result.is_meta:
                block = self.memory.block(result)
                block.size_bytes, block.data = result.untyped_storage().nbytes(), None
            return result
        device = kwargs.get("device")
        if not any(t.is_meta for t in inputs) and (device is None or device.type == "cpu"):
            return self._run_on_cpu(op, schema, args, kwargs, inputs)
        if schema.name in _APPROXIMATED:
            self.approximations.note(_APPROXIMATED[schema.name])
        if schema.name == "_local_scalar_dense":
            self.download(args[0])
            return self.values.read(args[0]).item()
        if schema.name in ("equal", "allclose"):
            self.synchronize()
            return op(*map_tensors(self.values.read, args), **kwargs)
        if schema.name == "_to_copy" and device is not None and device.type == "cpu":
            return self._to_cpu(args[0], kwargs)
        if schema.name == "copy" and self.memory.on_host(args[0]):
            self.download(args[1], args[0], bool(schema.bind(args, kwargs).get("non_blocking")))
            if args[0].is_meta:
                return args[0]
        if schema.in_place and isinstance(args[0], Tensor) and not args[0].is_meta:
            return op(*map_tensors(self.values.read, args), **kwargs)
        return self._launch(op, schema, args, kwargs, inputs)

    def _starts_batch(self, schema: Schema, inputs: list[Tensor], kwargs: Arguments) -> bool:
        """Data goes to the GPU, is drawn there, or meets a weight. Scalars are only for logs."""
        to_gpu = kwargs.get("device") == shapes.META
        if schema.is_random:
            return to_gpu or not all(map(self.memory.on_host, inputs))
        if schema.name == "_to_copy" and to_gpu and self.memory.on_host(inputs[0]):
            return inputs[0].numel() > 1
        return not schema.is_view and _builds_graph(inputs)

    def _note_batch(self) -> None:
        if self.phase in ("other", "forward") and (callback := self.at_next_batch):
            self.at_next_batch = None
            callback()

    def _before_model(self) -> None:
        self._note_batch()
        if torch.is_grad_enabled():  # Its first layers may be frozen, and build no graph.
            self._start_pass()

    def _start_pass(self) -> None:
        """The next of several batches, if a backward pass has ended the last."""
        if self.phase == "other" and self._recording:
            self.phase = "forward"
            self._pass += 1

    def _launch(
        self,
        op: Any,
        schema: Schema,
        args: tuple[Any, ...],
        kwargs: Arguments,
        inputs: list[Tensor],
    ) -> Any:
        from_host = bool(inputs) and all(map(self.memory.on_host, inputs))
        device = kwargs.get("device")
        on_host = from_host if device is None else device.type == "cpu"
        if device is not None:
            kwargs = {**kwargs, "device": shapes.META}
        bound = schema.bind(args, kwargs)
        real = None
        if shaped_by_values(schema, args, kwargs):
            real = self.values.result_shaped_by_values(op, schema, bound)
            result = map_tensors(shapes.meta_like, real)
        else:
            result = shapes.results(op, schema, args, kwargs)

        uploads = (schema.name == "_to_copy" and from_host) or (
            schema.name == "copy" and self.memory.on_host(args[1])
        )
        computes = op_table.kind(schema.name) != "bookkeeping"
        launches = computes and not (on_host or uploads)
        if self._recording and launches:
            self._record(schema, bound, inputs, result)
        elif uploads and not on_host and result.numel():
            self.add(self.transfers.to_device(inputs[-1], result, bool(bound.get("non_blocking"))))
            self.note_outputs([result])
        if not schema.written:
            for tensor in tensors_in([result]):
                if tensor.is_meta:
                    self.memory.block(tensor).on_host = on_host
        if real is not None:
            for tensor, value in zip(tensors_in([result]), tensors_in([real]), strict=True):
                if not value.is_meta:
                    self.values.keep(tensor, value, self.values.assumption(inputs))
            if launches:  # The host needs the result's size.
                self.synchronize()
        elif computes:
            self.values.follow(op, schema, bound, inputs, result)
        return result

    def _record(self, schema: Schema, bound: Arguments, inputs: list[Tensor], result: Any) -> None:
        if isinstance(result, Tensor) and result.numel() == 0 and "::" not in schema.name:
            return
        if _builds_graph(inputs):
            self._start_pass()
        gradient = None
        if self.phase == "backward":
            index = self._forward_index()
            forward = None if index is None else self.ops[index]
            gradient = canonical.describe_gradient(schema, bound, forward)
        copies = canonical.hidden_copies(schema, bound)
        self._claim_node(len(self.ops) + len(copies))
        for tensor in copies:
            self.add(canonical.make_op("contiguous", [tensor], memory_format="other"))
        self.add(gradient or canonical.describe(schema, bound, result), gradient is not None)
        self.note_outputs(tensors_in([bound[key] for key in schema.written] or [result]))

    def _run_on_cpu(
        self,
        op: Any,
        schema: Schema,
        args: tuple[Any, ...],
        kwargs: Arguments,
        inputs: list[Tensor],
    ) -> Any:
        if kwargs.get("pin_memory"):
            pageable = self._run_on_cpu(op, schema, args, {**kwargs, "pin_memory": False}, inputs)
            return self.transfers.pin(pageable)
        size = None if inputs else schema.bind(args, kwargs).get("size")
        if size is not None and torch.Size(size).numel() > self._most_real_elements:
            return self._launch(op, schema, args, {**kwargs, "device": torch.device("cpu")}, [])
        return op(*args, **kwargs)

    def _to_cpu(self, tensor: Tensor, kwargs: Arguments) -> Tensor:
        dtype = kwargs.get("dtype") or tensor.dtype
        if tensor.numel() <= MOST_REAL_ELEMENTS:
            result = self.values.read(tensor).to(dtype, copy=True)
        else:
            result = torch.empty_like(tensor, dtype=dtype)
            self.memory.block(result).on_host = True
        if non_blocking := bool(kwargs.get("non_blocking")):  # For this, torch pins the result.
            self.transfers.pin(result)
        self.download(tensor, result, non_blocking)
        return result

    def _claim_node(self, index: int | None) -> None:
        """Autograd numbers a node just before its op runs, so the first op to ask is that one."""
        node = torch._C._autograd._get_sequence_nr() - 1
        self._op_of_node.setdefault(node, index)
        self._compiled.note_node(node)

    def _forward_index(self) -> int | None:
        node = torch._C._current_autograd_node()
        return None if node is None else self._op_of_node.get(node._sequence_nr())
