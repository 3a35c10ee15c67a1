"""python -m tools.models.overhead SOURCES WAVECAST WORK OUTPUT (docs/memory.md)."""

from collections import Counter

from ..fitting import parse_arguments, write_figures
from .fit import fit, left_out_errors
from .peaks import of_fms_acceleration, of_milabench


def main() -> None:
    needed = ["milabench/steps.csv", "llm-runs/fms-acceleration.csv"]
    arguments = parse_arguments("overhead", needed)
    sources = arguments.sources
    peaks = [
        *of_fms_acceleration(sources),
        *of_milabench(sources, arguments.wavecast, arguments.work),
    ]
    write_figures(arguments.figures, fit(peaks)._asdict(), digits=2)
    print("Mean error of a device's peak in percent, with each source left out of the fit:")
    rows = Counter(peak.source for peak in peaks)
    for source, error in left_out_errors(peaks).items():
        print(f"  {error:5.1f}  {source}, {rows[source]} runs")


if __name__ == "__main__":
    main()
