"""torch.compile: which ops a capture marks, and the kernels that the fusion pass makes of them."""

import pytest
import torch
import wavecast
from capturing import backward, cnn, gpu, once
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")


def arguments(op):
    return dict(setting.split("=", 1) for setting in op.args.split())


def kernel_bytes(prediction, phase=None):
    """Of each generated kernel."""
    ops = [op for op in prediction.ops if phase in (None, op.phase)]
    lists = [(arguments(op).get("kernel_bytes"), op.count) for op in ops]
    return [int(size) for text, count in lists if text for size in text.split("x") * count]


def trained(build, shape, **options):
    def make_step():
        model, batch = build().cuda(), gpu(*shape)
        return lambda: (model.zero_grad(), backward(model(batch)))

    return wavecast.capture(make_step).predict("h100-sxm", ops=True, **options)


def in_place(module):
    module.compile()
    return module


EARLIER = torch.compile(lambda x: x.sin().cos(), mode="reduce-overhead")


@pytest.mark.parametrize(
    ("make", "names", "mode"),
    [
        (lambda: torch.compile(lambda x: x.sin().cos()), {"sin", "cos", "mul", "neg"}, "default"),
        (lambda: torch.compile(nn.GELU()), {"gelu"}, "default"),
        (lambda: in_place(nn.GELU()), {"gelu"}, "default"),
        (lambda: EARLIER, {"sin", "cos", "mul", "neg"}, "reduce-overhead"),
        (lambda: torch.compile(nn.GELU(), backend="eager"), set(), None),
    ],
)
def test_a_capture_marks_what_is_compiled_and_its_gradients(make, names, mode):
    ops = once(lambda: backward(make()(gpu(8, grad=True).tanh()).relu()))["ops"]
    for op in ops:
        assert op["args"].get("compile") == (mode if op["name"] in names else None), op
    assert {op["phase"] for op in ops if op["name"] in names} in (set(), {"forward", "backward"})


def test_only_marked_ops_are_fused():
    def make_step():
        x, inner = gpu(1 << 20), torch.compile(lambda x: x.sin().cos().exp())
        return lambda: inner(x.tanh()).relu().abs()

    prediction = wavecast.capture(make_step).predict("l4", ops=True)
    assert [op.op for op in prediction.ops if op.time_ms > 0] == ["tanh", "exp", "relu", "abs"]
    assert kernel_bytes(prediction) == [8 << 20]


N = 1024 * 1024 * 4  # The bytes of each matrix below.


@pytest.mark.parametrize(
    ("code", "passes"),
    [
        (lambda x, y: (x * y).sigmoid() + x, [3]),
        (lambda x, y: (x + y).softmax(-1), [3]),
        (lambda x, y: (x + y).softmax(0), [2, 3]),
        (lambda x, y: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6), [2]),
        (lambda x, y: functional.layer_norm(x + y, [1024]).relu(), [3]),
        (lambda x, y: (x.relu() @ y).relu(), [2, 2]),
        (lambda x, y: torch.cat([-x[:, 512:], x[:, :512]], -1) * y, [3]),
        (lambda x, y: (x.relu() @ y, y @ x.relu()), [2]),
        (lambda x, y: (x - y).square().mean(), [2]),
    ],
)
def test_a_kernel_moves_only_its_operands_and_results(code, passes):
    def make_step():
        x, y = gpu(1024, 1024), gpu(1024, 1024)
        return lambda: code(x, y)

    prediction = wavecast.capture(make_step).predict("l4", compile=True, ops=True)
    assert [size / N for size in kernel_bytes(prediction) if size] == pytest.approx(
        passes, abs=0.01
    )


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = (nn.Linear(512, 512, bias=False) for _ in range(3))

    def forward(self, x):
        return self.down(functional.silu(self.gate(x)) * self.up(x))


def test_backward_recomputes_what_is_cheap():
    def growth_gb(**options):
        few, many = (
            trained(
                lambda n=n: nn.Sequential(*(Gated() for _ in range(n))), (65536, 512), **options
            )
            for n in (2, 3)
        )
        return many.memory.activations_gb - few.memory.activations_gb

    tensor_gb = 65536 * 512 * 4 / 1e9
    assert growth_gb() == pytest.approx(5 * tensor_gb, rel=0.01)
    assert growth_gb(compile=True) == pytest.approx(4 * tensor_gb, rel=0.01)


