from pathlib import Path

import pytest

from tools.models.convert.__main__ import capture_test_steps, convert_tables
from tools.models.evaluate.figures import Record, evaluate, record, regressions


def test_the_shipped_models_are_no_worse_than_recorded(
    shared_data: Path, binary: Path, tmp_path: Path
) -> None:
    convert_tables(shared_data, tmp_path)
    capture_test_steps(shared_data, tmp_path, sample_only=True)
    scores = evaluate(binary, tmp_path)
    sampled = ("timm-nchw", "timm-nhwc", "compiled-timm")
    for partial in (score for score in scores if score["test"] in sampled):
        partial["note"] = "only timm-sample was captured"
    assert list(regressions(scores)) == [], "See docs/accuracy.md."


def score(**changes: str) -> Record:
    figures = {
        "mean": "5.04",
        "median": "4",
        "p90": "9",
        "worst": "20",
        "half_width": "10",
        "held": "85",
    }
    return {"test": "steps", "note": "", "cases": "52"} | figures | changes


@pytest.mark.parametrize(
    ("now", "complaints"),
    [
        (score(), []),
        (score(mean="3", held="78"), []),
        (score(note="needs --folds", cases=""), []),
        (score(mean="5.2"), ["steps: mean is 5.2%, and was 5.0%"]),
        (score(median="4.2"), ["steps: median is 4.2%, and was 4.0%"]),
        (score(worst="nan"), ["steps: worst is nan%, and was 20.0%"]),
        (score(held="70"), ["steps: held is 70.0%, and was 85.0%"]),
        (score(cases="51"), ["steps: has 51 cases, and had 52"]),
        (score(test="new"), ["new: is not recorded", "steps: no longer runs"]),
    ],
)
def test_the_gate(now: Record, complaints: list[str], tmp_path: Path) -> None:
    record([score()], tmp_path / "recorded.csv")
    assert list(regressions([now], tmp_path / "recorded.csv")) == complaints
