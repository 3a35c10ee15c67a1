"""Offers that can be rented, a team's plan, and options as people write them."""

import datetime
import json
import subprocess
from pathlib import Path

import pytest
import wavecast

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

TINY = {
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 1000,
}
EIGHTS = {"h100-sxm": {"price": "$2", "min_gpus": 8}, "l40s": {"price": "$9", "max_gpus": 4}}
SMALL_SEARCH = {"global_batch": 8, "strategy": "ddp", "tp": 1, "pp": 1, "checkpointing": False}
SEARCHED = pytest.mark.parametrize("how", [{}, SMALL_SEARCH], ids=["plain", "searched"])


@pytest.fixture(autouse=True)
def inputs(own_folder):
    Path("config.json").write_text(json.dumps(TINY))
    Path("relu.csv").write_text("op,inputs\nrelu,4096x4096\n")


@pytest.fixture
def command(binary):
    return lambda *words: subprocess.run([binary, *words], capture_output=True, text=True)


def tiny(to=None, **options):
    return wavecast.plan("config.json", to, **{"tokens": 1e9, "seq_len": 256, **options})


def counts(plan):
    return {(option.device, option.gpus) for option in plan if option.rank}


@SEARCHED
def test_only_counts_on_offer_are_ranked(how):
    plan = tiny(prices=EIGHTS, gpus=[1, 8], **how)
    assert counts(plan) == {("h100-sxm", 8), ("l40s", 1)}
    refused = [option for option in plan if option.ruled_out]
    assert [(option.concerns, option.cost) for option in refused] == [(["not_offered"], None)] * 2
    assert "\nmin 8 " in str(plan) and "\nmax 4 " in str(plan)
    assert "Try gpus=8." in str(tiny("h100-sxm", prices=EIGHTS, gpus=1, **how))


@SEARCHED
def test_without_counts_each_offer_is_tried_at_its_fewest_and_unpriced_gpus_are_not(how):
    plan = tiny(prices=EIGHTS, **how)
    assert {(option.device, option.gpus) for option in plan} == counts(plan)
    assert counts(plan) == {("h100-sxm", 8), ("l40s", 1)}
    assert not any("PCIe" in warning for warning in plan.warnings)
    assert {option.device for option in tiny("l4,l40s", prices=EIGHTS, **how)} == {"l4", "l40s"}


@SEARCHED
def test_start_up_checkpoints_and_energy_are_counted(how):
    options = {"prices": {"l40s": 3}, "gpus": 2, **how}
    bare = tiny(**options)[0]
    interval = datetime.timedelta(hours=bare.hours / 3.5)
    real = tiny(**options, startup="30m", checkpoint_time="6m", checkpoint_interval=interval)[0]
    assert real.training_hours == bare.hours == bare.training_hours
    assert real.hours == pytest.approx(bare.hours + 0.5 + 4 * 0.1)
    assert real.cost == pytest.approx(real.hours * 2 * 3)
    assert real.energy_kwh == pytest.approx(real.hours * 2 * 0.350)
    spot = tiny(**options | {"prices": {"l40s": {"price": 3, "interruptions_per_day": 24}}})
    assert spot.best.cost > bare.cost and spot.best.lost_hours > 0
    assert "Save a checkpoint every" in str(spot) and "assumed: give startup=" in str(spot)


def test_start_up_tells_against_many_gpus_for_a_short_job():
    offers = {"prices": {"h100-sxm": {"price": 2, "min_gpus": 8}, "l40s": 2}, "batch": 64}
    job = {"to": "h100-sxm,l40s", "tokens": 1e8, "seq_len": 2048, **offers}
    assert tiny(**job).best.gpus == 8 and "give startup=" in str(tiny(**job))
    assert tiny(**job, startup="10m").best.gpus == 1


def test_two_prices_of_one_gpu_never_tie():
    offers = [{"gpu": "h200", "price": price, "provider": f"p{price}"} for price in (2, 2.3, 2.31)]
    assert [option.rank for option in tiny(prices=offers)] == [1, 2, 3]
    assert [option.rank for option in tiny(prices=offers, rank_by="time")] == [1, 1, 1]


def test_a_long_price_list_keeps_the_first_options_ops():
    offers = [{"gpu": "l4", "price": 100 - cents / 100} for cents in range(50)]
    plan = wavecast.plan("relu.csv", steps=1, prices=offers)
    assert plan.best.price_per_hour == 99.51 and "Costliest ops on l4" in plan.to_html()


def test_a_machine_type_brings_its_gpus_and_is_priced_whole(command):
    plan = tiny(prices={"p5.48xlarge": "$55.04", "g6e.12xlarge": "$10"}, gpus=[4, 12, 16])
    assert counts(plan) == {("h100-sxm", 16), ("l40s", 4)}
    assert {option.price_per_hour for option in plan} == {55.04 / 8, 2.5}
    assert counts(tiny("g6e.xlarge,a3-megagpu-8g,l4")) == {("l40s", 1), ("h100-sxm", 8), ("l4", 1)}
    assert "For all, give --gpus 8" in command("predict", "relu.csv", "--to=p5.48xlarge").stderr
    assert "add 'PCIe'" in command("predict", "relu.csv", "--to=A100-80G").stderr


