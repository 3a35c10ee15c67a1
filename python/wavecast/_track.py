"""A step that runs on a local GPU: timed by a stopwatch, then profiled."""

import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from . import _command, _native
from ._errors import InputError, MachineError
from ._options import expect
from ._workload import Profile, Step, Workload, announced, read_profile, require_torch

if TYPE_CHECKING:
    import torch

LAPS = 3
PROFILER_WARM_UP = 1
WARM_UP = 3
STEPS = 5

# Yields wherever a step is to run, so that a script's own loop can run the steps too.
Result = TypeVar("Result")
Stepping: TypeAlias = Generator[None, None, Result]


class Stopwatch(NamedTuple):
    step_ms: float
    return_ms: float  # Until a step that found the GPU idle returned.


def track(
    step: Step,
    *,
    name: str | None = None,
    warm_up: int = WARM_UP,
    steps: int = STEPS,
    device: "str | torch.device" = "cuda",
    from_: str | None = None,
    metrics_threshold_ms: float | None = None,
) -> Workload:
    """Records `step`, a function that runs one training step on the local GPU.

    It is called `warm_up + 4 * steps + 1` times, 24 by default, and really trains: the warm-up,
    three timed laps of `steps`, then the profiler's warm-up and one lap under the profiler.
    torch's peak memory statistics are reset. The GPU is the one on which the step allocates,
    whichever is current.

    Ops that take `metrics_threshold_ms` or longer are replayed by `wavecast measure`, in another
    process, for their kernels' CUPTI metrics. `device="cpu"` is a rehearsal that keeps only shapes.
    """
    if not callable(step):
        raise TypeError(f"track takes a function that runs a step, not {type(step).__name__}.")
    expect("a whole number", optional=False, warm_up=warm_up, steps=steps)
    expect("a number", metrics_threshold_ms=metrics_threshold_ms)
    expect("a string", name=name, from_=from_)
    if warm_up < 1 or steps < 2:
        raise InputError("warm_up must be 1 or more, and steps 2 or more.")
    if metrics_threshold_ms is not None and not metrics_threshold_ms >= 0:
        raise InputError("metrics_threshold_ms must be 0 or more.")
    if from_ is not None:
        _native.devices(from_)  # So that a mistyped GPU costs no training.
    require_torch("track")
    import torch

    target = usable_device(device)

    def checked_step() -> None:
        if callable(result := step()) and not isinstance(result, torch.nn.Module):
            raise InputError("the step returned a function. Write track(make_step()).")

    print(
        f"wavecast: note: calling the step {steps_needed(warm_up, steps)} times.", file=sys.stderr
    )
    workload, target = _driven(tracking(target, warm_up, steps, from_), checked_step)
    workload = workload.renamed(name or str(getattr(step, "__name__", "step")))
    if str(device) not in ("cuda", str(target)):
        workload = workload.with_warning(f"The step ran on {target}, not on {device}.")
    if metrics_threshold_ms is not None:
        torch.cuda.empty_cache()  # The other process needs the room.
        workload = _with_metrics(workload, metrics_threshold_ms, str(target))
    return announced(workload)


def steps_needed(warm_up: int, steps: int) -> int:
    return warm_up + (LAPS + 1) * steps + PROFILER_WARM_UP


def _driven(stepping: Stepping[Result], step: Step) -> Result:
    with contextlib.closing(stepping):
        while True:
            try:
                next(stepping)
            except StopIteration as end:
                result: Result = end.value
                return result
            step()


def tracking(
    target: "torch.device", warm_up: int, steps: int, from_: str | None
) -> Stepping[tuple[_native.Workload, "torch.device"]]:
    """Ends with the step, and the device that it ran on."""
    import torch

    on_gpu = target.type == "cuda"
    allocated_before = _bytes_ever_allocated() if on_gpu else []
    for _ in range(warm_up):
        yield
    gpus = _gpus_in_use(allocated_before) if on_gpu else []
    waited_for = gpus or ([target.index] if on_gpu else [])

    def wait() -> None:
        for gpu in waited_for:
            torch.cuda.synchronize(gpu)

    for gpu in gpus:
        torch.cuda.reset_peak_memory_stats(gpu)
    # The stopwatch goes first: a process that has been profiled stays a little slower.
    times = yield from _time(steps, wait)
    peaks = {gpu: torch.cuda.max_memory_allocated(gpu) for gpu in gpus}
    if peaks:
        target = torch.device("cuda", max(peaks, key=peaks.__getitem__))
    peak_bytes = peaks.get(target.index) or None

    traced = read_profile((yield from _profile(steps, target)), from_)
    workload = traced.tracked(times.step_ms, times.return_ms, peak_bytes, str(torch.__version__))
    if on_gpu and peak_bytes is None:
        workload = workload.with_warning(
            "torch's allocator saw the step use no GPU memory, so its peak is unknown. "
            "Check that the model and the batch are on the GPU."
        )
    return workload, target


