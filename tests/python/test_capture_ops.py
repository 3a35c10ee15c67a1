"""The ops that layers become in a capture."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest
import torch
from capturing import backward, cnn, gpu, names, once, ops, train
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from wavecast._capture import cuda_rules, op_table


def test_each_layer_is_one_op_and_its_gradient_links_to_it() -> None:
    document = train(cnn, (4, 3, 16, 16))
    layers = ["conv2d", "batch_norm", "relu", "max_pool2d", "conv2d", "dropout"]
    assert [name for name in names(document, "forward") if name in layers] == layers
    gradients = [op for op in document["ops"] if op["phase"] == "backward" and op["name"] in layers]
    assert [op["name"] for op in gradients] == layers[::-1]
    for op in gradients:
        forward = document["ops"][op["forward_op"]]
        assert (forward["name"], forward["inputs"]) == (op["name"], op["inputs"])
    last, first = ops(document, "conv2d", "backward")
    assert (last["args"]["grad"], first["args"]["grad"]) == ("input+weight+bias", "weight")
    assert (first["args"]["stride"], first["args"]["padding"]) == ("2x2", "1x1")
    assert document["warnings"] == []


def test_channels_last_spreads_from_the_weights() -> None:
    def build() -> nn.Module:
        return cnn().to(memory_format=torch.channels_last)

    document = train(build, (4, 3, 16, 16))
    assert [op["args"]["memory_format"] for op in ops(document, "conv2d")] == ["channels_last"] * 2
    assert ops(document, "batch_norm")[0]["inputs"][0]["strides"] == [512, 1, 64, 8]
    assert [op["inputs"][0]["shape"] for op in ops(document, "contiguous")] == [[4, 3, 16, 16]]


def test_autocast_casts_a_weight_once_and_reaches_inside_other_ops() -> None:
    def step() -> None:
        weight, target = gpu(16, 16, grad=True), gpu(4, dtype=torch.int64)
        with torch.autocast("cuda", dtype=torch.bfloat16):
            hidden = gpu(4, 16) @ weight @ weight
            assert hidden.dtype == torch.bfloat16
            assert hidden.softmax(-1).dtype == torch.float32
            assert functional.cross_entropy(hidden, target).dtype == torch.float32
        assert (gpu(4, 16) @ weight).dtype == torch.float32

    casts = [op["inputs"][0]["shape"] for op in ops(once(step), "to")]
    assert casts.count([16, 16]) == 1


def test_autocast_policies_name_only_ops_that_cuda_autocasts() -> None:
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    found = {
        op.name().partition(".")[0]
        for op, _ in cuda_rules._overloads()
        if has_kernel(op.name(), "AutocastCUDA")
    }
    cast_by_cudnn = {"lstm", "gru", "rnn_tanh", "rnn_relu"}
    cast_by_its_caller = {"_prelu_kernel"}
    cast_by_its_products = {"fused_linear_cross_entropy"}
    listed = set(op_table.autocast_policies()) - cast_by_cudnn - cast_by_its_caller
    assert {f"aten::{name}" for name in listed - cast_by_its_products} <= found


def test_attention_inside_a_stock_layer_is_one_op_with_an_open_backend() -> None:
    document = train(
        lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), (2, 8, 32), autocast=True
    )
    (forward,) = ops(document, "scaled_dot_product_attention")
    (gradient,) = ops(document, "scaled_dot_product_attention", "backward")
    assert [(t["shape"], t["dtype"]) for t in forward["inputs"]] == [([2, 4, 8, 8], "float16")] * 3
    assert forward["args"] == gradient["args"] == {"is_causal": "0", "dropout_p": "0.1"}
    assert document["ops"][gradient["forward_op"]] is forward
    assert not ops(document, "softmax")


@pytest.mark.parametrize("backend", ["flash", "efficient", "cudnn", "math"])
def test_sdpa_kernel_names_the_backend(backend: str) -> None:
    def step() -> None:
        query = gpu(2, 4, 8, 16, dtype=torch.bfloat16)
        name = "MATH" if backend == "math" else f"{backend.upper()}_ATTENTION"
        with sdpa_kernel(getattr(SDPBackend, name)):
            functional.scaled_dot_product_attention(query, query, query)

    assert [op["args"]["backend"] for op in once(step)["ops"]] == [backend]


FLASH, EFFICIENT = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION


@pytest.mark.parametrize(
    ("backends", "set_priority", "expected"),
    [
        ([EFFICIENT, FLASH], False, {"backends": "flash+efficient"}),
        ([EFFICIENT, FLASH], True, {"backends": "efficient+flash", "set_priority": "1"}),
        ([FLASH, SDPBackend.MATH], False, {"backends": "flash+math"}),
        ([SDPBackend.MATH, FLASH], True, {"backend": "math"}),
    ],
)
def test_sdpa_kernel_leaves_a_choice(backends, set_priority, expected) -> None:
    def step() -> None:
        query = gpu(2, 4, 8, 16, dtype=torch.bfloat16)
        with sdpa_kernel(backends, set_priority=set_priority):
            functional.scaled_dot_product_attention(query, query, query)
        functional.scaled_dot_product_attention(query, query, query)

    inside, after = (op["args"] for op in once(step)["ops"])
    assert (inside, after) == ({"is_causal": "0"} | expected, {"is_causal": "0"})


@pytest.mark.parametrize(
    "switch_off",
    [
        lambda: torch.backends.cuda.enable_cudnn_sdp(False),
        lambda: torch.use_deterministic_algorithms(True),
    ],
)
def test_cudnn_attention_can_be_switched_off(switch_off) -> None:
    def step() -> None:
        switch_off()
        query = gpu(2, 4, 8, 16, dtype=torch.bfloat16)
        functional.scaled_dot_product_attention(query, query, query)

    (op,) = ops(once(step), "scaled_dot_product_attention")
    assert op["args"]["backends"] == "flash+efficient+math"


def test_a_broadcast_key_is_told_from_grouped_queries() -> None:
    def step() -> None:
        query, key = gpu(2, 4, 8, 16), gpu(2, 1, 8, 16)
        functional.scaled_dot_product_attention(query, key, key)
        functional.scaled_dot_product_attention(query, key, key, enable_gqa=True)

    assert [op["args"].get("enable_gqa") for op in once(step)["ops"]] == ["0", None]


@pytest.mark.parametrize(
    ("name", "layer"), [("lstm", nn.LSTM), ("gru", nn.GRU), ("rnn_tanh", nn.RNN)]
)
def test_an_rnn_is_one_op(name: str, layer: Any) -> None:
    document = train(lambda: layer(8, 16, 2, bidirectional=True, batch_first=True), (4, 10, 8))
    (op,) = ops(document, name)
    assert op["inputs"][0]["shape"] == [10, 4, 8]
    assert op["args"] == {"hidden_size": "16", "num_layers": "2", "bidirectional": "1"}
    assert len(ops(document, name, "backward")) == 1
    assert not ops(document, "addmm")


def test_packed_sequences_are_a_stated_approximation() -> None:
    def step() -> None:
        packed = nn.utils.rnn.pack_padded_sequence(gpu(6, 2, 8, grad=True), [6, 2])
        padded, lengths = nn.utils.rnn.pad_packed_sequence(nn.LSTM(8, 4).cuda()(packed)[0])
        assert (padded.shape, lengths.tolist()) == ((6, 2, 4), [6, 2])
        backward(padded)

    document = once(step)
    assert len(ops(document, "lstm", "backward")) == 1
    assert any("packed sequences" in warning for warning in document["warnings"])


def test_a_grouped_product_is_shared_out_evenly() -> None:
    def step() -> None:
        ends = gpu(4, dtype=torch.int32)
        backward(torch._grouped_mm(gpu(64, 32, grad=True), gpu(4, 32, 8, grad=True), ends))

    document = once(step)
    products = [[t["shape"] for t in op["inputs"]] for op in document["ops"] if op["name"] == "bmm"]
    assert sorted(products) == [
        [[4, 16, 8], [4, 8, 32]],
        [[4, 16, 32], [4, 32, 8]],
        [[4, 32, 16], [4, 16, 8]],
    ]
    assert all("of one size" in warning for warning in document["warnings"])


def test_rms_norm_is_one_op() -> None:
    document = train(lambda: nn.RMSNorm(8), (4, 8))
    assert names(document, "backward") == ["rms_norm"]


def test_tf32_settings_are_recorded() -> None:
    def step() -> None:
        torch.backends.cuda.matmul.allow_tf32 = True
        torch.backends.cudnn.allow_tf32 = False
        functional.conv1d(gpu(1, 4, 4) @ gpu(4, 4), gpu(4, 4, 1))

    assert {op["name"]: op["args"]["tf32"] for op in once(step)["ops"]} == {
        "mm": "1",
        "conv1d": "0",
    }


def test_cudnn_benchmark_is_recorded_for_both_passes() -> None:
    def step() -> None:
        backward(functional.conv1d(gpu(1, 4, 4), gpu(4, 4, 1, grad=True)))
        torch.backends.cudnn.benchmark = True
        backward(functional.conv2d(gpu(1, 4, 4, 4), gpu(4, 4, 1, 1, grad=True)))

    convolutions = [op for op in once(step)["ops"] if op["name"].startswith("conv")]
    assert [op["args"].get("benchmark") for op in convolutions] == [None, None, "1", "1"]


@pytest.mark.parametrize("lengths", [lambda n: [n] * 4, lambda n: torch.full((4,), n).cuda()])
def test_ctc_takes_its_lengths_in_either_form(lengths: Callable[[int], Any]) -> None:
    def step() -> None:
        scores, targets = gpu(50, 4, 20, grad=True), gpu(4, 10, dtype=torch.int64)
        backward(functional.ctc_loss(scores, targets, lengths(50), lengths(10)))

    document = once(step)
    assert len(ops(document, "_ctc_loss")) == len(ops(document, "_ctc_loss", "backward")) == 1
    assert [4, 50, 21] in [block["shape"] for block in document["memory"]["allocations"]]
