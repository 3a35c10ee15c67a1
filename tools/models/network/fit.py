"""The formula of predict/cost/links/network.cpp, and its fit to nccl-multinode.csv."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..convert.table import read_csv

CURVES = Path(__file__).parents[3] / "predict/cost/links/collectives.csv"
MIB = 2**20
SMALLEST_FITTED = MIB // 16

# By AWS's specifications of p4d, p4de and p5: a node's network, and a system of its NVLink.
MACHINES = {
    "a100-sxm-40gb": (50, "a100-sxm-80gb"),
    "a100-sxm-80gb": (50, "a100-sxm-80gb"),
    "h100-sxm": (400, "h100-sxm"),
}


class Timing(NamedTuple):
    system: str
    collective: str
    gpus: int
    nodes: int
    size_bytes: float
    network_gb_per_s: float
    local_ms: float  # Of the same collective within one node.
    time_ms: float


class Figures(NamedTuple):
    rate_share: float
    latency_ms: float
    knee: float
    reduce_growth: float
    gather_growth: float


def _traffic(collective: str, ranks: int) -> float:
    return (2 if collective == "all_reduce" else 1) * (ranks - 1) / ranks


def read_timings(table: Path) -> list[Timing]:
    curves = {(c["device"], c["collective"], int(c["gpus"])): c for c in read_csv(CURVES)}
    timings = []
    for row in read_csv(table):
        gpus, nodes, size = int(row["gpus"]), int(row["nodes"]), float(row["bytes"])
        if nodes == 1 or size < SMALLEST_FITTED:
            continue
        collective = row["collective"]
        network, like = MACHINES[row["gpu"]]
        curve = curves[like, collective, gpus // nodes]
        local_ms = (
            float(curve["latency_ms"])
            + float(curve["ms_per_root_mib"]) * math.sqrt(size / MIB)
            + float(curve["ms_per_mib"]) * size / MIB
        )
        time_ms = _traffic(collective, gpus) * size / float(row["busbw_gb_per_s"]) / 1e6
        system = f"{row['source']}, {row['note'].split(';')[0]}"
        timings.append(Timing(system, collective, gpus, nodes, size, network, local_ms, time_ms))
    return timings


def predicted_ms(figures: Figures, timing: Timing) -> float:
    reduces = timing.collective == "all_reduce"
    sent = timing.size_bytes * _traffic(timing.collective, timing.nodes if reduces else timing.gpus)
    transfer_ms = sent / (figures.rate_share * timing.network_gb_per_s * 1e6)
    growth = figures.reduce_growth if reduces else figures.gather_growth
    latency_ms = figures.latency_ms * math.pow(timing.nodes - 1, growth)
    between_ms = figures.knee * math.sqrt(latency_ms * transfer_ms)
    return max(timing.local_ms, latency_ms + between_ms + transfer_ms)


def fit(timings: Sequence[Timing]) -> Figures:
    """The least mean absolute log error, with each system counting alike, by a pattern search.

    No figure may pass 1 but the knee: links have no more than their rate, and rings grow linearly.
    """
    rows = Counter(timing.system for timing in timings)

    def loss(figures: Figures) -> float:
        return sum(
            abs(math.log(predicted_ms(figures, t) / t.time_ms)) / rows[t.system] for t in timings
        )

    def moved(figures: Figures, names: Sequence[str], factors: Sequence[float]) -> Figures:
        values = figures._asdict()
        for name, factor in zip(names, factors, strict=True):
            values[name] = min(values[name] * factor, math.inf if name == "knee" else 1)
        return Figures(**values)

    best = Figures(rate_share=0.8, latency_ms=0.1, knee=1, reduce_growth=0.5, gather_growth=0.5)
    pairs = [(a, b) for a in Figures._fields for b in Figures._fields if a < b]
    step = 0.2
    while step > 1e-3:
        factors = (1, math.exp(step), math.exp(-step))
        near = (moved(best, pair, (f, g)) for pair in pairs for f in factors for g in factors)
        found = min(near, key=loss)
        if loss(found) < loss(best) - 1e-9:
            best = found
        else:
            step /= 2
    return best


def left_out_errors(timings: Sequence[Timing]) -> dict[str, float]:
    """By system: the mean error in percent, of a fit to all the others."""
    errors = {}
    for system in sorted({timing.system for timing in timings}):
        figures = fit([timing for timing in timings if timing.system != system])
        errors[system] = 100 * statistics.fmean(
            abs(predicted_ms(figures, t) / t.time_ms - 1) for t in timings if t.system == system
        )
    return errors


def as_csv(timings: Sequence[Timing]) -> str:
    values = [*(f"{value:.3g}" for value in fit(timings)), str(max(t.nodes for t in timings))]
    return f"{','.join(Figures._fields)},most_nodes\n{','.join(values)}\n"
