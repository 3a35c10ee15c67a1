"""python -m tools.models.runs SOURCES: errors on published runs (docs/transformers.md)."""

import argparse
import math
import sys
from pathlib import Path

from .checks import CHECKS
from .data_parallel import fitted_sigma

ROOT = Path(__file__).parents[3]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.models.runs", description=__doc__)
    parser.add_argument("sources", type=Path, help="the folder that holds llm-runs/")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/wavecast")
    parser.add_argument("--only", choices=CHECKS, action="append", help="may be repeated")
    parser.add_argument("--fit", type=Path, help="write the range that a layout adds here instead")
    arguments = parser.parse_args()
    missed = False
    try:
        if arguments.fit:
            sigma = fitted_sigma(arguments.sources, arguments.binary)
            arguments.fit.write_text(f"sigma\n{sigma:.2g}\n", "utf-8")
            return 0
        for name in arguments.only or CHECKS:
            for score in CHECKS[name](arguments.sources, arguments.binary):
                target = f", target {score.target:g}" if math.isfinite(score.target) else ""
                print(f"{score.test}: mean {score.mean:.1f}{target}")
                for case, error in score.errors.items():
                    print(f"  {error:+6.1f}  {case}")
                missed |= score.mean > score.target
    except (OSError, RuntimeError) as error:
        print(error, file=sys.stderr)
        return 2
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
