"""`wavecast predict` on captures: memory against real runs, what-ifs against fresh captures."""

from __future__ import annotations

import functools
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
import torchvision
from real_run import Training, real_peak_bytes
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint
from wavecast._capture import capture_document

Step = Callable[[], None]
Predict = Callable[..., dict[str, Any]]
HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}
WORDS = 1000


class Block(nn.Module):
    def __init__(self, width: int, heads: int, fused: bool = True) -> None:
        super().__init__()
        self.heads, self.fused = heads, fused
        self.norm = nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        wide = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), *wide)

    def forward(self, x: Tensor) -> Any:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.fused:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            y = (q @ k.mT / 8).softmax(-1) @ v
        x = x + self.out(y.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def transformer(batch: int, width: int, depth: int, length: int, fused: bool) -> Any:
    blocks = [Block(width, 8, fused) for _ in range(depth)]
    head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, WORDS))
    tokens = torch.zeros(batch, length, dtype=torch.long)
    return [nn.Embedding(WORDS, width), *blocks, head], tokens, tokens.flatten()


def resnet(batch: int, size: int) -> Any:
    net = torchvision.models.resnet18()
    stem = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool)
    head = nn.Sequential(net.avgpool, nn.Flatten(), net.fc)
    layers = [stem, net.layer1, net.layer2, net.layer3, net.layer4, head]
    return layers, torch.zeros(batch, 3, size, size), torch.zeros(batch, dtype=torch.long)


# In the transformers, 8 is also the number of heads, and 8 x 256 tokens make 2048 x 512 values,
# which is the shape of a weight. 64 is a number of channels.
MODELS: dict[str, Callable[[int], Any]] = {
    "cnn": lambda batch: resnet(batch, 224),
    "transformer": lambda batch: transformer(batch, 512, 2, 256, fused=True),
    "unfused": lambda batch: transformer(batch, 512, 2, 256, fused=False),
    "small cnn": lambda batch: resnet(batch, 128),
    "small transformer": lambda batch: transformer(batch, 128, 4, 128, fused=True),
    "7b": lambda batch: transformer(batch, 4096, 35, 1024, fused=True),
}


def training(name: str, batch: int, device: str, checkpointed: bool, precision: str) -> Training:
    with torch.device(device):
        layers, inputs, targets = MODELS[name](batch)
    optimizer = torch.optim.AdamW(nn.ModuleList(layers).parameters(), foreach=True)

    def loss(x: Any) -> Tensor:
        for layer in layers:
            x = checkpoint(layer, x, use_reentrant=False) if checkpointed else layer(x)
        return F.cross_entropy(x.flatten(0, -2), targets)

    def step() -> None:
        with torch.autocast(device, HALVES.get(precision), enabled=precision in HALVES):
            value = loss(inputs)
        torch.autograd.backward(value)
        optimizer.step()
        optimizer.zero_grad()

    return step, optimizer


@functools.cache
def captured(name: str, batch: int, precision: str = "fp32", checkpointed: bool = False) -> str:
    build = functools.partial(training, name, batch, "cuda", checkpointed, precision)
    return json.dumps(capture_document(lambda: build()[0], name))


@pytest.fixture
def predict(binary: Path, tmp_path: Path) -> Predict:
    def run(workload: str, *options: str) -> dict[str, Any]:
        (tmp_path / "step.json").write_text(workload)
        command = [str(binary), "predict", "step.json", "--to", "a100-sxm-80gb", "--format=json"]
        done = subprocess.run(
            [*command, "--no-calibration", *options], cwd=tmp_path, capture_output=True, text=True
        )
        if done.returncode:
            return {"status": done.returncode, "error": done.stderr}
        return dict(json.loads(done.stdout)["predictions"][0])

    return run


def tensor_gb(prediction: dict[str, Any]) -> float:
    return float(prediction["peak_memory_gb"] - prediction["memory"]["overhead_gb"])


@pytest.mark.parametrize("checkpointed", [False, True])
@pytest.mark.parametrize(("name", "batch"), [("small cnn", 16), ("small transformer", 8)])
def test_tensor_bytes_are_within_five_percent_of_a_real_run(
    predict: Predict, name: str, batch: int, checkpointed: bool
) -> None:
    estimate = tensor_gb(predict(captured(name, batch, checkpointed=checkpointed)))
    real = real_peak_bytes(lambda: training(name, batch, "cpu", checkpointed, "fp32"))
    assert estimate == pytest.approx(real / 1e9, rel=0.05)


