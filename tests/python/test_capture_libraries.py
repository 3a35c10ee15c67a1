"""Captures of steps that use peft, bitsandbytes, torchao, flash-attn, FlexAttention and Liger."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import wavecast
from capturing import backward, gpu, names, once, ops
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from wavecast._capture import capture_document
from wavecast._capture.libraries.flash_attn import _visible

transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")
bitsandbytes = pytest.importorskip("bitsandbytes")

HALF = torch.bfloat16
ATTENTION = "scaled_dot_product_attention"
SMALL = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "vocab_size": 512}
PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj"]


def language_model(family="llama", attention="sdpa", **sizes):
    config = transformers.AutoConfig.for_model(
        family, **{"num_hidden_layers": 2, "use_cache": False, **sizes}
    )
    auto = transformers.AutoModelForCausalLM
    return auto.from_config(config, dtype=HALF, attn_implementation=attention)


def training(build, shape=(2, 256), optimizer=torch.optim.AdamW, autocast=False):
    def make_step():
        model = build().cuda().train()
        update = optimizer([weight for weight in model.parameters() if weight.requires_grad])
        tokens = torch.zeros(shape, dtype=torch.long, device="cuda")

        def step():
            with torch.autocast("cuda", HALF, enabled=autocast):
                loss = model(input_ids=tokens, labels=tokens).loss
            loss.backward()
            update.step()
            update.zero_grad()

        return step

    return capture_document(make_step)


def predicted(document, **options):
    Path("step.json").write_text(json.dumps(document))
    return wavecast.load("step.json").predict("a100-sxm-80gb", **options)


def with_adapters(model):
    return peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules=PROJECTIONS))


def four_bits(**options):
    return transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=HALF, **options
    )


def test_qlora_is_somewhat_slower_than_lora_and_holds_a_quarter_of_the_weights():
    def mistral():
        return language_model("mistral", num_hidden_layers=3, vocab_size=3000)

    def quantized():
        model = transformers.integrations.replace_with_bnb_linear(
            mistral(), ["lm_head"], four_bits()
        )
        return with_adapters(peft.prepare_model_for_kbit_training(model.cuda(), False))

    lora = predicted(training(lambda: with_adapters(mistral()), (4, 2048)))
    qlora = predicted(training(quantized, (4, 2048), autocast=True))
    assert (qlora.modelled_share, qlora.layout.checkpointing) == (1, "none")
    assert 1.05 < qlora.step_ms / lora.step_ms < 1.3
    assert 0.25 < qlora.memory.weights_gb / lora.memory.weights_gb < 0.4


def test_from_pretrained_quantises_and_an_8_bit_optimizer_updates(tmp_path):
    language_model(**SMALL).save_pretrained(tmp_path)

    def load():
        config = four_bits(bnb_4bit_use_double_quant=True)
        auto = transformers.AutoModelForCausalLM
        model = auto.from_pretrained(tmp_path, quantization_config=config, device_map="auto")
        return peft.get_peft_model(model, peft.LoraConfig(r=32, target_modules=PROJECTIONS))

    document = training(load, optimizer=bitsandbytes.optim.PagedAdamW8bit)
    assert [op["args"]["nested"] for op in ops(document, "dequantize_4bit")] == ["1"] * 14
    assert len(ops(document, "dequantize_4bit", "backward")) == 11  # The first input needs none.
    assert len(ops(document, "adam_8bit", "optimizer")) == 16
    assert predicted(document, batch=8, checkpointing=True).modelled_share == 1
    with pytest.raises(wavecast.InputError, match="has 4-bit layers"):
        predicted(document, precision="fp8")


@pytest.mark.parametrize("on_the_gpu", [False, True])
def test_torchaos_nf4_stays_in_four_bits(on_the_gpu):
    from torchao.quantization import to_nf4

    def make_step():
        layer = nn.Linear(1024, 1024, bias=False, dtype=HALF)
        weight = layer.weight.data if on_the_gpu else torch.randn(1024, 1024, dtype=HALF)
        layer.weight = nn.Parameter(to_nf4(weight), requires_grad=False)
        layer.cuda()
        return lambda: backward(layer(gpu(64, 1024, grad=True, dtype=HALF)))

    document = capture_document(make_step)
    assert document["memory"]["parameter_bytes"] == pytest.approx(1024 * 1024 / 2, rel=0.05)
    for phase in ("forward", "backward"):
        assert names(document, phase).count("index") == 2  # Of each byte's two halves.
        assert names(document, phase).count("mm") == 1
    assert predicted(document).modelled_share == 1


def test_torchaos_float8_runs_what_the_what_if_adds():
    from torchao.float8 import convert_to_float8_training

    def build():
        return language_model(hidden_size=2048, intermediate_size=8192, vocab_size=512)

    def converted():
        model = build()
        convert_to_float8_training(model.model.layers)
        return model

    real = predicted(training(converted, (8, 1024)))
    what_if = predicted(training(build, (8, 1024)), precision="fp8")
    for phase in ("forward_ms", "backward_ms"):
        assert getattr(what_if.phases, phase) == pytest.approx(
            getattr(real.phases, phase), rel=0.05
        )


def test_flash_attention_2_needs_no_flash_attn():
    sizes = {**SMALL, "num_key_value_heads": 2, "sliding_window": 64}
    document = training(lambda: language_model("mistral", "flash_attention_2", **sizes))
    op, _ = ops(document, ATTENTION)
    assert [spec["shape"] for spec in op["inputs"]] == [[2, 4, 256, 32], *[[2, 2, 256, 32]] * 2]
    assert op["args"]["backend"] == "flash"
    assert float(op["args"]["density"]) == (256 * 64 - 64 * 63 / 2) / 256**2
    assert len(ops(document, ATTENTION, "backward")) == 2
    assert "flash_attn" not in sys.modules


def test_packed_sequences_see_only_themselves():
    def step():
        from flash_attn import flash_attn_varlen_qkvpacked_func

        offsets = torch.tensor([0, 100, 400], dtype=torch.int32, device="cuda")
        backward(flash_attn_varlen_qkvpacked_func(gpu(400, 3, 4, 32, grad=True), offsets, 300))

    (op,) = ops(once(step), ATTENTION)
    assert float(op["args"]["density"]) == (100**2 + 300**2) / 400**2


def test_a_window_is_counted_as_its_mask_is():
    for queries, keys, left, right in itertools.product((3, 8), (3, 8), (-1, 0, 2), (-1, 0, 2, 9)):
        offset = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries)
        mask = ((offset >= -left) | (left < 0)) & ((offset <= right) | (right < 0))
        assert _visible(queries, keys, False, (left, right)) == mask.sum()


def test_flex_attention_has_the_density_of_its_blocks():
    def make_step():
        document = torch.arange(4096, device="cuda") // 1024
        mask = create_block_mask(
            lambda b, h, q, k: (q >= k) & (document[q] == document[k]), None, None, 4096, 4096
        )
        x = gpu(2, 4, 4096, 64, grad=True, dtype=HALF)
        return lambda: backward(flex_attention(x, x, x, block_mask=mask))

    document = capture_document(make_step)
    for phase in ("forward", "backward"):
        (op,) = ops(document, ATTENTION, phase)
        assert float(op["args"]["density"]) == 4 * (8 * 9 / 2) / 32**2
    assert names(document, "forward") == [ATTENTION, "sum", "ones_like"]


LIGER_STEP = """
import json, torch, wavecast._capture

