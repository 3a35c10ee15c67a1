"""The benchmarks of docs/performance.md."""

import gzip
import json
import math
import shutil
import venv
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .inputs import repeat_capture, repeat_prices, repeat_table, repeat_trace
from .timing import BenchError, Command, Cost, output_of, side_by_side

ROOT = Path(__file__).resolve().parents[3]
TRACE = "resnet50-v100-input-bound"


@dataclass(frozen=True)
class Setup:
    binaries: Path
    traces: Path
    hta_python: Path
    scratch: Path

    def wavecast(self, *arguments: str | Path) -> Command:
        return [self.binaries / "wavecast", *arguments, "--db", self.scratch / "store.db"]

    def predict(self, workload: str | Path) -> Command:
        return self.wavecast("predict", workload, "--to", "all")

    def bare_python(self) -> Path:
        """In an empty environment, since installed packages can treble the time of its start."""
        venv.create(self.scratch / "python", symlinks=True)
        return self.scratch / "python/bin/python"

    def gzipped_trace(self, name: str) -> Path:
        path = self.traces / f"{name}.json.gz"
        if not path.is_file():
            raise BenchError(f"{path} is missing. docs/performance.md says where to get it.")
        return path

    def plain_trace(self, name: str = TRACE) -> Path:
        path = self.scratch / "trace.json"
        with gzip.open(self.gzipped_trace(name)) as source, path.open("wb") as output:
            shutil.copyfileobj(source, output)
        return path


@dataclass(frozen=True)
class Result:
    work: str
    beside: str
    figures: str
    ratio: str
    target: str
    met: bool
    cpu_ratio: str = ""


def times(ours: Cost, other: Cost) -> str:
    def text(seconds: float) -> str:
        unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
        return f"{seconds * scale:.3g} {unit}"

    return f"{text(ours.wall_s)}, {text(other.wall_s)}"


def factor(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 100 else 1}f}×"  # noqa: RUF001


def faster(work: str, beside: str, ours: Cost, other: Cost, at_least: int) -> Result:
    ratio = other.wall_s / ours.wall_s
    return Result(
        work,
        beside,
        times(ours, other),
        f"{factor(ratio)} faster",
        f"at least {at_least}",
        ratio >= at_least,
        factor(other.cpu_s / ours.cpu_s),
    )


def slower(work: str, beside: str, ours: Cost, other: Cost, at_most: int) -> Result:
    ratio = ours.wall_s / other.wall_s
    return Result(
        work,
        beside,
        times(ours, other),
        f"{factor(ratio)} its time",
        f"at most {at_most}",
        ratio <= at_most,
        factor(ours.cpu_s / other.cpu_s),
    )


def beside_json(setup: Setup) -> Iterator[Result]:
    trace = setup.plain_trace()
    load = "import json, sys; json.load(open(sys.argv[1]))"
    ours, other = side_by_side(
        [setup.predict(trace), [setup.bare_python(), "-c", load, trace]], runs=7
    )
    yield faster("A 35 MB trace", "Python's `json.load`", ours, other, at_least=3)


def beside_hta(setup: Setup) -> Iterator[Result]:
    if not setup.hta_python.exists():
        raise BenchError(f"{setup.hta_python} is missing. `./run bench` installs it.")
    trace = setup.plain_trace()
    load = "import sys, hta.trace_analysis as t; t.TraceAnalysis(trace_dir=sys.argv[1])"
    command: Command = [setup.hta_python, "-c", load, trace.parent]
    ours, other = side_by_side([setup.predict(trace), command], runs=3)
    yield faster("A 35 MB trace", "HolisticTraceAnalysis loading it", ours, other, at_least=20)


def gigabyte(setup: Setup) -> Iterator[Result]:
    yield from repeated(setup, TRACE, "with shapes")
    yield from repeated(setup, "resnet50-v100", "without shapes")


def repeated(setup: Setup, name: str, kind: str) -> Iterator[Result]:
    trace = setup.plain_trace(name)
    repeats = math.ceil(1e8 / trace.stat().st_size)
    whole = setup.scratch / "whole.json", setup.scratch / "whole.json.gz"
    tenth = setup.scratch / "tenth.json", setup.scratch / "tenth.json.gz"
    # In a process of its own, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(repeat_trace, trace, 10 * repeats, *whole).result()
        pool.submit(repeat_trace, trace, repeats, *tenth).result()
    size = whole[0].stat().st_size
    for form, large, small in zip(("plain", "gzipped"), whole, tenth, strict=True):
        ours, other = side_by_side([setup.predict(large), setup.predict(small)], runs=3)
        work = f"A {size / 1e9:.2f} GB trace {kind}, {form}"
        yield slower(work, "a tenth of it", ours, other, at_most=12)
        share = ours.peak_bytes / size
        figures = f"{ours.peak_bytes / 1e6:.0f} MB, {size / 1e6:.0f} MB"
        yield Result(
            "Its peak memory", "its plain size", figures, f"{share:.2f}", "under 0.25", share < 0.25
        )


