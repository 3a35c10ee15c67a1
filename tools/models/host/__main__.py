"""python -m tools.models.host SOURCES WAVECAST WORK OUTPUT (docs/host.md)."""

import argparse
import gzip
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ..convert import kernelbench, lamikr
from ..convert.table import read_csv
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
    parser = argparse.ArgumentParser(prog="python -m tools.models.host")
    parser.add_argument("sources", type=Path, help="the folder of public measurements")
    parser.add_argument("wavecast", type=Path, help="the command")
    parser.add_argument("work", type=Path, help="a folder for captured steps")
    parser.add_argument("output", type=Path, help="gets the figures")
    arguments = parser.parse_args()
    sources, binary, work = arguments.sources, arguments.wavecast, arguments.work
    needed = ["kernelbench", "lamikr", *(f"traces/{name}.json.gz" for name in TRACES)]
    if missing := [name for name in needed if not (sources / name).exists()]:
        print(f"{arguments.output} stays: {sources} lacks {', '.join(missing)}.", file=sys.stderr)
        return
    work.mkdir(parents=True, exist_ok=True)
    figures = fit(
        list(_traces(binary, sources / "traces", work)),
        list(_kernelbench(binary, sources / "kernelbench")),
        list(_lamikr(binary, sources / "lamikr", work)),
    )
    values = ",".join(f"{value:.3g}" for value in figures.values())
    arguments.output.write_text(f"{','.join(figures)}\n{values}\n", "utf-8")


if __name__ == "__main__":
    main()
