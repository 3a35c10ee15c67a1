"""The result of one test on published runs."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    test: str
    errors: dict[str, float]  # By case: signed, in percent or in points.
    target: float  # Infinite for a figure that is only shown.

    @property
    def mean(self) -> float:
        return statistics.fmean(map(abs, self.errors.values()))


def percent(predicted: float, measured: str) -> float:
    return 100 * (predicted / float(measured) - 1)
