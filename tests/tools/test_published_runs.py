import pytest

from tools.models.runs.checks import CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_described_models_meet_their_targets(name, shared_data, binary):
    scores = list(CHECKS[name](shared_data, binary))
    assert scores
    assert {score.test: score.mean for score in scores if score.mean > score.target} == {}
