"""Chooses the update that stands for a run: without evaluation, and of the usual size."""

from __future__ import annotations

import statistics
from collections import Counter
from dataclasses import dataclass
from typing import Any

from .._capture.inputs import Input
from .loaders import Batches

# How long to look. The limit is in ops and not in seconds, so that every machine chooses alike.
LIKE_UPDATES = 3
MOST_UPDATES = 16
MOST_OPS = 60_000


@dataclass(frozen=True)
class Update:
    document: dict[str, Any]
    passes: tuple[Input, ...]
    untrained_calls: int
    batches: Batches

    @property
    def ops(self) -> int:
        return len(self.document["ops"])

    @property
    def kind(self) -> tuple[int, int]:
        """Evaluation adds calls of the model, and the end of an epoch may leave out passes."""
        return self.untrained_calls, -len(self.passes)

    @property
    def batch(self) -> str | None:
        batch: str | None = self.document["provenance"].get("batch")
        return batch

    @property
    def size(self) -> int:
        return sum(each.elements for each in self.passes)


def _usual(updates: list[Update]) -> list[Update]:
    kinds = Counter(update.kind for update in updates)
    kind = min(kinds, key=lambda kind: (-kinds[kind], kind))
    updates = [update for update in updates if update.kind == kind]
    # An epoch's last batch may be short. If no batch is the usual one, they vary with the lengths.
    batches = Counter(update.batch for update in updates)
    batch = max(batches, key=lambda batch: (batches[batch], int(batch or 0)))
    if 2 * batches[batch] < len(updates):
        return updates
    return [update for update in updates if update.batch == batch]


def seen_enough(updates: list[Update], first: tuple[Input, ...]) -> bool:
    """`first` is what the model was given in the first update, which is never kept."""
    usual = _usual(updates)
    varies = len({frozenset(first), *(frozenset(update.passes) for update in usual)}) > 1
    ops = sum(update.ops for update in updates)
    if len(updates) == MOST_UPDATES:
        return True
    if ops + usual[-1].ops > MOST_OPS:
        trusted = len(usual) > 1 or not (usual[0].untrained_calls or varies)
        return trusted or len(updates) > LIKE_UPDATES
    return not varies and len(usual) >= LIKE_UPDATES


def steady(updates: list[Update]) -> Update:
    """Of updates of one size the one with the fewest ops, since some also write logs."""
    usual = _usual(updates)
    sizes = [update.size for update in usual]
    mean = statistics.mean(sizes)
    kept = min(reversed(usual), key=lambda update: (abs(update.size - mean), update.ops))
    if len(set(sizes)) > 1:
        unit = "tokens" if "tokens_per_step" in kept.document["provenance"] else "input elements"
        kept.document["warnings"].append(
            f"Lengths vary: {len(usual)} updates had {min(sizes):,} to {max(sizes):,} {unit}, "
            f"{mean:,.0f} on average. This is the one with {kept.size:,}. Longer batches need "
            "more memory."
        )
    return kept
