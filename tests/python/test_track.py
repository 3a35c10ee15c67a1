"""Without a GPU, the step runs on the CPU and a recorded trace stands in for the profiler's."""

import contextlib
import json
import shutil
import sys
from types import SimpleNamespace

import pytest
import wavecast
from wavecast import _command, _track

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")


def make_step(device="cpu"):
    model = torch.nn.Linear(32, 16, device=device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.ones(8, 32, device=device)

    def step():
        step.calls += 1
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    step.calls = 0
    return step


def at_once(result):
    """A stage of `track` that runs no step."""
    yield from ()
    return result


def products(workload):
    return [(op["phase"], op["inputs"]) for op in workload.ops if op["op"] == "linear"]


@pytest.fixture
def trace(shared_data, monkeypatch):
    path = shared_data / "traces/resnet50-v100-2021.json.gz"
    profile = SimpleNamespace(export_chrome_trace=lambda target: shutil.copy(path, target))
    monkeypatch.setattr(_track, "_profile", lambda *_: at_once(profile))
    return wavecast.load(path)


def stand_in_for_measure(folder, monkeypatch, body):
    program = folder / "wavecast"
    program.write_text(f"#!{sys.executable}\nimport json, sys\n{body}")
    program.chmod(0o755)
    monkeypatch.setattr(_command, "executable", lambda: program)


def test_it_calls_the_step_as_often_as_it_says(capsys):
    step = make_step()
    workload = wavecast.track(step, name="mine", warm_up=2, steps=3, device="cpu")
    assert step.calls == 15 and "15 times" in capsys.readouterr().err
    assert (workload.name, workload.source, workload.measured) == ("mine", "track", None)
    assert products(workload)[0] == ("forward", "8x32 16x32 16")
    assert workload.predict("l4").step_ms > 0


def test_the_stopwatch_waits_for_the_gpu_only_after_a_lap(monkeypatch):
    clock = SimpleNamespace(host_s=0.0, gpu_s=0.0)

    def step():
        clock.gpu_s = max(clock.gpu_s, clock.host_s) + 0.010
        clock.host_s += 0.002

    def wait():
        clock.host_s = max(clock.host_s, clock.gpu_s)

    monkeypatch.setattr(_track, "time", SimpleNamespace(perf_counter=lambda: clock.host_s))
    assert _track._driven(_track._time(5, wait), step) == pytest.approx((10, 2))


class MadeUpGpus:
    """Three GPUs, of which the first is current, behind the functions of `torch.cuda`."""

    def __init__(self, monkeypatch):
        self.ever, self.held, self.peak = [0, 0, 0], [0, 0, 0], [0, 0, 0]
        self.waited_for, self.profiled_on = set(), []
        functions = {
            "is_available": lambda: True,
            "device_count": lambda: 3,
            "current_device": lambda: 0,
            "synchronize": lambda gpu: self.waited_for.add(index(gpu)),
            "memory_stats": lambda gpu: {"allocated_bytes.all.allocated": self.ever[index(gpu)]},
            "memory_allocated": lambda gpu: self.held[index(gpu)],
            "max_memory_allocated": lambda gpu: max(self.peak[index(gpu)], self.held[index(gpu)]),
            "reset_peak_memory_stats": lambda gpu: self.peak.__setitem__(index(gpu), 0),
        }

        def index(gpu):
            return gpu if isinstance(gpu, int) else gpu.index

        with torch.profiler.profile(record_shapes=True) as profile:
            make_step()()
        monkeypatch.setattr(
            _track, "_profile", lambda *a: self.profiled_on.append(a[1]) or at_once(profile)
        )
        for name, function in functions.items():
            monkeypatch.setattr(torch.cuda, name, function)

    def step_that_allocates(self, sizes):
        def step():
            for gpu, size in sizes.items():
                self.ever[gpu] += size
                self.peak[gpu] = max(self.peak[gpu], self.held[gpu] + size)

        return step


@pytest.fixture
def gpus(monkeypatch):
    return MadeUpGpus(monkeypatch)


@pytest.mark.parametrize("device", ["cuda", "cuda:0", "cuda:1"])
def test_it_follows_the_step_to_its_gpu(gpus, device):
    gpus.held[2] = gpus.peak[1] = 70 * 10**9  # Another model, and an earlier peak.
    workload = wavecast.track(gpus.step_that_allocates({1: 28 * 10**9}), device=device)
    assert workload.peak_bytes == 28 * 10**9
    assert workload.predict("t4").fits == "no"
    assert (gpus.waited_for, gpus.profiled_on) == ({1}, [torch.device("cuda:1")])
    assert ("The step ran on cuda:1, not on cuda:0." in workload.warnings) == (device == "cuda:0")


def test_it_waits_for_every_gpu_of_the_step_and_keeps_the_highest_peak(gpus):
    assert wavecast.track(gpus.step_that_allocates({0: 512, 2: 4096})).peak_bytes == 4096
    assert gpus.waited_for == {0, 2}


def test_a_step_that_allocates_nothing_is_where_its_tensors_are(gpus):
    gpus.held[1] = 4096
    assert wavecast.track(lambda: None).peak_bytes == 4096
    assert gpus.waited_for == {1}


def test_a_step_without_gpu_memory_has_no_peak(gpus):
    workload = wavecast.track(lambda: None)
    assert workload.peak_bytes is None
    assert any("peak is unknown" in warning for warning in workload.warnings)


def test_the_steps_gpu_is_current_only_while_the_profiler_may_stop(monkeypatch):
    current, seen = ["cuda:0"], []

    @contextlib.contextmanager
    def device(gpu):
        current.append(str(gpu))
        yield
        current.pop()

    class Profiler(contextlib.nullcontext):
        def step(self):
            seen.append(("profiler", current[-1]))

    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.profiler, "profile", lambda **_: Profiler())
    _track._driven(
        _track._profile(2, torch.device("cuda:1")), lambda: seen.append(("step", current[-1]))
    )
    assert seen == [("step", "cuda:0"), ("profiler", "cuda:1")] * 3


