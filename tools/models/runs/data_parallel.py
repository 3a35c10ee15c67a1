"""The tests on published runs with data parallelism alone (docs/scaling.md)."""

import json
import math
import os
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import spread
from .rows import Predicted, Row, predict, table
from .score import Score, percent

CATALOG = Path(__file__).parents[3] / "devices/catalog"
LONGEST = 8192  # Beyond it, llm-foundry times an attention kernel that nobody uses today.
RULE_MFU = 0.4

# FSDP's SHARD_GRAD_OP.
STRATEGIES = {"fsdp-zero2": "zero2"}

SOURCES = {"llm-foundry": 12, "fms-acceleration": 8, "ultrascale": math.inf}  # Targets for time.
BUILT_FROM_ROWS = ("llm-foundry", "ultrascale", "megatron-calculon", "dgxc")


class Run(NamedTuple):
    label: str
    row: Row
    ours: Predicted


def _config(row: Row) -> dict[str, object]:
    """MPT is built as GPT-2 is, without dropout. nanotron's models are Llamas."""
    sizes = {
        "num_hidden_layers": int(row["layers"]),
        "hidden_size": int(row["hidden"]),
        "num_attention_heads": int(row["heads"]),
        "vocab_size": int(row["vocab"]),
        "max_position_embeddings": int(row["seq_len"]),
        "tie_word_embeddings": row["tied"] == "1",
    }
    if row["gated_mlp"] == "1":
        inner = {"intermediate_size": int(row["ffn"]), "num_key_value_heads": int(row["kv_heads"])}
        return {"model_type": "llama", **sizes, **inner}
    plain = {"activation_function": "gelu", "embd_pdrop": 0, "attn_pdrop": 0, "resid_pdrop": 0}
    return {"model_type": "gpt2", **sizes, "n_inner": int(row["ffn"]), **plain}


def _run(binary: Path, row: Row, *extras: str) -> Run:
    options = [
        *("--gpus", row["gpus"], "--accumulation", row["accumulation"]),
        *("--strategy", STRATEGIES.get(row["strategy"], row["strategy"])),
        *row.get("options", "").split(),
        *extras,
    ]
    if row["network_gbit_per_node"]:
        options += ["--network-bandwidth", str(float(row["network_gbit_per_node"]) / 8)]
    label = (
        f"line {row['line']}: {row['model']} on {row['gpus']} {row['gpu']}, {row['strategy']}, "
        f"{row['accumulation']} x {row['micro_batch']} x {row['seq_len']} tokens"
    )
    if row["source"] not in BUILT_FROM_ROWS:
        return Run(label, row, predict(binary, row, *options))
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps(_config(row)), "utf-8")
        described = row | {"model": str(config)}
        return Run(label, row, predict(binary, described, *options))


def run_rows(binary: Path, rows: list[Row], *extras: str) -> list[Run]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(lambda row: _run(binary, row, *extras), rows))


def _runs(sources: Path, binary: Path, name: str) -> list[Run]:
    rows = [
        row | {"line": str(line)}
        for line, row in enumerate(table(sources, name), start=2)
        if int(row["gpus"]) > 1
        and row["dp"] == row["gpus"]
        and row["precision"] != "fp8"
        and int(row["seq_len"]) <= LONGEST
    ]
    return run_rows(binary, rows)


def rule_ms(row: Row) -> float:
    """By the rule of 6 FLOPs for each weight and token, at 40% of the GPU's peak."""
    hidden, ffn = int(row["hidden"]), int(row["ffn"])
    attention = 2 * hidden**2 * (1 + int(row["kv_heads"]) / int(row["heads"]))
    layer = attention + (3 if row["gated_mlp"] == "1" else 2) * hidden * ffn
    tables = (1 if row["tied"] == "1" else 2) * int(row["vocab"]) * hidden
    tokens = math.prod(int(row[key]) for key in ("seq_len", "micro_batch", "accumulation", "dp"))
    gpu = json.loads((CATALOG / f"{row['gpu']}.json").read_bytes())
    flops_per_ms = RULE_MFU * gpu["peak_tflops"]["tensor_bf16"] * 1e9 * int(row["gpus"])
    return float(6 * (int(row["layers"]) * layer + tables) * tokens / flops_per_ms)


def _ran(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.row["oom"] == "0"]


def time_errors(runs: list[Run]) -> dict[str, float]:
    return {label: percent(ours.step_ms, row["step_ms"]) for label, row, ours in runs}


def refused(runs: list[Run]) -> dict[str, float]:
    return {label: 100.0 * (ours.fits == "no") for label, _, ours in runs}


def _needs(ran: dict[str, list[Run]]) -> dict[str, list[float]]:
    shipped = spread.shipped_sigma()
    return {
        name: [spread.needed_sigma(ours, float(row["step_ms"]), shipped) for _, row, ours in runs]
        for name, runs in ran.items()
    }


def fitted_sigma(sources: Path, binary: Path) -> float:
    """`binary` must have been built with the shipped one."""
    return spread.fit(
        _needs({name: _ran(_runs(sources, binary, name)) for name in SOURCES}).values()
    )


def data_parallel(sources: Path, binary: Path) -> Iterator[Score]:
    tried = {name: _runs(sources, binary, name) for name in SOURCES}
    ran = {name: _ran(runs) for name, runs in tried.items()}
    held = spread.held_when_left_out(_needs(ran))
    for name, runs in ran.items():
        by_rule = {label: percent(rule_ms(row), row["step_ms"]) for label, row, _ in runs}
        share = {"held": 100 * statistics.fmean(held[name])}
        yield Score(f"{name}, data-parallel: time", time_errors(runs), SOURCES[name])
        yield Score(f"{name}, data-parallel: time by the rule", by_rule, math.inf)
        yield Score(f"{name}, data-parallel: in the 80% range", share, math.inf)
        yield Score(f"{name}, data-parallel: ran, and said not to fit", refused(runs), 5)
    everywhere = 100 * statistics.fmean(one for runs in held.values() for one in runs)
    yield Score("data-parallel: in the 80% range, less 80", {"held": everywhere - 80}, 10)

    # How much the loss matters. With the wrong one, two errors cancel in time, and not in memory.
    plain = run_rows(
        binary, [run.row | {"software": "--attention flash"} for run in ran["llm-foundry"]]
    )
    yield Score(
        "llm-foundry without --fused-loss: time", time_errors(plain), SOURCES["llm-foundry"]
    )
    yield Score(
        "llm-foundry without --fused-loss: ran, and said not to fit", refused(plain), math.inf
    )

    pairs = tried["fms-acceleration"]
    peaks = {label: percent(o.tensors_gb, row["peak_memory_gb"]) for label, row, o in _ran(pairs)}
    yield Score("fms-acceleration, data-parallel: memory", peaks, 10)
    failed = {label: 100.0 * (ours.fits != "no") for label, row, ours in pairs if row["oom"] == "1"}
    yield Score("fms-acceleration, data-parallel: failed, and said to fit", failed, math.inf)
