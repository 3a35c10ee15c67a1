"""The reference for memory: what torch's allocator does in a real run on the CPU."""

import itertools
from collections.abc import Callable

import torch

Training = tuple[Callable[[], None], torch.optim.Optimizer]


def real_peak_bytes(build: Callable[[], Training], except_in: tuple[str, ...] = ()) -> int:
    """Of a step whose optimizer has its state, leaving out the moments inside some ops."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # The CPU's kernels take scratch memory for each thread.
    try:
        with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
            step, optimizer = build()
            for parameter in optimizer.param_groups[0]["params"]:
                parameter.grad = torch.zeros_like(parameter)
            optimizer.step()
            optimizer.zero_grad()
            step()
    finally:
        torch.set_num_threads(threads)
    events = profile.kineto_results.events()
    changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
    totals = itertools.accumulate(change for _, change in changes)
    spans = [range(e.start_ns(), e.end_ns()) for e in events if e.name() in except_in]
    return max(
        total
        for (time_ns, _), total in zip(changes, totals, strict=True)
        if not any(time_ns in span for span in spans)
    )
