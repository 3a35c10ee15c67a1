"""From a row of the tables of published runs to the command that predicts it."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..convert.table import read_csv

Row = dict[str, str]

# Where a table's word is not ours.
MODELS = {"mistral-7b": "mistral-7b-v0.1"}
PRECISIONS = {
    "nf4+amp-bf16": "--precision bf16 --quantize nf4",
    "nf4+bf16": "--precision pure-bf16 --quantize nf4",
}
CHECKPOINTING = {
    "none": "",
    "full": "--checkpointing=full",
    "selective-op": "--checkpointing=selective",
}

# What each source says of its software, beyond the columns.
# Transformer Engine, in dgxc, takes cuDNN's attention on an H100, as recent PyTorch does.
# MPT's default loss is flash-attn's.
SOFTWARE = {
    "fms-acceleration": "--attention flash",
    "llm-foundry": "--attention flash --fused-loss",
    "ultrascale": "--attention flash",
    "torchtitan": "--optimizer fused-adamw",
}


@dataclass(frozen=True)
class Predicted:
    step_ms: float
    tensors_gb: float  # What torch counts as allocated.
    fits: str
    step_ms_low: float
    step_ms_high: float


def table(sources: Path, name: str) -> list[Row]:
    return list(read_csv(sources / "llm-runs" / f"{name}.csv"))


def _adapters(spelling: str) -> str:
    """From "r16:qkvo:dropout0.1"."""
    if spelling == "none":
        return ""
    parts = re.fullmatch(r"r(\d+):([qkvo]+):dropout([\d.]+)", spelling)
    if parts is None:
        raise ValueError(f"lora is {spelling!r}, which does not tell the adapters")
    rank, targets, dropout = parts.groups()
    return f"--lora {rank} --lora-targets {','.join(targets)} --lora-dropout {dropout}"


def arguments(row: Row) -> list[str]:
    """For one GPU's share of the run."""
    words = [
        MODELS.get(row["model"], row["model"]),
        f"--to {row['gpu']} --seq-len {row['seq_len']} --batch {row['micro_batch']}",
        PRECISIONS.get(row["precision"], f"--precision {row['precision']}"),
        CHECKPOINTING[row["checkpointing"]],
        _adapters(row["lora"]),
        "--compile=default" if row["compile"] == "1" else "",
        row.get("software", SOFTWARE.get(row["source"], "")),
    ]
    return " ".join(words).split()


def predict(binary: Path, row: Row, *options: str) -> Predicted:
    command = [str(binary), "predict", *arguments(row), *options]
    command += ["--no-calibration", "--format", "json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=False)
    if printed.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}: {printed.stderr}")
    (step,) = json.loads(printed.stdout)["predictions"]
    tensors_gb = step["peak_memory_gb"] - step["memory"]["overhead_gb"]
    return Predicted(
        step["step_ms"], tensors_gb, step["fits"], step["step_ms_low"], step["step_ms_high"]
    )