@pytest.mark.parametrize(
    ("channels", "groups", "last"),
    [(128, 1, True), (128, 128, True), (128, 2, False), (16, 1, False)],
)
def test_convolutions_get_inductors_layout(channels, groups, last):
    def build():
        return nn.Sequential(nn.Conv2d(channels, channels, 3, groups=groups), nn.ReLU())

    ops = trained(build, (8, channels, 32, 32), compile=True).ops
    assert {"memory_format" in op.args for op in ops if op.op == "conv2d"} == {last}


def test_the_host_pays_by_kernel_or_by_graph():
    def build():
        return nn.Sequential(*(nn.Sequential(nn.Linear(8, 8), nn.GELU()) for _ in range(20)))

    eager, kernels, graphs = (
        trained(build, (8, 8), compile=mode) for mode in (False, True, "reduce-overhead")
    )
    assert (eager.bound, kernels.bound) == ("host", "host")
    assert eager.step_ms > 1.5 * kernels.step_ms > 3 * graphs.step_ms


def test_compiled_training_says_how_little_is_known():
    eager, fused = (trained(cnn, (512, 3, 256, 256), compile=mode) for mode in (False, True))
    assert fused.step_ms_high / fused.step_ms > eager.step_ms_high / eager.step_ms
    assert any("little data" in warning for warning in fused.warnings)


def test_it_is_an_option_of_predict_plan_and_compare_beside_the_others():
    step = wavecast.load("gpt2")
    options = {"compile": True, "batch": 4, "checkpointing": True, "accumulation": 2}
    forecast = step.predict(["h200"], largest_batch=True, **options)
    [fused], eager = (
        forecast,
        step.predict("h200", largest_batch=True, **options | {"compile": None}),
    )
    assert forecast.what_if.compile == "default"
    assert fused.kernel_ms < 0.8 * eager.kernel_ms
    assert fused.largest_batch > eager.largest_batch
    assert fused.tflops * fused.step_ms == pytest.approx(eager.tflops * eager.step_ms)
    assert step.plan("h200", steps=10, **options)[0].step_ms == fused.step_ms
    assert wavecast.compare(step, to="l4,h200", **options).b["step_ms"] == fused.step_ms
    sharded = step.predict("h200", gpus=8, strategy="fsdp", **options)
    assert sharded.communication_ms > 0
    assert sharded.peak_memory_gb < fused.peak_memory_gb + 1


def test_math_attention_is_said_to_stay_eager():
    def told(backend):
        prediction = wavecast.load("gpt2").predict("l4", compile=True, attention=backend)
        return any("math backend" in warning for warning in prediction.warnings)

    assert (told("math"), told("flash")) == (True, False)


def test_what_cannot_be_compiled_is_refused():
    with pytest.raises(wavecast.InputError, match="which op reads which tensor"):
        wavecast.load("gpt2-table").predict("l4", compile=True)
    with pytest.raises(wavecast.InputError, match="choose 'default' or 'reduce-overhead'"):
        wavecast.load("lstm").predict("l4", compile="max-autotune")


class TracedModel(nn.Module):
    """That of the public trace, as its kernels' shapes show it."""

    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(8192, 512), nn.Embedding(256, 512)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(512, 8, 2048, 0.1, "gelu", 1e-5, True, norm_first=True)
                for _ in range(4)
            )
        )
        self.head = nn.Linear(512, 8192, bias=False)

    def forward(self, tokens):
        positions = self.positions(torch.arange(256, device="cuda"))
        return self.head(self.layers(self.tokens(tokens) + positions))


def test_the_kernels_are_like_those_of_a_compiled_trace(shared_data):
    def make_step():
        model, tokens = torch.compile(TracedModel().cuda()), gpu(4, 256, dtype=torch.long)
        return lambda: (model.zero_grad(), backward(model(tokens)))

    ours = wavecast.capture(make_step).predict("rtx-3060", ops=True)
    trace = wavecast.load(shared_data / "traces/lm-rtx3060-compiled.json.gz")
    real = [op for op in trace.predict("rtx-3060", ops=True).ops if op.op.startswith("triton_")]
    ours_ms = sum(op.count * op.time_ms for op in ours.ops if "inlined" in arguments(op))
    assert 0.6 < len(kernel_bytes(ours)) / sum(op.count for op in real) < 1.1
    assert ours_ms == pytest.approx(sum(op.count * op.time_ms for op in real), rel=0.25)
