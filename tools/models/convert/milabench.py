"""mila-iqia/milabench's training steps on H100 and L40S. They are for testing."""

import functools
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch
import torchvision
import transformers
from wavecast._zoo import hugging_face, vision
from wavecast._zoo.recipe import PRECISIONS, Recipe
from wavecast._zoo.training import Step, Task, autocast

from .captured import capture_ops, timed, write_step
from .table import read_csv

# Each is built from transformers' default configuration.
TEXT_MODELS = {
    "bert-base-mlm": ("AutoModelForMaskedLM", "BertConfig", {}),
    "t5-small": ("AutoModelForSeq2SeqLM", "T5Config", {"decoder_start_token_id": 0}),
    "whisper-tiny-classifier": ("AutoModelForAudioClassification", "WhisperConfig", {}),
}


class Run(NamedTuple):
    model: str
    batch: int
    size: int
    precision: str
    memory_format: str


def _transformer(run: Run, recipe: Recipe) -> Task:
    head, kind, settings = TEXT_MODELS[run.model]
    config = getattr(transformers, kind)(**settings)
    if kind == "T5Config":  # It had no fused attention then.
        config._attn_implementation = "eager"
    model = hugging_face.build(head, config, recipe)
    tokens = torch.zeros((run.batch, run.size), dtype=torch.long, device="cuda")
    if kind != "WhisperConfig":
        return Task(model, lambda: model(input_ids=tokens, labels=tokens).loss)
    sound = torch.empty((run.batch, config.num_mel_bins, run.size), device="cuda")
    labels = vision.labels(sound)
    return Task(model, lambda: model(input_features=sound, labels=labels).loss)


def _training(run: Run) -> Step:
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


def write_steps(root: Path, folder: Path, most_batch: int) -> None:
    """Repeats of one run on one GPU become their median."""
    times: dict[Run, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in read_csv(root / "steps.csv"):
        run = Run(
            row["model"],
            int(row["batch"]),
            int(row["size"]),
            row["precision"],
            row["memory_format"],
        )
        if run.batch <= most_batch:
            times[run][row["gpu"]].append(float(row["step_ms"]))
    for run, by_gpu in times.items():
        paths = {
            gpu: folder / f"{run.model}-{run.precision}-{run.batch}-{gpu}.json" for gpu in by_gpu
        }
        if all(path.exists() for path in paths.values()):
            continue
        ops = capture_ops(functools.partial(_training, run))
        for gpu, path in paths.items():
            measured = timed(gpu, statistics.median(by_gpu[gpu]))
            write_step(path, ops, provenance={"batch": str(run.batch)}, **measured)
