"""mila-iqia/milabench's training steps on H100 and L40S."""

import functools
import statistics
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torchvision
import transformers
from wavecast._zoo import hugging_face, vision
from wavecast._zoo.recipe import PRECISIONS, Recipe
from wavecast._zoo.training import Step, Task, autocast

from .captured import Document, capture_ops, timed, write_step
from .table import read_csv

# Each is built from transformers' default configuration.
TEXT_MODELS = {
    "bert-base-mlm": ("AutoModelForMaskedLM", "BertConfig", {}),
    "t5-small": ("AutoModelForSeq2SeqLM", "T5Config", {"decoder_start_token_id": 0}),
    "whisper-tiny-classifier": ("AutoModelForAudioClassification", "WhisperConfig", {}),
}

CAPTURED_BATCHES = (11, 13)  # No other size is a multiple of these, so no ops merge by chance.


class Run(NamedTuple):
    model: str
    precision: str
    memory_format: str
    size: int
    batch: int


def _transformer(run: Run, recipe: Recipe) -> Task:
    """Each batch is copied from a loader on the host."""
    head, kind, settings = TEXT_MODELS[run.model]
    config = getattr(transformers, kind)(**settings)
    if kind == "T5Config":  # It had no fused attention then.
        config._attn_implementation = "eager"
    model = hugging_face.build(head, config, recipe)
    if kind == "WhisperConfig":
        inputs = {
            "input_features": torch.empty((run.batch, config.num_mel_bins, run.size)),
            "labels": torch.zeros(run.batch, dtype=torch.long),
        }
    else:
        tokens = torch.zeros((run.batch, run.size), dtype=torch.long)
        inputs = {"input_ids": tokens, "labels": tokens}
    return Task(model, lambda: model(**{key: inputs[key].cuda() for key in inputs}).loss)


def training(run: Run) -> Step:
    """Image models have plain SGD. The others have Adam, and never zero their gradients."""
    recipe = Recipe(
        batch=run.batch,
        size=run.size,
        precision="fp16" if run.precision == "amp-fp16" else "fp32",
        channels_last=run.memory_format == "nhwc",
    )
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = (
        run.precision != "fp32"
    )
    torch.backends.cuda.enable_cudnn_sdp(False)  # torch 2.6 tried it last on every GPU.
    sees_images = run.model not in TEXT_MODELS
    if sees_images:
        task = vision.classification(torchvision.models.get_model(run.model), recipe)
    else:
        task = _transformer(run, recipe)
    optimizer = (torch.optim.SGD if sees_images else torch.optim.Adam)(task.model.parameters())
    precision = PRECISIONS[recipe.precision]
    scaler = torch.GradScaler("cuda", enabled=precision.scales_loss)

    def step() -> None:
        if sees_images:
            optimizer.zero_grad()
        with autocast(precision):
            loss = task.loss()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def _between(first: Any, second: Any, share: Fraction) -> Any:
    """What lies `share` of the way from one capture to another whose sizes differ."""
    if first == second:
        return first
    if isinstance(first, dict):
        return {key: _between(first[key], second[key], share) for key in first}
    if isinstance(first, list):
        return [_between(*pair, share) for pair in zip(first, second, strict=True)]
    if isinstance(first, str):
        sizes = ([int(size) for size in text.split("x")] for text in (first, second))
        return "x".join(map(str, _between(next(sizes), next(sizes), share)))
    return int(first + share * (second - first))


@functools.lru_cache(maxsize=len(CAPTURED_BATCHES))
def _captured(run: Run) -> list[Document]:
    return capture_ops(functools.partial(training, run))


def _ops(run: Run) -> list[Document]:
    """Every size is linear in the batch, so two captures give the step at any batch over 1."""
    if run.batch == 1:
        return _captured(run)
    low, high = CAPTURED_BATCHES
    ends = [_captured(run._replace(batch=batch)) for batch in CAPTURED_BATCHES]
    ops: list[Document] = _between(ends[0], ends[1], Fraction(run.batch - low, high - low))
    return ops


def write_steps(root: Path, folder: Path, single: bool) -> None:
    """The runs at batch 1, or the others. Repeats of one run on one GPU become their median."""
    times: dict[tuple[Run, str], list[float]] = defaultdict(list)
    for row in read_csv(root / "steps.csv"):
        run = Run(
            row["model"],
            row["precision"],
            row["memory_format"],
            int(row["size"]),
            int(row["batch"]),
        )
        if (run.batch == 1) == single:
            times[run, row["gpu"]].append(float(row["step_ms"]))
    for (run, gpu), repeats in sorted(times.items()):
        model = f"{run.model}-{run.precision}"
        path = folder / f"{model}-{run.batch}-{gpu}.json"
        if path.exists():
            continue
        provenance = {
            "table": "milabench",
            "model": model,
            "batch": str(run.batch),
            "single": "yes" if single else "no",
        }
        write_step(path, _ops(run), provenance=provenance, **timed(gpu, statistics.median(repeats)))
