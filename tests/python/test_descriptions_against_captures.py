"""A described step against a capture of the same transformers model."""

import json
from collections import Counter
from pathlib import Path

import pytest
import wavecast

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning", "ignore::UserWarning")

GPUS = ["rtx-4090", "h100-sxm"]
BATCH, LENGTH = 3, 768
SIZES = {"vocab_size": 8000, "hidden_size": 1024, "num_attention_heads": 8, "num_hidden_layers": 2}
DENSE = {"intermediate_size": 2816, "max_position_embeddings": 1024}
GROUPED = DENSE | {"num_key_value_heads": 2}
EXPERTS = GROUPED | {"num_experts": 16, "num_experts_per_tok": 4, "moe_intermediate_size": 384}
WINDOW = {"sliding_window": 256}

FAMILIES = {
    "llama": GROUPED,
    "granite": GROUPED | {"tie_word_embeddings": True},
    "mistral": GROUPED | WINDOW,
    "mixtral": GROUPED,
    "qwen2": GROUPED | WINDOW | {"use_sliding_window": True, "max_window_layers": 1},
    "qwen3": GROUPED | {"head_dim": 64},
    "qwen2_moe": EXPERTS | {"shared_expert_intermediate_size": 1536},
    "qwen3_moe": EXPERTS | {"norm_topk_prob": True, "mlp_only_layers": [0]},
    "gemma": DENSE | {"num_key_value_heads": 1},
    "gemma2": GROUPED | WINDOW,
    "gemma3_text": GROUPED | WINDOW | {"sliding_window_pattern": 2},
    "phi": DENSE | {"resid_pdrop": 0.1},
    "phi3": GROUPED | {"partial_rotary_factor": 0.75, "pad_token_id": 0},
    "gpt2": {},
    "gpt_bigcode": {},
    "gpt_neox": DENSE | {"hidden_act": "gelu_fast"},
    "bert": DENSE,
    "roberta": DENSE,
}
# peft's names for attention's four projections, where they are not Llama's.
ATTENTION = {
    "phi": "q_proj k_proj v_proj dense",
    "phi3": "qkv_proj o_proj",
    "gpt2": "c_attn attn.c_proj",
    "gpt_bigcode": "c_attn attn.c_proj",
    "gpt_neox": "query_key_value dense",
    "bert": "query key value attention.output.dense",
    "roberta": "query key value attention.output.dense",
}


def config_file(family):
    file = Path(f"{family}.json")
    file.write_text(json.dumps({"model_type": family} | SIZES | FAMILIES[family]))
    return file


def captured(file, lora=None, lora_targets=None, lora_dropout=0, **options):
    pytest.importorskip("transformers")
    peft = pytest.importorskip("peft") if lora else None
    import torch
    from wavecast._zoo import hugging_face, training
    from wavecast._zoo.recipe import Recipe

    config = hugging_face.read_config(str(file))
    recipe = Recipe(batch=BATCH, seq_len=LENGTH, **options)
    targets = lora_targets or ATTENTION.get(file.stem, "q_proj k_proj v_proj o_proj").split()

    def make_task():
        model = hugging_face.build(hugging_face._head(config, file.stem), config, recipe)
        if peft:
            adapters = peft.LoraConfig(r=lora, target_modules=targets, lora_dropout=lora_dropout)
            model = peft.get_peft_model(model, adapters)
        tokens = torch.zeros((BATCH, LENGTH), dtype=torch.long, device="cuda")
        return training.Task(model, lambda: model(input_ids=tokens, labels=tokens).loss)

    return wavecast.capture(training.trained(file.stem, make_task, recipe).make_step)


def tensors_gb(prediction):
    """The overhead is the same for both, and would hide a difference."""
    return prediction.peak_memory_gb - prediction.memory.overhead_gb


def assert_alike(file, **options):
    capture = captured(file, **options)
    description = wavecast.load(file, batch=BATCH, seq_len=LENGTH, **options)
    assert description.parameter_bytes == capture.parameter_bytes
    for ours, theirs in zip(description.predict(GPUS), capture.predict(GPUS), strict=True):
        assert ours.step_ms == pytest.approx(theirs.step_ms, rel=0.03)
        assert ours.kernel_ms == pytest.approx(theirs.kernel_ms, rel=0.03)
        assert tensors_gb(ours) == pytest.approx(tensors_gb(theirs), rel=0.03)
    return description, capture


@pytest.mark.parametrize("family", FAMILIES)
def test_full_training(family):
    assert_alike(config_file(family), precision="pure-bf16")


@pytest.mark.parametrize("family", FAMILIES)
def test_lora_under_autocast(family):
    assert_alike(config_file(family), precision="bf16", lora=16)


@pytest.mark.parametrize(("number", "family"), list(enumerate(FAMILIES)))
def test_checkpointing(number, family):
    adapters = {"lora": 16} if number % 2 else {}
    assert_alike(config_file(family), precision="pure-bf16", checkpointing=True, **adapters)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama", {"precision": "fp32", "optimizer": "sgd"}),
        ("gpt2", {"precision": "fp16", "optimizer": "adam"}),
        ("gemma2", {"precision": "fp16", "optimizer": "fused-adamw"}),
        ("llama", {"precision": "pure-bf16", "lora": 64, "lora_targets": "all-linear"}),
        ("phi3", {"precision": "pure-bf16", "lora": 8, "lora_dropout": 0.1}),
    ],
)
def test_other_recipes(family, options):
    assert_alike(config_file(family), **options)


@pytest.mark.parametrize(
    ("file", "stated", "name"),
    [
        ("mine/config.json", "", "mine"),
        ("mine/config.json", "owner/base", "base"),
        ("mine/small-1.5b.json", "owner/base", "small-1.5b"),
        ("models--owner--mine/snapshots/0a/config.json", "owner/base", "mine"),
    ],
)
def test_both_are_named_after_the_model(file, stated, name):
    pytest.importorskip("transformers")
    from wavecast._zoo import hugging_face
    from wavecast._zoo.recipe import Recipe

    Path(file).parent.mkdir(parents=True)
    Path(file).write_text(json.dumps({"model_type": "gpt2", "n_layer": 1, "_name_or_path": stated}))
    assert hugging_face.subject(file, Recipe()).name == wavecast.load(file).name == name


def test_a_layer_has_the_very_ops_of_a_capture():
    def layer_ops(workload):
        workload.save("step.json")
        ops = json.loads(Path("step.json").read_text())["ops"]
        return Counter(
            (op["name"], op.get("phase"), str([tensor["shape"] for tensor in op["inputs"]]))
            for op in ops
            if op.get("layer") == 1
        )

    description, capture = assert_alike(config_file("llama"), precision="bf16")
    assert layer_ops(description) == layer_ops(capture)
