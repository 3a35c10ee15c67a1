"""A capture's tensor lifetimes, against what torch's allocator does in a real run on the CPU."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import pytest
import torch
from real_run import Training, real_peak_bytes
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from wavecast._capture import capture_document


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(16, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(inplace=True)
        )

    def forward(self, x: Tensor) -> Any:
        return x + self.body(self.body(x))


def encoder() -> nn.Module:
    return nn.TransformerEncoderLayer(64, 4, 256, dropout=0, batch_first=True, norm_first=True)


MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "cnn": (Residual, (8, 16, 32, 32)),
    "transformer": (encoder, (8, 64, 64)),
}


def training(name: str, checkpointed: bool, device: str) -> Training:
    block, shape = MODELS[name]
    model = nn.Sequential(*[block() for _ in range(4)]).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    batch = torch.randn(shape, device=device)

    def step() -> None:
        x = batch
        for layer in model:
            x = checkpoint(layer, x, use_reentrant=False) if checkpointed else layer(x)
        torch.autograd.backward(x.square().mean())
        optimizer.step()
        optimizer.zero_grad()

    return step, optimizer


def captured(name: str, checkpointed: bool) -> dict[str, Any]:
    return capture_document(lambda: training(name, checkpointed, "cuda")[0])


def peak_bytes(document: dict[str, Any]) -> int:
    count = len(document["ops"])
    changes = [0] * (count + 1)
    for allocation in document["memory"]["allocations"]:
        changes[allocation.get("first_op", 0)] += allocation["bytes"]
        changes[allocation.get("last_op", count - 1) + 1] -= allocation["bytes"]
    return max(itertools.accumulate(changes))


@pytest.mark.parametrize("checkpointed", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_peak_is_within_two_percent_of_a_real_run(name: str, checkpointed: bool) -> None:
    # The CPU's kernels for these hold scratch copies while they run, which are not the step's.
    wasteful = ("aten::native_batch_norm_backward", "aten::convolution_backward")
    real = real_peak_bytes(lambda: training(name, checkpointed, "cpu"), wasteful)
    assert peak_bytes(captured(name, checkpointed)) == pytest.approx(real, rel=0.02)


def test_roles() -> None:
    memory = captured("transformer", False)["memory"]
    weights = 4 * 4 * sum(parameter.numel() for parameter in encoder().parameters())
    totals = {
        role: sum(one["bytes"] for one in memory["allocations"] if one["role"] == role)
        for role in ("parameter", "gradient", "optimizer_state")
    }
    assert totals == {"parameter": weights, "gradient": weights, "optimizer_state": 2 * weights}
    assert memory["parameter_bytes"] == weights
