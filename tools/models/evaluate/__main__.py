"""Rewrites the recorded figures, and the tables, the plot and the CSV of docs/accuracy.md."""

import argparse
import subprocess
from pathlib import Path

from ..convert.table import write_csv
from .figures import Record, evaluate, record, rounded
from .plot import plot

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs/accuracy.md"

LABELS = {"test": "Test", "cases": "Cases"}
FIGURES = {
    "mean": "Mean",
    "median": "Median",
    "worst": "Worst",
    "held": "Range held",
    "half_width": "Half-width",
    "roofline": "Roofline",
}


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def score_table(scores: list[Record], columns: str) -> str:
    def cell(score: Record, column: str) -> str:
        if column in FIGURES:
            return rounded(score[column])
        return score["note"] if column == "cases" and score["note"] else score[column]

    names = columns.split()
    header = [(LABELS | FIGURES)[name] for name in names]
    return markdown(header, [[cell(score, name) for name in names] for score in scores])


def replace_section(page: str, name: str, table: str) -> str:
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    return page[: page.index(start) + len(start)] + table + page[page.index(end) :]


def write_by_gpu(scores: list[Record], path: Path) -> None:
    figures = ["mean", "median", "bias", "p90", "worst", "roofline", "neusight"]
    rows = ([s["test"], s["part"], s["cases"], *(rounded(s[f]) for f in figures)] for s in scores)
    write_csv(path, ["test", "gpu", "cases", *figures], rows)


def refresh(binary: Path, corpus: Path, folds: Path) -> None:
    def error_tests(scores: list[Record]) -> list[Record]:
        """docs/compile.md has the compiled ones."""
        return [s for s in scores if not s["test"].startswith(("steps-ranges", "compiled"))]

    def is_new_source(score: Record) -> bool:
        return "left-out" in score["test"] or score["test"].startswith("kernelbench")

    with_folds = ("--folds", str(folds))
    scores = evaluate(binary, corpus, *with_folds)
    columns = "test cases mean median worst held half_width roofline"
    tables = {
        "left-out": score_table(list(filter(is_new_source, scores)), columns),
        "others": score_table([s for s in error_tests(scores) if not is_new_source(s)], columns),
    }
    page = PAGE.read_text(encoding="utf-8")
    for name, table in tables.items():
        page = replace_section(page, name, table)
    by_gpu = error_tests(evaluate(binary, corpus, "--by", "gpu", *with_folds))
    write_by_gpu(by_gpu, PAGE.with_name("accuracy-by-gpu.csv"))
    plot(evaluate(binary, corpus, "--cases", *with_folds), PAGE.with_suffix(".png"))
    PAGE.write_text(page, encoding="utf-8")
    record(scores)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.models.evaluate", description=__doc__)
    parser.add_argument("corpus", type=Path, help="what python -m tools.models.convert wrote")
    parser.add_argument(
        "--folds", type=Path, required=True, help="what wavecast train --folds wrote"
    )
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/wavecast")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing. Run ./run build, or give --binary.")
    try:
        refresh(arguments.binary.resolve(), arguments.corpus, arguments.folds)
    except subprocess.CalledProcessError as error:  # It has said why.
        parser.exit(error.returncode)


if __name__ == "__main__":
    main()
