"""The fit of NCCL's collectives, and predictions for several GPUs against their measurements."""

import gzip
import json
import math
import subprocess
from pathlib import Path

import pytest

from tools.models.convert import nccl, steps
from tools.models.evaluate.figures import evaluate
from tools.models.network import fit as network
from tools.models.overhead import fit as overhead
from tools.models.runs import spread
from tools.models.runs.rows import Predicted

ROOT = Path(__file__).parents[2]


def test_the_fit_finds_a_curve_despite_an_outlier() -> None:
    timings = [
        nccl.Timing(mib * nccl.MIB, (0.02 + 0.01 * math.sqrt(mib) + 0.004 * mib) * slowdown)
        for mib, slowdown in [(1, 1), (2, 1), (4, 1), (16, 3), (64, 1), (128, 1), (256, 1)]
    ]
    assert nccl.fit(timings) == pytest.approx((0.02, 0.01, 0.004))


def test_the_shipped_curves_are_the_fit_and_owe_nothing_to_held_out_sizes(
    shared_data: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    spoiled = {
        series: [t._replace(time_ms=1) if nccl.is_held_out(t.size_bytes) else t for t in timings]
        for series, timings in nccl.read_timings(shared_data / "aiconfigurator").items()
    }
    monkeypatch.setattr(nccl, "read_timings", lambda _: spoiled)
    nccl.write_curves(shared_data, tmp_path / "curves.csv")
    shipped = ROOT / "predict/cost/links/collectives.csv"
    assert (tmp_path / "curves.csv").read_text() == shipped.read_text()


def test_all_reduce_is_within_12_percent_on_each_system(
    shared_data: Path, binary: Path, tmp_path: Path
) -> None:
    nccl.write_test(shared_data / "aiconfigurator", tmp_path / "test/all-reduce.csv")
    scores = evaluate(binary, tmp_path, "--only", "all-reduce", "--by", "gpu")
    assert len(scores) == len(nccl.DEVICES)
    assert max(float(score["mean"]) for score in scores) < 12


def test_steps_on_four_gpus_are_within_10_percent(
    shared_data: Path, binary: Path, tmp_path: Path
) -> None:
    single = steps.read_steps(shared_data / "neusight")
    steps.write_steps(single, tmp_path / "absent.csv", tmp_path / "test/steps")
    steps.write_data_parallel(shared_data / "neusight", single, tmp_path / "test/steps")
    [score] = evaluate(binary, tmp_path, "--only", "steps-4-gpus")
    assert score["cases"] == "3"
    assert float(score["mean"]) < 10


def test_the_network_fit_finds_the_figures_that_made_its_timings() -> None:
    true = network.Figures(0.9, 0.05, 1.5, 0.4, 0.8)
    blank = [
        network.Timing("one", collective, 8 * nodes, nodes, size, 100, 0, 0)
        for collective in ("all_reduce", "all_gather")
        for nodes in (2, 32)
        for size in (1e5, 1e7, 1e10)
    ]
    timings = [timing._replace(time_ms=network.predicted_ms(true, timing)) for timing in blank]
    assert network.fit(timings) == pytest.approx(true, rel=0.05)


def test_the_shipped_network_is_the_fit(shared_data: Path) -> None:
    timings = network.read_timings(shared_data / "llm-runs/nccl-multinode.csv")
    assert network.as_csv(timings) == (ROOT / "predict/cost/links/network.csv").read_text()


def test_the_overhead_fit_finds_the_usual_share_and_the_least() -> None:
    peaks = [overhead.Peak("one", 2, gb, 1.2 + 0.5 + 1.1 * gb) for gb in (1, 2, 4, 20, 40, 60)]
    peaks += [overhead.Peak("one", 1, 70, 1.2 + 1.03 * 70)] * 2
    assert overhead.fit(peaks) == pytest.approx((1.2, 0.1, 0.03))


def test_a_range_is_widened_until_it_holds_four_runs_in_five() -> None:
    end = math.exp(spread.Z80 * math.hypot(0.04, 0.1))
    ours = Predicted(100, 0, "yes", step_ms_low=100 / end, step_ms_high=100 * end)
    assert spread.needed_sigma(ours, 101, shipped=0.1) == 0
    assert spread.needed_sigma(ours, 100 / math.exp(spread.Z80 * 0.05), 0.1) == pytest.approx(0.03)
    needs = {"few": [0, 0.1, 0.2, 0.3, 0.9], "many": [0.5] * 50}
    assert spread.fit(needs.values()) == 0.5
    assert spread.held_when_left_out(needs) == {"few": [True] * 4 + [False], "many": [False] * 50}


@pytest.mark.parametrize("message_mib", [32, 512])
def test_a_large_model_on_eight_l40s_waits_for_the_measured_all_reduce(
    shared_data: Path, binary: Path, message_mib: int
) -> None:
    llama = ROOT / "examples/llama.json.gz"
    gradient_bytes = json.loads(gzip.decompress(llama.read_bytes()))["memory"]["parameter_bytes"]
    timings = nccl.read_timings(shared_data / "aiconfigurator")
    message_ms = dict(timings[nccl.Series("l40s", "all_reduce", 8)])[message_mib * nccl.MIB]
    measured_ms = message_ms * gradient_bytes / (message_mib * nccl.MIB)

    command = [binary, "predict", llama, "--to", "l40s", "--gpus", "8", "--no-calibration"]
    printed = subprocess.run([*command, "--format", "json"], check=True, capture_output=True).stdout
    [any_board] = json.loads(printed)["predictions"]
    assert any_board["step_ms_low"] < measured_ms < 1.12 * any_board["step_ms_high"]

    # What nccl-tests would print on that board, at the largest size.
    largest = max(timings[nccl.Series("l40s", "all_reduce", 8)])
    command += ["--bus-bandwidth", str(2 * 7 / 8 * largest.size_bytes / largest.time_ms / 1e6)]
    output = subprocess.run([*command, "--format", "json"], check=True, capture_output=True).stdout
    [step] = json.loads(output)["predictions"]
    assert step["bound"] == "communication"
    assert step["communication_ms"] == pytest.approx(measured_ms, rel=0.12)
    # Only backward can run beside the all-reduce.
    beside_ms = step["kernel_ms"] - step["phases"]["backward_ms"]
    assert step["step_ms"] == pytest.approx(measured_ms + beside_ms, rel=0.12)