def make_step():
    import liger_kernel.transformers, transformers
    liger_kernel.transformers.apply_liger_kernel_to_llama()
    config = transformers.LlamaConfig(
        num_hidden_layers=2, hidden_size=128, intermediate_size=256, vocab_size=32000
    )
    model = transformers.LlamaForCausalLM(config).to("cuda", torch.bfloat16)
    tokens = torch.zeros(8, 1024, dtype=torch.long, device="cuda")
    return lambda: model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()

json.dump(wavecast._capture.capture_document(make_step), open("liger.json", "w"))
"""


def test_ligers_layers_are_fused_ops_and_never_hold_the_logits():
    # Liger changes transformers for good, and here both are first imported inside the capture.
    subprocess.run([sys.executable, "-c", LIGER_STEP], check=True)
    document = json.loads(Path("liger.json").read_text())
    counts = {"rms_norm": 5, "rotary": 2, "gated_activation": 2, "linear_cross_entropy": 1}
    for phase in ("forward", "backward"):
        assert {name: len(ops(document, f"fused_{name}", phase)) for name in counts} == counts
    assert document["warnings"] == []
    prediction = predicted(document, checkpointing=True, accumulation=2, batch=16)
    assert prediction.modelled_share == 1
    assert prediction.memory.activations_gb < 16 * 1024 * 32000 * 2 / 1e9 / 4


def test_an_unknown_triton_kernel_is_a_guess():
    triton = pytest.importorskip("triton")

    @triton.jit
    def double(source, target):
        pass

    document = once(lambda: double[(1,)](gpu(1 << 20), gpu(1 << 20)))
    assert names(document, "forward") == ["triton::double"]
    with pytest.warns(wavecast.WavecastWarning, match="No model for triton::double"):
        assert predicted(document).modelled_share == 0


class Opaque(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        with torch._C._DisableTorchDispatch():
            return func(*args, **(kwargs or {}))


def test_a_subclass_that_cannot_be_followed_is_reported_and_stays_under_the_peak():
    def step():
        weight = torch.Tensor._make_subclass(Opaque, gpu(4096, 4096, dtype=HALF))
        torch.mm(gpu(8192, 4096, dtype=HALF), weight)

    with pytest.warns(wavecast.WavecastWarning, match="the ops of Opaque|No model for Opaque::mm"):
        prediction = predicted(once(step))
    assert prediction.modelled_share == 0
    assert 2 * 8192 * 4096**2 / prediction.step_ms / 1e9 < 312
