"""What the commands share that fit a few figures to captured steps."""

import argparse
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from .convert.table import write_csv


def parse_arguments(module: str, needed: Iterable[str]) -> argparse.Namespace:
    """Ends the program, which is no failure, if the sources lack a path that is `needed`."""
    parser = argparse.ArgumentParser(prog=f"python -m tools.models.{module}")
    parser.add_argument("sources", type=Path, help="the folder of public measurements")
    parser.add_argument("wavecast", type=Path, help="the command")
    parser.add_argument("work", type=Path, help="a folder for captured steps")
    parser.add_argument("figures", type=Path, help="the table that the command was built with")
    arguments = parser.parse_args()
    if missing := ", ".join(name for name in needed if not (arguments.sources / name).exists()):
        print(f"{arguments.figures} stays: {arguments.sources} lacks {missing}.", file=sys.stderr)
        sys.exit(0)
    arguments.work.mkdir(parents=True, exist_ok=True)
    return arguments


def write_figures(path: Path, figures: Mapping[str, float], digits: int = 3) -> None:
    write_csv(path, figures, [[f"{value:.{digits}g}" for value in figures.values()]])
