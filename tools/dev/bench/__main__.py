"""Measures the ratios of docs/performance.md."""

import argparse
import sys
import tempfile
from pathlib import Path

from .rows import ROOT, ROWS, Result, Setup
from .timing import BenchError

PAGE = ROOT / "docs/performance.md"
START, END = "<!-- ratios -->\n", "<!-- /ratios -->"
HEADER = ("Work", "Beside", "Figures", "Ratio", "In CPU time")


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def figures(r: Result) -> tuple[str, ...]:
    return r.work, r.beside, r.figures, r.ratio, r.cpu_ratio


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.dev.bench", description=__doc__)
    parser.add_argument("traces", type=Path, help="the folder of traces that the page lists")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a Release build")
    parser.add_argument(
        "--hta-python",
        type=Path,
        default=ROOT / "build/hta/bin/python",
        help="a Python that has HolisticTraceAnalysis",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=ROWS, action="append", help="may be repeated")
    choice.add_argument("--write", action="store_true", help="also rewrite the page's table")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    table = line(*HEADER) + line(*["---"] * len(HEADER))
    print(line(*HEADER, "Target", "Met"), end="", flush=True)
    try:
        for name in arguments.only or ROWS:
            with tempfile.TemporaryDirectory(prefix="wavecast-bench-") as scratch:
                binaries = arguments.build / "bin"
                setup = Setup(binaries, arguments.traces, arguments.hta_python, Path(scratch))
                for result in ROWS[name](setup):
                    met = "yes" if result.met else "no"
                    print(line(*figures(result), result.target, met), end="", flush=True)
                    table += line(*figures(result))
    except (BenchError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    if arguments.write:
        page = PAGE.read_text()
        PAGE.write_text(page[: page.index(START) + len(START)] + table + page[page.index(END) :])
    return 0


if __name__ == "__main__":
    sys.exit(main())
