"""One training step, the ways to get one without a GPU, and its prediction."""

import importlib.util
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, overload, runtime_checkable

from . import _native
from ._display import flat, html_table
from ._errors import InputError, MachineError, warn
from ._options import (
    AnyPath,
    Attention,
    Checkpointing,
    Compile,
    ExplainOptions,
    Host,
    Optimizer,
    PlanOptions,
    Precision,
    PredictOptions,
    Quantization,
    Strategy,
    Tf32,
    expect,
    native_request,
    native_what_if,
    stated_parallelism,
    with_recipe,
)
from ._results import Forecast, Measured, Prediction, Table, warnings_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._explain import Explanation
    from ._native import Workload as NativeWorkload
    from ._plan import Plan

Step: TypeAlias = Callable[[], object]


@runtime_checkable
class Profile(Protocol):
    """A `torch.profiler.profile`."""

    def export_chrome_trace(self, path: str, /) -> object: ...


class Workload:
    """One step, from `load`, `capture` or `track`. It never changes, so threads may share it."""

    name: str
    source: str
    origin: str | None
    measured: Measured | None
    op_count: int
    parameter_bytes: int | None
    peak_bytes: int | None
    warnings: list[str]
    _native: "NativeWorkload"

    def __init__(self, native: "NativeWorkload") -> None:
        fields = native.summary()
        measured = fields["measured"] and Measured(fields["measured"])
        vars(self).update(fields, measured=measured, warnings=warnings_of(fields), _native=native)

    if not TYPE_CHECKING:  # Where it would allow any attribute.

        def __setattr__(self, name, value):
            raise AttributeError(f"a workload's {name} cannot be set.")

    def __reduce__(self) -> tuple[Callable[[str], "Workload"], tuple[str]]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "step.json")
            self.save(file)
            return _unpickled, (file.read_text("utf-8"),)

    @property
    def ops(self) -> Table:
        """A row for each op, in launch order. `time_ms` is one call on the origin."""
        return Table(self._native.ops())

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, to: Literal["all"] | None = None, **options: "Unpack[PredictOptions]"
    ) -> Forecast: ...
    @overload
    def predict(  # type: ignore[overload-overlap]
        self, to: str, **options: "Unpack[PredictOptions]"
    ) -> Prediction: ...
    @overload
    def predict(self, to: Iterable[str], **options: "Unpack[PredictOptions]") -> Forecast: ...
    def predict(
        self,
        to: str | Iterable[str] | None = None,
        *,
        ops: bool = False,
        largest_batch: bool = False,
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
    ) -> Prediction | Forecast:
        """A Prediction for one GPU. A Forecast for several, for "all", or for the usual ones.

        The options are those of `wavecast predict`.
        """
        links = (gpus_per_node, bus_bandwidth, network_bandwidth)
        degrees = (tp, pp, cp, ep, virtual_stages)
        parallelism = stated_parallelism(gpus, strategy, links, degrees, sequence_parallel)
        what_if = native_what_if(batch, precision, attention, checkpointing, accumulation, compile)
        request = native_request(to, what_if, tf32, models, calibration, db, host)
        request = with_recipe(
            request,
            seq_len,
            optimizer,
            lora,
            lora_targets,
            lora_dropout,
            quantize,
            fused,
            fused_loss,
        )
        forecast = Forecast(
            _native.predict(self._native, request, parallelism, bool(ops), bool(largest_batch))
        )
        warn(text for text in forecast.warnings if text not in self.warnings)
        return forecast[0] if isinstance(to, str) and len(forecast) == 1 else forecast

    def explain(self, to: str | None = None, **options: "Unpack[ExplainOptions]") -> "Explanation":
        """`wavecast.explain` for this step: where its time goes, and what would make it faster."""
        from . import explain

        return explain(self, to, **options)

    def plan(
        self, to: str | Iterable[str] | None = None, **options: "Unpack[PlanOptions]"
    ) -> "Plan":
        """`wavecast.plan` for this step: `workload.plan(tokens=10e9, gpus=[1, 8])`."""
        from . import plan

        return plan(self, to, **options)

    def renamed(self, name: str) -> "Workload":
        """The same step under another name, which reports then use."""
        expect("a string", optional=False, name=name)
        if not name.strip():
            raise InputError("name='': give the workload a name.")
        return Workload(self._native.renamed(name))

    def save(self, path: AnyPath) -> None:
        """Writes a workload file, which `load` and every command read."""
        expect("a path", optional=False, path=path)
        self._native.save(path)

    def to_dict(self) -> dict[str, Any]:
        """The attributes. `save` writes everything."""
        return self._native.summary()

    def to_pandas(self) -> Any:
        """`ops` as a DataFrame."""
        return self.ops.to_pandas()

    def __repr__(self) -> str:
        where = f" on {_native.printable(self.origin)}" if self.origin else ""
        step_ms = self.measured.step_ms if self.measured else None
        time = f", {step_ms:,.2f} ms a step" if step_ms else ""
        source = _native.printable(self.source)
        return f"<Workload {self.name!r}: {source} of {self.op_count} ops{where}{time}>"

    def _repr_html_(self) -> str:
        row = {name: value for name, value in self.to_dict().items() if name != "warnings"}
        return html_table([flat(row)], notes=self.warnings)


