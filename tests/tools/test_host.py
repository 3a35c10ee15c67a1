"""The fit of the host's costs, and its test on steps that it never saw."""

import json
import math
import subprocess

import pytest

from tools.models.convert import milabench
from tools.models.host.fit import Step, fit


def test_the_fit_finds_its_costs_and_passes_over_steps_that_the_gpu_paced():
    ops = [{"name": "conv2d"}] * 20 + [{"name": "relu"}] * 20
    events = [{"op": i, "host_ms": 0.09 if i < 20 else 0.03} for i in range(40)]
    events += [{"op": i, "kernel": 1, "host_ms": 0.006} for i in range(40)]
    factor = 0.096 / 0.036

    def machine(name, op_us):
        step_ms = (20 * factor + 20) * op_us / 1000
        return [Step(name, ops, step_ms, 0.01)] * 3 + [Step(name, ops, 50, 45)] * 9

    inference = machine("a", 5) + machine("b", 10) + machine("c", 20)
    copy = {"name": "to", "kernels": [{"name": 0, "bytes": 8e6, "time_ms": 2}]}
    trace = {"ops": [*ops, copy], "host_events": events, "kernel_names": ["Pageable -> Device"]}
    upload = {"name": "copy_to_device", "inputs": [{"shape": [1000, 1000]}]}
    training = [Step("d", [upload, *ops], 1 + (20 * factor + 21) * 0.03, 0.01)] * 3
    lstm = {"name": "lstm", "inputs": [{"shape": [100, 8, 16]}, {"shape": [5, 8, 32]}]}
    figures = fit([trace], [*inference, Step("a", [lstm], 3, 1)], training)
    assert list(figures.values()) == pytest.approx([10, 30, factor, 6, math.log(2), 4, 3])


def test_milabench_at_batch_one_is_as_the_manual_says(shared_data, binary, tmp_path):
    milabench.write_steps(shared_data / "milabench", tmp_path, single=True)
    errors, held = [], 0
    for path in tmp_path.glob("*.json"):
        step = json.loads(path.read_text())
        options = ["--to", step["origin"], "--no-calibration", "--format", "json"]
        printed = subprocess.check_output([binary, "predict", path, *options])
        [predicted] = json.loads(printed)["predictions"]
        measured_ms = step["measured"]["step_ms"]
        errors.append(abs(predicted["step_ms"] / measured_ms - 1))
        held += predicted["step_ms_low"] <= measured_ms <= predicted["step_ms_high"]
    assert (len(errors), round(100 * sum(errors) / len(errors)), held) == (11, 27, 10)
