"""Writes the trace of a made-up program on a simulated GPU. Times are in microseconds."""

import contextlib
import json

A100 = "NVIDIA A100-SXM4-80GB"
GEMM = "ampere_bf16_s16816gemm_bf16_256x128_tn"
BF16 = "c10::BFloat16"


def shapes(*arguments):
    """A list is a bfloat16 tensor's shape, a pair a shape and its type, and text a scalar."""
    dims, types, values = [], [], []
    for argument in arguments:
        scalar = isinstance(argument, str)
        shape, kind = argument if isinstance(argument, tuple) else (argument, BF16)
        dims.append([] if scalar else shape)
        types.append("Scalar" if scalar else kind)
        values.append(argument if scalar else "")
    return {"Input Dims": dims, "Input type": types, "Concrete Inputs": values}


class Program:
    def __init__(self, gpu=A100, clock=0, process=1, device=0, **metadata):
        self.gpu, self.clock, self.process, self.device = gpu, clock, process, device
        self.metadata = metadata
        self.events = []
        self.now = self.gpu_free = 10_000_000
        self.thread = 1
        self.correlation = self.sequence = self.steps = 0
        self.api = "hip" if gpu.startswith("AMD") else "cuda"

    def add(self, category, name, start, duration, **args):
        event = {"ph": "X", "cat": category, "name": name, "ts": start, "dur": duration}
        self.events.append(event | {"pid": self.process, "tid": self.thread, "args": args})

    @contextlib.contextmanager
    def span(self, name, category="cpu_op", **args):
        start = self.now
        self.now += 1
        yield
        self.now += 1
        self.add(category, name, start, self.now - start, **args)

    def marker(self, marked=True):
        self.steps += 1
        name = f"ProfilerStep#{self.steps}"
        return self.span(name, "user_annotation") if marked else contextlib.nullcontext()

    def call(self, name, duration=4):
        self.correlation += 1
        self.add("cuda_runtime", self.api + name, self.now, duration, correlation=self.correlation)
        self.now += duration

    def kernel(self, name, duration, grid=64, early=0):
        start = max(self.now + 3, self.gpu_free + 1 - early)
        self.gpu_free = start + duration
        place = {"device": self.device, "stream": 7, "grid": [grid, 1, 1], "block": [256, 1, 1]}
        self.add(
            "kernel", name, start + self.clock, duration, correlation=self.correlation, **place
        )

    def launch(self, name, duration, stall=0, **more):
        self.call("LaunchKernel", 4 + stall)
        self.kernel(name, duration, **more)

    def sync(self, kind="Stream"):
        self.call(f"{kind}Synchronize", max(self.gpu_free - self.now, 0) + 4)

    def product(self, rows=4096, stall=0, **args):
        """Takes 1 ms at 4096 rows."""
        with self.span("aten::mm", **shapes([rows, 4096], [4096, 8192]), **args):
            self.launch(GEMM, 1000 * rows // 4096, stall, grid=rows // 64)

    def forward(self, layers=2, rows=4096, trains=True, stall=0):
        for layer in range(layers):
            self.sequence += 1
            recorded = {"Sequence number": self.sequence} if trains else {}
            self.product(rows, stall if layer == 0 else 0, **recorded)

    def backward(self, layers=2, rows=4096, hook=None):
        self.thread = 2
        for _ in range(layers):
            with self.span("autograd::engine::evaluate_function: MmBackward0"):
                self.product(rows)
                self.product(rows)
                if hook:
                    hook()
        self.thread = 1

    def optimizer(self, duration=500, announced=True, grid=512):
        name = "Optimizer.step#SGD.step"
        with (
            self.span(name, "user_annotation") if announced else contextlib.nullcontext(),
            self.span("aten::add_", **shapes([8192, 8192], [8192, 8192])),
        ):
            self.launch("vectorized_elementwise_kernel", duration, grid=grid)

    def train(self, layers=2, rows=4096, stall=0, **optimizer):
        """6.5 ms of kernels by default."""
        self.forward(layers, rows, stall=stall)
        self.backward(layers, rows)
        self.optimizer(**optimizer)

    def steps_of(self, body, count=3, marked=True, wait="Stream"):
        for _ in range(count):
            with self.marker(marked):
                body()
                if wait:
                    self.sync(wait)
        return self

    def save(self, path):
        devices = [{"id": self.device, "name": self.gpu}] if self.gpu else []
        trace = {"deviceProperties": devices, **self.metadata, "traceEvents": self.events}
        path.write_text(json.dumps(trace))
        return path