def usable_device(device: "str | torch.device") -> "torch.device":
    import torch

    if str(device) == "cpu":
        return torch.device("cpu")
    if not re.fullmatch(r"cuda(:\d+)?", str(device)):
        raise InputError(f"device={device!r} is neither cpu nor cuda:N, as in cuda:0.")
    if not torch.cuda.is_available():
        raise MachineError(
            "there is no GPU to track a step on; `wavecast doctor` says why. "
            "wavecast.capture(make_step) records a step without one."
        )
    index = torch.device(device).index
    if index is not None and index >= torch.cuda.device_count():
        raise MachineError(f"there is no {device}: torch sees {torch.cuda.device_count()} GPUs.")
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def _bytes_ever_allocated() -> list[int]:
    """For each GPU. Asking the allocator, unlike waiting, takes no memory on an unused one."""
    import torch

    statistics_by_gpu = map(torch.cuda.memory_stats, range(torch.cuda.device_count()))
    return [each.get("allocated_bytes.all.allocated", 0) for each in statistics_by_gpu]


def _gpus_in_use(allocated_before: list[int]) -> list[int]:
    """Those allocated on since then. A CUDA graph allocates nothing: then those with tensors."""
    import torch

    allocated = _bytes_ever_allocated()
    gpus = range(len(allocated))
    busy = [gpu for gpu in gpus if allocated[gpu] > allocated_before[gpu]]
    return busy or [gpu for gpu in gpus if torch.cuda.memory_allocated(gpu) > 0]


def _time(steps: int, wait: Callable[[], None]) -> Stepping[Stopwatch]:
    """The medians of the laps. Within a lap the host runs ahead, as it does in training."""
    periods_s, returns_s = [], []
    for _ in range(LAPS):
        wait()
        start = time.perf_counter()
        yield
        returns_s.append(time.perf_counter() - start)
        for _ in range(steps - 1):
            yield
        wait()
        periods_s.append((time.perf_counter() - start) / steps)
    return Stopwatch(1000 * statistics.median(periods_s), 1000 * statistics.median(returns_s))


def _profile(steps: int, device: "torch.device") -> Stepping[Profile]:
    import torch
    from torch.profiler import ProfilerActivity, profile, schedule

    on_gpu = device.type == "cuda"
    activities = [ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * on_gpu
    plan = schedule(wait=0, warmup=PROFILER_WARM_UP, active=steps, repeat=1)
    profiler = profile(activities=activities, schedule=plan, record_shapes=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Profiler clears events")  # There is one cycle.
        with profiler:
            for _ in range(PROFILER_WARM_UP + steps):
                yield
                # Before it stops, the profiler waits for the current GPU alone.
                with torch.cuda.device(device) if on_gpu else contextlib.nullcontext():
                    profiler.step()
    return profiler


def _with_metrics(workload: _native.Workload, threshold_ms: float, device: str) -> _native.Workload:
    """CUPTI serves one profiler in a process. If measuring fails, the step is still of use."""
    chosen = workload.ops_for_metrics(threshold_ms)
    if not Workload(chosen).op_count:
        return workload.with_warning(f"No metrics: no op with shapes took {threshold_ms:g} ms.")
    with tempfile.TemporaryDirectory() as folder:
        ops, replayed, db = (Path(folder, name) for name in ("ops.json", "replayed.json", "db"))
        chosen.save(ops)
        options = [f"--device={device}", "--cache=cold", f"--output={replayed}", f"--db={db}"]
        done = subprocess.run(
            [_command.executable(), "measure", ops, "--metrics-threshold-ms=0", *options],
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode == 0:
            return workload.with_metrics(threshold_ms, _native.load(replayed, None, None))
    reason = done.stderr.rpartition("wavecast: error: ")[2].strip()
    return workload.with_warning(
        f"No metrics: `wavecast measure` ended with status {done.returncode}. {reason}"
    )
