import csv
import io
import json
import math
import pickle
import subprocess
from pathlib import Path

import pytest
import wavecast

from tools.models.convert import prices

ROOT = Path(__file__).parents[2]
DEFAULT_PRICES = ROOT / "predict/plan/prices.csv"

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")


@pytest.fixture(autouse=True)
def relu_table(own_folder):
    Path("relu.csv").write_text("op,inputs\nrelu,4096x4096\n")


@pytest.fixture
def command(binary):
    return lambda line: subprocess.run([binary, *line.split()], capture_output=True, text=True)


def test_gpt2_on_ten_billion_tokens_agrees_with_a_calculation_from_predict(command):
    options = json.loads(command("plan gpt2 --tokens 10B --format json").stdout)["options"]
    predicted = json.loads(command("predict gpt2 --to all --format json").stdout)["predictions"]
    steps = {row["device"]: row for row in predicted}
    rows = csv.DictReader(DEFAULT_PRICES.read_text().splitlines()[1:])
    dollars = {row["gpu"]: float(row["price_per_hour"].lstrip("$")) for row in rows}

    assert sorted(option["device"] for option in options) == sorted(steps)
    count = math.ceil(10e9 / (8 * 1024))
    expected_costs = {}
    for option in options:
        device = option["device"]
        step = steps[device]
        assert option["steps"] == count
        assert option["tokens_per_s"] == pytest.approx(8 * 1024 / (step["step_ms"] / 1000))
        for end in ("", "_low", "_high"):
            hours = count * step[f"step_ms{end}"] / 1000 / 60 / 60
            assert option[f"hours{end}"] == pytest.approx(hours)
            cost = pytest.approx(hours * dollars[device]) if device in dollars else None
            assert option[f"cost{end}"] == cost
        if device in dollars and not step["unsupported_dtypes"] and option["fits"] != "no":
            expected_costs[device] = step["step_ms"] * dollars[device]
    ranked = [option["device"] for option in options if option["rank"]]
    assert len(ranked) > 15
    assert ranked == sorted(expected_costs, key=expected_costs.get)
    assert ranked == [option["device"] for option in options[: len(ranked)]]


def test_what_does_not_fit_is_never_recommended():
    Path("p.csv").write_text("gpu,price_per_hour\nrtx-3070,0.01\nh200,9\n")
    large, small = wavecast.plan("gpt2", "rtx-3070,h200", tokens=1e9, prices="p.csv")
    assert (large.device, large.rank, large.fits) == ("h200", 1, "yes")
    assert (small.rank, small.fits, small.concerns) == (None, "no", ["out_of_memory"])
    assert small.cost < large.cost and small.largest_batch < 8 < large.largest_batch
    assert wavecast.plan("gpt2", "rtx-3070", tokens=1e9).best is None
    assert wavecast.plan("gpt2", "rtx-3070", tokens=1e9, batch=small.largest_batch).best


def test_a_plan_is_the_command_lines_in_every_format(command):
    plan = wavecast.load("gpt2").plan(
        "l40s,h200", tokens=2e9, gpus=[1, 4], deadline=2.5, budget=2000, batch=4, strategy="fsdp"
    )
    line = (
        "plan gpt2 --to l40s,h200 --tokens 2B --gpus 1,4 --deadline 150min --budget 2k --batch 4 "
        "--strategy fsdp --format "
    )
    assert plan.to_dict() == json.loads(command(line + "json").stdout)
    assert plan.to_csv() == command(line + "csv").stdout
    assert plan.to_html() == command(line + "html").stdout
    assert f"{plan}\n" == command(line + "table").stdout
    assert pickle.loads(pickle.dumps(plan)).best == plan.best == plan[0]
    for option in plan:
        assert option.steps == math.ceil(2e9 / (option.gpus * 4 * 1024))


def test_predict_takes_what_ifs_and_gpus_as_the_command_does(command):
    forecast = wavecast.load("gpt2").predict(["h200"], batch=2, gpus=4, strategy="fsdp")
    line = "predict gpt2 --to h200 --batch 2 --gpus 4 --strategy fsdp --format json"
    assert forecast.to_dict() == json.loads(command(line).stdout)
    with pytest.raises(wavecast.InputError, match="needs gpus="):
        wavecast.load("relu.csv").predict("h200", strategy="fsdp")
    with pytest.raises(wavecast.InputError, match="choose 'fp32', 'fp16', 'bf16', "):
        wavecast.load("relu.csv").predict("h200", precision="int8")