def test_prices_come_in_pythons_containers():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"GPU": ["l4", "t4"], "Price": [1.125, 2], "max_gpus": [4, None]})
    by_gpu = {"l4": 1.125, "t4": 2}
    columns = {"gpu": list(by_gpu), "price_per_hour": list(by_gpu.values())}
    for prices in frame, frame.set_index("GPU"), by_gpu, pandas.Series(by_gpu), columns:
        plan = wavecast.plan("relu.csv", steps=1, prices=prices)
        assert {option.device: option.price_per_hour for option in plan} == by_gpu
    with pytest.raises(wavecast.InputError, match="prices:3: price '-1' is negative"):
        wavecast.plan("relu.csv", steps=1, prices={"l4": 1, "t4": -1})


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("resnet50", "is taken to be the step's size after batch="),
        ("config.json", "is not the 4096 tokens .* gets 0.5 times the steps and cost"),
    ],
)
def test_a_size_of_step_that_may_not_follow_the_batch_is_pointed_out(source, words):
    with pytest.warns(wavecast.WavecastWarning, match=words):
        wavecast.plan(source, "l4", tokens=1e9, tokens_per_step=8192, batch=2)
    assert tiny("l4", batch=2, tokens_per_step=512).warnings == []


def test_spellings_are_the_same_for_the_command_and_python(command):
    plain = tiny("l4", deadline=48, budget=1000, precision="bf16").to_dict()
    spelled = {"tokens": "1bn", "deadline": "2 days", "budget": "$1,000", "precision": "bfloat16"}
    assert tiny("l4", **spelled).to_dict() == plain
    flags = [f"--{name}={text}" for name, text in spelled.items()]
    done = command("plan", "config.json", "--to=l4", "--seq-len=256", "--format=json", *flags)
    assert json.loads(done.stdout) == plain
    with pytest.raises(wavecast.InputError, match=r"budget is in €, but the prices are in \$"):
        tiny("l4", budget="20 EUR")
    with pytest.raises(wavecast.InputError, match="startup= '10' is ambiguous: it has no unit"):
        tiny("l4", startup=10)


TEAM = [
    {"name": "Ann's", "input": "config.json", "tokens": "1bn", "deadline": "2 days", "batch": 8},
    {"name": "=Bo", "input": "relu.csv", "steps": "1,000,000", "to": "l40s", "gpus": 2},
    {"name": "rush", "input": "config.json", "tokens": "1T", "deadline": "90m"},
]


def test_a_team_is_planned_alike_from_a_file_dicts_and_a_frame(command):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(TEAM).rename(columns=str.title)
    Path("lab").mkdir()
    Path("lab/team.csv").write_text(
        "\ufeffName;Input;Tokens;Steps;Deadline;Batch;To;GPUs\r\n"
        "Ann's;config.json;1bn;;2 days;8\r\n=Bo;beside.csv;;1,000,000;;;l40s;2\r\n"
        "rush;config.json;1T;;90m\r\n"
    )
    Path("lab/beside.csv").write_text(Path("relu.csv").read_text())
    plan = wavecast.plan_team(TEAM, "l4,h200", startup="5m")
    words = ["plan", "--team=lab/team.csv", "--to=l4,h200", "--startup=5m"]
    assert json.loads(command(*words, "--format=json").stdout) == plan.to_dict()
    for team in frame, "lab/team.csv":
        assert wavecast.plan_team(team, "l4,h200", startup="5m").to_dict() == plan.to_dict()

    alone = wavecast.load("config.json").renamed("Ann's")
    ann = alone.plan("l4,h200", tokens=1e9, deadline=48, batch=8, startup="5m").best
    bo = plan.choices["=Bo"]
    assert plan.choices == {"Ann's": ann, "=Bo": bo, "rush": None}
    assert (bo.device, bo.gpus, bo.steps) == ("l40s", 2, 1e6)
    assert (plan.total.cost, plan.total.left_out) == (pytest.approx(ann.cost + bo.cost), ["rush"])
    opening = command(*words).stdout.split("Ann's: ")[0]
    assert f"1 x {ann.device}" in opening and "rush is left out. No option" in opening
    assert "For 2 of 3 workloads: about" in opening and f"${plan.total.cost:.2f}." in opening


def test_a_rows_work_replaces_the_shared_one_and_a_row_may_search():
    step = wavecast.load("config.json", seq_len=256)
    team = [
        {"input": step, "steps": 7},
        {"input": step, "gpus": [2], **SMALL_SEARCH, "global_batch": 4},
    ]
    first, second = wavecast.plan_team(team, "l4", tokens=1024, epochs=3).choices.values()
    assert (first.steps, second.steps, second.gpus) == (7, 3, 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("input,steps,deadline\nrelu.csv,1\nrelu.csv,1,1:30", "team.csv:3: deadline '1:30' is amb"),
        ("input,deadline\nrelu.csv,3h", "team.csv:2: say how long the run is"),
        ("input;steps\nrelu.csv;10.000", "team.csv:2: steps '10.000' is ambiguous"),
        ("input,steps,to\nrelu.csv,1,h1000", "team.csv:2: unknown GPU"),
        ("input,steps\n,1", "team.csv:2: the row has no input"),
        ("input,steps", "has no jobs"),
        ("name,steps\nx,1", "no header with a column 'input'"),
    ],
)
def test_a_teams_mistake_is_placed(command, rows, message):
    Path("team.csv").write_text(rows)
    done = command("plan", "--team", "team.csv")
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_misspelled_option_of_a_job_is_not_passed_over():
    with pytest.raises(wavecast.InputError, match=r"team\[0\]: .* Did you mean 'deadline'"):
        wavecast.plan_team([{"input": "relu.csv", "steps": 1, "dedline": 3}])
    Path("team.csv").write_text("workload,steps,dedline\nrelu.csv,1,3")
    with pytest.warns(wavecast.WavecastWarning, match="Did you mean 'deadline'"):
        wavecast.plan_team("team.csv", "l4")
