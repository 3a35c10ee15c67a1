"""What a build of wavecast offers and predicts. record.py keeps it, and the tests compare it."""

import csv
import gzip
import importlib
import inspect
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
EXAMPLES = ("resnet50", "gpt2", "llama", "lstm", "gpt2-table")
STORED = ("lstm-copy", "traced", "timed")

# Between them they use every flag and choice of the commands that need no torch.
PRINTING = (
    "explain lstm --to t4",
    "predict traced.json --to t4,h200 --ops --from l4 --tf32 on --timeline timeline.json",
    "predict lstm --to t4 --batch 8 --precision fp16 --largest-batch --tf32 off --no-calibration",
    "predict lstm --to h200 --gpus 16 --strategy fsdp --gpus-per-node 4 --bus-bandwidth 100"
    " --network-bandwidth 25 --precision bf16 --tf32 default",
    "predict lstm --to all --gpus 2 --strategy ddp --models calibrated.model --db store.db",
    "plan lstm --tokens 1B --to l40s,h200 --gpus 1,16 --deadline 7d --budget 900 --rank-by time"
    " --strategy fsdp --gpus-per-node 4 --bus-bandwidth 100 --network-bandwidth 25",
    "plan lstm absent --samples 1M --to l40s --batch 8 --precision bf16 --tf32 on --rank-by cost",
    "plan timed --epochs 2 --dataset-size 1k --samples-per-step 8 --tokens-per-step 64 --to l4"
    " --from l40s --db store.db --models calibrated.model --no-calibration --prices prices.csv",
    "plan lstm --steps 100 --to l4 --strategy ddp",
    "compare timed traced.json --to t4,h200 --from l40s --from-b l4 --tf32 on --db store.db"
    " --models calibrated.model --no-calibration",
    "import timed.csv --name mine --from l40s --db new.db",
    "query 'SELECT name FROM workloads' --db store.db",
    "devices",
    "devices h100-sxm",
    "calibrate timed.csv --from l40s --db new.db --models calibrated.model --output new.model",
    "calibrate --forget l40s --db new.db",
)
WITH_TORCH = "measure small.csv --device cpu --warm-up 0 --measure-for 1 --db new.db"
NOT_RUN = ("capture", "measure", "train", "evaluate")


class Folder:
    """A home folder with copies of the inputs and the recorded files, in which `binary` runs."""

    def __init__(self, binary: Path, path: Path) -> None:
        self.binary, self.path = binary, path
        for source in (HERE / "inputs", RECORDED / "files"):
            shutil.copytree(source, path, dirs_exist_ok=True)
        packed = path / "store.db.gz"
        if packed.exists():
            (path / "store.db").write_bytes(gzip.decompress(packed.read_bytes()))
        (path / "small.csv").write_text("op,inputs\nrelu,8\n")
        (path / "prices.csv").write_text("gpu,price_per_hour,provider\nl4,1,ours\n")
        self.variables = {
            "WAVECAST_DB": str(path / "absent.db"),
            "WAVECAST_DEVICES": str(path / "devices.json"),
        }

    def run(self, command: str) -> str:
        done = subprocess.run(
            [self.binary, *shlex.split(command)],
            cwd=self.path,
            env={**os.environ, **self.variables},
            capture_output=True,
            text=True,
        )
        # `plan` reports an input that it cannot read, and goes on.
        if done.returncode != (2 if " absent " in command else 0):
            raise RuntimeError(f"wavecast {command}: status {done.returncode}: {done.stderr}")
        return done.stdout

    def json(self, command: str) -> Any:
        return json.loads(self.run(f"{command} --format json"))

    def rows(self, command: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.run(f"{command} --format csv"))))


def flags(folder: Folder) -> Iterator[str]:
    overview = folder.run("--help")
    yield from re.findall(r"^  (--[\w-]+)", overview, re.MULTILINE)
    listed = overview.split("Commands:")[1].split("\n\n")[0]
    for command in re.findall(r"^  (\w+)", listed, re.MULTILINE):
        text = folder.run(f"{command} --help")
        for flag, value in re.findall(r"^  (?:-\w,)?(--[\w-]+) ?(\S*)", text, re.MULTILINE):
            yield f"{command} {flag}"
            if command in NOT_RUN and re.fullmatch(r"[a-z0-9-]+(\|[a-z0-9-]+)+", value):
                yield from (f"{command} {flag} {choice}" for choice in value.split("|"))


