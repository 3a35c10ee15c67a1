"""Includes run one way inside predict/. Between the top folders, CMake's targets see to that."""

import re
from pathlib import Path

PREDICT = Path(__file__).parents[2] / "predict"

# What each part may include besides itself, `common` and data/.
MAY_USE = {
    "common": "",
    "passes": "",
    "cost": "",
    "transfer": "cost",
    "simulate": "passes cost transfer",
    "fit": "cost transfer simulate",
    "forecast": "passes cost transfer simulate",
    "plan": "passes cost transfer simulate forecast",
    "explain": "passes cost transfer simulate forecast",
    "api": "passes cost transfer simulate fit forecast plan explain",
}
# The installed headers, by the part that they belong to. Any other is the API's.
PUBLIC = {
    "common": "basis host parallelism training",
    "cost": "collectives models",
    "simulate": "memory timeline",
    "fit": "calibration",
    "forecast": "predict tracking what_if",
    "plan": "plan prices spellings",
    "explain": "explanation",
}


def part_of(file):
    folder = file.relative_to(PREDICT).parts[0]
    if folder == "include":
        return next((part for part, names in PUBLIC.items() if file.stem in names.split()), "api")
    return "common" if file.parent == PREDICT else folder


def test_no_include_runs_upward():
    edges = [
        (file, root / name)
        for file in PREDICT.rglob("*.[hc]*")
        if file.suffix in (".h", ".cpp")
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
        for root in (PREDICT, PREDICT / "include")
        if (root / name).exists()
    ]
    upward = [
        f"{file.relative_to(PREDICT)} includes {header.relative_to(PREDICT)}"
        for file, header in edges
        if part_of(header) not in (part_of(file), "common", *MAY_USE[part_of(file)].split())
    ]
    assert len(edges) > 100
    assert upward == []
