"""A whole run's hours and cost on each GPU (docs/planning.md)."""

import json
from collections.abc import Iterable
from typing import Any, Literal, cast

from . import _native
from ._display import data_frame, flat, html_table
from ._errors import InputError, warn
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
    chosen,
    expect,
    listed,
    native_parallelism,
    native_request,
    native_what_if,
    with_degrees,
    with_recipe,
)
from ._results import Document, Layout, Record
from ._workload import Workload

NOTEBOOK_COLUMNS = "workload rank device gpus provider hours cost peak_memory_gb fits concerns"


class PlanOption(Record, table=_native.option_fields):
    """So many GPUs of one kind, from one provider. `_low` and `_high` bound an 80% range."""

    workload: str
    rank: int | None
    device: str
    gpus: int
    provider: str | None
    price_per_hour: float | None
    steps: int
    step_ms: float
    step_ms_low: float
    step_ms_high: float
    hours: float
    hours_low: float
    hours_high: float
    cost: float | None
    cost_low: float | None
    cost_high: float | None
    samples_per_s: float | None
    tokens_per_s: float | None
    peak_memory_gb: float | None
    capacity_gb: float
    fits: Literal["yes", "tight", "no", "unknown"]
    largest_batch: int | None
    exposed_communication_ms: float
    gpus_per_node: int | None
    network_gb_per_s: float | None
    bound: Literal["gpu", "host", "communication"]
    basis: Literal["measured", "sibling", "datasheet"]
    modelled_share: float
    unbeaten: bool
    ruled_out: bool
    concerns: list[str]
    attention: list[str]
    tflops: float | None
    mfu: float | None
    layout: Layout
    why_slower: str | None


class Plan(Document[PlanOption]):
    """The options of each workload in turn, best first."""

    def __init__(self, report: _native.Report) -> None:
        fields = json.loads(report.json())
        self._html = report.html()
        self.options = [PlanOption(row) for row in fields["options"]]
        self.workloads: list[dict[str, Any]] = fields["workloads"]
        self.currency: str = fields["currency"]
        self.price_source: str = fields["price_source"]
        self.errors: dict[str, str] = {each["input"]: each["message"] for each in fields["errors"]}
        super().__init__(self.options, fields, report)

    @property
    def best(self) -> PlanOption | None:
        """The first workload's recommendation. None if no option runs within the limits."""
        return self[0] if self[0].rank else None

    @property
    def settings(self) -> dict[str, dict[str, str | None]]:
        """With `global_batch`: the first option's layout, as `text` and `note` by framework."""
        return dict(self.workloads[0]["settings"])

    def to_html(self) -> str:
        """The page that `--format html` prints."""
        return self._html

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each option."""
        return data_frame([flat(option) for option in self._fields["options"]])

    def _repr_html_(self) -> str:
        rows = [{name: vars(row)[name] for name in NOTEBOOK_COLUMNS.split()} for row in self]
        notes = [
            text
            for each in self.workloads
            for text in (each["advice"], *each["caveats"], *each["assumptions"])
        ]
        return html_table(rows, notes=[*notes, *self.warnings])


class _Unstated(str):
    """A default that a search may depart from, unlike the same word when it is given."""


_UNSTATED_DDP = cast(Strategy, _Unstated("ddp"))


def plan(
    inputs: Workload | AnyPath | Iterable[Workload | AnyPath],
    to: str | Iterable[str] | None = None,
    *,
    steps: float | None = None,
    samples: float | None = None,
    tokens: float | None = None,
    epochs: float | None = None,
    dataset_size: float | None = None,
    samples_per_step: float | None = None,
    tokens_per_step: float | None = None,
    gpus: int | Iterable[int] = 1,
    prices: AnyPath | None = None,
    deadline: float | None = None,
    budget: float | None = None,
    rank_by: Literal["cost", "time"] = "cost",
    batch: int | None = None,
    precision: Precision | None = None,
    attention: Attention | None = None,
    checkpointing: Checkpointing | None = None,
    accumulation: int | None = None,
    compile: Compile | None = None,
    strategy: Strategy = _UNSTATED_DDP,
    gpus_per_node: int | None = None,
    bus_bandwidth: float | None = None,
    network_bandwidth: float | None = None,
    tf32: Tf32 = "default",
    from_: str | None = None,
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
    tp: int | None = None,
    pp: int | None = None,
    cp: int | None = None,
    ep: int | None = None,
    virtual_stages: int = 1,
    sequence_parallel: bool = True,
    global_batch: int | None = None,
) -> Plan:
    """Ranks GPUs by a run's cost or hours. The options are those of `wavecast plan`.

    `deadline` is in hours. Of several inputs, one that cannot be planned gets a warning and an
    entry in `errors`; InputError is raised if none can.
    """
    given = listed(inputs)
    if not given:
        raise InputError("inputs=[]: give a workload, a file or a name to plan for.")
    for each in given:
        if not isinstance(each, Workload):
            expect("a workload or a path", optional=False, inputs=each)
    counts = listed(gpus)
    for count in counts:
        expect("a whole number", optional=False, gpus=count)
    length = {
        "steps": steps,
        "samples": samples,
        "tokens": tokens,
        "dataset_size": dataset_size,
        "epochs": epochs,
        "samples_per_step": samples_per_step,
        "tokens_per_step": tokens_per_step,
    }
    expect("a number", optional=True, deadline=deadline, budget=budget, **length)
    expect("a path", prices=prices)
    expect("a string", from_=from_)
    choices = {
        "strategy": None if strategy is _UNSTATED_DDP else strategy,
        "tp": tp,
        "pp": pp,
        "cp": cp,
        "ep": ep,
    }
    kept = [name for name, value in choices.items() if value is not None]
    tp, pp, cp, ep = (1 if degree is None else degree for degree in (tp, pp, cp, ep))
    parallelism = native_parallelism(1, strategy, gpus_per_node, bus_bandwidth, network_bandwidth)
    options = _native.plan_options(
        _native.RunLength(*length.values()),
        counts,
        with_degrees(parallelism, tp, pp, cp, ep, virtual_stages, sequence_parallel),
        deadline,
        budget,
        chosen(_native.RankBy, "rank_by", rank_by),
    )
    expect("a whole number", global_batch=global_batch)
    if checkpointing is False:
        kept.append("no_checkpointing")
    options = _native.with_global_batch(options, global_batch, kept)
    natives = [each._native if isinstance(each, Workload) else each for each in given]
    what_if = native_what_if(batch, precision, attention, checkpointing, accumulation, compile)
    request = native_request(to, what_if, tf32, models, calibration, db, host)
    request = with_recipe(
        request, seq_len, optimizer, lora, lora_targets, lora_dropout, quantize, fused
    )
    result = Plan(_native.plan(natives, from_, request, options, prices))
    told = {text for each in given if isinstance(each, Workload) for text in each.warnings}
    warn(text for text in (*result.errors.values(), *result.warnings) if text not in told)
    return result
