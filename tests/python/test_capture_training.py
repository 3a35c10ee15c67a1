"""Optimizers, accumulation, frozen layers and checkpoints in a captured step."""

from __future__ import annotations

import pytest
import torch
from capturing import Step, backward, cnn, gpu, names, once, ops, train
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from wavecast._capture import capture_document


def test_frozen_layers_have_no_gradient() -> None:
    def build() -> nn.Module:
        model = cnn()
        for parameter in list(model.parameters())[:3]:
            parameter.requires_grad_(False)
        return model

    document = train(build, (4, 3, 16, 16))
    assert [op["args"]["grad"] for op in ops(document, "conv2d", "backward")] == ["weight+bias"]
    assert not ops(document, "batch_norm", "backward")


def test_optimizers_are_as_on_cuda_and_in_their_steady_state() -> None:
    plain = train(cnn, (4, 3, 16, 16), torch.optim.AdamW)
    assert all(name.startswith("_foreach_") for name in names(plain, "optimizer"))
    (update,) = ops(plain, "_foreach_addcdiv", "optimizer")
    assert (update["args"]["lists"], len(update["inputs"])) == ("3", 15)
    fused = train(cnn, (4, 3, 16, 16), lambda p: torch.optim.AdamW(p, fused=True))
    assert names(fused, "optimizer") == ["_foreach_add", "_fused_adamw"]


def test_accumulation_clipping_and_loss_scaling() -> None:
    def make_step() -> Step:
        model = nn.Linear(8, 8).to(torch.device("cuda:0"))
        optimizer, scaler = torch.optim.SGD(model.parameters()), torch.GradScaler()

        def step() -> None:
            for _ in range(3):
                backward(scaler.scale(model(gpu(4, 8))))
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()

        return step

    document = capture_document(make_step)
    assert len(ops(document, "addmm")) == 3
    assert len(ops(document, "add", "backward")) == 2 * 2
    assert {"_amp_foreach_non_finite_check_and_unscale", "_foreach_norm"} <= set(
        names(document, "other")
    )
    assert names(document, "optimizer") == ["_foreach_add"]
    assert document["warnings"] == []


def test_an_optimizer_that_is_not_stepped_is_reported() -> None:
    def make_step() -> Step:
        model = nn.Linear(8, 8).cuda()
        torch.optim.SGD(model.parameters())
        return lambda: backward(model(gpu(4, 8)))

    (warning,) = capture_document(make_step)["warnings"]
    assert "did not step the optimizer" in warning


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_recomputes_under_autocast(reentrant: bool) -> None:
    def block(x: Tensor) -> Tensor:
        assert x.is_cuda
        return (x @ torch.ones(8, 8, device="cuda")).relu()

    def step() -> None:
        with torch.autocast("cuda"):
            result = checkpoint(block, gpu(4, 8, grad=True), use_reentrant=reentrant)
        backward(result)

    document = once(step)
    assert [op["inputs"][0]["dtype"] for op in ops(document, "mm", "backward")] == ["float16"] * 2
    assert [op["args"].get("grad") for op in ops(document, "relu", "backward")] == ["none", None]
