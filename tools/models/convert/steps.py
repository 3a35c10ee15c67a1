"""sitar-lab/NeuSight's whole transformer steps. They are for testing, and so are their shapes.

Upstream times a step as a whole, and each node of the torch.fx graph of a model with one layer.
"""

import ast
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from . import neusight
from .table import Row, Shape, parse_shapes, read_csv, shapes, write_csv

LABELS = Path("scripts/asplos/label")
CONFIGS = Path("scripts/asplos/data/DLmodel_configs")

# Model, mode, sequence length and batch. Steps on several GPUs have a further suffix.
CASE = re.compile(r"(bert_large|gpt2_large|gpt3_27|gpt3_xl|opt_13)-(inf|train)-\d+-\d+")

# The model and sequence length, the global batch and the number of GPUs.
DATA_PARALLEL_CASE = re.compile(r"(gpt2_large-train-\d+)-(\d+)-dp(\d+)")
DATA_PARALLEL_DEVICES = {
    "NVIDIA_A100-SXM4-40GB": "a100-sxm-40gb",
    "NVIDIA_H100_80GB_HBM3": "h100-sxm",
}

MODULES = {
    "Dropout": "dropout",
    "Embedding": "embedding",
    "LayerNorm": "layer_norm",
    "Linear": "linear",
    "ReLU": "relu",
    "Tanh": "tanh",
}
PRODUCTS = {"linear", "addmm", "matmul", "mm", "bmm"}
POINTWISE = {"add", "sub", "mul", "pow", "gelu", "tanh", "where", "masked_fill", "dropout"}
FUNCTIONS = {name: name for name in PRODUCTS | POINTWISE | {"softmax", "contiguous"}} | {
    "max": "maximum",
    "truediv": "div",
}
TOKEN_EMBEDDINGS = ("word_embeddings", "wte", "embed_tokens")

# Where the ops add up to more than this times the whole step, their times are not the step's.
LARGEST_OP_SUM = 1.15

PUBLISHED = ["neusight_error_pct", "roofline_error_pct"]

Node = dict[str, str]
Signature = tuple[object, ...]


class Call(NamedTuple):
    op: str
    inputs: str
    phase: str
    calls: int
    time_ms: float


@dataclass(frozen=True)
class Step:
    case: str
    device: str
    step_ms: float
    forward_ms: float
    backward_ms: float
    calls: list[Call]

    @property
    def file(self) -> str:
        return f"{self.case}.{self.device}.csv"


def _op(node: Node) -> str | None:
    """None for a node that runs no kernel over activations."""
    if node["op"] == "call_module":
        op = MODULES.get(re.findall(r"\.(\w+)'>", node["meta"])[-1])
    else:
        op = FUNCTIONS.get(re.sub(r"_\d+$", "", node["Name"]))
    if (
        node["dtype"] != "torch.float32"
        or node["output_shape"] == "(1,)"
        or (op == "dropout" and float(node["bw_latency"]) == 0)  # It is switched off.
        or (op == "contiguous" and node["input_contiguous"] == "[True]")
    ):
        return None
    return op


def _inputs(op: str, node: Node, vocabulary: int) -> list[Shape]:
    """Upstream does not list a module's parameters among its inputs."""
    inputs = [tuple(shape) for shape in ast.literal_eval(node["input_shapes"])]
    width: int = ast.literal_eval(node["output_shape"])[-1]
    if op == "embedding":
        rows = vocabulary if node["Name"].endswith(TOKEN_EMBEDDINGS) else inputs[0][-1]
        return [(rows, width), inputs[0]]
    if op == "linear":
        bias = [] if node["Name"] == "lm_head" else [(width,)]
        return [inputs[0], (width, inputs[0][-1]), *bias]
    if op == "layer_norm":
        return [inputs[0], (width,), (width,)]
    return inputs


def _time_ms(text: str) -> float:
    return float(f"{float(text):.5g}")


def _calls(nodes: Iterable[Node], layers: int, vocabulary: int) -> Iterator[Call]:
    for node in nodes:
        op = _op(node)
        if op is None:
            continue
        inputs = shapes(*_inputs(op, node, vocabulary))
        count = layers if ".0'" in node["meta"] else 1
        yield Call(op, inputs, "forward", count, _time_ms(node["fw_latency"]))
        if float(node["bw_latency"]) > 0 and op != "add":  # A sum only passes its gradient on.
            yield Call(op, inputs, "backward", count, _time_ms(node["bw_latency"]))