def test_without_a_gpu_it_points_to_capture(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    step = make_step()
    with pytest.raises(wavecast.MachineError, match=r"wavecast\.capture"):
        wavecast.track(step)
    assert step.calls == 0


def test_mistakes_are_explained():
    with pytest.raises(wavecast.InputError, match=r"track\(make_step\(\)\)"):
        wavecast.track(make_step, device="cpu")
    step = make_step()
    for options in ({"steps": 0}, {"device": "gpu"}, {"from_": "a100"}):
        with pytest.raises(wavecast.InputError):
            wavecast.track(step, **options)
    assert step.calls == 0


def test_a_profile_loads_once_it_has_ended():
    profile = torch.profiler.profile(record_shapes=True)
    with pytest.raises(wavecast.InputError, match="after its `with` block"):
        wavecast.load(profile)
    with profile:
        make_step()()
    assert ("forward", "8x32 16x32 16") in products(wavecast.load(profile))


def test_a_faster_stopwatch_shortens_the_hosts_times(trace, monkeypatch):
    profiled_ms = trace.predict("b200").step_ms
    times = _track.Stopwatch(trace.measured.step_ms, profiled_ms / 4)
    monkeypatch.setattr(_track, "_time", lambda *_: at_once(times))
    workload = wavecast.track(make_step(), device="cpu")
    assert workload.measured == trace.measured
    assert workload.predict("b200").step_ms < profiled_ms
    assert workload.predict("b200").kernel_ms == trace.predict("b200").kernel_ms


def test_long_ops_get_the_metrics_that_measure_wrote(trace, tmp_path, monkeypatch):
    body = """
workload = json.load(open(sys.argv[2]))
for op in workload["ops"]:
    for kernel in op["kernels"]:
        kernel["metrics"] = {"made_up": op["time_ms"]}
output = next(word[9:] for word in sys.argv if word.startswith("--output="))
json.dump(workload, open(output, "w"))
"""
    stand_in_for_measure(tmp_path, monkeypatch, body)
    store = wavecast.Store(tmp_path / "store.db")
    store.add(wavecast.track(make_step(), device="cpu", metrics_threshold_ms=0.5))
    values = {row["value"] for row in store.query("SELECT value FROM kernel_metrics")}
    assert (
        values
        == {op["time_ms"] for op in trace.ops if op["inputs"] and op["time_ms"] >= 0.5}
        != set()
    )


def test_a_failure_of_measure_costs_only_the_metrics(trace, tmp_path, monkeypatch):
    stand_in_for_measure(tmp_path, monkeypatch, "sys.exit('wavecast: error: no counters.')")
    workload = wavecast.track(make_step(), device="cpu", metrics_threshold_ms=0.5)
    assert workload.op_count == trace.op_count
    assert workload.warnings[-1].endswith("status 1. no counters.")


def test_measure_takes_what_track_hands_it(binary, monkeypatch):
    if not binary.with_name("wavecast-torch").exists():
        pytest.skip("needs wavecast-torch")
    monkeypatch.setattr(_command, "executable", lambda: binary)
    op = {"name": "relu", "inputs": [{"shape": [8], "dtype": "float32"}], "time_ms": 1}
    document = {"wavecast_workload": 1, "name": "one", "origin": "t4", "kernel_names": ["relu"]}
    document["ops"] = [op | {"kernels": [{"name": 0, "time_ms": 1}]}]
    workload = _track._with_metrics(_track._native.parse(json.dumps(document), "one"), 0.5, "cpu")
    (warning,) = wavecast.Workload(workload).warnings
    assert warning.startswith("No metrics for 1 kernel:")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_it_records_times_and_memory():
    workload = wavecast.track(make_step("cuda"))
    assert 0 < workload.measured.kernel_ms < workload.measured.step_ms
    assert workload.peak_bytes > 0
    at_home = workload.predict(workload.origin)
    assert at_home.step_ms == pytest.approx(workload.measured.step_ms, rel=0.1)
