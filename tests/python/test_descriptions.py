"""Described models through the package and the command."""

import json
import pickle
import subprocess
from pathlib import Path

import pytest
import wavecast

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

SMALL = {
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "hidden_size": 1024,
    "intermediate_size": 2816,
    "num_attention_heads": 8,
    "num_hidden_layers": 4,
}
QLORA = {"seq_len": 512, "batch": 4, "lora": 8, "lora_targets": "q_proj,v_proj", "quantize": "nf4"}


@pytest.fixture
def folder():
    Path("mine").mkdir()
    Path("mine/config.json").write_text(json.dumps(SMALL))
    return "mine"


def command(binary, words):
    return subprocess.run([binary, *words.split()], capture_output=True, text=True)


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


def test_every_way_in_gives_one_step(folder, binary):
    printed = command(binary, f"predict {folder} --to l40s --format json {flags(QLORA)}")
    expected = json.loads(printed.stdout)["predictions"][0]["step_ms"]
    plain = wavecast.load(folder)
    assert plain.predict("l40s").step_ms != expected
    assert [
        plain.predict("l40s", **QLORA).step_ms,
        pickle.loads(pickle.dumps(plain)).predict("l40s", **QLORA).step_ms,
        wavecast.load("mine/config.json", **QLORA).predict("l40s").step_ms,
        wavecast.plan(folder, "l40s", steps=1, **QLORA)[0].step_ms,
        wavecast.compare(folder, to="l40s,h200", **QLORA).a["step_ms"],
    ] == [expected] * 5


def test_the_output_says_what_was_assumed(folder, binary):
    words = "a batch of 1 and a length of 2048, in pure-bf16, with adamw"
    for verb in "predict mine", "plan mine --tokens 1B --to l4", "compare mine --to l4,h200":
        assert words in " ".join(command(binary, verb).stdout.split())
    forecast = wavecast.load(folder).predict(["l4"], precision="bf16", optimizer="sgd")
    assumed = forecast.assumed
    assert (forecast.workload.name, assumed.precision, assumed.optimizer) == ("mine", "bf16", "sgd")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gpt2 --lora 8 --fused", "only a described model can follow --lora, --fused"),
        ("llama-3.1-9b", "Did you mean 'llama-3.1-8b'"),
        ("Qwen/Qwen3-Next-80B", "qwen3-32b"),
        ("mine/llama-3.1-8b", "no such file"),
        ("gpt2-small --seq-len 1025", "1024 positions"),
        ("mine --seq-len 0", "--seq-len is 0"),
        ("mine --lora-targets q_proj", "--lora 16"),
        ("mine --batch 16000000 --seq-len 16000000", "too large"),
    ],
)
def test_refusals(folder, binary, words, message):
    printed = command(binary, f"predict {words}")
    assert (printed.returncode, printed.stdout) == (2, "")
    assert message in printed.stderr


def test_beside_a_recorded_step_the_options_are_the_descriptions():
    options = {"batch": 8, "seq_len": 1024, "precision": "bf16", "optimizer": "fused-adamw"}
    both = wavecast.compare("gpt2-small", "gpt2", "h200", **options)
    assert both.a["kernel_ms"] == pytest.approx(both.b["kernel_ms"], rel=0.03)


@pytest.mark.parametrize(
    "options", ["", "--gpus 4 --accumulation 3", "--gpus 4 --strategy fsdp --fused --checkpointing"]
)
def test_simulating_like_layers_once_changes_nothing(folder, binary, options):
    """A timeline needs every op, so it takes the long way."""
    words = f"predict {folder} --to h200 --format json --ops {options}"
    short, long = (
        json.loads(command(binary, words + more).stdout)["predictions"][0]
        for more in ("", " --timeline t.json")
    )
    assert short["ops"] == long["ops"]
    numbers = {key: value for key, value in long.items() if isinstance(value, float)}
    assert {key: short[key] for key in numbers} == pytest.approx(numbers, rel=1e-9)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {}),
        ({}, {"fused": True, "lora": 8, "quantize": "nf4"}),
        ({}, {"fused_loss": True}),
        ({"model_type": "mixtral"}, {}),
        ({"model_type": "gemma2", "num_key_value_heads": 2}, {}),
        ({"model_type": "bert"}, {}),
    ],
)
def test_the_largest_batch_is_the_last_that_fits(changes, options):
    Path("model.json").write_text(json.dumps(SMALL | changes))
    model = wavecast.load("model.json", **options)
    largest = model.predict("l40s", largest_batch=True).largest_batch
    fits = [model.predict("l40s", batch=largest + more).fits for more in (0, 1)]
    assert fits[0] == "yes" != fits[1]
