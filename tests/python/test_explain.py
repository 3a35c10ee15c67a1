"""`explain`'s gains against fresh captures, and its results in Python."""

import functools
import pickle

import pytest
import torch
import wavecast
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

GPU = "a100-sxm-80gb"


def convolutions():
    def block(channels):
        return nn.Sequential(
            nn.Conv2d(channels, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64), nn.ReLU()
        )

    layers = [block(8), block(64), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 8)]
    return nn.Sequential(*layers), (32, 8, 56, 56)


def transformer():
    return nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True), (4, 256, 1024)


@functools.cache
def captured(build, *changes):
    """The step as a beginner writes it, but for the suggestions with these ids."""

    def make_step():
        torch.backends.cuda.matmul.allow_tf32 = "tf32" in changes
        model, (batch, *rest) = build()
        layout = torch.channels_last if "channels_last" in changes else torch.contiguous_format
        model = model.cuda().to(memory_format=layout)
        data = torch.empty(batch * (2 if "batch" in changes else 1), *rest, memory_format=layout)
        data = data.pin_memory() if "pin_memory" in changes else data
        kind = torch.optim.AdamW if build is transformer else torch.optim.SGD
        options = {} if build is transformer else {"momentum": 0.9}
        update = kind(model.parameters(), fused="fused_optimizer" in changes or None, **options)

        def loss_of(inputs):
            return model(inputs).square().mean()

        if "compile" in changes or "cuda_graphs" in changes:
            mode = "default" if "compile" in changes else "reduce-overhead"
            loss_of = torch.compile(loss_of, mode=mode)

        def step():
            inputs = data.to("cuda", non_blocking="pin_memory" in changes)
            with torch.autocast("cuda", dtype=torch.bfloat16, enabled="bf16" in changes):
                loss = loss_of(inputs)
            if "item" not in changes:
                loss.item()
            loss.backward()
            update.step()
            update.zero_grad()

        return step

    return wavecast.capture(make_step)


@pytest.mark.parametrize(
    ("build", "host", "expected"),
    [
        (convolutions, "typical", "item pin_memory channels_last bf16 compile batch"),
        (transformer, "typical", "tf32 bf16 fused_optimizer compile batch"),
        (transformer, 500, "item cuda_graphs fused_optimizer"),
    ],
)
def test_each_gain_is_that_of_a_fresh_capture(build, host, expected):
    def fresh_ms(*changes):
        return captured(build, *changes).predict(GPU, host=host).step_ms

    found = captured(build).explain(GPU, host=host)
    tried = {each.id: each for each in found.suggestions + found.no_gain if each.id != "gpu"}
    assert set(expected.split()) <= set(tried)
    for name, suggestion in tried.items():
        speedup = fresh_ms() / fresh_ms(name) * (2 if name == "batch" else 1)
        assert suggestion.speedup == pytest.approx(speedup, rel=0.05), name
    assert found.together.step_ms == pytest.approx(fresh_ms(*found.together.ids), rel=0.05)


def test_what_a_step_has_is_not_suggested():
    changes = ("item", "pin_memory", "channels_last", "bf16", "fused_optimizer", "cuda_graphs")
    found = captured(convolutions, *changes).explain(GPU)
    assert {each.id for each in found.suggestions + found.no_gain} <= {"batch", "gpu"}
    assert list(found.cannot_tell) == ["loader"]


def test_a_batch_that_would_not_fit_is_not_suggested():
    largest = captured(transformer).predict("t4", largest_batch=True).largest_batch
    found = captured(transformer).explain("t4", batch=largest)
    assert "batch" not in [each.id for each in found.suggestions + found.no_gain]


def test_the_result_adds_up_prints_and_pickles():
    step = captured(transformer)
    found = pickle.loads(pickle.dumps(step.explain(GPU, gpus=8)))
    assert found.prediction.step_ms == step.predict(GPU, gpus=8).step_ms
    assert sum(part.share for part in found.parts) == pytest.approx(1)
    assert sum(found.gpu.to_dict().values()) == pytest.approx(found.prediction.step_ms)
    assert {"kernels", "communication", "copies", "wait"} <= {part.cause for part in found.parts}
    speedups = [each.speedup for each in found.suggestions]
    assert speedups == sorted(speedups, reverse=True)
    assert all(each.code in repr(found) for each in found.suggestions)
    assert found.to_dict()["parts"] == [part.to_dict() for part in found.parts]
    assert len(found.to_csv().splitlines()) == len(found.parts) + 1
    assert "<svg" in found.to_html()


def test_it_takes_a_name_and_one_gpu():
    assert wavecast.explain("lstm").prediction.device == "h100-sxm"
    with pytest.raises(wavecast.InputError, match="to= takes one GPU"):
        wavecast.explain("lstm", "l4,h200")
