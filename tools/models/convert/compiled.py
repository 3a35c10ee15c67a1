"""Steps that were timed both eagerly and under torch.compile. They keep their graphs' edges."""

import functools
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from wavecast._capture import capture_document

from . import kernelbench, timm
from .captured import Document
from .table import read_csv, write_csv

TIMM_MODELS = 40
TIMM_TABLES = [
    timm.Table("infer", "nchw", "pt240-cu124", "rtx4090", "rtx-4090"),
    timm.Table("infer", "nchw", "pt291-cu128", "4090", "rtx-4090"),
]


class Pair(NamedTuple):
    """A row of cases.csv."""

    source: str
    file: str
    machine: str
    device: str
    mode: str
    step_ms: float
    eager_ms: float | None
    eager_batch: int | None = None  # If it differs from the file's.


def _write(path: Path, step: Document) -> None:
    """Both sources wait for the GPU after each call."""
    ops = [*step["ops"], {"name": "synchronize"}]
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(step | {"ops": ops}, separators=(",", ":")), "utf-8")
    partial.replace(path)


def _timm(root: Path, folder: Path, test: bool, count: int) -> Iterator[Pair]:
    compiled = [
        timm.read_runs(root, table._replace(gpu=f"{table.gpu}-dynamo")) for table in TIMM_TABLES
    ]
    eager = [timm.read_runs(root, table) for table in TIMM_TABLES]
    for model in timm.choose(compiled, test, count):
        for table, runs, twins in zip(TIMM_TABLES, compiled, eager, strict=True):
            recipe = runs[model].recipe
            path = folder / f"{model}-{recipe.batch}-{recipe.size}.json"
            if not path.exists():
                with torch.backends.cudnn.flags(enabled=True, benchmark=True):
                    step = capture_document(functools.partial(timm.inference, model, recipe), model)
                _write(path, step | {"provenance": {"batch": str(recipe.batch)}})
            twin = twins.get(model)
            pair = Pair(
                "timm", path.name, table.name, table.device, "default", runs[model].step_ms, None
            )
            if twin and twin.recipe.size == recipe.size:
                batch = None if twin.recipe.batch == recipe.batch else twin.recipe.batch
                pair = pair._replace(eager_ms=twin.step_ms, eager_batch=batch)
            yield pair


def _kernelbench(root: Path, folder: Path, test: bool) -> Iterator[Pair]:
    rows = [
        row
        for row in read_csv(root / "times.csv")
        if kernelbench.is_test_problem(row["problem"]) == test
    ]
    eager_ms = {
        (row["problem"], row["machine"], row["gpu"]): float(row["mean_ms"])
        for row in rows
        if row["compile"] == "no"
    }
    for row in rows:
        path = folder / f"{row['problem']}.json"
        if not path.exists():
            packed = (root / f"steps/{row['problem']}.json.gz").read_bytes()
            _write(path, json.loads(gzip.decompress(packed)))
        if row["compile"] != "no":
            where = row["machine"], row["gpu"]
            twin_ms = eager_ms.get((row["problem"], *where))
            step_ms = float(row["mean_ms"])
            yield Pair("kernelbench", path.name, *where, row["compile"], step_ms, twin_ms)


def write_pairs(
    sources: Path, folder: Path, test: bool, timm_models: int = TIMM_MODELS
) -> list[Pair]:
    """Those of the test families and problems, or all the others."""
    folder.mkdir(parents=True, exist_ok=True)
    pairs = list(_timm(sources / "timm", folder, test, timm_models))
    if (sources / "kernelbench").is_dir():
        pairs += _kernelbench(sources / "kernelbench", folder, test)
    write_csv(folder / "cases.csv", Pair._fields, pairs)
    return pairs
