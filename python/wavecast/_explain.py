"""Where a step's time goes, and what would make it faster."""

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
    Strategy,
    Tf32,
    native_request,
    native_what_if,
    stated_parallelism,
    with_recipe,
)
from ._results import Prediction, Record, warnings_of
from ._workload import Workload, load


class Part(Record):
    """`time_ms` and `critical_ms` each add up to the step over all the parts."""

    cause: str
    name: str
    detail: str
    time_ms: float
    share: float
    critical_ms: float


class GpuActivity(Record):
    compute_ms: float
    communication_ms: float
    copies_ms: float
    idle_ms: float


class RooflineOp(Record):
    """The times are of all `count` calls."""

    op: str
    inputs: str
    dtype: str
    phase: str
    count: int
    time_ms: float
    roofline_ms: float
    reason: str


class Suggestion(Record):
    """`speedup` is for each sample, and has an 80% range."""

    id: str
    title: str
    code: str
    note: str
    step_ms: float
    speedup: float
    speedup_low: float
    speedup_high: float


class Together(Record):
    ids: list[str]
    step_ms: float
    speedup: float
    speedup_low: float
    speedup_high: float


class Explanation:
    """It prints as `wavecast explain` does. It holds no native object, so it pickles."""

    def __init__(self, report: _native.Report) -> None:
        fields = json.loads(report.json())
        self.warnings = warnings_of(fields)
        self.prediction = Prediction(fields["prediction"], self.warnings)
        self.parts = [Part(row) for row in fields["parts"]]
        self.gpu = GpuActivity(fields["gpu"])
        self.roofline = [RooflineOp(row) for row in fields["roofline"]]
        self.suggestions = [Suggestion(row) for row in fields["suggestions"]]
        self.no_gain = [Suggestion(row) for row in fields["no_gain"]]
        self.cannot_tell: dict[str, str] = {
            row["id"]: row["reason"] for row in fields["cannot_tell"]
        }
        self.together = Together(fields["together"]) if fields["together"] else None
        self.faster_gpu: dict[str, Any] | None = fields["faster_gpu"]
        self.notes: list[str] = fields["notes"]
        self._text = report.text()
        self._json = report.command_json()
        self._csv = report.csv()
        self._html = report.html()

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        document: dict[str, Any] = json.loads(self._json)
        return document

    def to_csv(self) -> str:
        """What `--format csv` prints: a row for each part."""
        return self._csv

    def to_html(self) -> str:
        """The page that `--format html` prints."""
        return self._html

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each part."""
        return data_frame([part.to_dict() for part in self.parts])

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def _repr_html_(self) -> str:
        parts = html_table([part.to_dict() for part in self.parts], "Where the step goes")
        suggestions = [suggestion.to_dict() for suggestion in self.suggestions]
        return parts + html_table(suggestions, "What would help", self.warnings)


def explain(
    workload: Workload | AnyPath,
    to: str | None = None,
    *,
    batch: int | None = None,
    precision: Precision | None = None,
    attention: Attention | None = None,
    checkpointing: Checkpointing | None = None,
    accumulation: int | None = None,
    compile: Compile | None = None,
    gpus: int | None = None,
    strategy: Strategy = "ddp",
    gpus_per_node: int | None = None,
    bus_bandwidth: float | None = None,
    network_bandwidth: float | None = None,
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
    tp: int = 1,
    pp: int = 1,
    cp: int = 1,
    ep: int = 1,
    virtual_stages: int = 1,
    sequence_parallel: bool = True,
) -> Explanation:
    """Explains a step on one GPU: `to`, else its own, else an H100.

    The options are those of `wavecast explain`.
    """
    step = workload if isinstance(workload, Workload) else load(workload, db=db)
    links = (gpus_per_node, bus_bandwidth, network_bandwidth)
    degrees = (tp, pp, cp, ep, virtual_stages)
    parallelism = stated_parallelism(gpus, strategy, links, degrees, sequence_parallel)
    what_if = native_what_if(batch, precision, attention, checkpointing, accumulation, compile)
    request = native_request(to, what_if, tf32, models, calibration, db, host)
    request = with_recipe(
        request, seq_len, optimizer, lora, lora_targets, lora_dropout, quantize, fused, fused_loss
    )
    result = Explanation(_native.explain(step._native, request, parallelism))
    warn(text for text in result.warnings if text not in step.warnings)
    return result
