"""`wavecast explain` on public traces."""

import json
import subprocess

import pytest


@pytest.fixture
def explained(binary, shared_data, tmp_path):
    def explained(name):
        command = [binary, "explain", shared_data / f"traces/{name}.json.gz", "--format", "json"]
        printed = subprocess.run(
            command, env={"HOME": str(tmp_path)}, capture_output=True, check=True
        )
        return json.loads(printed.stdout)

    return explained


def test_a_slow_loader_comes_first(explained):
    found = explained("resnet50-v100-input-bound")
    assert found["parts"][0]["cause"] == "loading"
    assert found["parts"][0]["time_ms"] == pytest.approx(69, abs=1)
    assert found["suggestions"][0]["id"] == "loader"


def test_a_loader_that_keeps_up_is_not_blamed(explained):
    found = explained("resnet50-v100-2021")
    assert sum(part["share"] for part in found["parts"] if part["cause"] == "loading") < 0.01
    assert "loader" not in [each["id"] for each in found["suggestions"]]


def test_a_small_model_waits_for_launches(explained):
    found = explained("vit-h100-inference")
    assert found["parts"][0]["cause"] == "launches"
    assert found["parts"][0]["share"] > 0.8
    assert found["suggestions"][0]["id"] == "cuda_graphs"
