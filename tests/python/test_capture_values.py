"""The values that a capture follows, and those that it has to make up."""

from __future__ import annotations

from collections.abc import Callable

import pytest
import torch
from capturing import backward, gpu, once, ops
from torch import Tensor


def test_values_that_follow_from_constants_are_real() -> None:
    def step() -> None:
        positions = torch.arange(6, device="cuda") + torch.tensor([1], device="cuda")
        positions[0] = 9
        assert positions.tolist() == [9, 2, 3, 4, 5, 6]
        assert gpu(6, 3)[positions > 4].shape == (3, 3)
        assert positions.remainder(2).unique().shape == (2,)

    assert once(step)["warnings"] == []


def test_an_unknown_mask_selects_everything_with_a_counted_warning() -> None:
    def step() -> None:
        scores = gpu(4, 5, grad=True)
        for _ in range(2):
            picked = scores[scores > 0]
            assert picked.shape == (20,)
        backward(picked)

    (warning,) = once(step)["warnings"]
    assert warning.endswith("select everything (2 times)")


@pytest.mark.parametrize(
    ("choose", "share"),
    [
        (lambda scores: scores.argmax(-1), 6),
        (lambda scores: scores.max(-1, keepdim=True).indices, 6),
        (lambda scores: scores.topk(2).indices, 12),
        (lambda scores: scores.T.topk(2, dim=0).indices.T, 12),
    ],
)
def test_a_router_gives_every_expert_its_share(choose: Callable[..., Tensor], share: int) -> None:
    def step() -> None:
        tokens, choices = gpu(24, 8), choose(gpu(24, 4, grad=True)).reshape(24, -1)
        assert torch.bincount(choices.flatten()).tolist() == [share] * 4
        for expert in range(4):
            routed = (choices == expert).any(-1)
            assert routed.any()
            assert len(tokens[routed]) == len(torch.where(routed)[0]) == share

    warnings = once(step)["warnings"]
    assert warnings and all("spread evenly" in warning for warning in warnings)


def test_distributions_pass_their_own_checks() -> None:
    def step() -> None:
        # Any use of torch.compile turns the default off for the whole process.
        normal = torch.distributions.Normal(gpu(4, grad=True), gpu(4), validate_args=True)
        backward(normal.rsample())

    assert len(ops(once(step), "all")) == 2
