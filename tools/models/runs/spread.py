"""What several GPUs add to a step's range, beyond kernels, host and links (docs/scaling.md)."""

import math
from collections.abc import Iterable
from pathlib import Path

from ..convert.table import read_csv
from .rows import Predicted

SHIPPED = Path(__file__).parents[3] / "predict/forecast/layout.csv"
Z80 = 1.2816


def shipped_sigma() -> float:
    return float(next(read_csv(SHIPPED))["sigma"])


def needed_sigma(ours: Predicted, measured_ms: float, shipped: float) -> float:
    """The least in place of `shipped` with which the range would hold the measurement."""
    end_ms = ours.step_ms_high if measured_ms > ours.step_ms else ours.step_ms_low
    others = (math.log(end_ms / ours.step_ms) / Z80) ** 2 - shipped**2
    return math.sqrt(max((math.log(measured_ms / ours.step_ms) / Z80) ** 2 - others, 0))


def fit(sources: Iterable[list[float]]) -> float:
    """The least that holds four runs in five, with each source counting alike."""
    needs = list(sources)

    def held(sigma: float) -> float:
        return sum(sum(need <= sigma for need in runs) / len(runs) for runs in needs) / len(needs)

    return min(sigma for runs in needs for sigma in runs if held(sigma) >= 0.8)


def held_when_left_out(needs: dict[str, list[float]]) -> dict[str, list[bool]]:
    """By source and run: whether the range holds it, by a fit to the other sources."""
    held = {}
    for source, own in needs.items():
        sigma = fit(runs for other, runs in needs.items() if other != source)
        held[source] = [need <= sigma for need in own]
    return held
