"""The tests on published runs that split the model (docs/model-parallelism.md)."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .data_parallel import Run, refused, rule_ms, run_rows, time_errors
from .rows import Row, table
from .score import Score, percent

MEGATRON = ("--fused", "--optimizer", "fused-adamw")
MEGATRON_VOCABULARY = "51200"


def _as_described(row: Row) -> Row:
    """In the nearest terms that a description has. Fused attention recomputes its scores."""
    chunks = re.search(r"(?:interleaving|virtual_pipeline)=(\d+)", row["note"])
    options = [f"--{degree} {row[degree]}" for degree in ("tp", "pp", "cp")]
    if chunks and row["pp"] != "1":
        options.append(f"--virtual-stages {chunks[1]}")
    if "sequence_parallel=False" in row["note"]:
        options.append("--no-sequence-parallel")
    return row | {
        "options": " ".join(options),
        "precision": "mixed-bf16",
        "checkpointing": "full" if row["checkpointing"] == "full" else "none",
        "strategy": row["strategy"] or "zero1",  # NeMo's distributed optimizer.
        "vocab": row["vocab"] or MEGATRON_VOCABULARY,
    }


def _rows(sources: Path, name: str) -> list[Row]:
    return [
        _as_described(row) | {"line": str(line)}
        for line, row in enumerate(table(sources, name), start=2)
        if row["precision"] != "fp8"
        and row["lora"] == "none"
        and row["oom"] == "0"
        and int(row["pp"]) <= int(row["layers"])  # nanotron leaves the other stages empty.
    ]


def _median(errors: list[float]) -> dict[str, float]:
    return {"median": statistics.median(map(abs, errors))}


def _times(name: str, runs: list[Run], target: float) -> Iterator[Score]:
    by_rule = {run.label: percent(rule_ms(run.row), run.row["step_ms"]) for run in runs}
    held = 100 * statistics.fmean(
        step.step_ms_low <= float(row["step_ms"]) <= step.step_ms_high for _, row, step in runs
    )
    yield Score(f"{name}: time", time_errors(runs), target)
    yield Score(f"{name}: time by the rule", by_rule, math.inf)
    yield Score(f"{name}: in the 80% range", {"held": held}, math.inf)
    yield Score(f"{name}: ran, and said not to fit", refused(runs), 5)


def model_parallel(sources: Path, binary: Path) -> Iterator[Score]:
    for name, target in {"megatron-calculon": 8, "dgxc": 15}.items():
        yield from _times(name, run_rows(binary, _rows(sources, name), *MEGATRON), target)


def layouts(sources: Path, binary: Path) -> Iterator[Score]:
    """ultrascale's layouts of each model on each number of GPUs. They take minutes."""
    runs = run_rows(binary, _rows(sources, "ultrascale"))
    groups: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.row["model"], run.row["gpus"]].append(run)

    def measured_ms(run: Run) -> float:
        return float(run.row["step_ms"])

    fastest: list[Run] = []
    regrets = []
    for group in groups.values():
        group.sort(key=measured_ms)
        fastest += group[: math.ceil(len(group) / 10)]
        picked = min(group, key=lambda run: (run.ours.fits == "no", run.ours.step_ms))
        regrets.append(percent(measured_ms(picked), group[0].row["step_ms"]))
    peaks = [percent(run.ours.tensors_gb, run.row["peak_memory_gb"]) for run in runs]
    times = [percent(run.ours.step_ms, run.row["step_ms"]) for run in fastest]
    share = 100 * statistics.fmean(run.ours.fits == "no" for run in runs)
    yield Score("ultrascale: memory", _median(peaks), 10)
    yield Score("ultrascale: time of the fastest tenth", _median(times), 20)
    yield Score("ultrascale: our pick over the best", _median(regrets), 10)
    yield Score("ultrascale: ran, and said not to fit", {"share": share}, 5)
