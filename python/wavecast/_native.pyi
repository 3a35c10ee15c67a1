"""python/bindings. Arguments go by position."""

import enum
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

_Path: TypeAlias = str | PathLike[str]

version: str

# By name: each field's unit and group.
prediction_fields: dict[str, tuple[str, str]]
option_fields: dict[str, tuple[str, str]]

class Attention(enum.Enum):
    flash = 0
    efficient = 1
    cudnn = 2
    math = 3

class Tf32(enum.Enum):
    default = 0
    on = 1
    off = 2

class Checkpointing(enum.Enum):
    full = ...
    selective = ...

class Compile(enum.Enum):
    default = ...

class WhatIf: ...

Optimizer = enum.Enum("Optimizer", ["sgd", "adam", "adamw", "fused-adamw", "adamw-8bit"])

class Quantization(enum.Enum):
    nf4 = 0

class Strategy(enum.Enum):
    ddp = 0
    fsdp = 1
    zero1 = 2
    zero2 = 3
    hsdp = 4

class RankBy(enum.Enum):
    cost = 0
    time = 1

class Team:
    @staticmethod
    def load(path: _Path, /) -> Team: ...
    def add(
        self,
        input: _Path,
        workload: Workload | None,
        origin: str | None,
        name: str,
        place: str,
        options: dict[str, str],
        /,
    ) -> None: ...

class Request: ...
class Parallelism: ...
class PlanOptions: ...

class Report:
    def text(self) -> str: ...
    def json(self) -> str: ...
    def command_json(self) -> str: ...
    def csv(self) -> str: ...
    def html(self) -> str: ...

class Workload:
    def summary(self) -> dict[str, Any]: ...
    def ops(self) -> Report: ...
    def save(self, path: _Path, /) -> None: ...
    def renamed(self, name: str, /) -> Workload: ...
    def with_warning(self, warning: str, /) -> Workload: ...
    def tracked(
        self, step_ms: float, return_ms: float, peak_bytes: int | None, torch_version: str, /
    ) -> Workload: ...
    def ops_for_metrics(self, threshold_ms: float, /) -> Workload: ...
    def with_metrics(self, threshold_ms: float, replayed: Workload, /) -> Workload: ...

def printable(text: str, /) -> str: ...
def for_python(message: str, /) -> str: ...
def load(name: _Path, origin: str | None, db: _Path | None, /) -> Workload: ...
def load_all(file: _Path, origin: str | None, /) -> list[Workload]: ...
def parse(text: str, name: str, /) -> Workload: ...
def what_if(
    batch: int | None,
    precision: str | None,
    attention: Attention | None,
    checkpointing: Checkpointing | None,
    accumulation: int | None,
    compile: Compile | None,
    /,
) -> WhatIf: ...
def request(
    to: Sequence[str],
    what_if: WhatIf,
    tf32: Tf32,
    models: _Path | None,
    calibration: bool,
    db: _Path | None,
    host: str | None,
    /,
) -> Request: ...
def with_recipe(
    request: Request,
    seq_len: int | None,
    optimizer: Optimizer | None,
    lora: int | None,
    lora_targets: Sequence[str],
    lora_dropout: float | None,
    quantize: Quantization | None,
    fused: bool,
    fused_loss: bool,
    /,
) -> Request: ...
def load_for(name: _Path, origin: str | None, request: Request, /) -> Workload: ...
def changed(workload: Workload, request: Request, /) -> Workload: ...
def predict(
    workload: Workload,
    request: Request,
    parallelism: Parallelism | None,
    ops: bool,
    largest_batch: bool,
    /,
) -> Report: ...
def parallelism(
    gpus: int,
    strategy: Strategy,
    gpus_per_node: int | None,
    bus_gb_per_s: float | None,
    network_gb_per_s: float | None,
    /,
) -> Parallelism: ...
def with_degrees(
    parallelism: Parallelism,
    tp: int,
    pp: int,
    cp: int,
    ep: int,
    virtual_stages: int,
    sequence_parallel: bool,
    /,
) -> Parallelism: ...
def plan_options(
    quantities: dict[str, str],
    gpus: Sequence[int],
    usual_gpus: bool,
    parallelism: Parallelism,
    rank_by: RankBy,
    /,
) -> PlanOptions: ...
def with_global_batch(
    options: PlanOptions, global_batch: int | None, given: Sequence[str], /
) -> PlanOptions: ...
def plan(
    team: Team,
    origin: str | None,
    request: Request,
    options: PlanOptions,
    price_file: _Path | None,
    price_text: str | None,
    /,
) -> Report: ...
def explain(workload: Workload, request: Request, parallelism: Parallelism | None, /) -> Report: ...
def compare(a: Workload, b: Workload | None, request: Request, /) -> Report: ...
def devices(gpu: str, /) -> Report: ...
def default_store_path() -> Path: ...
def add(db: _Path, workloads: Sequence[Workload], keep_names: bool, /) -> Report: ...
def merge(db: _Path, other: _Path, /) -> Report: ...
def query(db: _Path, sql: str, /) -> tuple[Report, list[str]]: ...
def pause_calls() -> None: ...
def resume_calls() -> None: ...
