"""python -m tools.models.host SOURCES WAVECAST WORK OUTPUT (docs/host.md)."""

import gzip
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..convert import kernelbench, lamikr
from ..convert.table import read_csv
from ..fitting import parse_arguments, write_figures
from .fit import Document, Step, fit

# Eager traces of NVIDIA GPUs in a steady state.
TRACES = (
    "dlrm-v100",
    "qwen-h100-inference",
    "resnet18-rtx2080ti",
    "resnet50-a100-ddp",
    "resnet50-v100",
    "resnet50-v100-2021",
    "vit-h100-inference",
)


def _kernel_ms(binary: Path, step: Path, gpus: set[str]) -> dict[str, float]:
    options = ["--to", ",".join(sorted(gpus)), "--no-calibration", "--format", "json"]
    printed = subprocess.run([binary, "predict", step, *options], capture_output=True, check=True)
    return {p["device"]: p["kernel_ms"] for p in json.loads(printed.stdout)["predictions"]}


def _traces(binary: Path, folder: Path, work: Path) -> Iterator[Document]:
    for name in TRACES:
        saved = work / f"{name}.json"
        command: list[Path | str] = [
            binary,
            "export",
            folder / f"{name}.json.gz",
            "--output",
            saved,
        ]
        subprocess.run(command, capture_output=True, check=True)
        yield json.loads(saved.read_bytes())


def _kernelbench(binary: Path, folder: Path) -> Iterator[Step]:
    rows = [row for row in read_csv(folder / "times.csv") if row["compile"] == "no"]
    rows = [row for row in rows if not kernelbench.is_test_problem(row["problem"])]
    for problem in sorted({row["problem"] for row in rows}):
        own = [row for row in rows if row["problem"] == problem]
        path = folder / f"steps/{problem}.json.gz"
        ops = json.loads(gzip.decompress(path.read_bytes()))["ops"]
        kernel_ms = _kernel_ms(binary, path, {row["gpu"] for row in own})
        for row in own:
            yield Step(row["machine"], ops, float(row["mean_ms"]), kernel_ms[row["gpu"]])


def _lamikr(binary: Path, folder: Path, work: Path) -> Iterator[Step]:
    lamikr.write_steps(folder, work)
    for path in sorted(work.glob("lamikr-*.json")):
        step = json.loads(path.read_bytes())
        [kernel_ms] = _kernel_ms(binary, path, {step["origin"]}).values()
        yield Step(
            step["provenance"]["machine"], step["ops"], step["measured"]["step_ms"], kernel_ms
        )


def main() -> None:
    needed = ["kernelbench", "lamikr", *(f"traces/{name}.json.gz" for name in TRACES)]
    arguments = parse_arguments("host", needed)
    sources, binary, work = arguments.sources, arguments.wavecast, arguments.work
    figures = fit(
        list(_traces(binary, sources / "traces", work)),
        list(_kernelbench(binary, sources / "kernelbench")),
        list(_lamikr(binary, sources / "lamikr", work)),
    )
    write_figures(arguments.figures, figures)


if __name__ == "__main__":
    main()
