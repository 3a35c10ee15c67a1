"""Our own recordings (docs/gpu-survey.md), as workload files to fit."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .recording_file import REHEARSAL, SUFFIX, Record, RecordingError, read_recording
from .steps import StepShapes

Document = dict[str, Any]


def _timed_ops(workload: Document, reserved: StepShapes) -> Document:
    """The ops that have a time and no test step's shape, without what refers to other ops."""
    ops = [
        {key: value for key, value in op.items() if key != "forward_op"}
        for op in workload["ops"]
        if op.get("time_ms") and not reserved.has_op(op)
    ]
    dropped = ("measured", "host_events", "memory", "warnings")
    return {key: value for key, value in workload.items() if key not in dropped} | {"ops": ops}


def _whole_step(record: Record, table: str) -> Document:
    """The fit passes over a step whose pace the host may have set."""
    step_ms = record["stopwatch"]["step_ms"]
    capture: Document = record["capture"]
    return capture | {
        "origin": record["device"],
        "measured": {"step_ms": step_ms, "kernel_ms": step_ms},
        "provenance": {"table": table},
    }


def _workloads(record: Record, table: str, reserved: StepShapes) -> Iterator[tuple[str, Document]]:
    for part in ("trace", "ops"):
        if part in record and (workload := _timed_ops(record[part], reserved))["ops"]:
            yield part, workload
    if "capture" in record and "stopwatch" in record:  # A compiled step has no capture.
        yield "step", _whole_step(record, table)


def write_workloads(recordings: Path, reserved: StepShapes, folder: Path) -> None:
    for path in sorted(recordings.glob(f"*{SUFFIX}")):
        records, table = read_recording(path), path.name.removesuffix(SUFFIX)
        if any(record["device"] == REHEARSAL for record in records.values()):
            raise RecordingError(f"{path}: is a rehearsal on a CPU, not a GPU's times. Remove it.")
        workloads = {
            f"{table}.{item}.{part}": workload
            for item, record in records.items()
            for part, workload in _workloads(record, table, reserved)
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, workload in workloads.items():
            (folder / f"{name}.json").write_text(json.dumps(workload | {"name": name}), "utf-8")
        print(f"{path.name}: {len(workloads)} workloads from {len(records)} items")
