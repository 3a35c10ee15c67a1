"""From pairs of eager and compiled steps to the figures of predict/cost/ops/generated.csv.

Each compiled time is read against its eager twin, so that what the models get wrong about a
product, a convolution or a machine is not taken for the compiler's doing.
"""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

LEAST_MS = 0.5  # Below this, a call between two events mostly shows the host.
HOST_BOUND_RATIO = 2  # A step that takes this many times its kernels was paced by the host.
OUTLIER = 0.1  # A residual counts less and less beyond this.

Rates = dict[str, float]


class Sample(NamedTuple):
    source: str
    machine: str
    graphs: bool
    step_ms: float
    eager_ms: float
    eager_predicted_ms: float
    eager_kernel_ms: float
    kernel_ms: dict[str, float]  # As predicted with the rates so far: by factor, and "other".
    launches: dict[str, int]  # By the rate that they cost the host.


def _minimum(
    start: Rates, samples: Sequence[Sample], residual: Callable[[Rates, Sample], float]
) -> Rates:
    """Of Cauchy's loss, one rate at a time. Each source counts the same."""
    sizes = Counter(sample.source for sample in samples)

    def loss(rates: Rates) -> float:
        return sum(
            math.log1p((residual(rates, sample) / OUTLIER) ** 2) / sizes[sample.source]
            for sample in samples
        )

    best, step = start, 1.5
    while step > 1.002:
        tried = [best | {key: best[key] * by} for key in best for by in (step, 1 / step)]
        better = min(tried, key=loss)
        if loss(better) < loss(best) - 1e-9:
            best = better
        else:
            step = math.sqrt(step)
    return best


def _is_eager_host_bound(sample: Sample) -> bool:
    return sample.eager_ms > HOST_BOUND_RATIO * sample.eager_kernel_ms


def kernel_factors(samples: Iterable[Sample], so_far: Rates) -> Rates:
    def residual(changes: Rates, sample: Sample) -> float:
        ms = sum(changes.get(key, 1) * part for key, part in sample.kernel_ms.items())
        return math.log(ms * sample.eager_ms / sample.eager_predicted_ms / sample.step_ms)

    busy = [
        sample
        for sample in samples
        if min(sample.step_ms, sum(sample.kernel_ms.values())) >= LEAST_MS
        and sample.eager_kernel_ms > 0.8 * sample.eager_predicted_ms
        and not _is_eager_host_bound(sample)
    ]
    changes = _minimum({"pointwise_factor": 1, "reduction_factor": 1}, busy, residual)
    return {key: so_far[key] * change for key, change in changes.items()}


def host_costs(samples: Sequence[Sample]) -> Rates:
    """On a typical host. A machine's own speed comes from its eager steps of many ops."""
    ratios = defaultdict(list)
    for sample in filter(_is_eager_host_bound, samples):
        if sample.eager_predicted_ms > max(LEAST_MS, HOST_BOUND_RATIO * sample.eager_kernel_ms):
            ratios[sample.machine].append(sample.eager_ms / sample.eager_predicted_ms)
    slowness = {machine: statistics.median(own) for machine, own in ratios.items()}

    def residual(rates: Rates, sample: Sample) -> float:
        scale = slowness[sample.machine] / 1000
        gpu_ms = sum(sample.kernel_ms.values())
        if sample.graphs:
            return math.log((scale * rates["replay_us"] + gpu_ms) / sample.step_ms)
        host_ms = scale * sum(rates[key] * count for key, count in sample.launches.items())
        return math.log((scale * rates["entry_us"] + max(host_ms, gpu_ms)) / sample.step_ms)

    idle = [
        sample
        for sample in samples
        if sample.machine in slowness
        and sample.step_ms > HOST_BOUND_RATIO * sum(sample.kernel_ms.values())
        and _is_eager_host_bound(sample)
    ]
    start = dict.fromkeys(("generated_us", "library_us", "entry_us", "replay_us"), 20.0)
    return _minimum(start, idle, residual)
