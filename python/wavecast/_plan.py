"""A whole run's hours and cost on each GPU (docs/planning.md)."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, cast

from . import _native
from ._display import data_frame, flat, html_table
from ._errors import InputError, warn
from ._options import (
    AnyPath,
    Attention,
    Checkpointing,
    Compile,
    Count,
    Duration,
    Host,
    Optimizer,
    PlanOptions,
    Precision,
    Prices,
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
from ._tables import as_text, price_text, rows_of
from ._workload import Workload

if TYPE_CHECKING:
    from typing_extensions import Unpack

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
    machine: str | None
    min_gpus: int | None
    max_gpus: int | None
    interruptions_per_day: float | None
    training_hours: float
    lost_hours: float
    interruptions: float
    checkpoint_interval_hours: float | None
    energy_kwh: float


class Total(Record):
    """The sum of the workloads' choices. `hours` are those of the longest."""

    cost: float
    cost_low: float
    cost_high: float
    hours: float
    gpu_hours: float
    energy_kwh: float
    left_out: list[str]
    unpriced: list[str]


class Plan(Document[PlanOption]):
    """The options of each workload in turn, best first."""

    def __init__(self, report: _native.Report) -> None:
        fields = json.loads(report.json())
        self._html = report.html()
        self.options = [PlanOption(row) for row in fields["options"]]
        self.workloads: list[dict[str, Any]] = fields["workloads"]
        self.choices: dict[str, PlanOption | None] = {
            each["name"]: each["choice"] and PlanOption(each["choice"]) for each in self.workloads
        }
        self.total = Total(fields["total"])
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
        table = html_table(rows, notes=[*notes, *self.warnings])
        if len(self.workloads) == 1:
            return table
        chosen_rows = [
            {name: vars(row)[name] for name in NOTEBOOK_COLUMNS.split()}
            for row in self.choices.values()
            if row
        ]
        total = html_table([self.total.to_dict()], "In all")
        return html_table(chosen_rows, "The choice for each") + total + table


class _Unstated(str):
    """A default that a search may depart from, unlike the same word when it is given."""


class _Fewest(int):
    """A default that gives way to the fewest GPUs that an offer sells."""


_UNSTATED_DDP = cast(Strategy, _Unstated("ddp"))
_FEWEST = _Fewest(1)


def _add_job(team: _native.Team, source: Any, place: str, cells: Mapping[str, Any]) -> None:
    texts = {key: text for key, value in cells.items() if (text := as_text(key, value))}
    origin, name = texts.pop("from_", None) or texts.pop("from", None), texts.pop("name", "")
    if isinstance(source, Workload):
        team.add(source.name, source._native, origin, name, place, texts)
    else:
        expect("a workload or a path", optional=False, **{place or "inputs": source})
        team.add(source, None, origin, name, place, texts)


def _team_of(inputs: list[Any]) -> _native.Team:
    if not inputs:
        raise InputError("inputs=[]: give a workload, a file or a name to plan for.")
    if isinstance(inputs[0], _native.Team):
        return inputs[0]
    team = _native.Team()
    for each in inputs:
        _add_job(team, each, "", {})
    return team


def _quantity(keyword: str, value: Any) -> str:
    """NaN is no missing value here, and the library refuses it."""
    if isinstance(value, str):
        return value
    return as_text(keyword, value) or "nan"


def plan_team(
    team: AnyPath | Iterable[Any],
    to: str | Iterable[str] | None = None,
    **options: "Unpack[PlanOptions]",
) -> Plan:
    """Plans several workloads, each with its own work and limits: see `choices` and `total`.

    `team` is the file that `wavecast plan --team` takes, or its rows as dicts or a DataFrame, where
    `input` may be a Workload. `to` and `options` hold where a row says nothing else.
    """
    if isinstance(team, str | os.PathLike):
        return plan(cast(Any, _native.Team.load(team)), to, **options)
    rows = rows_of("team", team)
    if not rows:
        raise InputError("team=[]: give a row for each workload.")
    jobs = _native.Team()
    for index, row in enumerate(rows):
        cells = {re.sub(r"[ -]+", "_", str(key).strip().lower()): row[key] for key in row}
        key = next((key for key in ("input", "workload", "model") if key in cells), None)
        if key is None:
            raise InputError(f"team[{index}]: has no 'input'. Give a workload, a file or a name.")
        _add_job(jobs, cells.pop(key), f"team[{index}]", cells)
    return plan(cast(Any, jobs), to, **options)


def plan(
    inputs: Workload | AnyPath | Iterable[Workload | AnyPath],
    to: str | Iterable[str] | None = None,
    *,
    steps: Count | None = None,
    samples: Count | None = None,
    tokens: Count | None = None,
    epochs: Count | None = None,
    dataset_size: Count | None = None,
    samples_per_step: Count | None = None,
    tokens_per_step: Count | None = None,
    gpus: int | Iterable[int] = _FEWEST,
    prices: Prices | None = None,
    deadline: float | Duration | None = None,
    budget: float | str | None = None,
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
    fused_loss: bool = False,
    tp: int | None = None,
    pp: int | None = None,
    cp: int | None = None,
    ep: int | None = None,
    virtual_stages: int = 1,
    sequence_parallel: bool = True,
    global_batch: int | None = None,
    startup: Duration | None = None,
    checkpoint_time: Duration | None = None,
    checkpoint_interval: Duration | None = None,
) -> Plan:
    """Ranks GPUs by a run's cost or hours. The options are those of `wavecast plan`.

    A number for `deadline` is in hours. `prices` is a file, a dict by GPU or a DataFrame. Of
    several inputs, one that cannot be planned gets a warning and an entry in `errors`; InputError
    is raised if none can.
    """
    given = listed(inputs)
    team = _team_of(given)
    counts = listed(gpus)
    for count in counts:
        expect("a whole number", optional=False, gpus=count)
    amounts = {
        "steps": steps,
        "samples": samples,
        "tokens": tokens,
        "dataset_size": dataset_size,
        "epochs": epochs,
        "samples_per_step": samples_per_step,
        "tokens_per_step": tokens_per_step,
        "budget": budget,
    }
    durations = {
        "deadline": deadline,
        "startup": startup,
        "checkpoint_time": checkpoint_time,
        "checkpoint_interval": checkpoint_interval,
    }
    expect("a string or a number", optional=True, **amounts)
    expect("a duration", optional=True, **durations)
    stated = {**amounts, **durations}
    price_file = prices if isinstance(prices, str | os.PathLike) else None
    price_table = None if prices is None or price_file is not None else price_text(prices)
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
        {key: _quantity(key, value) for key, value in stated.items() if value is not None},
        counts,
        gpus is _FEWEST,
        with_degrees(parallelism, tp, pp, cp, ep, virtual_stages, sequence_parallel),
        chosen(_native.RankBy, "rank_by", rank_by),
    )
    expect("a whole number", global_batch=global_batch)
    if checkpointing is False:
        kept.append("no_checkpointing")
    options = _native.with_global_batch(options, global_batch, kept)
    what_if = native_what_if(batch, precision, attention, checkpointing, accumulation, compile)
    request = native_request(to, what_if, tf32, models, calibration, db, host)
    request = with_recipe(
        request, seq_len, optimizer, lora, lora_targets, lora_dropout, quantize, fused, fused_loss
    )
    result = Plan(_native.plan(team, from_, request, options, price_file, price_table))
    told = {text for each in given if isinstance(each, Workload) for text in each.warnings}
    warn(text for text in (*result.errors.values(), *result.warnings) if text not in told)
    return result
