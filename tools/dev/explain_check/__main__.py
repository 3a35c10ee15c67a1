"""Prints the split of compute, communication and idle time beside HolisticTraceAnalysis's.

Run it with a Python that has HolisticTraceAnalysis, such as the one of `./run bench`:

    build/hta/bin/python -m tools.dev.explain_check TRACE...
"""

import argparse
import json
import logging
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

from hta.trace_analysis import TraceAnalysis

ROOT = Path(__file__).resolve().parents[3]
Split = tuple[float, float, float]


def wavecast(*arguments: str | Path) -> str:
    command = [ROOT / "build/bin/wavecast", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def our_split(explanation: dict[str, Any]) -> Split:
    """In percent. HolisticTraceAnalysis counts copies with communication."""
    gpu, percent = explanation["gpu"], 100 / explanation["prediction"]["step_ms"]
    moving_ms = gpu["communication_ms"] + gpu["copies_ms"]
    return percent * gpu["compute_ms"], percent * moving_ms, percent * gpu["idle_ms"]


def their_split(analysis: Any, period_us: float | None = None) -> Split:
    """Their time runs from the first kernel to the last. The rest of a period is idle."""
    row = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    percent = 100 / max(row["kernel_time(us)"], period_us or 0)
    compute, moving = percent * row["compute_time(us)"], percent * row["non_compute_time(us)"]
    return compute, moving, 100 - compute - moving


def keep_step(analysis: Any, workload: dict[str, Any]) -> None:
    """Keeps the run of kernels that has the step's number of them and is nearest in their time."""
    kernels = [kernel for op in workload["ops"] for kernel in op.get("kernels", ())]
    step_us = 1e3 * sum(kernel.get("time_ms", 0) for kernel in kernels)
    first_name = workload["kernel_names"][kernels[0]["name"]]
    names = analysis.t.symbol_table.get_sym_table()
    ((rank, events),) = analysis.t.traces.items()
    work = events[events["stream"].ne(-1)].sort_values(["correlation", "ts"])
    starts = [i for i, name in enumerate(work["name"]) if names[name] == first_name]
    runs = [work.iloc[start : start + len(kernels)] for start in starts] or [work]
    analysis.t.traces[rank] = min(runs, key=lambda run: abs(run["dur"].sum() - step_us))


def compare(trace: Path, folder: Path) -> str:
    explanation = json.loads(wavecast("explain", trace, "--format", "json"))
    if not explanation["workload"]["origin"]:
        return "its times are not used"
    shutil.copy(trace, folder)
    ours = our_split(explanation)
    whole = their_split(TraceAnalysis(trace_dir=str(folder)))
    analysis = TraceAnalysis(trace_dir=str(folder), include_last_profiler_step=True)
    wavecast("export", trace, "--output", folder / "step.json")
    workload = json.loads((folder / "step.json").read_text())
    keep_step(analysis, workload)
    step = their_split(analysis, 1e3 * workload["measured"]["step_ms"])
    cells = [" / ".join(f"{share:.1f}" for share in split) for split in (ours, step, whole)]
    gaps = [max(abs(a - b) for a, b in zip(ours, split, strict=True)) for split in (step, whole)]
    return f"{cells[0]} | {cells[1]} | {gaps[0]:.1f} | {cells[2]} | {gaps[1]:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("traces", nargs="+", type=Path)
    traces = parser.parse_args().traces
    logging.disable()
    warnings.simplefilter("ignore")
    print("trace | explain | theirs, on that step | points | theirs, on the file | points")
    for trace in traces:
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = compare(trace, Path(folder))
            except subprocess.CalledProcessError:
                result = "wavecast refuses it"
            except (AssertionError, IndexError):
                result = "HolisticTraceAnalysis fails on it"
        print(f"{trace.name.partition('.')[0]} | {result}", flush=True)


if __name__ == "__main__":
    main()
