"""Draws predicted against measured times from the rows of `wavecast evaluate --cases`."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .figures import Record

PANELS = {
    "milabench-left-out": "milabench, left out",
    "timm-left-out": "timm, left out",
    "kernelbench-left-out": "KernelBench, left out",
    "steps-h100-left-out": "H100 steps, Hopper left out",
    "steps-pairs": "Steps from another GPU",
    "bf16-unseen": "bf16 products, unseen shapes",
}
BAND = 1.25
FEW_CASES = 500


def _panel(axes: Axes, title: str, cases: list[Record]) -> None:
    measured = [float(case["measured_ms"]) for case in cases]
    predicted = [float(case["predicted_ms"]) for case in cases]
    ends = (min(measured + predicted) / 1.5, max(measured + predicted) * 1.5)
    axes.fill_between(ends, [t / BAND for t in ends], [t * BAND for t in ends], color="0.88", lw=0)
    axes.plot(ends, ends, color="0.45", linewidth=0.6)
    size, alpha = (12, 0.8) if len(cases) < FEW_CASES else (2, 0.35)
    axes.scatter(measured, predicted, s=size, alpha=alpha, color="#1f5fa8", linewidths=0, zorder=3)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, aspect="equal")
    axes.set_title(f"{title} ({len(cases):,})", fontsize=9)
    axes.tick_params(labelsize=8)


def plot(cases: list[Record], path: Path) -> None:
    figure = Figure(figsize=(10, 6.8), layout="constrained")
    for axes, (test, title) in zip(figure.subplots(2, 3).flat, PANELS.items(), strict=True):
        _panel(axes, title, [case for case in cases if case["test"] == test])
    figure.supxlabel(f"Measured (ms). The band is a factor of {BAND} either way.", fontsize=10)
    figure.supylabel("Predicted (ms)", fontsize=10)
    figure.savefig(path, dpi=90, metadata={"Software": None})
