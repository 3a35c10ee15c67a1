"""Scripts in each style run unchanged, agree with a `make_step`, and leave checkpoints alone."""

import importlib
from pathlib import Path

import by_hand
import pytest
from running import SCRIPTS, capture, contents, run

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

# The script's arguments, the libraries to import before forking, and its batch and tokens.
STYLES = {
    "images": ([], "", "16", None),
    "gpt": ([], "", "8", "16384"),
    "trainer_lora": (
        [],
        "transformers.trainer transformers.models.llama.modeling_llama peft datasets",
        "4",
        "16384",
    ),
    "trl_sft": ([], "trl.trainer.sft_trainer", "8", "8192"),
    "accelerated": ([], "accelerate", "2", "4096"),
    "lit": (["100"], "lightning", "8", "16384"),
    "diffusion": ([], "diffusers.models.unets.unet_2d", "32", None),
    "gan": ([], "", "2048", None),
}
CHECKPOINTS = (
    "checkpoint.pt best.pt last.ckpt model.safetensors diffusion_pytorch_model.safetensors "
    "config.json checkpoint-1/trainer_state.json checkpoint-1/adapter_model.safetensors "
    "checkpoints/checkpoint_0/model.safetensors"
)


def run_beside_checkpoints(style, *options):
    arguments, libraries, *_ = STYLES[style]
    for library in libraries.split():
        importlib.import_module(library)
    for name in CHECKPOINTS.split():
        path = Path("out", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"weeks of training in {name}")
    before = contents("out")
    done = run(SCRIPTS / f"{style}.py", *arguments, options=options)
    assert done.status == 0, done.messages
    assert contents("out") == before
    return done


@pytest.mark.parametrize("style", STYLES)
def test_a_script_agrees_with_its_step_written_out(style):
    done = run_beside_checkpoints(style)
    written = capture(getattr(by_hand, style))
    assert done.predict().step_ms == pytest.approx(written.predict().step_ms, rel=0.02)
    for facts in (done.facts, written.facts):
        assert (facts["batch"], facts.get("tokens_per_step")) == STYLES[style][2:]


@pytest.mark.parametrize("style", ["gpt", "trainer_lora", "accelerated", "lit"])
def test_on_several_gpus_it_is_the_same_step_under_ddp(style):
    done = run_beside_checkpoints(style, "--gpus=8")
    assert (done.facts["gpus"], done.facts["strategy"]) == ("8", "ddp")
    written = capture(getattr(by_hand, style)).predict(gpus=8)
    assert done.predict(gpus=8).step_ms == pytest.approx(written.step_ms, rel=0.02)
    assert "no_sync" not in done.warnings


def test_lightning_gets_through_its_teardown():
    importlib.import_module("lightning")
    done = run(SCRIPTS / "lit.py", 2)
    assert "lit.py:" in done.warnings and "the script ended here" in done.warnings
    assert done.count("embedding", "forward") == 4 and not done.count("embedding", "optimizer")
    assert not [name for name in contents(".") if ".ckpt" in name or ".pt" in name]
