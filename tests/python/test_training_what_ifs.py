"""Checkpointing, accumulation and the precisions of weights, against captures of the same step."""

import functools

import pytest
import torch
import transformers
import wavecast
from torch.utils.checkpoint import create_selective_checkpoint_contexts

GPU = "h100-sxm"
SIZES = {"num_hidden_layers": 3, "num_attention_heads": 8, "hidden_size": 1024, "vocab_size": 4096}
aten = torch.ops.aten


@functools.cache
def captured(family, precision, checkpointing=None, passes=1, attention="sdpa", zeroes=False):
    def make_step():
        config = transformers.AutoConfig.for_model(family, use_cache=False, **SIZES)
        config.update({"intermediate_size": 4096, "bos_token_id": 0, "eos_token_id": 0})
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
        model.to("cuda", torch.bfloat16 if precision == "pure-bf16" else torch.float32).train()
        if checkpointing:
            options = {"use_reentrant": False}
            if checkpointing == "selective":
                kept = [aten.mm.default, aten.addmm.default, aten.bmm.default]
                options["context_fn"] = lambda: create_selective_checkpoint_contexts(kept)
            enable = getattr(model, "activation_checkpointing_enable", None)
            (enable or model.gradient_checkpointing_enable)(options)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        tokens = torch.zeros(16, 1024, dtype=torch.long, device="cuda")

        def step():
            optimizer.zero_grad(set_to_none=not zeroes)
            for _ in range(passes):
                with torch.autocast("cuda", torch.bfloat16, enabled=precision == "bf16"):
                    loss = model(input_ids=tokens, labels=tokens).loss
                loss.backward()
            optimizer.step()

        return step

    return wavecast.capture(make_step)


def tensor_gb(prediction):
    return prediction.peak_memory_gb - prediction.memory.overhead_gb


def assert_close(changed, fresh, tolerance=0.03):
    assert changed.step_ms == pytest.approx(fresh.step_ms, rel=tolerance)
    assert tensor_gb(changed) == pytest.approx(tensor_gb(fresh), rel=tolerance)
    assert changed.tflops == pytest.approx(fresh.tflops, rel=tolerance)
    assert changed.layout == fresh.layout


@pytest.mark.parametrize(
    ("family", "precision", "mode", "attention"),
    [
        ("llama", "pure-bf16", "full", "sdpa"),
        ("llama", "bf16", "full", "sdpa"),
        ("gpt2", "bf16", "full", "sdpa"),
        ("llama", "pure-bf16", "selective", "eager"),
    ],
)
def test_checkpointing_is_within_three_percent_of_a_capture(family, precision, mode, attention):
    plain = captured(family, precision, attention=attention)
    changed = plain.predict(GPU, checkpointing=mode, largest_batch=True)
    fresh = captured(family, precision, mode, attention=attention).predict(GPU, largest_batch=True)
    assert_close(changed, fresh)
    assert changed.largest_batch == pytest.approx(fresh.largest_batch, rel=0.03)
    assert tensor_gb(changed) < 0.9 * tensor_gb(plain.predict(GPU))


@pytest.mark.parametrize(
    "layout", [{}, {"gpus": 8}, {"gpus": 8, "strategy": "fsdp"}], ids=["one", "ddp", "fsdp"]
)
@pytest.mark.parametrize(("family", "zeroes"), [("llama", False), ("gpt2", True)])
def test_accumulation_is_within_three_percent_of_a_capture(family, zeroes, layout):
    extra = {"zeroes": True} if zeroes else {}
    options = {**layout, "bus_bandwidth": 20} if layout else {}
    changed = captured(family, "bf16", **extra).predict(GPU, accumulation=3, **options)
    fresh = captured(family, "bf16", passes=3, **extra).predict(GPU, **options)
    assert_close(changed, fresh)
    assert changed.communication_ms == pytest.approx(fresh.communication_ms, rel=0.01)


def test_passes_compose():
    changed = captured("llama", "bf16").predict(GPU, checkpointing=True, accumulation=2)
    assert_close(changed, captured("llama", "bf16", "full", passes=2).predict(GPU))


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("before", ["fp32", "bf16"])
def test_pure_bf16_is_within_ten_percent_of_a_capture(family, before):
    changed = captured(family, before).predict(GPU, precision="pure-bf16")
    assert_close(changed, captured(family, "pure-bf16").predict(GPU), 0.1)


def test_masters_make_sixteen_bytes_a_weight():
    step = captured("llama", "pure-bf16")
    memory = step.predict(GPU, precision="mixed-bf16", accumulation=2).memory
    held_gb = memory.weights_gb + memory.gradients_gb + memory.optimizer_gb
    assert held_gb == pytest.approx(8 * step.parameter_bytes / 1e9, rel=0.01)
