"""Results. Their fields come from the library's table, and are declared here for type checkers."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeVar, overload

from ._display import Row, data_frame, flat, html_table
from ._native import Report, for_python, prediction_fields

Item = TypeVar("Item")


def warnings_of(fields: Row) -> list[str]:
    return [for_python(text) for text in fields["warnings"]]


class Record:
    """A JSON object whose fields are attributes. `units` has the unit of each that has one."""

    units: ClassVar[dict[str, str]] = {}
    _groups: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(
        cls, table: Mapping[str, tuple[str, str]] | None = None, group: str = ""
    ) -> None:
        """Takes on the fields of one `group` of `table`, whether or not the class declares them."""
        cls.units, cls._groups = {}, {}
        declared = cls.__annotations__
        for name, (unit, home) in (table or {}).items():
            if home == group:
                declared.setdefault(name, Any)
                cls.units |= {name: unit} if unit else {}
            elif not group:
                cls._groups[home] = declared.setdefault(home, Record)

    def __init__(self, fields: Row) -> None:
        self._fields = dict(fields)
        vars(self).update(fields)
        vars(self).update({name: kind(fields[name]) for name, kind in self._groups.items()})

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._fields == other._fields

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._fields.items())
        return f"{type(self).__name__}({fields})"


class Measured(Record):
    step_ms: float | None
    kernel_ms: float


class Origin(Record):
    """The workload that a forecast is for."""

    name: str
    origin: str | None
    measured: Measured | None

    def __init__(self, fields: Row) -> None:
        super().__init__(fields)
        self.measured = fields["measured"] and Measured(fields["measured"])


class Baseline(Record):
    """The step that speed-ups are taken against."""

    device: str
    step_ms: float
    measured: bool


class WhatIf(Record):
    """All but `tf32` are None unless the step was changed to them."""

    batch: int | None
    precision: Literal["fp16", "bf16", "pure-bf16", "mixed-bf16", "fp8"] | None
    attention: Literal["flash", "cudnn", "efficient", "math"] | None
    checkpointing: Literal["full", "selective"] | None
    accumulation: int | None
    compile: Literal["default", "reduce-overhead"] | None
    tf32: Literal["default", "on", "off"]
    host: Literal["fast", "typical", "slow"] | float | None


class Assumed(Record):
    """What a described step was built with. `words` has the whole recipe."""

    seq_len: int
    batch: int
    precision: str
    optimizer: str
    words: str


class Parallelism(Record):
    gpus: int
    strategy: Literal["ddp", "zero1", "zero2", "fsdp", "hsdp"]
    gpus_per_node: int
    bus_gb_per_s: float | None
    network_gb_per_s: float


class Phases(Record, table=prediction_fields, group="phases"):
    forward_ms: float
    backward_ms: float
    optimizer_ms: float
    other_ms: float


class Memory(Record, table=prediction_fields, group="memory"):
    """In 10^9 bytes. The parts are None unless the workload is a capture."""

    weights_gb: float | None
    gradients_gb: float | None
    optimizer_gb: float | None
    activations_gb: float | None
    overhead_gb: float | None
    capacity_gb: float


class Layout(Record, table=prediction_fields, group="layout"):
    """`batch` is of one pass of one replica, and `accumulation` the passes for each update."""

    strategy: Literal["ddp", "zero1", "zero2", "fsdp", "hsdp"]
    dp: int | None
    tp: int
    pp: int
    cp: int
    ep: int
    batch: int | None
    accumulation: int
    checkpointing: Literal["none", "full", "selective"]


class OpPrediction(Record):
    """All the identical ops of a step. `time_ms` is for one call."""

    op: str
    inputs: str
    args: str
    dtype: str | None
    phase: str
    count: int
    time_ms: float
    method: str


class Prediction(Record, table=prediction_fields):
    """One step on one GPU. `ops` is empty, and `largest_batch` None, unless `predict` was asked."""

    device: str
    basis: Literal["measured", "sibling", "datasheet"]
    step_ms: float
    step_ms_low: float
    step_ms_high: float
    speedup: float | None
    kernel_ms: float
    modelled_share: float
    bound: Literal["gpu", "host", "communication"]
    communication_ms: float
    exposed_communication_ms: float
    gpus_per_node: int | None
    network_gb_per_s: float | None
    peak_memory_gb: float | None
    fits: Literal["yes", "tight", "no", "unknown"]
    largest_batch: int | None
    memory: Memory
    phases: Phases
    unsupported_dtypes: list[str]
    attention: list[str]
    tokens_per_s: float | None
    tflops: float | None
    mfu: float | None
    layout: Layout
    ops: list[OpPrediction]
    warnings: list[str]

    def __init__(self, fields: Row, warnings: list[str]) -> None:
        super().__init__(fields)
        self.ops = [OpPrediction(op) for op in fields.get("ops", ())]
        self.warnings = warnings

    def _row(self) -> dict[str, Any]:
        return flat({name: value for name, value in self._fields.items() if name != "ops"})

    def _op_rows(self) -> list[Row]:
        return [{"device": self.device, **op.to_dict()} for op in self.ops]

    def to_pandas(self) -> Any:
        """A DataFrame of one row or, with `ops=True`, of a row for each op."""
        return data_frame(self._op_rows() or [self._row()])

    def __repr__(self) -> str:
        return (
            f"<Prediction {self.device}: {self.step_ms:,.2f} ms a step (80% range "
            f"{self.step_ms_low:,.2f} to {self.step_ms_high:,.2f}), {self.bound}-bound, "
            f"basis {self.basis}>"
        )

    def _repr_html_(self) -> str:
        return html_table([self._row()], notes=self.warnings)


class Listing(Sequence[Item]):
    """A sequence that prints as the command line does. It holds no native object, so it pickles."""

    def __init__(self, items: list[Item], report: Report) -> None:
        self._items = items
        self._text = report.text()
        self._csv = report.csv()

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._items == other._items

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def to_csv(self) -> str:
        """What `--format csv` prints."""
        return self._csv


class Table(Listing[dict[str, Any]]):
    """Rows, each a dict by column name."""

    def __init__(self, report: Report) -> None:
        super().__init__(json.loads(report.json()), report)

    def to_dict(self) -> list[dict[str, Any]]:
        """What `--format json` prints."""
        return copy.deepcopy(self._items)

    def to_pandas(self) -> Any:
        return data_frame(self._items)

    def _repr_html_(self) -> str:
        return html_table(self._items)


class Document(Listing[Item]):
    """A listing whose JSON is an object, with warnings."""

    def __init__(self, items: list[Item], fields: dict[str, Any], report: Report) -> None:
        super().__init__(items, report)
        self._fields = fields
        self._json = report.command_json()
        self.warnings = warnings_of(fields)

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints, whose messages name flags instead of keywords."""
        document: dict[str, Any] = json.loads(self._json)
        return document


class Forecast(Document[Prediction]):
    """A Prediction for each GPU, in the order asked for."""

    def __init__(self, report: Report) -> None:
        fields = json.loads(report.json())
        self.workload = Origin(fields["workload"])
        self.baseline = Baseline(fields["baseline"])
        self.what_if = WhatIf(fields["what_if"])
        self.assumed = Assumed(fields["assumed"]) if fields["assumed"] else None
        parallelism = fields["parallelism"]
        self.parallelism = Parallelism(parallelism) if parallelism else None
        warnings = warnings_of(fields)
        self.predictions = [Prediction(row, warnings) for row in fields["predictions"]]
        super().__init__(self.predictions, fields, report)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each GPU or, with `ops=True`, for each GPU and op."""
        ops = [row for prediction in self for row in prediction._op_rows()]
        return data_frame(ops or [prediction._row() for prediction in self])

    def _repr_html_(self) -> str:
        rows = [prediction._row() for prediction in self]
        return html_table(rows, self.workload.name, self.warnings)
