"""A script for several GPUs runs as rank 0, and its wrappers become the layout."""

import pytest
import torch.distributed.fsdp  # noqa: F401
from running import run_text

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

START = """
    import os, torch, torch.distributed as dist
    from torch.distributed import fsdp
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy
    from torch.nn.parallel import DistributedDataParallel
    dist.init_process_group("nccl", device_id=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    blocks = [torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU()) for _ in range(3)]
    model = torch.nn.Sequential(*blocks).cuda()
    make_optimizer, passes = torch.optim.Adam, 1
"""
LOOP = """
    optimizer = make_optimizer(model.parameters())
    while True:
        for _ in range(passes):
            model(torch.ones(32, 64).cuda()).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
"""
WRAP = "model = fsdp.FullyShardedDataParallel(model, auto_wrap_policy=ModuleWrapPolicy([]), "
SHARD = "for each in (*blocks, model): fsdp.fully_shard(each, "


def run_on(gpus, *middle):
    return run_text(START, *(line + "\n" for line in middle), LOOP, options=[f"--gpus={gpus}"])


@pytest.mark.parametrize(
    ("strategy", "line"),
    [
        ("ddp", "model = DistributedDataParallel(model, device_ids=[0])"),
        ("fsdp", WRAP + "device_id=0)"),
        ("zero2", WRAP + "sharding_strategy=fsdp.ShardingStrategy.SHARD_GRAD_OP)"),
        ("hsdp", WRAP + "sharding_strategy=fsdp.ShardingStrategy.HYBRID_SHARD)"),
        ("fsdp", SHARD + "mesh=init_device_mesh('cuda', (16,)))"),
        ("zero2", SHARD + "reshard_after_forward=False)"),
        ("hsdp", SHARD + "mesh=init_device_mesh('cuda', (2, 8), mesh_dim_names=('a', 'b')))"),
        (
            "zero1",
            "from torch.distributed.optim import ZeroRedundancyOptimizer as Zero\n"
            "make_optimizer = lambda weights: Zero(weights, torch.optim.Adam, lr=0.1)",
        ),
    ],
)
def test_a_wrapper_becomes_the_strategy(strategy, line):
    done = run_on(16, line)
    assert (done.facts["gpus"], done.facts["strategy"], done.facts["batch"]) == (
        "16",
        strategy,
        "32",
    )
    assert len(done.step["layers"]) == 3 and not done.warnings


def test_a_16_bit_policy_becomes_16_bit_collectives():
    policy = "mp_policy=fsdp.MixedPrecisionPolicy(torch.bfloat16))"
    with pytest.warns(match="bf16 is taken as mixed-bf16"):
        run_on(8, SHARD + policy).predict(gpus=8, strategy="fsdp")


def test_a_sharded_models_state_and_norm_can_be_asked_for():
    asking = """
        from torch.distributed.checkpoint.state_dict import get_model_state_dict
        assert len(get_model_state_dict(model)) == 6
        print(torch.nn.utils.clip_grad_norm_(model.parameters(), 1).full_tensor())
    """
    assert run_on(4, SHARD + ")", asking.rstrip()).status == 0


def test_every_rank_has_what_rank_0_has():
    checks = """
        assert (dist.get_rank(), dist.get_world_size(), torch.cuda.device_count()) == (0, 16, 8)
        count = torch.tensor(3, device="cuda")
        dist.all_reduce(count, async_op=True).wait()
        names, counts = [None] * 16, torch.empty(16, dtype=torch.long, device="cuda")
        dist.all_gather_object(names, "me")
        dist.all_gather_into_tensor(counts, count)
        dist.barrier()
        assert names == ["me"] * 16 and counts.tolist() == [48] * 16
    """
    assert "neither DistributedDataParallel nor FSDP" in run_on(16, checks.rstrip()).warnings


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("model, passes = DistributedDataParallel(model), 2", "train.py:14: without no_sync"),
        ("dist.all_reduce(blocks[0][0].weight.data)", "train.py:10: the time of this all_reduce"),
        (SHARD + "offload_policy=fsdp.CPUOffloadPolicy())", "train.py:10: offloading"),
        ("blocks[0].append(torch.nn.SyncBatchNorm(64).cuda())", "train.py:14: SyncBatchNorm"),
    ],
)
def test_what_is_left_out_is_named_by_its_line(line, warning):
    assert warning in run_on(4, line).warnings


@pytest.mark.parametrize(
    "line",
    [
        "dist.send(torch.ones(3), 1)",
        "from torch.distributed.tensor import parallel; parallel.parallelize_module(model)",
    ],
)
def test_a_split_model_is_refused(line):
    done = run_on(4, line)
    assert done.status == 2 and "train.py:10: " in done.messages
    assert "cannot be followed" in done.messages


def test_data_parallel_splits_the_batch():
    done = run_on(4, "model = torch.nn.DataParallel(model)")
    assert done.facts["batch"] == "8" and "predicted as DistributedDataParallel" in done.warnings


def test_a_script_that_spawns_its_ranks_needs_no_option():
    script = """
        import torch
        def main(rank, size):
            torch.distributed.init_process_group("nccl", rank=rank, world_size=size)
            model = torch.nn.Linear(8, 8).to(rank)
            model = torch.nn.parallel.DistributedDataParallel(model, [rank])
            optimizer = torch.optim.SGD(model.parameters())
            while True:
                model(torch.ones(4, 8)).sum().backward()
                optimizer.step()
        torch.multiprocessing.spawn(main, args=(2,), nprocs=2)
    """
    assert run_text(script).facts["gpus"] == "2"


def test_a_script_for_torchrun_asks_for_gpus():
    done = run_text(START)
    assert done.status == 2 and "train.py:6: KeyError: 'LOCAL_RANK'" in done.messages
    assert "add --gpus N" in done.messages
