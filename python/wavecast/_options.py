"""Keyword arguments, on their way to the native module."""

import datetime
import enum
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from . import _native
from ._errors import InputError

AnyPath: TypeAlias = str | os.PathLike[str]
Tf32: TypeAlias = Literal["default", "on", "off"] | bool
Precision: TypeAlias = Literal["fp32", "fp16", "bf16", "pure-bf16", "mixed-bf16", "fp8"] | str
Checkpointing: TypeAlias = Literal["full", "selective"] | bool
Optimizer: TypeAlias = Literal["sgd", "adam", "adamw", "fused-adamw", "adamw-8bit"]
Quantization: TypeAlias = Literal["nf4"]
Compile: TypeAlias = Literal["default", "reduce-overhead"] | bool
Attention: TypeAlias = Literal["flash", "cudnn", "efficient", "math"]
Host: TypeAlias = Literal["fast", "typical", "slow"] | float
Strategy: TypeAlias = Literal["ddp", "zero1", "zero2", "fsdp", "hsdp"]
Count: TypeAlias = float | str
Duration: TypeAlias = str | datetime.timedelta
Prices: TypeAlias = AnyPath | Mapping[str, Any] | Iterable[Any]
Choice = TypeVar("Choice", bound=enum.Enum)


class StepOptions(TypedDict, total=False):
    batch: int | None
    precision: Precision | None
    attention: Attention | None
    checkpointing: Checkpointing | None
    accumulation: int | None
    compile: Compile | None
    strategy: Strategy
    gpus_per_node: int | None
    bus_bandwidth: float | None
    network_bandwidth: float | None
    tf32: Tf32
    models: AnyPath | None
    calibration: bool
    db: AnyPath | None
    host: Host | None
    seq_len: int | None
    optimizer: Optimizer | None
    lora: int | None
    lora_targets: str | Iterable[str] | None
    lora_dropout: float | None
    quantize: Quantization | None
    fused: bool
    fused_loss: bool
    tp: int
    pp: int
    cp: int
    ep: int
    virtual_stages: int
    sequence_parallel: bool


class PredictOptions(StepOptions, total=False):
    ops: bool
    largest_batch: bool
    gpus: int | None


class ExplainOptions(StepOptions, total=False):
    gpus: int | None


class PlanOptions(StepOptions, total=False):
    steps: Count | None
    samples: Count | None
    tokens: Count | None
    epochs: Count | None
    dataset_size: Count | None
    samples_per_step: Count | None
    tokens_per_step: Count | None
    gpus: int | Iterable[int]
    global_batch: int | None
    prices: Prices | None
    deadline: float | Duration | None
    budget: float | str | None
    startup: Duration | None
    checkpoint_time: Duration | None
    checkpoint_interval: Duration | None
    rank_by: Literal["cost", "time"]


_KINDS: dict[str, Any] = {
    "a whole number": numbers.Integral,
    "a number": numbers.Real,
    "a string": str,
    "a string or a number": str | numbers.Real,
    "a duration": str | numbers.Real | datetime.timedelta,
    "a path": str | os.PathLike,
    "a workload or a path": str | os.PathLike,  # Once it is known to be no workload.
}


def expect(kind: str, *, optional: bool = True, **arguments: Any) -> None:
    """Checks types. The native module checks values, but its TypeError names no argument."""
    for keyword, value in arguments.items():
        if value is None and optional:
            continue
        if isinstance(value, bool) or not isinstance(value, _KINDS[kind]):
            raise TypeError(f"{keyword} must be {kind}, not {type(value).__name__}.")
        if kind == "a whole number" and abs(value) >= 2**31:
            raise InputError(f"{keyword}={value} is out of range.")


def listed(value: Any) -> list[Any]:
    """One thing or several."""
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if several else [value]


def gpu_names(to: str | Iterable[str] | None) -> list[str]:
    """Empty for None, which leaves the choice to the command."""
    if to is None:
        return []
    names = to.split(",") if isinstance(to, str) else listed(to)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"to={names!r}: name one GPU or more. wavecast.devices() lists them.")
    return names


def chosen(choices: type[Choice], keyword: str, word: str) -> Choice:
    if not isinstance(word, str) or word not in choices.__members__:
        *others, last = map(repr, choices.__members__)
        listing = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"{keyword}={word!r}: choose {listing}.")
    return choices[word]


