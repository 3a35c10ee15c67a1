"""The step that `predict` finds in a trace, and what it says about it. All times are made up."""

import json
import sqlite3
import subprocess

import pytest
from made_up_traces import GEMM, Program, shapes

STEP_MS = 6.5
MARKED = pytest.mark.parametrize("marked", [True, False])


def near(value, share=0.02):
    return pytest.approx(value, rel=share)


class Result(dict):
    def __init__(self, fields):
        super().__init__(fields)
        self.row = self["predictions"][0]
        self.step_ms = (self["workload"]["measured"] or {}).get("step_ms")
        self.kernel_ms = (self["workload"]["measured"] or {}).get("kernel_ms")
        self.said = "\n".join(self["warnings"])


@pytest.fixture
def run(binary, tmp_path):
    def run(source, *words, command="predict", status=0):
        path = source.save(tmp_path / "trace.json") if isinstance(source, Program) else source
        home = {"HOME": str(tmp_path)}
        done = subprocess.run(
            [binary, command, path, *words], env=home, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.fixture
def predict(run):
    def predict(source, *words, to="h100-sxm"):
        return Result(json.loads(run(source, "--to", to, "--format", "json", *words)))

    return predict


def healthy(**options):
    program = Program(**options)
    return program.steps_of(program.train)


@pytest.fixture
def is_healthy(predict):
    """Asserts that a program's step is that of `healthy`, on its own GPU and on a faster one."""
    expected_ms = predict(healthy()).row["step_ms"]

    def check(program):
        result = predict(program)
        assert (result.step_ms, result.kernel_ms) == (near(STEP_MS), near(STEP_MS))
        assert (result.row["step_ms"], result.row["bound"]) == (near(expected_ms), "gpu")
        return result

    return check


@MARKED
@pytest.mark.parametrize("wait", ["Stream", "Device", "Event", None])
def test_a_healthy_trace_gets_no_warning(is_healthy, marked, wait):
    p = Program()
    assert is_healthy(p.steps_of(p.train, 5, marked, wait)).said == ""


# ---- One-off work


def loads_a_module(p):
    p.add("overhead", "Lazy Function Loading", p.now + 20, 79_000)
    p.train(stall=80_000)


def compiles(p, name="_compile.compile_inner (dynamo_timed)", category="user_annotation"):
    with p.span(name, category):
        p.now += 77_000
        for _ in range(3):
            p.product()
        p.sync("Device")
    p.train()


def allocates(p):
    p.call("Free", 30_000)
    for _ in range(50):
        p.call("Malloc", 1000)
    p.train()


def stalls_in_an_op(p, inside):
    with p.span("aten::mm", **shapes([4096, 4096], [4096, 8192])):
        inside()
        p.launch(GEMM, 1000)
    p.forward(1)
    p.backward()
    p.optimizer()


def autotunes(p):
    def search():
        for candidate in range(20):
            p.launch(f"candidate_gemm_{candidate}", 3989)
            p.sync("Event")

    stalls_in_an_op(p, search)


def captures_a_graph(p):
    p.call("StreamBeginCapture")
    p.call("LaunchKernel", 80_000)
    p.call("StreamEndCapture")
    p.train()


START_UPS = {
    "79 ms loading modules": loads_a_module,
    "80 ms in stalled first launches": lambda p: p.train(stall=80_000),
    "80 ms in stalled first launches and calls": lambda p: stalls_in_an_op(
        p, lambda: setattr(p, "now", p.now + 80_000)
    ),
    "in stalled first": lambda p: (p.call("Malloc"), p.call("StreamCreate", 80_000), p.train()),
    "80 ms compiling": compiles,
    "ms compiling": lambda p: compiles(
        p, "triton/compiler/compiler.py(9): compile", "python_function"
    ),
    "compiling": captures_a_graph,
    "80 ms in first allocations": allocates,
    "80 ms autotuning": autotunes,
}


@MARKED
@pytest.mark.parametrize("words", START_UPS)
def test_start_up_leaves_a_lone_step_and_is_reported(is_healthy, marked, words):
    p = Program()
    p.call("EventRecord")
    said = is_healthy(p.steps_of(lambda: START_UPS[words](p), 1, marked)).said
    assert "80 ms of start-up were left out" in said
    assert words in said


def test_a_steady_step_is_preferred_to_several_with_start_up(is_healthy):
    p = Program()
    p.steps_of(lambda: compiles(p), 3).steps_of(p.train, 1)
    assert is_healthy(p).said == "240 ms of start-up were left out, with the steps that held them."


def test_a_pause_before_tritons_first_launch_is_compilation(predict):
    p = Program()
    with p.marker():
        p.product(64)
        p.now += 80_000
        p.api = "cu"
        p.launch("my_softmax_kernel", 1000)
    result = predict(p)
    assert result.step_ms == near(1, 0.05)
    assert "80 ms compiling" in result.said


def test_a_free_that_waits_for_the_gpu_is_no_start_up(is_healthy):
    p = Program()
    with p.marker():
        p.train()
        p.call("Free", p.gpu_free - p.now + 4)
    assert is_healthy(p).said == ""


@pytest.mark.parametrize("work", [compiles, allocates])
def test_what_comes_back_in_every_step_stays(predict, work):
    p = Program()
    result = predict(p.steps_of(lambda: work(p), 4))
    assert result.step_ms == near(80 + STEP_MS)
    assert "start-up" not in result.said


def test_a_wait_for_data_is_no_start_up(predict):
    p = Program()
    with p.marker():
        with p.span("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
            p.now += 80_000
        p.train()
        p.sync()
    assert predict(p).step_ms == near(80 + STEP_MS)


def test_a_tuned_convolution_keeps_both_of_its_gradients(predict):
    p = Program()
    with p.marker(), p.span("aten::convolution_backward"):
        for kind in ("dgrad", "wgrad"):
            for candidate in range(5):
                p.launch(f"{kind}_{candidate}", 5000)
                p.sync("Event")
            p.launch(f"{kind}_0", 1000)
    assert predict(p).kernel_ms == near(2)


# ---- A step is one update


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(("markers", "updates"), [(1, 2), (1, 7), (3, 3)])
def test_a_marker_around_several_updates_is_split(is_healthy, markers, updates, announced):
    p = Program()
    loop = lambda: p.steps_of(lambda: p.train(announced=announced), updates, marked=False)  # noqa: E731
    result = is_healthy(p.steps_of(loop, markers, wait=None))
    assert f"holds {updates} updates" in result.said
    assert result.row["phases"]["optimizer_ms"] > 0


def test_a_marker_around_several_inferences_is_split(predict):
    p = Program()
    with p.marker():
        p.steps_of(lambda: (p.product(2048), p.product()), 4, marked=False)
    assert predict(p).step_ms == near(1.5)


@MARKED
@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(("passes", "first", "last"), [(2, 0, 6), (3, 2, 10), (8, 0, 8)])
def test_an_accumulation_is_one_step(predict, marked, announced, passes, first, last):
    p = Program()
    for index in range(first, last):
        with p.marker(marked):
            p.forward()
            p.backward()
            if (index + 1) % passes == 0:
                p.optimizer(announced=announced)
            p.sync()
    result = predict(p)
    assert result.step_ms == near(6 * passes + 0.5)
    assert result.row["phases"]["optimizer_ms"] > 0


def test_a_pause_between_markers_shortens_no_accumulation(predict):
    p = Program()
    for index in range(6):
        p.now += 50_000 if index == 4 else 0
        passes = (p.forward, p.backward, p.optimizer) if index % 3 == 2 else (p.forward, p.backward)
        p.steps_of(lambda passes=passes: [each() for each in passes], 1)
    assert predict(p).step_ms == near(18.5)


def test_passes_without_any_update_are_warned_of(predict):
    p = Program()
    assert "no optimizer ran" in predict(p.steps_of(lambda: (p.forward(), p.backward()))).said


def test_updates_that_a_scaler_skips_are_no_accumulation(is_healthy):
    p = Program()
    is_healthy(p.steps_of(lambda: (p.forward(), p.backward()), 2).steps_of(p.train, 3))


def test_an_optimizer_in_backward_hooks_is_one_update(predict):
    p = Program()
    p.steps_of(lambda: (p.forward(4), p.backward(4, hook=p.optimizer)))
    assert predict(p).step_ms == near(14)


@pytest.mark.parametrize("marks", ["none", "each update", "each turn", "all"])
@pytest.mark.parametrize("turns", [2, 3])
@pytest.mark.parametrize(
    ("networks", "step_ms"),
    [
        ([{}, {"rows": 2048, "duration": 300}], 9.8),
        ([{}, {"layers": 3, "grid": 256}], 16),
        ([{}, {}, {}, {"layers": 1}], 23),
    ],
)
def test_networks_that_take_turns_are_one_step(predict, marks, turns, networks, step_ms):
    p = Program()

    def turn():
        for network in networks:
            with p.marker(marks == "each update"):
                p.train(**network)

    with p.marker(marks == "all"):
        p.steps_of(turn, turns, marks == "each turn")
    assert predict(p).step_ms == near(step_ms)


@MARKED
@pytest.mark.parametrize("sizes", [[4096, 4096, 1024] * 3, [4096, 3072, 4096, 5120, 4096, 6144]])
def test_batches_of_several_sizes_are_not_networks(predict, marked, sizes):
    p = Program()
    for rows in sizes:
        p.steps_of(lambda rows=rows: p.train(rows=rows), 1, marked)
    assert predict(p).step_ms == near(STEP_MS)


@MARKED
@pytest.mark.parametrize("order", ["TTEEEEEE", "EEEEET", "TEEETEEETEEE"])
def test_evaluation_does_not_outvote_training(is_healthy, marked, order):
    p = Program()
    for kind in order:
        p.steps_of(p.train if kind == "T" else lambda: p.forward(trains=False), 1, marked)
    is_healthy(p)


# ---- The host's time


@pytest.mark.parametrize("wait", ["Stream", "Device", "Event"])
@pytest.mark.parametrize("clock", [-5_000_000, -700, -20, 8, 14, 30, 400, 3000, 90_000_000])
def test_the_clocks_may_be_any_distance_apart(is_healthy, clock, wait):
    p = Program(clock=clock)
    assert is_healthy(p.steps_of(p.train, wait=wait)).said == ""


@pytest.mark.parametrize("clock", [-3000, 30, 3000])
def test_a_lone_step_has_its_clocks_aligned_too(is_healthy, clock):
    p = Program(clock=clock)
    is_healthy(p.steps_of(p.train, 1))


@MARKED
@pytest.mark.parametrize(("query", "sleep"), [("Event", 1), ("Stream", 30), ("Event", 900)])
@pytest.mark.parametrize("asks_again", [True, False])
def test_polling_is_waiting(predict, marked, query, sleep, asks_again):
    p = Program()

    def step():
        p.train()
        while p.now < p.gpu_free:
            p.call(f"{query}Query", 20)
            p.now += sleep
        if asks_again:
            p.call(f"{query}Query", 2)

    result = predict(p.steps_of(step, 3, marked, wait=None))
    overslept_ms = result.step_ms - STEP_MS
    assert result.row["step_ms"] == near(predict(healthy()).row["step_ms"] + overslept_ms)


def test_a_watchdogs_polls_are_not_the_steps(predict):
    p = Program()
    p.steps_of(lambda: (p.train(), setattr(p, "now", p.now + 7000)), wait=None)
    p.thread = 9
    for time in range(10_000_000, p.now, 500):
        p.add("cuda_runtime", "cudaEventQuery", time, 2)
    assert predict(p).row["step_ms"] == near(7.06)


def test_blocking_launches_are_waiting(predict):
    p = Program()

    def launch():
        with p.span("aten::mm", **shapes([4096, 4096], [4096, 8192])):
            p.call("LaunchKernel", 1012)
        p.add("kernel", GEMM, p.now - 1005, 1000, correlation=p.correlation, device=0, stream=7)

    assert predict(p.steps_of(launch, wait=None)).row["bound"] == "gpu"


def host_bound(**metadata):
    p = Program(**metadata)

    def step():
        for _ in range(10):
            p.now += 900
            p.product(64)

    return p.steps_of(step)


@pytest.mark.parametrize("shown_by", ["metadata", "frames"])
def test_the_profilers_cost_is_warned_of_and_lowers_the_range(predict, shown_by):
    p = host_bound(**{"with_stack": 1} if shown_by == "metadata" else {})
    if shown_by == "frames":
        p.add("python_function", "train.py(3): step", 10_000_001, 5)
    result, plain = predict(p, to="a100-sxm-80gb"), predict(host_bound(), to="a100-sxm-80gb")
    assert "with_stack=False" in result.said
    assert "(record_shapes)" in plain.said
    assert result.row["step_ms_low"] < 0.6 * plain.row["step_ms_low"]
    assert result.row["step_ms_high"] == plain.row["step_ms_high"]
    assert "profiler" not in predict(p, "--host", "fast").said
    assert predict(healthy(with_stack=1)).said == ""


def test_kernels_that_overlap_on_a_stream_count_once(predict):
    p = Program()
    p.steps_of(lambda: (p.product(), p.launch("elementwise_kernel", 900, early=700), p.product()))
    result = predict(p, to="a100-sxm-80gb")
    assert (result.kernel_ms, result.row["step_ms"]) == (near(2.2), near(result.step_ms))


# ---- Nothing vanishes


@MARKED
def test_a_recording_that_stops_is_warned_of_unless_a_step_is_whole(predict, is_healthy, marked):
    def stopping(steps):
        p = Program()
        p.steps_of(p.train, steps, marked)
        p.events = [e for e in p.events if e["args"].get("correlation", 0) < p.correlation - 3]
        return p

    result = predict(stopping(1))
    assert "3 ops with neither launch nor kernel" in result.said
    assert result.row["modelled_share"] < 0.6
    assert is_healthy(stopping(3)).said == ""


def without_kernels(p):
    p.events = [event for event in p.events if event["cat"] != "kernel"]
    return p


Q, KV = [4, 2048, 16, 128], [4, 2048, 4, 128]
PACKED = [8192, 16, 128], [8192, 4, 128], [8192, 4, 128], ([5], "int"), ([5], "int"), "2048", "2048"
FLAGS = "0.", "0.088", "True", "-1"


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize(
    ("name", "arguments", "phase"),
    [
        ("flash_attn::_flash_attn_forward", (Q, KV, KV, *FLAGS), "forward"),
        ("flash_attn::_flash_attn_varlen_forward", (*PACKED, *FLAGS), "forward"),
        ("flash_attn::_flash_attn_backward", (Q, Q, KV, KV, Q, *FLAGS), "backward"),
        ("flash_attn_3::_flash_attn_forward", (Q, KV, KV, *FLAGS[1:]), "forward"),
        ("FlashAttnKVPackedFunc", (Q, [4, 2048, 2, 4, 128], *FLAGS), "forward"),
        ("FusedAttnFunc", ([2048, 4, 16, 128], [2048, 4, 4, 128], [2048, 4, 4, 128]), "forward"),
    ],
)
def test_an_extensions_attention_has_its_shapes(predict, kernels, name, arguments, phase):
    p = Program()
    with p.marker(), p.span(name, **shapes(*arguments)):
        p.launch("flash_kernel", 400)
    result = predict(p if kernels else without_kernels(p), "--ops")
    (op,) = result.row["ops"]
    assert (op["op"], op["phase"]) == ("scaled_dot_product_attention", phase)
    assert op["inputs"] == "4x16x2048x128 4x4x2048x128 4x4x2048x128"
    assert "is_causal=1" in op["args"]
    assert result.row["modelled_share"] == 1
    assert "record_shapes=True" not in result.said


def test_transformer_engines_products_and_bitsandbytes_have_their_shapes(predict):
    p = Program()
    number = {"Sequence number": 5}
    with p.marker():
        with p.span("bitsandbytes::dequantize_4bit", **shapes(([2048, 1], "unsigned char"), [64])):
            p.launch("kDequantizeBlockwise", 5)
        with p.span("_LayerNormLinear", **shapes([512, 2, 256], [256], [768, 256]), **number):
            p.launch("ln_fwd_layernorm_kernel", 5)
            p.launch(GEMM, 10)
        with p.span("_LayerNormLinearBackward", **number):
            p.launch(GEMM, 10)
            p.launch(GEMM, 10)
    assert [(op["op"], op["inputs"]) for op in predict(p, "--ops").row["ops"]] == [
        ("dequantize_4bit", "2048x1 64"),
        ("ln_fwd_layernorm_kernel", ""),
        ("linear", "1024x256 768x256"),
        ("mm", "1024x768 768x256"),
        ("mm", "768x1024 1024x256"),
    ]


def test_an_unknown_custom_op_is_used_and_never_dropped(predict):
    p = Program()
    with p.marker(), p.span("mine::project", **shapes([4096, 4096], [8192, 4096])):
        p.launch(GEMM, 1000)
    assert "without usable shapes" not in predict(p).said
    result = predict(without_kernels(p))
    assert result.row["step_ms"] > 0.25
    assert result.row["modelled_share"] == 0


@pytest.mark.parametrize(
    ("op", "kernel", "communicates"),
    [
        (
            "symm_mem::two_shot_all_reduce_",
            "two_shot_all_reduce_kernel_inplace<c10::Half, 16>",
            True,
        ),
        ("_C_custom_ar::all_reduce", "void vllm::cross_device_reduce_2stage<half, 8>()", True),
        ("mine::all_gather", "exchange_kernel", True),
        ("dispatch", "void deep_ep::intranode::dispatch<8, 768>(int4*)", True),
        ("triton_poi_fused_all_reduce_0", "triton_poi_fused_all_reduce_0", False),
        ("mine::norm", "void norm_kernel<cub::AllReduce<32>>(float*)", False),
    ],
)
def test_collectives_need_not_be_nccls(predict, op, kernel, communicates):
    p = Program()
    with p.marker():
        p.product()
        with p.span(op, **shapes([1024])):
            p.launch(kernel, 400)
    result = predict(p)
    assert result.kernel_ms == near(1 if communicates else 1.4)
    assert result.row["communication_ms"] == near(0.4 if communicates else 0)


def test_an_amd_trace_is_the_baseline_and_counts_what_it_leaves_out(predict):
    name = "AMD Instinct MI250X"
    result = predict(healthy(gpu=name), "--from", "l4")
    assert result["baseline"] == {"device": name, "step_ms": near(STEP_MS), "measured": True}
    assert result.row["speedup"] == near(STEP_MS / result.row["step_ms"])
    assert "--from contradicts the trace" in result.said

    p = Program(gpu=name)
    row = predict(
        p.steps_of(lambda: (p.product(), p.call("GraphLaunch"), p.kernel("Cijk", 9000)))
    ).row
    assert (row["modelled_share"], row["speedup"]) == (near(0.1), None)
    assert row["step_ms_high"] > 9 * row["kernel_ms"]


def test_kernels_outside_the_phases_get_a_column(run):
    p = Program()
    p.steps_of(lambda: (p.train(), p.launch("reduce_kernel", 2000)))
    assert "optimizer  other" in run(p, "--to", "l4")
    assert "optimizer  other" not in run(healthy(), "--to", "l4")


# ---- Advice


def test_launches_without_kernels_are_not_blamed_on_the_activities(run):
    p = without_kernels(healthy())
    for event in p.events:
        event["args"].pop("Input Dims", None)
    message = run(p, status=2)
    assert "CUPTI delivered no kernels" in message
    assert "ProfilerActivity" not in message


def test_from_is_checked_against_kernels_where_no_gpu_is_named(predict):
    assert "which t4 does not run" in predict(healthy(gpu=""), "--from", "t4").said
    assert predict(healthy(gpu=""), "--from", "a100-pcie-80gb").said == ""


@pytest.mark.parametrize("command", ["predict", "import"])
def test_an_nsight_export_is_named(run, tmp_path, command):
    database = sqlite3.connect(tmp_path / "report.db")
    database.execute("CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end)")
    database.close()
    message = run(tmp_path / "report.db", command=command, status=2)
    assert "Nsight Systems" in message
    assert "torch.profiler" in message


# ---- Ranks


def rank(number, extra_ms, **options):
    """The others wait for the slowest in their all-reduce."""
    p = Program(process=10 + number, **options)

    def step():
        p.train(duration=500 + 1000 * extra_ms)
        p.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 3000 - 1000 * extra_ms)

    return p.steps_of(step)


@pytest.mark.parametrize("devices", [(0, 1, 2), (2, 0, 1), (0, 0, 0)])
def test_merged_ranks_are_told_apart(predict, devices):
    merged, *others = (rank(i, [0, 2, 1][i], device=devices[i]) for i in range(3))
    for other in others:
        merged.events += other.events
    result = predict(merged)
    assert (result.step_ms, result.kernel_ms) == (near(9.5), near(8.5))
    assert "6.5 to 8.5 ms of kernels" in result.said
    assert "lacks" not in result.said


@pytest.mark.parametrize("numbered", [True, False])
def test_a_folder_of_ranks_is_one_job(predict, run, tmp_path, numbered):
    folder = tmp_path / "job"
    folder.mkdir()
    for number, extra_ms in enumerate([0, 2, 1]):
        info = {"distributedInfo": {"rank": number, "world_size": 4}} if numbered else {}
        for time, extra in [(1700000000000, 0), (1700000009000, extra_ms)]:
            rank(number, extra, **info).save(folder / f"host_{number}.{time}.pt.trace.json")
    (folder / "broken.json").write_text('{"lr": 0.1}')
    result = predict(folder)
    assert (result["workload"]["name"], result.kernel_ms) == ("job", near(8.5))
    assert "Of 3 ranks" in result.said
    assert "host_1.1700000009000" in result.said
    assert "1.0 to 3.0 ms of collectives" in result.said
    assert "broken.json" in result.said
    assert ("3 of the job's 4 ranks" in result.said) == numbered
    assert "added" in run(folder, command="import")


def test_a_folder_of_other_things_is_refused(run, tmp_path):
    assert "folder without a trace" in run(tmp_path, status=2)
    healthy().save(tmp_path / "a.json")
    healthy(gpu="Tesla T4").save(tmp_path / "b.json")
    assert "not the ranks of one job" in run(tmp_path, status=2)


# ---- The public traces


def test_the_public_first_call_and_all_reduce(predict, shared_data):
    first_call = predict(shared_data / "traces/switch-a100-first-call.json.gz")
    assert first_call.kernel_ms < first_call.step_ms <= 593 - 466
    assert "of start-up" in first_call.said
    served = predict(shared_data / "traces/vllm-b200.json.gz")
    assert (served.kernel_ms, served.row["communication_ms"]) == (near(8.7), near(2.1))
