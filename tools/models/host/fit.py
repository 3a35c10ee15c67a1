"""From host-bound steps to the figures of predict/simulate/host.csv."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from wavecast._capture import op_table

Document = dict[str, Any]

LIBRARY_KINDS = ("product", "vector_product", "convolution", "attention", "recurrent", "norm")
LEAST_OPS = 20  # Of a step, or of a kind in a trace. With fewer, the timer's own cost shows.
LEAST_STEPS = 3  # Of a machine.
LEAST_COPY_BYTES = 1 << 20  # A smaller copy shows its latency.
HOST_BOUND_RATIO = 2  # A step that takes this many times its kernels was paced by the host.


class Step(NamedTuple):
    machine: str
    ops: list[Document]
    step_ms: float
    kernel_ms: float


def _is_library(op: Document) -> bool:
    return op_table.kind(op["name"]) in LIBRARY_KINDS


def _launches(trace: Document) -> Iterator[Document]:
    return (event for event in trace["host_events"] if event.get("kind", "launch") == "launch")


def library_factor(traces: Iterable[Document]) -> float:
    """A library's op over any other. The profiler slows both, so a trace gives only their ratio."""
    ratios = []
    for trace in traces:
        by_op: dict[int, float] = defaultdict(float)
        for event in _launches(trace):
            by_op[event.get("op", 0)] += event.get("host_ms", 0)
        library, plain = (
            [ms for op, ms in by_op.items() if _is_library(trace["ops"][op]) == wanted]
            for wanted in (True, False)
        )
        if min(len(library), len(plain)) >= LEAST_OPS:
            ratios.append(statistics.median(library) / statistics.median(plain))
    return statistics.median(ratios)


def launch_us(traces: Iterable[Document]) -> float:
    """Between the kernels of one op, in the trace that the profiler slowed least."""
    gaps = ([e.get("host_ms", 0) for e in _launches(t) if e.get("kernel", 0) > 0] for t in traces)
    return 1000 * float(min(statistics.median(some) for some in gaps if len(some) >= LEAST_OPS))


def recurrent_launch_us(steps: Iterable[Step]) -> float:
    """Small RNNs take as long on every GPU: cuDNN launches two kernels for each layer and step."""
    costs = []
    for step in steps:
        for op in (op for op in step.ops if op_table.kind(op["name"]) == "recurrent"):
            sequence, states = (tensor["shape"] for tensor in op["inputs"][:2])
            costs.append(1000 * step.step_ms / (2 * sequence[0] * states[0]))
    return float(statistics.median(costs))


def pageable_gb_per_s(traces: Iterable[Document]) -> float:
    """The median over the traces that copy a batch from pageable memory."""
    rates = []
    for trace in traces:
        own = [
            kernel["bytes"] / kernel["time_ms"] / 1e6
            for op in trace["ops"]
            for kernel in op.get("kernels", [])
            if kernel.get("bytes", 0) >= LEAST_COPY_BYTES
            and "Pageable" in trace["kernel_names"][kernel["name"]]
        ]
        if own:
            rates.append(statistics.median(own))
    return float(statistics.median(rates))


def _copied_bytes(step: Step) -> int:
    """The sources copy float32 images, if anything."""
    copies = (op for op in step.ops if op["name"] == "copy_to_device")
    return sum(4 * math.prod(op["inputs"][0]["shape"]) for op in copies)


def plain_op_us(steps: Iterable[Step], factor: float, gb_per_s: float) -> dict[str, float]:
    """By machine. A step also waits for some kernels, which only adds: hence the lower quartile."""
    costs = defaultdict(list)
    for step in steps:
        calls = [(op.get("count", 1), factor if _is_library(op) else 1) for op in step.ops]
        if (
            sum(n for n, _ in calls) >= LEAST_OPS
            and step.step_ms > HOST_BOUND_RATIO * step.kernel_ms
        ):
            host_ms = step.step_ms - _copied_bytes(step) / gb_per_s / 1e6
            costs[step.machine].append(1000 * host_ms / sum(n * cost for n, cost in calls))
    return {
        machine: statistics.quantiles(us, method="inclusive")[0]
        for machine, us in costs.items()
        if len(us) >= LEAST_STEPS
    }


def fit(traces: list[Document], inference: list[Step], training: list[Step]) -> dict[str, float]:
    factor = library_factor(traces)
    gb_per_s = pageable_gb_per_s(traces)
    groups = [
        list(plain_op_us(steps, factor, gb_per_s).values()) for steps in (inference, training)
    ]
    typical = [statistics.median(group) for group in groups]
    residuals = [
        math.log(us / mid) for group, mid in zip(groups, typical, strict=True) for us in group
    ]
    return {
        "inference_op_us": typical[0],
        "training_op_us": typical[1],
        "library_factor": factor,
        "launch_us": launch_us(traces),
        "machine_sigma": math.sqrt(sum(r * r for r in residuals) / (len(residuals) - len(groups))),
        "pageable_gb_per_s": gb_per_s,
        "recurrent_launch_us": recurrent_launch_us(inference),
    }
