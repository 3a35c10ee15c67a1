"""The tests on published runs. Nothing is fitted on their rows."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

from .data_parallel import data_parallel
from .model_parallel import layouts, model_parallel
from .rows import Row, predict, table
from .score import Score, percent


def _label(row: Row) -> str:
    method = "full" if row["lora"] == "none" else "QLoRA" if "nf4" in row["precision"] else "LoRA"
    return f"{row['model']}, {method}, batch {row['micro_batch']}"


def fine_tuning(sources: Path, binary: Path) -> Iterator[Score]:
    rows = [row for row in table(sources, "fms-acceleration") if row["gpus"] == "1"]
    steps = [(_label(row), row, predict(binary, row)) for row in rows]
    ran = [step for step in steps if step[1]["oom"] == "0"]
    times = {label: percent(ours.step_ms, row["step_ms"]) for label, row, ours in ran}
    peaks = {label: percent(ours.tensors_gb, row["peak_memory_gb"]) for label, row, ours in ran}
    wrong = {
        label: 100.0 * ((ours.fits == "no") != (row["oom"] == "1")) for label, row, ours in steps
    }
    yield Score("fms-acceleration on one GPU: time", times, 7)
    yield Score("fms-acceleration on one GPU: memory", peaks, 10)
    yield Score("fms-acceleration on one GPU: wrong about fitting", wrong, 5)


def fp8_gain(sources: Path, binary: Path) -> Iterator[Score]:
    """Of the pairs of runs that differ in precision alone, and whose GPUs each run every layer."""
    # As the source describes its H100s: 96 GB of HBM2e, at 500 W.
    gpu = {"id": "titan-h100", "like": "h100-sxm-94gb", "power_limit_w": 500}
    rows = [row | {"gpu": "titan-h100"} for row in table(sources, "torchtitan") if row["tp"] == "1"]

    def setting(row: Row) -> list[str]:
        return [
            row[key] for key in ("model", "seq_len", "compile", "checkpointing", "gpus", "note")
        ]

    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        devices = Path(folder, "devices.json")
        devices.write_text(json.dumps(gpu))
        with mock.patch.dict(os.environ, WAVECAST_DEVICES=str(devices)):
            for wide in (row for row in rows if row["precision"] == "mixed-bf16"):
                for narrow in rows:
                    if narrow["precision"] == "fp8" and setting(narrow) == setting(wide):
                        ours = predict(binary, wide).step_ms / predict(binary, narrow).step_ms
                        theirs = float(wide["step_ms"]) / float(narrow["step_ms"])
                        errors[f"{wide['model']} on {wide['gpus']} GPUs"] = 100 * (ours - theirs)
    yield Score("torchtitan: the gain from fp8, in points", errors, 10)


CHECKS: dict[str, Callable[[Path, Path], Iterator[Score]]] = {
    "fine-tuning": fine_tuning,
    "fp8": fp8_gain,
    "data-parallel": data_parallel,
    "model-parallel": model_parallel,
    "layouts": layouts,
}
