"""Captures of the steps in two real traces, each named after its trace. They are for testing."""

from pathlib import Path

import torch
from wavecast._zoo import vision
from wavecast._zoo.recipe import Precision, Recipe, library
from wavecast._zoo.training import Step, training_step

from .captured import capture_ops, write_step


def _vgg13() -> Step:
    return vision.torchvision_subject("vgg13", Recipe(batch=512, optimizer="adam")).make_step()


def _resnet50() -> Step:
    """The torch of 2021 updated and zeroed one tensor at a time."""
    torch.backends.cudnn.benchmark = True
    task = vision.classification(library("torchvision").models.resnet50(), Recipe(batch=32))
    optimizer = torch.optim.SGD(task.model.parameters(), lr=1e-3, momentum=0.9, foreach=False)
    return training_step(task, optimizer, Precision(), set_to_none=False)


def write_steps(folder: Path) -> None:
    library("torchvision")
    for trace, make_step in {"vgg13-h100": _vgg13, "resnet50-v100-2021": _resnet50}.items():
        if not (path := folder / f"{trace}.json").exists():
            write_step(path, capture_ops(make_step))
