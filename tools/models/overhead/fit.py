"""The formula of predict/simulate/overhead.cpp, and its fit."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

NCCL_GB = 0.5  # As judged in predict/judgements.h.
LARGE_GB = 10  # Below it, the context hides the allocator's share.


class Peak(NamedTuple):
    source: str
    gpus: int
    tensors_gb: float
    device_gb: float

    @property
    def own_gb(self) -> float:
        """Without NCCL's buffers."""
        return self.device_gb - (NCCL_GB if self.gpus > 1 else 0)


class Figures(NamedTuple):
    context_gb: float
    usual_share: float  # Of the tensors: what the allocator holds beyond them.
    least_share: float


def _ratio(context_gb: float, share: float, peak: Peak) -> float:
    missing_gb = context_gb + (1 + share) * peak.tensors_gb - peak.own_gb
    return 1 + missing_gb / peak.device_gb


def fit(peaks: Sequence[Peak]) -> Figures:
    """The least mean absolute log error on a grid, with each source counting alike.

    The least share is the one that a twentieth of the large runs stay below.
    """
    rows = Counter(peak.source for peak in peaks)

    def loss(pair: tuple[float, float]) -> float:
        return sum(abs(math.log(_ratio(*pair, peak))) / rows[peak.source] for peak in peaks)

    grid = ((tenths / 10, percent / 100) for tenths in range(41) for percent in range(41))
    context_gb, usual_share = min(grid, key=loss)
    shares = [(p.own_gb - context_gb) / p.tensors_gb - 1 for p in peaks if p.tensors_gb > LARGE_GB]
    least_share = statistics.quantiles(shares, n=20, method="inclusive")[0]
    return Figures(context_gb, usual_share, min(max(least_share, 0), usual_share))


def left_out_errors(peaks: Sequence[Peak]) -> dict[str, float]:
    """By source: the mean error of the device's peak in percent, by a fit to the others."""
    errors = {}
    for source in sorted({peak.source for peak in peaks}):
        context_gb, share, _ = fit([peak for peak in peaks if peak.source != source])
        errors[source] = 100 * statistics.fmean(
            abs(_ratio(context_gb, share, peak) - 1) for peak in peaks if peak.source == source
        )
    return errors
