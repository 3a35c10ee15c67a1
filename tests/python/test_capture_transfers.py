"""A capture records copies between the host and the GPU, and waits."""

import pytest
import torch
import wavecast
from capturing import gpu, once
from torch.utils.data import DataLoader

PINNED = {"pinned": "1", "non_blocking": "1"}


def pinned_batch():
    return next(iter(DataLoader(torch.ones(8, 4), batch_size=8, pin_memory=True)))


@pytest.mark.parametrize(
    ("code", "name", "args"),
    [
        (lambda x: x.sum().item(), "copy_to_host", {}),
        (lambda x: f"{x.sum():.2f}", "copy_to_host", {}),
        (lambda x: x.tolist(), "copy_to_host", {}),
        (lambda x: x.cpu().numpy(), "copy_to_host", {}),
        (lambda x: gpu(1 << 20).cpu().tolist, "copy_to_host", {}),
        (lambda x: x.to("cpu", non_blocking=True), "copy_to_host", PINNED),
        (lambda x: torch.empty(4, pin_memory=True).copy_(x, True), "copy_to_host", PINNED),
        (lambda x: torch.empty(1 << 20).copy_(gpu(1 << 20)), "copy_to_host", {}),
        (lambda x: torch.ones(4).cuda(), "copy_to_device", {}),
        (lambda x: torch.tensor([1, 2], device="cuda"), "copy_to_device", {}),
        (lambda x: x.copy_(torch.ones(4)), "copy_to_device", {}),
        (lambda x: torch.ones(1 << 20).pin_memory().cuda(0, True), "copy_to_device", PINNED),
        (lambda x: pinned_batch().to("cuda", non_blocking=True), "copy_to_device", PINNED),
        (lambda x: torch.cuda.synchronize(), "synchronize", {}),
        (lambda x: torch.cuda.current_stream().synchronize(), "synchronize", {}),
        (lambda x: x[x > 0], "synchronize", {}),
    ],
)
def test_each_way_is_one_op(code, name, args):
    ops = once(lambda: code(gpu(4).relu()))["ops"]
    found = [op for op in ops if op["name"].startswith(("copy", "synchronize"))]
    assert [(op["name"], op["args"]) for op in found] == [(name, args)]


def test_a_copied_batch_follows_the_batch_and_costs_time():
    def captured(batch, device):
        def make_step():
            model = torch.nn.Conv2d(3, 8, 3).cuda()
            images = torch.empty(batch, 3, 256, 256, device=device)
            return lambda: model(images.cuda()).sum().backward()

        return wavecast.capture(make_step)

    copied = captured(64, "cpu").predict("h200")
    assert copied.step_ms > captured(64, "cuda").predict("h200").step_ms + 5
    resized = captured(16, "cpu").predict("h200", batch=64)
    assert resized.step_ms == pytest.approx(copied.step_ms)
    assert resized.peak_memory_gb == pytest.approx(copied.peak_memory_gb)