def fields(path: str, value: Any) -> Iterator[str]:
    """Every field of a JSON value and, unless it is null, its type."""
    yield path
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields(f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)
    elif value is not None:
        kind = {bool: "boolean", str: "string"}.get(type(value), "number")
        yield f"{path} is a {kind}"


def json_fields(folder: Folder) -> Iterator[str]:
    for command in PRINTING:
        yield from fields(command.split()[0], folder.json(command))
    yield from fields("timeline", json.loads((folder.path / "timeline.json").read_text()))


def csv_columns(folder: Folder) -> Iterator[str]:
    for command in PRINTING:
        name = command.split()[0] + (" --ops" if "--ops" in command else "")
        yield from (f"{name} {column}" for column in folder.rows(command)[0])


def torch_columns(folder: Folder) -> Iterator[str]:
    yield from (f"measure {column}" for column in folder.rows(WITH_TORCH)[0])


def sql_columns(folder: Folder) -> Iterator[str]:
    folder.run("import timed.csv --db views.db")
    for view in view_names(folder, "views.db"):
        header = folder.run(f"query 'SELECT * FROM {view} LIMIT 0' --db views.db --format csv")
        yield from (f"{view} {column}" for column in header.strip().split(","))


def view_names(folder: Folder, db: str) -> list[str]:
    sql = "SELECT name FROM sqlite_master WHERE type = 'view' ORDER BY name"
    return [row["name"] for row in folder.json(f'query "{sql}" --db {db}')]


def parameters(name: str, function: Any) -> Iterator[str]:
    found = inspect.signature(function).parameters.values()
    named = [each for each in found if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    yield f"{name} needs ({', '.join(each.name for each in named if each.default is each.empty)})"
    for position, each in enumerate(named):
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} at {position}"
        if each.default is not each.empty:
            yield f"{name} takes {each.name}={each.default!r}"


def members(name: str, value: Any) -> Iterator[str]:
    """An object's public attributes and methods, and those of the records that it holds."""
    special = ("__getitem__", "__len__", "__iter__", "_repr_html_")
    yield from (f"{name}.{each}" for each in special if hasattr(value, each))
    for attribute in (each for each in dir(value) if not each.startswith("_")):
        path, member = f"{name}.{attribute}", getattr(value, attribute)
        yield path
        if inspect.ismethod(member):
            yield from parameters(path, member)
        elif hasattr(member, "to_dict"):
            yield from members(path, member)


def python_names(folder: Folder) -> Iterator[str]:
    wavecast = importlib.import_module("wavecast")
    for name in wavecast.__all__:
        yield name
        value = getattr(wavecast, name)
        if inspect.isfunction(value) or name == "Store":
            yield from parameters(name, value)
        elif inspect.isclass(value) and issubclass(value, Exception):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-1])

    db = folder.path / "store.db"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        capture, traced = (wavecast.load(name, db=db) for name in ("lstm-copy", "traced"))
        results = [
            traced,
            traced.predict(["t4"], db=db),
            capture.predict(["t4"], gpus=2, db=db),
            (prediction := capture.predict("t4", ops=True, db=db)),
            prediction.ops[0],
            (plan := capture.plan("l4", steps=10, db=db)),
            plan[0],
            wavecast.compare(capture, to=["t4", "l4"], db=db),
            wavecast.Store(db),
            wavecast.devices("t4"),
        ]
    for result in results:
        yield from members(type(result).__name__, result)


# Each gives facts, one to a line of recorded/NAME.txt, that later builds must still give.
INTERFACES = (flags, json_fields, csv_columns, torch_columns, sql_columns, python_names)

FIGURES = [
    "step_ms",
    "step_ms_low",
    "step_ms_high",
    "kernel_ms",
    "forward_ms",
    "backward_ms",
    "optimizer_ms",
    "other_ms",
    "communication_ms",
    "exposed_communication_ms",
    "peak_memory_gb",
    "largest_batch",
]
WORDS = ("fits", "bound", "basis")


def predictions(folder: Folder, source: str, options: str) -> list[dict[str, str]]:
    return folder.rows(f"predict {shlex.quote(source)} {options}")


def stored_rows(folder: Folder) -> dict[str, list[dict[str, Any]]]:
    """All that the recorded store holds, by view. `devices` is the reader's own catalog."""
    views = (view for view in view_names(folder, "store.db") if view != "devices")
    return {view: folder.json(f"query 'SELECT * FROM {view}' --db store.db") for view in views}