def _unpickled(text: str) -> Workload:
    return Workload(_native.parse(text, "the pickled workload"))


def announced(native: _native.Workload) -> Workload:
    """A new workload warns once, and its predictions only add to that."""
    workload = Workload(native)
    warn(workload.warnings)
    return workload


def read_profile(profile: Profile, origin: str | None) -> _native.Workload:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "profile.json")
        try:
            profile.export_chrome_trace(str(trace))
        except (AssertionError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"the profile gives no trace ({error}). Load it after its `with` block. torch "
                "exports a profile only once: if it has been, load that file."
            ) from error
        try:
            return _native.load(trace, origin, None)
        except InputError as error:
            raise InputError(str(error).replace(str(trace), "the profile")) from None


def load(
    source: AnyPath | Profile,
    *,
    from_: str | None = None,
    db: AnyPath | None = None,
    batch: int | None = None,
    precision: Precision | None = None,
    checkpointing: Checkpointing | None = None,
    accumulation: int | None = None,
    compile: Compile | None = None,
    seq_len: int | None = None,
    optimizer: Optimizer | None = None,
    lora: int | None = None,
    lora_targets: str | Iterable[str] | None = None,
    lora_dropout: float | None = None,
    quantize: Quantization | None = None,
    fused: bool = False,
    fused_loss: bool = False,
) -> Workload:
    """Reads a file, else a stored workload, else a bundled example, else a described model.

    A model is a config.json, its folder, or a name such as "llama-3.1-8b". `source` may also be a
    finished `torch.profiler.profile`. The options are those of `wavecast export`.
    """
    expect("a string", from_=from_)
    what_if = native_what_if(batch, precision, None, checkpointing, accumulation, compile)
    request = native_request(None, what_if, "default", None, True, db, None)
    request = with_recipe(
        request, seq_len, optimizer, lora, lora_targets, lora_dropout, quantize, fused, fused_loss
    )
    if isinstance(source, str | os.PathLike):
        return announced(_native.load_for(source, from_, request))
    if isinstance(source, Profile):
        return announced(_native.changed(read_profile(source, from_), request))
    raise TypeError(f"load takes a path, a name or a profile, not {type(source).__name__}.")


def capture(make_step: Callable[[], Step], *, name: str | None = None) -> Workload:
    """Records the ops that a step would launch on a GPU, without one and without real tensors.

    `make_step` builds the model, optimizer and batch, and returns a function that runs one step.
    """
    if not callable(make_step):
        raise TypeError(f"capture takes a function, not {type(make_step).__name__}.")
    expect("a string", name=name)
    require_torch("capture")
    from ._capture import CaptureError, capture_document

    try:
        document = capture_document(make_step, name)
    except CaptureError as error:
        raise InputError(str(error)) from error.__cause__ or error
    return announced(_native.parse(json.dumps(document), "capture"))


def require_torch(function: str) -> None:
    if importlib.util.find_spec("torch") is None:
        raise MachineError(f"wavecast.{function} needs torch: pip install torch")


def devices(gpu: str = "all") -> Table:
    """The figures of every GPU in the catalog, or of one."""
    expect("a string", optional=False, gpu=gpu)
    return Table(_native.devices(gpu))
