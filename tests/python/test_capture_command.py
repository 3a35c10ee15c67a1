import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from wavecast import InputError, MachineError
from wavecast._capture_command import capture_model, parse

STEP = """
import torch

def make_step(batch=4):
    print("chatter")
    model = torch.nn.Linear(8, 16).cuda()
    return lambda: model(torch.ones(batch, 8, device="cuda")).sum().backward()

def broken():
    return {}["missing"]

if __name__ == "__main__":
    raise SystemExit("trains for a week")
"""
TINY_LLAMA = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 256,
}


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "train.py").write_text(STEP)
    (tmp_path / "exits.py").write_text("import sys\nsys.exit(0)\n")
    (tmp_path / "config.json").write_text(json.dumps(TINY_LLAMA))
    (tmp_path / "cut.json").write_text('{"model_type": ')
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))


def capture(command: str) -> dict[str, Any]:
    return capture_model(*parse(command.split()))


def ops(document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    return [op for op in document["ops"] if op["name"] == name]


def run(binary: Path, command: str, python: str = sys.executable) -> Any:
    settings = {
        "WAVECAST_PYTHON_EXECUTABLE": python,
        "PYTHONPATH": str(Path(__file__).parents[2] / "python"),
    }
    words = [binary, "capture", *command.split()]
    return subprocess.run(words, env=os.environ | settings, capture_output=True, text=True)


def test_an_image_model_follows_the_options() -> None:
    step = capture("torchvision:resnet18 --batch 3 --size 64 --precision fp16 --channels-last")
    first = ops(step, "conv2d")[0]
    assert (first["inputs"][0]["shape"], first["inputs"][0]["dtype"]) == ([3, 3, 64, 64], "float16")
    assert first["args"]["memory_format"] == "channels_last"
    assert step["provenance"]["batch"] == "3"


def test_a_timm_model_has_its_own_size_and_needs_no_prefix() -> None:
    step = capture("test_vit --optimizer fused-adamw")
    assert ops(step, "conv2d")[0]["inputs"][0]["shape"] == [32, 3, 160, 160]
    assert ops(step, "_fused_adamw")


def test_a_config_gives_a_causal_model_that_checkpointing_runs_twice() -> None:
    plain = capture("config.json --batch 2 --precision pure-bf16")
    attention = ops(plain, "scaled_dot_product_attention")
    assert [op["args"]["is_causal"] for op in attention] == ["1"] * 4
    assert attention[0]["inputs"][0]["dtype"] == "bfloat16"
    assert plain["provenance"]["tokens_per_step"] == "512"
    assert len(ops(capture("config.json --checkpointing"), "scaled_dot_product_attention")) == 6


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("resnet18", "Say torchvision:resnet18 or timm:resnet18"),
        ("torchvision:resnet5O", "Did you mean torchvision:resnet50"),
        ("torchvision:resnet18 --seq-len 8", "--seq-len does not apply"),
        ("torchvision:resnet18 --batch 0", "--batch: '0' is not a whole number"),
        ("torchvision:resnet18 --precision fp4", "--precision: invalid choice"),
        ("config.json --seq-len 257", "has 256 positions"),
        ("absent.json", "absent.json: no such file"),
        ("cut.json", "cut.json: transformers reads no configuration"),
        ("train.py", "name the function too"),
        ("train.py:absent", "has no function 'absent'"),
        ("train.py:broken", "train.py:10: KeyError"),
        ("train.py:broken --batch 2", "cannot call broken"),
        ("train.py:make_step --precision bf16", "--precision does not apply"),
        ("exits.py:make_step", "exits.py:2: SystemExit"),
    ],
)
def test_bad_input_is_explained(command: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        capture(command)


def test_a_files_classes_can_be_traced_to_it() -> None:
    """transformers does so for every model."""
    Path("own_model.py").write_text(
        "import inspect, torch\nclass Model: ...\ndef make_step():\n"
        "    assert inspect.getsource(Model)\n    return torch.ones(1, device='cuda').relu\n"
    )
    assert ops(capture("own_model.py:make_step"), "relu")


def test_a_missing_library_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(MachineError, match="pip install timm"):
        capture("timm:resnet18")


def test_the_command_writes_and_predicts_whatever_the_step_prints(binary: Path) -> None:
    done = run(binary, "train.py:make_step --batch 5 --output step.json --to t4 --format json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["predictions"][0]["device"] == "t4"
    assert "chatter" in done.stderr
    assert json.loads(Path("step.json").read_text())["provenance"]["batch"] == "5"


@pytest.mark.parametrize(
    ("command", "python", "status", "message"),
    [
        ("hf:gpt2", "/no/python", 3, "$WAVECAST_PYTHON_EXECUTABLE"),
        ("hf:gpt2 --to a100", "/no/python", 2, "a100-sxm-80gb"),
        ("train.py:make_step --output train.py", "/no/python", 2, "is the input"),
        ("hf:gpt2 --batch many", sys.executable, 2, "wavecast: error: --batch"),
    ],
)
def test_exit_statuses(binary: Path, command: str, python: str, status: int, message: str) -> None:
    done = run(binary, command, python)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
