from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps the tests from the user's store, and from its calibrations."""
    monkeypatch.setenv("WAVECAST_DB", str(tmp_path / "store.db"))
    monkeypatch.chdir(tmp_path)
