"""Tells when an update has ended: when every optimizer has stepped, as both of a GAN's must."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from torch.optim import Optimizer

from .._capture.libraries.patches import Patches
from .loaders import Batches

# A critic may step several times for each step of its generator. After this many steps of one
# optimizer, another that has not stepped is taken to belong to a later stage of training.
MOST_STEPS_ALONE = 12


class Recording(Protocol):
    """A way to turn updates into a workload file: a capture, or `track`."""

    needs: int  # Updates, at least.
    batches: Batches  # What the loaders gave for the update that was kept.

    def running(self, patches: Patches) -> contextlib.AbstractContextManager[object]: ...
    def unrecorded(self) -> contextlib.AbstractContextManager[object]: ...
    def updated(self) -> None: ...
    def so_far(self) -> dict[str, Any] | None: ...


def _weights(optimizer: Optimizer) -> set[int]:
    """Frozen ones too: a GAN may freeze each half while it trains the other."""
    groups = getattr(optimizer, "param_groups", ())  # Its constructor may have failed.
    return {id(p) for group in groups for p in group["params"]}


class _Updates:
    def __init__(self, updated: Callable[[], None], warn: Callable[[str], None]) -> None:
        self.optimizers: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._updated = updated
        self._warn = warn
        self._steps: dict[Optimizer, int] = {}  # In this update.
        self._depth = 0

    def around(self, step: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(step)
        def counted(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
            self._depth += 1
            try:
                result = step(optimizer, *args, **kwargs)
            finally:
                self._depth -= 1
            self._steps[optimizer] = self._steps.get(optimizer, 0) + 1
            if not self._depth:  # An optimizer may wrap others.
                self._stepped(optimizer)
            return result

        return counted

    def _stepped(self, optimizer: Optimizer) -> None:
        """An optimizer is awaited only for weights that no other has updated."""
        done = set().union(*map(_weights, self._steps))
        awaited = [each for each in self.optimizers if _weights(each) - done]
        if awaited and self._steps[optimizer] < MOST_STEPS_ALONE:
            return
        for idle in awaited:
            self.optimizers.discard(idle)
            self._warn(
                f"another optimizer ({type(idle).__name__}) did not step in {MOST_STEPS_ALONE} "
                "steps of this one, and is left out"
            )
        self._steps.clear()
        self._updated()


def watch_updates(
    patches: Patches, updated: Callable[[], None], warn: Callable[[str], None]
) -> None:
    """Unlike an optimizer's hook, `updated` runs outside the profiler's range for the step."""
    updates = _Updates(updated, warn)
    add_hooks = Optimizer._patch_step_function

    def prepare(optimizer: Optimizer) -> None:
        """torch calls this for each optimizer that is built, copied or loaded."""
        add_hooks(optimizer)
        updates.optimizers.add(optimizer)
        kind: Any = type(optimizer)
        if not hasattr(kind.step, "is_counted"):
            kind.step = updates.around(kind.step)
            kind.step.is_counted = True

    patches.replace(Optimizer, "_patch_step_function", prepare)
