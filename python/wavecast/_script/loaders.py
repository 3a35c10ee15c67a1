"""Sees which batches the script's data loaders give, and times them for real."""

from __future__ import annotations

import contextlib
import copy
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader
from torch.utils.data._utils import worker
from torch.utils.data.dataloader import _BaseDataLoaderIter, _SingleProcessDataLoaderIter

from .._capture.inputs import nested_tensors
from .._capture.libraries.patches import Patches

TIMED_BATCHES = 8
ENOUGH_S = 2  # Of timing one loader.
LIMIT_S = 60


class Batch(NamedTuple):
    loader: DataLoader[Any]
    samples: int


Batches = list[Batch]


@contextlib.contextmanager
def _as_worker(loader: DataLoader[Any] | None) -> Iterator[None]:
    """A data set that is written for workers asks which one it is in."""
    outer = worker._worker_info
    worker._worker_info = None
    if loader is not None and loader.num_workers:
        worker._worker_info = worker.WorkerInfo(id=0, num_workers=1, seed=0, dataset=loader.dataset)
    try:
        yield
    finally:
        worker._worker_info = outer


def _collating_in_process(loader: DataLoader[Any]) -> DataLoader[Any]:
    """In a worker, torch would collate into shared memory."""

    def collate(samples: Any) -> Any:
        with _as_worker(None):
            return loader.collate_fn(samples)

    twin = copy.copy(loader)
    twin.collate_fn = collate
    return twin


def _batch_times_s(loader: DataLoader[Any], times_s: list[float]) -> None:
    """As one worker loads them. The first batch also opens files, and counts only if it is all."""
    twin = _collating_in_process(loader)
    twin.num_workers, twin.timeout, twin.pin_memory = 0, 0, False
    torch.set_num_threads(1)
    with contextlib.suppress(Exception), _as_worker(loader):  # It may hold pretend tensors.
        batches: Any = _SingleProcessDataLoaderIter(twin)
        while len(times_s) <= TIMED_BATCHES and sum(times_s[1:]) < ENOUGH_S:
            start_s = time.perf_counter()
            if any(tensor.is_meta for tensor in nested_tensors(batches._next_data())):
                return
            times_s.append(time.perf_counter() - start_s)


def _batch_ms(loader: DataLoader[Any]) -> float | None:
    times_s: list[float] = []
    # Another thread is outside the capture, which slows every op.
    thread = threading.Thread(target=_batch_times_s, args=(loader, times_s), daemon=True)
    thread.start()
    thread.join(LIMIT_S)
    return 1000 * statistics.median(times_s[1:] or times_s) if times_s else None


class Loaders:
    def __init__(self) -> None:
        self._batches: Batches = []

    def watch(self, patches: Patches, in_process: bool) -> None:
        """`in_process` says that a capture runs the loaders without their workers."""
        get_iterator, next_batch = DataLoader._get_iterator, _BaseDataLoaderIter.__next__

        def iterator_of(loader: DataLoader[Any]) -> Any:
            with _as_worker(loader if in_process else None):
                if in_process and loader.num_workers and loader.worker_init_fn:
                    loader.worker_init_fn(0)
                iterator: Any = get_iterator(
                    _collating_in_process(loader) if in_process else loader
                )
            iterator._wavecast_loader = loader
            return iterator

        def counted(iterator: Any) -> Any:
            loader = getattr(iterator, "_wavecast_loader", None)
            with _as_worker(loader) if in_process else contextlib.nullcontext():
                batch = next_batch(iterator)
            if loader is not None:
                samples = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
                self._batches.append(Batch(loader, samples or 0))
            return batch

        patches.replace(DataLoader, "_get_iterator", iterator_of)
        patches.replace(_BaseDataLoaderIter, "__next__", counted)

    def start_step(self) -> None:
        self._batches = []

    def given(self) -> Batches:
        """Since the step's start."""
        return list(self._batches)

    def describe(self, document: dict[str, Any], batches: Batches) -> None:
        if not batches:
            return
        provenance, warnings = document["provenance"], document["warnings"]
        counts = Counter(batch.loader for batch in batches)
        loaded = sum(batch.samples for batch in batches)
        seen = int(provenance.get("batch", 0)) * int(provenance.get("passes", 1))
        if loaded and seen and seen != loaded:
            warnings.append(
                f"An update loads {loaded} samples, but the model sees {seen} on each GPU. To plan "
                "by samples or epochs, state the samples per step."
            )
        times_ms = {loader: _batch_ms(loader) for loader in counts}
        if None in times_ms.values():
            warnings.append("The data loader could not be timed, and is taken to keep up.")
            return
        total_ms = sum(counts[loader] * (ms or 0) for loader, ms in times_ms.items())
        provenance["loader_ms"] = f"{total_ms:.3f}"
        provenance["loader_workers"] = str(sum(loader.num_workers for loader in counts))
