"""Ordinary CUDA code runs in a capture or is told why not, and torch is left as it was."""

from __future__ import annotations

import copy
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
import torch
from capturing import Step, cnn, gpu, names, once, ops, train
from torch import nn
from wavecast._capture import CaptureError, capture_document


def test_ordinary_cuda_code_runs() -> None:
    def step() -> None:
        assert torch.cuda.is_available()
        torch.manual_seed(0)
        data = torch.utils.data.TensorDataset(torch.randn(64, 8), torch.randn(64, 3, 224, 224))
        loader = torch.utils.data.DataLoader(data, 4, shuffle=True, num_workers=2, pin_memory=True)
        rows, images = next(iter(loader))
        assert (rows.device.type, images.device.type) == ("cpu", "cpu")
        rows, images = rows.cuda(non_blocking=True), images.to(0)
        assert (rows.device.type, images.is_cuda, images.cpu().is_cuda) == ("cuda", True, False)
        with torch.device("cuda"):
            assert torch.tensor([1.0]).is_cuda
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        loss = copy.deepcopy(nn.LazyLinear(1)).to(0)(rows).mean()
        assert torch.isfinite(loss) and not torch.isnan(loss)
        assert float(f"{loss:.2f}") == loss.item() == loss.detach().cpu().numpy()
        torch.cuda.synchronize()

    document = once(step)
    assert "randn" not in names(document, "forward")
    assert all(__file__ in text and "made up" in text for text in document["warnings"])


def test_data_parallel_sees_one_gpu_and_is_told_which() -> None:
    document = once(lambda: nn.DataParallel(nn.Linear(8, 1).cuda())(gpu(4, 8)))
    assert len(ops(document, "addmm")) == 1
    assert ["said to be an A100" in warning for warning in document["warnings"]] == [True]


def test_save_is_left_out(tmp_path: Path) -> None:
    def step() -> None:
        torch.save(torch.compile(torch.relu)(gpu(4)), tmp_path / "weights")

    document = once(step)
    assert names(document, "forward") == ["relu"]
    assert len(document["warnings"]) == 1
    assert not (tmp_path / "weights").exists()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda: gpu(9).unique(), "depends on values"),
        (lambda: gpu(2, 3) @ gpu(4, 5), "RuntimeError"),
        (lambda: capture_document(lambda: None), "Another capture"),
        (lambda: nn.parallel.DistributedDataParallel(nn.Linear(2, 2)), "predict with gpus=N"),
    ],
)
def test_errors_name_the_line(step: Step, message: str) -> None:
    with pytest.raises(CaptureError, match=rf"test_capture_cuda_code.py:\d+: .*{message}"):
        once(step)


def test_a_step_is_needed() -> None:
    with pytest.raises(CaptureError, match="Return the function"):
        capture_document(lambda: None)
    with pytest.raises(CaptureError, match="called without arguments"):
        once(lambda batch: None)
    with pytest.raises(CaptureError, match="no op on the GPU"):
        once(lambda: torch.ones(3) + 1)


def test_a_real_model_is_refused_and_unharmed() -> None:
    model = nn.Linear(2, 2)
    with pytest.raises(CaptureError, match="in make_step"):
        once(model.cuda)
    assert model.weight.is_cpu


def test_torch_is_left_as_it_was_found_even_after_an_error() -> None:
    def state() -> list[object]:
        return [
            torch.cuda.is_available(),
            torch.get_default_dtype(),
            torch.get_default_device(),
            torch.get_float32_matmul_precision(),
            torch.backends.cudnn.allow_tf32,
            torch.backends.cudnn.benchmark,
            torch.backends.cuda.flash_sdp_enabled(),
            torch.are_deterministic_algorithms_enabled(),
            torch.is_grad_enabled(),
            torch.get_rng_state().tolist(),
            repr(torch._C._dispatch_tls_local_include_set()),
            torch._C._dispatch_dump("aten::linear"),
            nn.Linear(2, 2, device="meta").weight.is_meta,
            nn.Parameter(torch.ones(1000, 1000)).sum().item(),
        ]

    def step() -> None:
        torch.set_default_dtype(torch.bfloat16)
        torch.set_default_device("cuda")
        torch.set_float32_matmul_precision("high")
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        torch.backends.cuda.enable_flash_sdp(False)
        torch.use_deterministic_algorithms(True)
        torch.set_grad_enabled(False)
        torch.manual_seed(1)
        raise ValueError("on purpose")

    before = state()
    with pytest.raises(CaptureError, match="on purpose"):
        once(step)
    assert state() == before


def test_a_checkpoint_file_loads_onto_the_gpu(tmp_path: Path) -> None:
    torch.save(nn.Linear(8, 1).state_dict(), tmp_path / "weights")

    def step() -> None:
        model = nn.Linear(8, 1).cuda()
        model.load_state_dict(torch.load(tmp_path / "weights", map_location="cuda"))
        model(gpu(4, 8))

    assert len(ops(once(step), "addmm")) == 1


def test_transformers_is_told_to_fetch_no_kernels(monkeypatch: pytest.MonkeyPatch) -> None:
    def step() -> None:
        assert os.environ["USE_HUB_KERNELS"] == "NO"
        gpu(4).relu()

    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    once(step)
    assert "USE_HUB_KERNELS" not in os.environ


def test_threads_take_turns() -> None:
    together = threading.Barrier(3)

    def capture(batch: int) -> Any:
        together.wait()
        return ops(train(cnn, (batch, 3, 16, 16)), "conv2d")[0]["inputs"][0]["shape"][0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(capture, [2, 3, 4])) == [2, 3, 4]
