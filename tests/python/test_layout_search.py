import itertools
import json
import subprocess
from pathlib import Path

import pytest
import wavecast

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

STRATEGIES = "ddp", "zero1", "zero2", "fsdp", "hsdp"
# About two billion weights, so that memory decides on a small GPU. Six layers are the fewest for
# which the search uses shallow models.
MODEL = {
    "model_type": "llama",
    "num_hidden_layers": 6,
    "hidden_size": 5120,
    "intermediate_size": 16384,
    "num_attention_heads": 40,
    "num_key_value_heads": 2,
    "vocab_size": 32000,
    "max_position_embeddings": 4096,
}
STEP = {"precision": "bf16", "seq_len": 4096}


@pytest.fixture(autouse=True)
def config(own_folder):
    Path("config.json").write_text(json.dumps(MODEL))


def search(to="h100-sxm", **options):
    return wavecast.plan("config.json", to, **{"tokens": 1e9, **STEP, **options})


def every_layout(gpus, global_batch):
    for tp, pp, cp, batch in itertools.product((1, 2), (1, 2, 4), (1, 2), (1, 2, 4)):
        dp = gpus // (tp * pp * cp)
        if dp == 0 or global_batch % (dp * batch):
            continue
        passes = global_batch // (dp * batch)
        for strategy in STRATEGIES if dp * cp > 1 else ["ddp"]:
            for mode in False, "selective", "full":
                degrees = {"tp": tp, "pp": pp, "cp": cp, "strategy": strategy}
                yield degrees | {"batch": batch, "accumulation": passes, "checkpointing": mode}


def test_the_winner_is_that_of_an_exhaustive_search():
    gpus, cluster = ["l4", "a100-sxm-40gb", "h100-sxm"], {"gpus": 4, "gpus_per_node": 2}
    model = wavecast.load("config.json")
    tried = [model.predict(gpus, **cluster, **STEP, **layout) for layout in every_layout(4, 4)]
    plan = search(gpus, **cluster, global_batch=4)
    winners = {option.device: option for option in plan if option.why_slower is None}
    assert len(tried) > 100
    assert {forecast[0].fits for forecast in tried} == {"yes", "tight", "no"}
    for index, gpu in enumerate(gpus):
        fitting = [forecast[index].step_ms for forecast in tried if forecast[index].fits != "no"]
        assert winners[gpu].step_ms == pytest.approx(min(fitting), rel=1e-9)


def test_every_option_takes_the_global_batch_and_runners_up_say_why_they_lose():
    plan = search(gpus=[2, 8], global_batch=16, rank_by="time")
    for option in plan:
        layout = option.layout
        assert layout.dp * layout.batch * layout.accumulation == 16
        assert layout.dp * layout.tp * layout.pp * layout.cp == option.gpus
        assert option.steps == -(-1e9 // (16 * 4096))
        assert option.tokens_per_s == pytest.approx(16 * 4096 * 1000 / option.step_ms)
    assert [option.gpus for option in plan] == [8, 8, 8, 2]
    assert [option.why_slower is None for option in plan] == [True, False, False, True]
    assert plan[2].why_slower in str(plan)


def test_what_is_given_stays_even_at_its_default():
    given = {"strategy": "ddp", "tp": 1, "pp": 1, "cp": 1}
    plan = search("l4", gpus=4, global_batch=8, checkpointing=False, **given)
    assert [(option.fits, option.layout.checkpointing) for option in plan] == [("no", "none")]
    assert given.items() <= vars(plan[0].layout).items()
    assert (plan.best, plan.settings) == (None, {})
    assert search("l4", gpus=4, global_batch=8).best.fits != "no"


def test_the_settings_say_the_layout(binary):
    line = "plan config.json --to h100-sxm --steps 9 --gpus 8 --global-batch 32 --batch 2 --tp 2"
    line += " --pp 1 --cp 1 --strategy fsdp --checkpointing --format json"
    printed = json.loads(subprocess.check_output([binary, *line.split()]))
    settings = {name: each["text"] for name, each in printed["workloads"][0]["settings"].items()}
    assert len(printed["options"]) == 1
    assert "shard_degree 4 --parallelism.tensor_parallel_degree 2" in settings["torchtitan"]
    assert "--micro-batch-size 2 --global-batch-size 32 --seq-length 2048" in settings["megatron"]
    assert json.loads(settings["deepspeed"])["gradient_accumulation_steps"] == 4


def test_a_capture_is_searched_without_degrees():
    plan = wavecast.plan(
        "resnet50", "h100-sxm", samples=1e6, gpus=2, global_batch=6, accumulation=1
    )
    assert (plan.best.layout.dp, plan.best.layout.batch) == (2, 3)
    config = json.loads(plan.settings["deepspeed"]["text"])
    assert (config["train_batch_size"], config["train_micro_batch_size_per_gpu"]) == (6, 3)
    assert list(plan.settings) == ["deepspeed"]


def test_an_impossible_global_batch_is_refused_with_the_nearest():
    flat = {"tp": 1, "pp": 1, "cp": 1, "batch": 2, "checkpointing": False, "strategy": "fsdp"}
    with pytest.raises(wavecast.InputError, match="global_batch=96 or global_batch=112"):
        search(gpus=8, global_batch=100, **flat)
    with pytest.raises(wavecast.InputError, match="from 1 to"):
        search(global_batch=0)
    plan = search(gpus=[2, 8], global_batch=100, **flat)
    assert [option.gpus for option in plan] == [2]
    assert any("on 8 GPUs that cannot be 100" in warning for warning in plan.warnings)


def test_a_plan_without_it_says_that_global_batches_differ():
    assert "global batches differ" in str(search(gpus=[1, 8]))
    assert "global batches differ" not in str(search(gpus=8))
