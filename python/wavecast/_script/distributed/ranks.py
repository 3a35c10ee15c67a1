"""The GPUs that a script sees, and the layout that it gives them."""

from __future__ import annotations

from typing import Any

from ..._capture.trouble import Approximations

USUAL_NODE = 8


class Ranks:
    def __init__(self, gpus: int | None, gpus_per_node: int | None) -> None:
        self.has_torchrun = gpus is not None
        self.count = gpus or 1
        node = gpus_per_node or USUAL_NODE
        self.local = max(size for size in range(1, node + 1) if self.count % size == 0)
        self.strategy: str | None = None
        self.notes = Approximations()

    def describe(self, document: dict[str, Any]) -> None:
        document["warnings"] += self.notes.places()
        if self.count == 1:
            return
        document["provenance"]["gpus"] = str(self.count)
        if self.strategy:
            document["provenance"]["strategy"] = self.strategy
        else:
            document["warnings"].append(
                "The script uses neither DistributedDataParallel nor FSDP. Each GPU is taken to "
                "run its step, and gradients to be summed as the strategy says."
            )
