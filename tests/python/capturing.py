"""What the tests of a capture share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from wavecast._capture import capture_document

Document = dict[str, Any]
Step = Callable[[], object]


def once(step: Step) -> Document:
    return capture_document(lambda: step)


def gpu(*shape: int, grad: bool = False, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, device="cuda", dtype=dtype, requires_grad=grad)


def backward(result: Tensor) -> None:
    torch.autograd.backward(result.sum())


def ops(document: Document, name: str, phase: str = "forward") -> list[Any]:
    return [op for op in document["ops"] if (op["name"], op["phase"]) == (name, phase)]


def names(document: Document, phase: str) -> list[str]:
    return [op["name"] for op in document["ops"] if op["phase"] == phase]


def train(
    build: Callable[[], nn.Module],
    shape: tuple[int, ...],
    optimizer: Callable[[Any], torch.optim.Optimizer] = torch.optim.SGD,
    autocast: bool = False,
) -> Document:
    def make_step() -> Step:
        model, batch = build().cuda(), torch.randn(shape).to("cuda")
        update = optimizer(model.parameters())

        def step() -> None:
            update.zero_grad()
            with torch.autocast("cuda", enabled=autocast):
                result = model(batch)
            backward(result[0] if isinstance(result, tuple) else result)
            update.step()

        return step

    return capture_document(make_step)


def cnn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 1),
        nn.Dropout(),
    )
