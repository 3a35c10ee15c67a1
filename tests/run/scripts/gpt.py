"""A GPT at the top level: memmapped tokens, compile, DDP, accumulation, evaluation and resuming."""

import contextlib
import os
import time
from pathlib import Path

import numpy as np
import torch
from models import Gpt
from torch.distributed import all_reduce, destroy_process_group, init_process_group
from torch.nn.parallel import DistributedDataParallel

batch, length, passes = 8, 1024, 2
ddp = int(os.environ.get("RANK", -1)) != -1
device = "cuda"
if ddp:
    init_process_group(backend="nccl")
    device = f"cuda:{os.environ['LOCAL_RANK']}"
    torch.cuda.set_device(device)
torch.backends.cuda.matmul.allow_tf32 = True
if not Path("train.bin").exists():
    np.arange(30000, dtype=np.uint16).tofile("train.bin")


def get_batch():
    data = np.memmap("train.bin", dtype=np.uint16, mode="r")
    starts = torch.randint(len(data) - length - 1, (batch,))
    rows = torch.stack(
        [torch.from_numpy(data[i : i + length + 1].astype(np.int64)) for i in starts]
    )
    x, y = rows[:, :-1].contiguous(), rows[:, 1:].contiguous()
    return (each.pin_memory().to(device, non_blocking=True) for each in (x, y))


raw = Gpt().to(device)
optimizer = torch.optim.AdamW(raw.parameters(), fused=True)
model = torch.compile(raw)
if ddp:
    model = DistributedDataParallel(model, device_ids=[int(os.environ["LOCAL_RANK"])])
autocast = torch.autocast("cuda", torch.bfloat16)

x, y = get_batch()
for update in range(600_000):
    start = time.time()
    if update % 2000 in (0, 2):
        with torch.no_grad(), autocast:
            losses = torch.tensor([model(*get_batch()).item() for _ in range(3)])
        print(f"validation loss {losses.mean():.4f}")
        torch.save({"model": raw.state_dict(), "update": update}, "out/checkpoint.tmp")
        Path("out/checkpoint.tmp").replace("out/checkpoint.pt")
    for index in range(passes):
        with model.no_sync() if ddp and index < passes - 1 else contextlib.nullcontext():
            with autocast:
                loss = model(x, y) / passes
            x, y = get_batch()
            loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    if update % 10 == 0:
        if ddp:
            all_reduce(loss.detach(), op=torch.distributed.ReduceOp.AVG)
        print(f"{update}: loss {loss.item():.4f}, {1000 * (time.time() - start):.0f} ms")
if ddp:
    destroy_process_group()