def test_a_comparison_is_the_command_lines(command):
    Path("gelu.csv").write_text("op,inputs,device,time_ms\ngelu,4096x4096,t4,0.6\n")
    for arguments, words in {
        ("relu.csv", "gelu.csv"): "relu.csv gelu.csv",
        ("relu.csv", None, "l4,h200"): "relu.csv --to l4,h200",
        ("gelu.csv", None, "h200"): "gelu.csv --to h200",
    }.items():
        expected = json.loads(command(f"compare {words} --format json").stdout)
        assert wavecast.compare(*arguments).to_dict() == expected
    with pytest.raises(wavecast.InputError, match="two GPUs"):
        wavecast.compare("relu.csv", to="h200")


def test_one_bad_input_does_not_stop_the_rest(command):
    done = command("plan relu.csv missing.json relu.csv --steps 10 --to l4 --format json")
    assert done.returncode == 2 and "missing.json: no such file" in done.stderr
    with pytest.warns(wavecast.WavecastWarning, match="missing.json"):
        plan = wavecast.plan(["relu.csv", "missing.json", "relu.csv"], "l4", steps=10)
    assert plan.to_dict() == json.loads(done.stdout)
    assert [option.workload for option in plan] == ["relu", "relu (2)"]
    assert list(plan.errors) == ["missing.json"]
    with pytest.raises(wavecast.InputError, match="no such file"):
        wavecast.plan("missing.json", steps=10)


def test_names_stay_text_and_the_table_keeps_to_the_page(command):
    Path("=1+1.csv").write_text("op,inputs\nrelu,4096x4096\n")
    Path("p.csv").write_text(
        f"gpu,price_per_hour,provider\nl4,1,=1+1\nt4,9,<script>\x1b[2J{'x' * 99}\n"
    )
    line = "plan =1+1.csv --tokens 1T --tokens-per-step 8 --prices p.csv --budget 99k"
    rows = list(csv.DictReader(io.StringIO(command(line + " --format csv").stdout)))
    (l4,) = (row for row in rows if row["device"] == "l4")
    assert l4["workload"] == l4["provider"] == "'=1+1"
    table = command(line).stdout
    assert "\x1b" not in table and max(map(len, table.splitlines())) <= 100
    notebook = wavecast.plan("relu.csv", "t4", steps=1, prices="p.csv")._repr_html_()
    assert "&lt;script&gt;" in notebook and "<script>" not in notebook


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("", "exactly one of --steps"),
        ("--steps 1 --tokens 1", "exactly one of --steps"),
        ("--epochs 3", "--dataset-size"),
        ("--tokens 10B", "--tokens-per-step"),
        ("--epochs 3 --dataset-size 50k", "--samples-per-step"),
        ("--tokens 1,5B", "Write it like"),
        ("--steps 0", "above 0"),
        ("--steps 1 --deadline nan", "above 0"),
        ("--steps 1e300", "too many"),
        ("--steps 1 --gpus 0", "1 or more"),
    ],
)
def test_what_is_missing_is_asked_for(command, options, remedy):
    done = command(f"plan relu.csv --to l4 {options}")
    assert (done.returncode, done.stdout) == (2, "")
    assert remedy in done.stderr


def offer(provider, price, model="NVIDIA H100 SXM5", **fields):
    usual = {"interconnect": "SXM", "vram_gb": 80, "tier": "on-demand", "is_spot": False}
    named = {"provider_id": provider, "price_usd_hour": price, "gpu_model": model}
    return {**usual, **named, "collected_at": "2001-02-03", **fields}


def test_a_default_price_is_the_median_of_providers_on_demand():
    offers = [offer("a", 1), offer("a", 1), offer("a", 1), offer("b", 3), offer("c", 4)]
    offers += [offer("d", 0.1, is_spot=True), offer("e", 0.1, caveats=["cheapest host"])]
    offers += [offer("f", 0.1, "H100", interconnect=None), offer("a", 1, "L4", vram_gb=24)]
    source, _, *rows = prices.price_list(offers).splitlines()
    assert "2001-02-03" in source
    assert rows == ["h100-sxm,$3.00,3"]


def test_the_default_prices_are_those_of_the_source(shared_data):
    offers = json.loads((shared_data / prices.OFFERS).read_bytes())
    assert prices.price_list(offers) == DEFAULT_PRICES.read_text()
