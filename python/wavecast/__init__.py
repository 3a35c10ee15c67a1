"""Predicts a PyTorch training step's time on GPUs you don't own.

    workload = wavecast.capture(make_step)     # no GPU, no real tensors
    workload = wavecast.track(make_step())     # on a local GPU
    workload = wavecast.load("trace.json.gz")
    workload.predict("h100-sxm").step_ms
    workload.plan(tokens=10e9, gpus=[1, 8]).best

Only `capture` and `track` need torch.
"""

from typing import TYPE_CHECKING

from ._errors import InputError, MachineError, WavecastError, WavecastWarning
from ._forks import imported as _imported

__all__ = [
    "Comparison",
    "Explanation",
    "Forecast",
    "InputError",
    "MachineError",
    "Plan",
    "PlanOption",
    "Prediction",
    "Store",
    "Table",
    "WavecastError",
    "WavecastWarning",
    "Workload",
    "__version__",
    "capture",
    "compare",
    "devices",
    "explain",
    "load",
    "plan",
    "plan_team",
    "query",
    "track",
]

if TYPE_CHECKING:
    from ._compare import Comparison, compare
    from ._explain import Explanation, explain
    from ._native import version as __version__
    from ._plan import Plan, PlanOption, plan, plan_team
    from ._results import Forecast, Prediction, Table
    from ._store import Store, query
    from ._track import track
    from ._workload import Workload, capture, devices, load
else:
    # Imported on first use, so that `wavecast capture` can run under any Python that has torch,
    # even one that the native module was not built for.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            return _imported("._native").version
        if name in __all__:
            for home in ("results", "workload", "plan", "compare", "explain", "store", "track"):
                found = vars(_imported(f"._{home}"))
                if name in found:
                    return globals().setdefault(name, found[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
