"""huggingface/pytorch-image-models' benchmark tables, with each step captured as it was run.

Which models are used depends on their names and sizes, never on a time or an error.
"""

import functools
import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from wavecast._zoo import vision
from wavecast._zoo.recipe import Precision, Recipe
from wavecast._zoo.training import Step, autocast, place, training_step

from .captured import Document, capture_ops, timed, write_step
from .table import read_csv

TEST_MODELS = 64
SAMPLE_MODELS = 3  # The first of them, for a check that has seconds rather than minutes.
FITTED_MODELS = 70
FITTED_IN_INFERENCE = 45
MOST_PARAMETER_TENSORS = 350  # ResNet-101 has 314. Deeper models repeat blocks, and capture slowly.

# A family is the timm module that defines a model, but these are one with their close relatives.
RELATIVES = {
    "byobnet": "byoanet",
    "efficientnet": "hardcorenas mobilenetv3 mobilenetv5 rexnet",
    "inception": "inception_resnet_v2 inception_v3 inception_v4",
    "nasnet": "pnasnet",
    "resnet": "res2net resnest resnetv2 senet sknet tresnet",
    "swin_transformer": "swin_transformer_v2 swin_transformer_v2_cr",
    "vision_transformer": "beit cait deit eva vision_transformer_hybrid vision_transformer_relpos",
    "xception": "xception_aligned",
}

AMP = Precision(autocast="float16")  # The benchmark does not scale the loss.


class Table(NamedTuple):
    mode: str
    layout: str
    software: str
    gpu: str
    device: str

    @property
    def name(self) -> str:
        release = "-pt291" if self.software.startswith("pt291") else ""
        return f"timm-{self.mode}-{self.layout}-{self.gpu}{release}"

    @property
    def file(self) -> str:
        return f"results/benchmark-{self.mode}-amp-{self.layout}-{self.software}-{self.gpu}.csv"


TRAINING = [
    Table("train", "nchw", "pt112-cu113", "rtx3090", "rtx-3090"),
    Table("train", "nhwc", "pt112-cu113", "rtx3090", "rtx-3090"),
]
INFERENCE = [
    Table("infer", "nchw", "pt240-cu124", "rtx3090", "rtx-3090"),
    Table("infer", "nhwc", "pt240-cu124", "rtx3090", "rtx-3090"),
    Table("infer", "nchw", "pt240-cu124", "rtx4090", "rtx-4090"),
    Table("infer", "nhwc", "pt240-cu124", "rtx4090", "rtx-4090"),
    Table("infer", "nchw", "pt291-cu128", "4090", "rtx-4090"),
    Table("infer", "nchw", "pt291-cu130", "pro6000maxq", "rtx-pro-6000-max-q"),
]


class Run(NamedTuple):
    table: Table
    model: str
    recipe: Recipe
    million_parameters: float
    step_ms: float

    def path(self, folder: Path) -> Path:
        return folder / f"{self.table.name}.{self.model}.json"


Runs = dict[str, Run]  # Of one table, by model.


def read_runs(root: Path, table: Table) -> Runs:
    runs: Runs = {}
    for row in read_csv(root / table.file):
        batch, size = (int(row[f"{table.mode}_{column}_size"]) for column in ("batch", "img"))
        recipe = Recipe(batch=batch, size=size, channels_last=table.layout == "nhwc")
        step_ms = float(row[f"{table.mode}_step_time"])
        runs.setdefault(
            row["model"], Run(table, row["model"], recipe, float(row["param_count"]), step_ms)
        )
    return runs


