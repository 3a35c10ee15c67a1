"""Measures a script's updates on the local GPU, as `track` measures the calls of a step."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from .. import _native, _track
from .._capture.inputs import Inputs
from .._capture.libraries.patches import Patches
from .._errors import MachineError
from .loaders import Batches, Loaders


class Tracked:
    needs = _track.steps_needed(_track.WARM_UP, _track.STEPS)

    def __init__(
        self,
        name: str,
        loaders: Loaders,
        finish: Callable[[dict[str, Any]], NoReturn],
        device: str,
        origin: str | None,
    ) -> None:
        self.batches: Batches = []
        self._name = name
        self._loaders = loaders
        self._finish = finish
        self._inputs = Inputs()
        self._first_update = contextlib.ExitStack()
        try:
            target = _track.usable_device(device)
        except MachineError:
            raise MachineError(
                "--track needs a GPU, and `wavecast doctor` says why there is none. Leave it out "
                "to predict without one."
            ) from None
        self._tracking = _track.tracking(target, _track.WARM_UP, _track.STEPS, origin)

    @contextlib.contextmanager
    def running(self, patches: Patches) -> Iterator[None]:
        next(self._tracking)
        self._first_update.enter_context(self._inputs.watch())  # Its hooks would slow the others.
        with patches:
            yield

    def unrecorded(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def updated(self) -> None:
        self._first_update.close()
        self.batches = self._loaders.given()
        self._loaders.start_step()
        try:
            next(self._tracking)
        except StopIteration as end:
            self._finish(self._document(end.value[0]))

    def so_far(self) -> None:
        return None

    def _document(self, workload: _native.Workload) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "step.json")
            workload.renamed(self._name).save(file)
            document: dict[str, Any] = json.loads(file.read_bytes())
        facts = self._inputs.facts(document["ops"])
        if len(self._inputs.passes) > 1:  # A trace has no passes, so a plan would count only one.
            facts.pop("batch", None)
        document["provenance"] |= facts
        document.setdefault("warnings", [])
        return document
