"""lamikr/pytorch-gpu-benchmark's torchvision steps at batch 12, which the host mostly paces."""

import functools
from collections.abc import Iterator
from pathlib import Path

import torch
import torchvision
from wavecast._zoo import vision
from wavecast._zoo.recipe import Recipe
from wavecast._zoo.training import Step, place

from .captured import capture_ops, timed, write_step
from .table import read_csv

# The rest of the table names cards that cannot be told apart in the catalog, or newer software.
GPUS = ("a100-sxm-40gb", "rtx-2080-ti", "rtx-3090", "titan-xp")


def _training(model: str, recipe: Recipe) -> Step:
    """A copy, forward, backward and a wait. The PyTorch of 2020 zeroed gradients in place."""
    network = place(torchvision.models.get_model(model), recipe)
    images = vision.images(recipe).cpu()
    target = vision.labels(images)

    def step() -> None:
        network.zero_grad(set_to_none=False)
        torch.autograd.backward(torch.nn.functional.cross_entropy(network(images.cuda()), target))
        torch.cuda.synchronize()

    return step


def _rows(root: Path) -> Iterator[dict[str, str]]:
    for row in read_csv(root / "steps.csv"):
        if row["gpu"] in GPUS and row["precision"] == "fp32":
            yield row


def write_steps(root: Path, folder: Path) -> None:
    captured = functools.cache(
        lambda model, recipe: capture_ops(functools.partial(_training, model, recipe))
    )
    for row in _rows(root):
        path = folder / f"lamikr-{row['model']}-{row['gpu']}.json"
        if not path.exists():
            ops = captured(row["model"], Recipe(batch=int(row["batch"]), size=int(row["size"])))
            provenance = {"machine": f"lamikr-{row['gpu']}"}
            write_step(path, ops, provenance=provenance, **timed(row["gpu"], float(row["step_ms"])))
