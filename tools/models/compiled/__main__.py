"""python -m tools.models.compiled SOURCES WAVECAST WORK RATES (docs/compile.md)."""

import json
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..convert import compiled
from ..convert.captured import Document
from ..convert.table import read_csv
from ..fitting import parse_arguments, write_figures
from .fit import Sample, host_costs, kernel_factors


def _predict(binary: Path, step: Path, gpus: set[str], *options: str) -> dict[str, Document]:
    """By GPU. Empty if the step is refused, as it may be at another batch."""
    options += ("--to", ",".join(sorted(gpus)), "--no-calibration", "--format", "json")
    printed = subprocess.run([binary, "predict", step, *options], capture_output=True, check=False)
    if printed.returncode == 2 and "--batch" in options:
        return {}
    printed.check_returncode()
    return {row["device"]: row for row in json.loads(printed.stdout)["predictions"]}


def _parts(prediction: Document) -> tuple[dict[str, float], dict[str, int]]:
    kernel_ms: dict[str, float] = defaultdict(float)
    launches: Counter[str] = Counter()
    for op in prediction["ops"]:
        args = dict(setting.split("=", 1) for setting in op["args"].split() if "=" in setting)
        reduces = args["kernel_reduces"].split("x") if "kernel_reduces" in args else []
        launches["generated_us"] += op["count"] * len(reduces)
        if "inlined" not in args and op["time_ms"] > 0:
            launches["library_us"] += op["count"]
            kernel_ms["other"] += op["count"] * op["time_ms"]
            continue
        sizes = [int(size) + 1 for size in args["kernel_bytes"].split("x")] if reduces else []
        for flag, size in zip(reduces, sizes, strict=True):
            key = "reduction_factor" if flag == "1" else "pointwise_factor"
            kernel_ms[key] += op["count"] * op["time_ms"] * size / sum(sizes)
    return kernel_ms, launches


def samples(binary: Path, folder: Path, pairs: Iterable[compiled.Pair]) -> Iterator[Sample]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.file, pair.eager_batch].append(pair)
    for (file, batch), group in groups.items():
        gpus = {pair.device for pair in group}
        eager = _predict(binary, folder / file, gpus, *(["--batch", str(batch)] if batch else []))
        fused = _predict(binary, folder / file, gpus, "--compile", "--ops")
        for pair in group:
            if pair.eager_ms is not None and (twin := eager.get(pair.device)):
                times = pair.step_ms, pair.eager_ms, twin["step_ms"], twin["kernel_ms"]
                graphs = pair.mode == "reduce-overhead"
                yield Sample(pair.source, pair.machine, graphs, *times, *_parts(fused[pair.device]))


def main() -> None:
    arguments = parse_arguments("compiled", ["kernelbench"])
    pairs = compiled.write_pairs(arguments.sources, arguments.work, test=False)
    fitted = list(samples(arguments.wavecast, arguments.work, pairs))
    [so_far] = read_csv(arguments.figures)
    rates = kernel_factors(fitted, {key: float(value) for key, value in so_far.items()})
    write_figures(arguments.figures, rates | host_costs(fitted))


if __name__ == "__main__":
    main()
