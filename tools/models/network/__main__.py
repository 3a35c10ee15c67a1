"""python -m tools.models.network SOURCES OUTPUT (docs/scaling.md)."""

import argparse
import sys
from pathlib import Path

from .fit import as_csv, left_out_errors, read_timings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.models.network")
    parser.add_argument("sources", type=Path, help="the folder that holds llm-runs/")
    parser.add_argument("output", type=Path, help="gets the figures")
    arguments = parser.parse_args()
    table = arguments.sources / "llm-runs/nccl-multinode.csv"
    if not table.exists():
        print(f"{arguments.output} stays: there is no {table}.", file=sys.stderr)
        return
    timings = read_timings(table)
    arguments.output.write_text(as_csv(timings), "utf-8")
    print("Mean error in percent, with each system left out of the fit:")
    for system, error in left_out_errors(timings).items():
        print(f"  {error:5.1f}  {system}")


if __name__ == "__main__":
    main()
