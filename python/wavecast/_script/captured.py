"""Records a script's updates on a capture's pretend GPU.

An update lasts from its first batch to that of the next, so it has what follows the optimizer's
step, such as an average of the weights. The first is not recorded: it makes the optimizer's state.
"""

from __future__ import annotations

import contextlib
import gc
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import torch

from .._capture.inputs import Input
from .._capture.libraries.patches import Patches
from .._capture.recorder import Recorder
from .._capture.run import capturing, step_document
from .cuda import pretend_gpus
from .loaders import Batches, Loaders
from .steady import Update, seen_enough, steady
from .weights import leave_weights_unread

# Scripts build their data sets in CPU tensors, and branch on their values.
MOST_REAL_ELEMENTS = 1 << 26


class Captured:
    needs = 2

    def __init__(
        self, name: str, loaders: Loaders, finish: Callable[[dict[str, Any]], NoReturn], gpus: int
    ) -> None:
        self.batches: Batches = []
        self._name = name
        self._loaders = loaders
        self._finish = finish
        self._gpus = gpus
        self._recorder = Recorder(MOST_REAL_ELEMENTS)
        self._first: tuple[Input, ...] | None = None
        self._updates: list[Update] = []
        self._in_reserve: list[Update] = []  # For a script that ends before it is stopped.

    @contextlib.contextmanager
    def running(self, patches: Patches) -> Iterator[None]:
        warnings.filterwarnings("ignore", ".*when there are global hooks on modules")
        with capturing(self._recorder, patches) as self._training:
            pretend_gpus(self._gpus, patches)
            leave_weights_unread(self._recorder, patches)
            yield

    def unrecorded(self) -> contextlib.AbstractContextManager[None]:
        return self._recorder.unrecorded()

    def updated(self) -> None:
        """What follows the last update is no part of it: the script may save its model there."""
        if self._first is not None:
            self._in_reserve = list(self._updates) or [self._update(batches=[])]
        self._recorder.at_next_batch = self._next_update

    def so_far(self) -> dict[str, Any] | None:
        return self._keep(self._in_reserve) if self._in_reserve else None

    def _next_update(self) -> None:
        if self._first is None:
            self._first = tuple(self._recorder.inputs.passes)
            gc.collect()  # What the set-up has dropped is no part of the step's memory,
            gc.freeze()  # and what it keeps need not be searched again.
        else:
            self._updates.append(self._update(self._loaders.given()))
            if seen_enough(self._updates, self._first):
                self._finish(self._keep(self._updates))
        self._loaders.start_step()
        self._recorder.start_step()

    def _update(self, batches: Batches) -> Update:
        inputs = self._recorder.inputs
        with torch._C.DisableTorchFunction():
            document = step_document(self._recorder, self._training, self._name)
        return Update(document, tuple(inputs.passes), inputs.untrained_calls, batches)

    def _keep(self, updates: list[Update]) -> dict[str, Any]:
        kept = steady(updates)
        self.batches = kept.batches
        kept.document["provenance"]["passes"] = str(len(kept.passes) or 1)
        return kept.document
