import pytest

from tools.models.runs.checks import CHECKS

# The targets that the docs say are missed, with the figures that must not get worse.
MISSED = {
    "torchtitan: the gain from fp8, in points": 10.75,
    "llm-foundry, data-parallel: time": 14.65,
    "data-parallel: in the 80% range, less 80": 18.2,
    "dgxc: ran, and said not to fit": 20.0,
}
TOO_SLOW = {"layouts"}


@pytest.mark.parametrize("name", sorted(CHECKS.keys() - TOO_SLOW))
def test_described_models_meet_their_targets_or_miss_them_as_recorded(name, shared_data, binary):
    scores = list(CHECKS[name](shared_data, binary))
    assert scores
    limits = {score.test: MISSED.get(score.test, score.target) for score in scores}
    assert {s.test: s.mean for s in scores if s.mean > limits[s.test]} == {}
