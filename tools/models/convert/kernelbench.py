"""ScalingIntelligence/KernelBench: float32 forward passes, each one call between two events."""

import functools
import gzip
import json
import zlib
from pathlib import Path

from .captured import Document, merge_ops, timed, write_step
from .steps import PRODUCTS, StepShapes
from .table import read_csv

# A problem whose fastest call takes less may have waited for a slow host, at about 35 µs an op.
LEAST_MS = 0.2
LEAST_MS_PER_OP = 0.05


def is_test_problem(problem: str) -> bool:
    return zlib.crc32(problem.encode()) % 4 == 0


@functools.cache
def _ops(path: Path) -> list[Document]:
    return merge_ops(json.loads(gzip.decompress(path.read_bytes()))["ops"])


def write_steps(root: Path, folder: Path, test: bool, reserved: StepShapes) -> None:
    """The eager runs of the test problems, or of the others. Of those that the host may have bound
    only models and RNNs are kept, for testing. One with a `reserved` product is not fitted."""
    for row in read_csv(root / "times.csv"):
        problem, time_ms = row["problem"], float(row["mean_ms"])
        # The one RNN among the test problems is a loop in Python, so cuDNN's are tested as well.
        wanted = is_test_problem(problem) == test or (test and row["kind"] == "rnn")
        if row["compile"] != "no" or not wanted:
            continue
        ops = _ops(root / f"steps/{problem}.json.gz")
        calls = sum(op["count"] for op in ops)
        kind = row["kind"]
        by_gpu = float(row["min_ms"]) >= max(LEAST_MS, LEAST_MS_PER_OP * calls)
        if not by_gpu and not (test and kind in ("model", "rnn")):
            continue
        if not test and any(op["name"] in PRODUCTS and reserved.has_op(op) for op in ops):
            continue
        table = f"kernelbench-{row['machine']}"
        provenance = {
            "table": table,
            "model": problem,
            "kind": kind if by_gpu or kind == "rnn" else "",
        }
        if kind != "rnn":
            provenance["bound"] = "gpu" if by_gpu else "host"
        path = folder / f"{table}.{problem}.json"
        write_step(path, ops, provenance=provenance, timing="events", **timed(row["gpu"], time_ms))
