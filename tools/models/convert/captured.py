"""Whole steps as workload files: captured here, and timed by someone else."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wavecast._capture import capture_document, op_table

Document = dict[str, Any]

LINKS = ("forward_op", "outputs", "layer", "pass")


def merge_ops(ops: list[Document]) -> list[Document]:
    """Identical ops become one with their `count`, and lose their links into the graph."""
    merged: dict[str, Document] = {}
    for op in ops:
        call = {key: value for key, value in op.items() if key not in ("count", *LINKS)}
        entry = merged.setdefault(json.dumps(call, sort_keys=True), call | {"count": 0})
        entry["count"] += op.get("count", 1)
    return list(merged.values())


def capture_ops(make_step: Callable[[], Callable[[], object]]) -> list[Document]:
    """Merged, unless the host waits for the GPU, which makes the ops' order count."""
    ops = capture_document(make_step)["ops"]
    if any(op_table.kind(op["name"]) == "transfer" for op in ops):
        return [alone for op in ops for alone in merge_ops([op])]
    return merge_ops(ops)


def timed(device: str, time_ms: float) -> Document:
    """The sources publish a step's wall time alone, and their steps keep the GPU busy."""
    return {"origin": device, "measured": {"step_ms": time_ms, "kernel_ms": time_ms}}


def write_step(path: Path, ops: list[Document], **fields: object) -> None:
    """Whole or not at all, since a file that exists is not captured again."""
    document = {"wavecast_workload": 1, "name": path.stem, "source": "capture", **fields}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(document | {"ops": ops}, separators=(",", ":")), "utf-8")
    partial.replace(path)
