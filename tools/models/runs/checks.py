"""The tests on published runs. Nothing is fitted on their rows."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .rows import Row, predict, table


@dataclass(frozen=True)
class Score:
    test: str
    errors: dict[str, float]  # By case: signed, in percent or in points.
    target: float

    @property
    def mean(self) -> float:
        return statistics.fmean(map(abs, self.errors.values()))


def _label(row: Row) -> str:
    method = "full" if row["lora"] == "none" else "QLoRA" if "nf4" in row["precision"] else "LoRA"
    return f"{row['model']}, {method}, batch {row['micro_batch']}"


def _percent(predicted: float, measured: str) -> float:
    return 100 * (predicted / float(measured) - 1)


def fine_tuning(sources: Path, binary: Path) -> Iterator[Score]:
    rows = [row for row in table(sources, "fms-acceleration") if row["gpus"] == "1"]
    steps = [(_label(row), row, predict(binary, row)) for row in rows]
    ran = [step for step in steps if step[1]["oom"] == "0"]
    times = {label: _percent(ours.step_ms, row["step_ms"]) for label, row, ours in ran}
    peaks = {label: _percent(ours.tensors_gb, row["peak_memory_gb"]) for label, row, ours in ran}
    wrong = {
        label: 100.0 * ((ours.fits == "no") != (row["oom"] == "1")) for label, row, ours in steps
    }
    yield Score("fms-acceleration on one GPU: time", times, 7)
    yield Score("fms-acceleration on one GPU: memory", peaks, 10)
    yield Score("fms-acceleration on one GPU: wrong about fitting", wrong, 5)


CHECKS: dict[str, Callable[[Path, Path], Iterator[Score]]] = {
    "fine-tuning": fine_tuning,
}