def native_what_if(
    batch: int | None,
    precision: Precision | None,
    attention: Attention | None,
    checkpointing: Checkpointing | None,
    accumulation: int | None,
    compile: Compile | None,
) -> _native.WhatIf:
    expect("a whole number", batch=batch, accumulation=accumulation)
    mode = None if precision is None else str(precision)  # It may be a torch.dtype.
    backend = None if attention is None else chosen(_native.Attention, "attention", attention)
    word = ("full" if checkpointing else None) if isinstance(checkpointing, bool) else checkpointing
    recomputed = None if word is None else chosen(_native.Checkpointing, "checkpointing", word)
    asked = ("default" if compile else None) if isinstance(compile, bool) else compile
    compiled = None if asked is None else chosen(_native.Compile, "compile", asked)
    return _native.what_if(batch, mode, backend, recomputed, accumulation, compiled)


def native_request(
    to: str | Iterable[str] | None,
    what_if: _native.WhatIf,
    tf32: Tf32,
    models: AnyPath | None,
    calibration: bool,
    db: AnyPath | None,
    host: Host | None,
) -> _native.Request:
    expect("a string or a number", host=host)
    expect("a path", models=models, db=db)
    word = ("on" if tf32 else "off") if isinstance(tf32, bool) else tf32
    switch = chosen(_native.Tf32, "tf32", word)
    speed = None if host is None else str(host)
    return _native.request(gpu_names(to), what_if, switch, models, bool(calibration), db, speed)


def with_recipe(
    request: _native.Request,
    seq_len: int | None,
    optimizer: Optimizer | None,
    lora: int | None,
    lora_targets: str | Iterable[str] | None,
    lora_dropout: float | None,
    quantize: Quantization | None,
    fused: bool,
    fused_loss: bool,
) -> _native.Request:
    """Adds the options that only a described model can follow."""
    expect("a whole number", seq_len=seq_len, lora=lora)
    expect("a number", lora_dropout=lora_dropout)
    named = lora_targets.split(",") if isinstance(lora_targets, str) else lora_targets
    targets = [] if named is None else listed(named)
    for target in targets:
        expect("a string", optional=False, lora_targets=target)
    update = None if optimizer is None else chosen(_native.Optimizer, "optimizer", optimizer)
    bits = None if quantize is None else chosen(_native.Quantization, "quantize", quantize)
    return _native.with_recipe(
        request, seq_len, update, lora, targets, lora_dropout, bits, bool(fused), bool(fused_loss)
    )


def native_parallelism(
    gpus: int,
    strategy: Strategy,
    gpus_per_node: int | None,
    bus_bandwidth: float | None,
    network_bandwidth: float | None,
) -> _native.Parallelism:
    expect("a whole number", gpus=gpus, gpus_per_node=gpus_per_node)
    expect("a number", bus_bandwidth=bus_bandwidth, network_bandwidth=network_bandwidth)
    how = chosen(_native.Strategy, "strategy", strategy)
    return _native.parallelism(gpus, how, gpus_per_node, bus_bandwidth, network_bandwidth)


def with_degrees(
    parallelism: _native.Parallelism,
    tp: int,
    pp: int,
    cp: int,
    ep: int,
    virtual_stages: int,
    sequence_parallel: bool,
) -> _native.Parallelism:
    """Adds the ways of splitting a described model."""
    expect(
        "a whole number", optional=False, tp=tp, pp=pp, cp=cp, ep=ep, virtual_stages=virtual_stages
    )
    return _native.with_degrees(
        parallelism, tp, pp, cp, ep, virtual_stages, bool(sequence_parallel)
    )


def stated_parallelism(
    gpus: int | None,
    strategy: Strategy,
    links: tuple[int | None, float | None, float | None],
    degrees: tuple[int, int, int, int, int],
    sequence_parallel: bool,
) -> _native.Parallelism | None:
    """None without `gpus`, which all the others need."""
    if gpus is not None:
        return with_degrees(native_parallelism(gpus, strategy, *links), *degrees, sequence_parallel)
    if strategy != "ddp" or any(link is not None for link in links):
        raise InputError("a strategy, node size or bandwidth needs gpus=, such as gpus=8.")
    if any(degree != 1 for degree in degrees):
        raise InputError("tp=, pp=, cp= and ep= need gpus=, the number of GPUs in all.")
    return None