def stored(setup: Setup) -> Iterator[Result]:
    start: Command = [setup.bare_python(), "-c", "import json, sqlite3"]
    for name, kind in ("resnet50-v100-2021", "with"), ("resnet50-v100", "without"):
        output_of(setup.wavecast("import", setup.gzipped_trace(name), "--name", name))
        ours, other = side_by_side([setup.predict(name), start], runs=20)
        work = f"A stored ResNet-50 step {kind} shapes"
        yield slower(work, '`python -c "import json, sqlite3"`', ours, other, at_most=3)


def described(setup: Setup) -> Iterator[Result]:
    start: Command = [setup.bare_python(), "-c", "import json, sqlite3"]
    ours, other = side_by_side([setup.predict("llama-3.1-70b"), start], runs=20)
    yield slower(
        "A described 70B model", '`python -c "import json, sqlite3"`', ours, other, at_most=5
    )


def search(setup: Setup) -> Iterator[Result]:
    for strategy in "ddp", "fsdp":
        plan = ["plan", "llama", "--tokens", "1B", "--strategy", strategy, "--gpus"]
        ours, other = side_by_side(
            [setup.wavecast(*plan, counts) for counts in ("1,2,4,8,16,32", "8")], runs=20
        )
        work = f"A plan for six counts of GPUs, with {strategy.upper()}"
        yield slower(work, "one count", ours, other, at_most=2)
    commands = []
    for copies in 30, 3:
        step = setup.scratch / f"{copies}.json"
        repeat_capture(ROOT / "examples/gpt2.json.gz", copies, step)
        commands.append([*setup.predict(step), "--largest-batch"])
    ours, other = side_by_side(commands, runs=5)
    yield slower("The largest batch of 29,000 ops", "a tenth of them", ours, other, at_most=12)


def layouts(setup: Setup) -> Iterator[Result]:
    plan = "plan llama-3.1-70b --tokens 1T --to h100-sxm --gpus 512 --seq-len 8192 --precision bf16"
    start: Command = [setup.bare_python(), "-S", "-c", "import json, sqlite3"]
    ours, other = side_by_side(
        [setup.wavecast(*plan.split(), "--global-batch", "1024"), start], runs=7
    )
    work = "The layouts of a 70B model on 512 GPUs"
    yield slower(work, '`python -S -c "import json, sqlite3"`', ours, other, at_most=20)


def prices(setup: Setup) -> Iterator[Result]:
    commands = []
    for rows in 20_000, 2_000:
        table = setup.scratch / f"prices-{rows}.csv"
        repeat_prices(ROOT / "predict/plan/prices.csv", rows, table)
        commands.append(setup.wavecast("plan", "gpt2", "--tokens", "10B", "--prices", table))
    ours, other = side_by_side(commands, runs=5)
    yield slower("A plan with 20,000 prices", "2,000", ours, other, at_most=12)


def explain(setup: Setup) -> Iterator[Result]:
    inputs: dict[str, str | Path] = {
        "a 35 MB trace": setup.gzipped_trace(TRACE),
        "a capture": "resnet50",
        "a described 8B model": "llama-3.1-8b",
    }
    for kind, name in inputs.items():
        ours, other = side_by_side(
            [setup.wavecast(command, name) for command in ("explain", "predict")], runs=10
        )
        yield slower(f"Explaining {kind}", "predicting it", ours, other, at_most=2)


def inference(setup: Setup) -> Iterator[Result]:
    program = setup.binaries / "wavecast-bench-inference"
    if not program.exists():
        raise BenchError(f"{program} is missing. `./run bench` builds it.")
    printed = json.loads(output_of([program, ROOT / "examples/resnet50.json.gz"]))
    costs = {name: Cost(wall_us / 1e6, cpu_us / 1e6) for name, (wall_us, cpu_us) in printed.items()}
    beside = "an 8 × 1024 MLP in libtorch"  # noqa: RUF001
    for name, work in ("network", "MLP inference"), ("estimate", "The whole estimate"):
        yield faster(f"{work}, per op and GPU", beside, costs[name], costs["habitat"], at_least=200)


def store(setup: Setup) -> Iterator[Result]:
    def remove_store() -> None:
        for file in setup.scratch.glob("store.db*"):
            file.unlink()

    def uses_index(column: str) -> bool:
        sql = f"EXPLAIN QUERY PLAN SELECT * FROM op_times WHERE {column} = 'x'"
        plan = json.loads(output_of(setup.wavecast("query", sql, "--format", "json")))
        return bool(plan) and all(step["detail"].startswith("SEARCH") for step in plan)

    imports = []
    for rows in 100_000, 1_000_000:
        table = setup.scratch / f"{rows}.csv"
        repeat_table(ROOT / "examples/gpt2-table.csv", rows, table)
        imports.append(setup.wavecast("import", table))
    other, ours = side_by_side(imports, runs=2, before_each=remove_store)
    yield slower("Importing a million op rows", "100,000", ours, other, at_most=12)
    indexed = sum(map(uses_index, ("op", "device", "workload")))
    work = "Look-ups in those by op, GPU and workload"
    yield Result(work, "", "", f"{indexed} use an index", "all 3", indexed == 3)


ROWS: dict[str, Callable[[Setup], Iterator[Result]]] = {
    "json": beside_json,
    "hta": beside_hta,
    "gigabyte": gigabyte,
    "stored": stored,
    "described": described,
    "search": search,
    "layouts": layouts,
    "prices": prices,
    "explain": explain,
    "inference": inference,
    "store": store,
}
