"""Two steps, or one on two GPUs, op by op."""

import json
from collections.abc import Iterable
from typing import Any

from . import _native
from ._display import data_frame, html_table
from ._errors import warn
from ._options import (
    AnyPath,
    Attention,
    Checkpointing,
    Compile,
    Host,
    Optimizer,
    Precision,
    Quantization,
    Tf32,
    native_request,
    native_what_if,
    with_recipe,
)
from ._results import Document
from ._workload import Workload, load


class Comparison(Document[dict[str, Any]]):
    """A row for each op, the largest difference first. `a` and `b` have the steps' totals."""

    def __init__(self, report: _native.Report) -> None:
        fields = json.loads(report.json())
        self._html = report.html()
        self.a: dict[str, Any] = fields["a"]
        self.b: dict[str, Any] = fields["b"]
        self.against_actual: bool = fields["against_actual"]
        super().__init__(fields["ops"], fields, report)

    def to_html(self) -> str:
        """The page that `--format html` prints."""
        return self._html

    def to_pandas(self) -> Any:
        return data_frame(self._items)

    def _repr_html_(self) -> str:
        return html_table(self._items, notes=self.warnings)


def compare(
    a: Workload | AnyPath,
    b: Workload | AnyPath | None = None,
    to: str | Iterable[str] | None = None,
    *,
    batch: int | None = None,
    precision: Precision | None = None,
    attention: Attention | None = None,
    checkpointing: Checkpointing | None = None,
    accumulation: int | None = None,
    compile: Compile | None = None,
    tf32: Tf32 = "default",
    models: AnyPath | None = None,
    calibration: bool = True,
    db: AnyPath | None = None,
    host: Host | None = None,
    seq_len: int | None = None,
    optimizer: Optimizer | None = None,
    lora: int | None = None,
    lora_targets: str | Iterable[str] | None = None,
    lora_dropout: float | None = None,
    quantize: Quantization | None = None,
    fused: bool = False,
    fused_loss: bool = False,
) -> Comparison:
    """Compares two workloads, or one on two GPUs. The options are those of `wavecast compare`."""
    sides = [
        side if isinstance(side, Workload) else load(side, db=db)
        for side in ([a] if b is None else [a, b])
    ]
    what_if = native_what_if(batch, precision, attention, checkpointing, accumulation, compile)
    request = native_request(to, what_if, tf32, models, calibration, db, host)
    request = with_recipe(
        request, seq_len, optimizer, lora, lora_targets, lora_dropout, quantize, fused, fused_loss
    )
    other = None if b is None else sides[1]._native
    result = Comparison(_native.compare(sides[0]._native, other, request))
    told = tuple(text for side in sides for text in side.warnings)
    warn(text for text in result.warnings if not text.endswith(told))
    return result
