"""Published peaks of whole devices, each beside the bytes of its tensors."""

import functools
import json
import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from wavecast._capture import capture_document

from ..convert import milabench
from ..convert.table import read_csv
from .fit import Peak

CAPTURED_BATCH = 11  # No other size is a multiple of it.


def of_fms_acceleration(sources: Path) -> Iterator[Peak]:
    """It gives what torch had allocated, and what nvidia-smi showed."""
    for row in read_csv(sources / "llm-runs/fms-acceleration.csv"):
        shown = re.search(r"smi_gb=([\d.]+)", row["note"])
        if shown and row["oom"] == "0":
            yield Peak(
                row["source"], int(row["gpus"]), float(row["peak_memory_gb"]), float(shown[1])
            )


def _tensors_gb(binary: Path, step: Path, batch: int) -> float:
    options = ["--batch", str(batch), "--to", "h100-sxm", "--no-calibration", "--format", "json"]
    printed = subprocess.run([binary, "predict", step, *options], capture_output=True, check=True)
    (prediction,) = json.loads(printed.stdout)["predictions"]
    return float(prediction["peak_memory_gb"] - prediction["memory"]["overhead_gb"])


def of_milabench(sources: Path, binary: Path, work: Path) -> Iterator[Peak]:
    """It gives the device's peak alone, so the tensors are those of a capture."""
    shown: dict[tuple[milabench.Run, int], list[float]] = defaultdict(list)
    for row in read_csv(sources / "milabench/steps.csv"):
        if row["device_mib"] and row["precision"] != "tf32":  # Those repeat fp32's.
            run = milabench.Run(
                model=row["model"],
                precision=row["precision"],
                memory_format=row["memory_format"],
                size=int(row["size"]),
                batch=CAPTURED_BATCH,
            )
            shown[run, int(row["batch"])].append(float(row["device_mib"]) * 2**20 / 1e9)
    for (run, batch), repeats in sorted(shown.items()):
        path = work / f"{run.model}-{run.precision}.json"
        if not path.exists():
            document = capture_document(functools.partial(milabench.training, run))
            document.setdefault("provenance", {})["batch"] = str(run.batch)
            path.write_text(json.dumps(document), "utf-8")
        yield Peak("milabench", 1, _tensors_gb(binary, path, batch), statistics.median(repeats))