def read_steps(root: Path) -> list[Step]:
    steps = []
    for name, device in neusight.DEVICES.items():
        for path in (root / LABELS / name.replace(" ", "_")).glob("*.json"):
            if (match := CASE.fullmatch(path.stem)) is None:
                continue
            totals = json.loads(path.read_bytes())
            config = json.loads((root / CONFIGS / f"{match[1]}.json").read_bytes())
            nodes = read_csv(path.with_suffix(".csv"))
            calls = list(_calls(nodes, totals["num_layer"], config["vocab_size"]))
            step_ms, forward_ms, backward_ms = (
                totals[f"{part}_latency"] for part in ("e2e", "fw", "bwall")
            )
            steps.append(Step(path.stem, device, step_ms, forward_ms, backward_ms, calls))
    return sorted(steps, key=lambda step: (step.case, step.device))


def _published_errors(path: Path) -> dict[tuple[str, str], list[str]]:
    records = read_csv(path) if path.exists() else ()
    return {(r["case"], r["device"]): [r[column] for column in PUBLISHED] for r in records}


def write_steps(steps: list[Step], published: Path, folder: Path) -> None:
    """An op table for each step, and cases.csv with the errors in `published`, if that exists."""
    errors = _published_errors(published)
    cases = []
    for step in steps:
        write_csv(
            folder / step.file,
            ["op", "inputs", "args", "dtype", "phase", "count", "device", "time_ms"],
            (
                [op, inputs, "", "float32", phase, count, step.device, time_ms]
                for op, inputs, phase, count, time_ms in step.calls
            ),
        )
        op_sum_ms = sum(call.calls * call.time_ms for call in step.calls)
        times = (step.step_ms, step.forward_ms, step.backward_ms, op_sum_ms)
        usable = int(op_sum_ms <= LARGEST_OP_SUM * step.step_ms)
        others = errors.get((step.case, step.device), ["", ""])
        rounded = (round(time_ms, 2) for time_ms in times)
        cases.append([step.case, step.device, step.file, *rounded, usable, *others])
    columns = "case device file step_ms forward_ms backward_ms op_sum_ms usable_as_origin"
    write_csv(folder / "cases.csv", [*columns.split(), *PUBLISHED], cases)


def write_data_parallel(root: Path, steps: list[Step], folder: Path) -> None:
    """Lists the DDP steps, each with the table of a single GPU's step at the same batch per GPU."""
    tables = {step.case: step.file for step in steps}
    cases = []
    for name, device in DATA_PARALLEL_DEVICES.items():
        for path in sorted((root / LABELS / name).glob("*.json")):
            if (match := DATA_PARALLEL_CASE.fullmatch(path.stem)) is None:
                continue
            gpus = int(match[3])
            table = tables[f"{match[1]}-{int(match[2]) // gpus}"]
            step_ms = json.loads(path.read_bytes())["e2e_latency"]
            cases.append([path.stem, device, gpus, table, round(step_ms, 2)])
    write_csv(folder / "data-parallel.csv", ["case", "device", "gpus", "file", "step_ms"], cases)


def signature(op: str, inputs: str) -> Signature:
    """Equal for ops of the same size, whatever their type and layout.

    A product's sizes are sorted, so that it also matches the products of its gradient.
    """
    tensors = parse_shapes(inputs)
    if op not in PRODUCTS:
        return op, math.prod(tensors[0][:-1]), tensors[0][-1]
    a, b = tensors[1:3] if op == "addmm" else tensors[:2]
    n = b[0] if op == "linear" else b[-1]
    batch = math.prod(b[:-2])
    return batch, *sorted((math.prod(a[:-1]) // batch, n, a[-1]))


class StepShapes:
    """Holds the rows that have the size of some op of a step."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._signatures = {signature(c.op, c.inputs) for step in steps for c in step.calls}
        self._answers: dict[tuple[str, str], bool] = {}  # Each GPU repeats the same shapes.

    def __contains__(self, row: Row) -> bool:
        return self.has(row.op, row.inputs)

    def has_op(self, op: dict[str, Any]) -> bool:
        """For an op of a workload file."""
        tensors = [tensor["shape"] for tensor in op.get("inputs", []) if all(tensor["shape"])]
        tensors = [shape for shape in tensors if shape]
        if not tensors or (op["name"] in PRODUCTS and len(tensors) < 2):
            return False
        return self.has(op["name"], shapes(*tensors))

    def has(self, op: str, inputs: str) -> bool:
        key = op, inputs
        if key not in self._answers:
            self._answers[key] = signature(*key) in self._signatures
        return self._answers[key]
