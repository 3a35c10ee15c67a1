"""python -m tools.models.overhead SOURCES WAVECAST WORK OUTPUT (docs/memory.md)."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from ..convert.table import write_csv
from .fit import Figures, fit, left_out_errors
from .peaks import of_fms_acceleration, of_milabench


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.models.overhead")
    parser.add_argument("sources", type=Path, help="the folder of public measurements")
    parser.add_argument("wavecast", type=Path, help="the command")
    parser.add_argument("work", type=Path, help="a folder for captured steps")
    parser.add_argument("output", type=Path, help="gets the figures")
    arguments = parser.parse_args()
    sources = arguments.sources
    needed = ["milabench/steps.csv", "llm-runs/fms-acceleration.csv"]
    if missing := [name for name in needed if not (sources / name).exists()]:
        print(f"{arguments.output} stays: {sources} lacks {', '.join(missing)}.", file=sys.stderr)
        return
    arguments.work.mkdir(parents=True, exist_ok=True)
    peaks = [
        *of_fms_acceleration(sources),
        *of_milabench(sources, arguments.wavecast, arguments.work),
    ]
    write_csv(arguments.output, Figures._fields, [[f"{value:.2g}" for value in fit(peaks)]])
    print("Mean error of a device's peak in percent, with each source left out of the fit:")
    rows = Counter(peak.source for peak in peaks)
    for source, error in left_out_errors(peaks).items():
        print(f"  {error:5.1f}  {source}, {rows[source]} runs")


if __name__ == "__main__":
    main()