def _hash(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big")


def is_test_family(family: str) -> bool:
    return _hash(family) % 3 == 0


@functools.cache
def families() -> dict[str, str]:
    """The family of each model that the installed timm has."""
    merged = {module: family for family, more in RELATIVES.items() for module in more.split()}
    return {
        model: merged.get(module, module)
        for module in timm.list_modules()
        for model in timm.list_models(module=module)
    }


def in_turns(groups: Iterable[Iterable[str]]) -> Iterator[str]:
    """The first of each group, then the second of each, so that none dominates."""
    waiting = [iter(group) for group in groups]
    while waiting:
        group = waiting.pop(0)
        if (member := next(group, None)) is not None:
            waiting.append(group)
            yield member


@functools.cache
def _parameter_sizes(model: str) -> list[int]:
    with torch.device("meta"):
        return [parameter.numel() for parameter in timm.create_model(model).parameters()]


def _objection(run: Run) -> str | None:
    sizes = _parameter_sizes(run.model)
    if abs(sum(sizes) / 1e6 - run.million_parameters) > 0.006:  # The tables have two decimals.
        return "have other parameters today"
    return "are too deep" if len(sizes) > MOST_PARAMETER_TENSORS else None


def choose(tables: list[Runs], test: bool, count: int) -> list[str]:
    """Models that all `tables` have, from the test families or from the others."""
    skipped: Counter[str] = Counter()

    def is_usable(model: str) -> bool:
        objection = next(filter(None, (_objection(table[model]) for table in tables)), None)
        if objection:
            skipped[objection] += 1
        return not objection

    members = defaultdict(list)
    for model in sorted(set.intersection(*map(set, tables)), key=_hash):
        if model not in families():
            skipped["of all families are not in this timm"] += 1
        elif is_test_family(families()[model]) == test:
            members[families()[model]].append(model)
    groups = (filter(is_usable, members[family]) for family in sorted(members, key=_hash))
    chosen = list(itertools.islice(in_turns(groups), count))
    used = ", ".join(f"{n} {name}" for name, n in Counter(map(families().get, chosen)).items())
    print(f"timm: {len(chosen)} models to {'test' if test else 'fit'} on: {used}")
    print("timm: passed over:", ", ".join(f"{n} {reason}" for reason, n in skipped.items()))
    return chosen


def _create(model: str, fused_attention: bool) -> Any:
    before = timm.layers.use_fused_attn()
    timm.layers.set_fused_attn(fused_attention)
    try:
        return timm.create_model(model)
    finally:
        timm.layers.set_fused_attn(before)


def _training(name: str, recipe: Recipe) -> Step:
    """torch 1.12 had no fused attention, and updated and zeroed one tensor at a time."""
    task = vision.classification(_create(name, fused_attention=False), recipe)
    optimizer = torch.optim.SGD(
        task.model.parameters(), lr=1e-4, momentum=0.9, nesterov=True, foreach=False
    )
    return training_step(task, optimizer, AMP, set_to_none=False)


def inference(name: str, recipe: Recipe) -> Step:
    model, batch = place(_create(name, fused_attention=True), recipe).eval(), vision.images(recipe)

    def step() -> None:
        with torch.no_grad(), autocast(AMP):
            model(batch)

    return step


@functools.lru_cache(maxsize=len(INFERENCE))  # Tables often ran the same step.
def _ops(mode: str, model: str, recipe: Recipe) -> list[Document]:
    make_step = _training if mode == "train" else inference
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        return capture_ops(lambda: make_step(model, recipe))


def write_runs(runs: Iterable[Run], folder: Path, **notes: str) -> None:
    for run in runs:
        if run.path(folder).exists():
            continue
        provenance = {
            "table": run.table.name,
            "family": families()[run.model],
            "model": run.model,
            "batch": str(run.recipe.batch),
        }
        ops = _ops(run.table.mode, run.model, run.recipe)
        measured = timed(run.table.device, run.step_ms)
        write_step(run.path(folder), ops, provenance=provenance | notes, **measured)


def write_test_steps(root: Path, folder: Path, sample_only: bool) -> None:
    tables = [read_runs(root, table) for table in TRAINING]
    models = choose(tables, True, SAMPLE_MODELS if sample_only else TEST_MODELS)
    for place_in_list, model in enumerate(models):
        sample = "yes" if place_in_list < SAMPLE_MODELS else "no"
        write_runs((runs[model] for runs in tables), folder, sample=sample)


def write_fitted_steps(root: Path, folder: Path) -> None:
    tables = [read_runs(root, table) for table in TRAINING]
    models = choose(tables, False, FITTED_MODELS)
    write_runs((runs[model] for model in models for runs in tables), folder)

    chosen: list[Run] = []
    for table in INFERENCE:
        runs = read_runs(root, table)
        usable = [runs[model] for model in models if model in runs and not _objection(runs[model])]
        chosen += usable[:FITTED_IN_INFERENCE]
    write_runs(sorted(chosen, key=lambda run: run.model), folder)