def test_seven_billion_parameters_need_eight_cards_with_fsdp(predict: Predict) -> None:
    step = captured("7b", 1)
    assert json.loads(step)["memory"]["parameter_bytes"] == pytest.approx(4 * 7e9, rel=0.02)
    assert predict(step)["fits"] == "no"
    assert predict(step, "--gpus", "8")["fits"] == "no"
    assert predict(step, "--gpus", "8", "--strategy", "fsdp")["fits"] == "yes"


def assert_close(changed: dict[str, Any], fresh: dict[str, Any], tolerance: float) -> None:
    assert "error" not in changed
    for figure in ("step_ms", "kernel_ms"):
        assert changed[figure] == pytest.approx(fresh[figure], rel=tolerance)
    assert tensor_gb(changed) == pytest.approx(tensor_gb(fresh), rel=tolerance)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("cnn", 64, 24), ("transformer", 8, 64), ("transformer", 1, 64), ("unfused", 8, 64)],
)
def test_another_batch_is_within_three_percent_of_a_fresh_capture(
    predict: Predict, name: str, before: int, after: int
) -> None:
    changed = predict(captured(name, before), "--batch", str(after))
    assert_close(changed, predict(captured(name, after)), 0.03)


@pytest.mark.parametrize(
    ("name", "precision"), [("cnn", "fp16"), ("transformer", "bf16"), ("unfused", "fp16")]
)
def test_autocast_is_within_ten_percent_of_a_fresh_capture(
    predict: Predict, name: str, precision: str
) -> None:
    changed = predict(captured(name, 64), "--precision", precision)
    assert_close(changed, predict(captured(name, 64, precision)), 0.1)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_attention_goes_to_and_from_math_as_a_fresh_capture_does(
    predict: Predict, checkpointed: bool
) -> None:
    arguments = "small transformer", 64, "bf16", checkpointed
    fused = captured(*arguments)
    with sdpa_kernel(SDPBackend.MATH):
        unfused = captured.__wrapped__(*arguments)
    assert tensor_gb(predict(unfused)) > 1.2 * tensor_gb(predict(fused))
    assert_close(predict(fused, "--attention", "math"), predict(unfused), 0.03)
    assert_close(predict(unfused, "--attention", "flash"), predict(fused), 0.03)


@pytest.mark.parametrize(
    ("name", "precision"), [("cnn", "fp32"), ("small transformer", "bf16"), ("unfused", "fp32")]
)
def test_a_capture_that_recomputes_is_told_and_left_alone(
    predict: Predict, name: str, precision: str
) -> None:
    plain, again = (predict(captured(name, 64, precision, each)) for each in (False, True))
    assert [each["layout"]["checkpointing"] for each in (plain, again)] == ["none", "full"]
    model_flops = [each["tflops"] * each["step_ms"] for each in (plain, again)]
    assert model_flops[1] == pytest.approx(model_flops[0], rel=0.02)
    twice = predict(captured(name, 64, precision, True), "--checkpointing")
    assert twice["step_ms"] == again["step_ms"]


def test_the_largest_batch_fits_and_the_next_may_not(predict: Predict) -> None:
    step = captured("transformer", 8)
    largest = predict(step, "--precision", "bf16", "--largest-batch")["largest_batch"]
    fits = [
        predict(step, "--precision", "bf16", "--batch", str(largest + more))["fits"]
        for more in (0, 1)
    ]
    assert fits == ["yes", "tight"]


def test_a_step_that_pairs_up_its_samples_is_refused(predict: Predict) -> None:
    def contrastive() -> Step:
        model, x = nn.Linear(8, 16).cuda(), torch.ones(4, 8, device="cuda")
        return lambda: torch.autograd.backward((model(x) @ model(x).T).sum())

    refusal = predict(json.dumps(capture_document(contrastive)), "--batch", "8")
    assert refusal["status"] == 2
    assert "Capture the step at a batch of 8" in refusal["error"]
