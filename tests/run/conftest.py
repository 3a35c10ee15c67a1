import os
import socket
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps the tests from the user's store, and the scripts from every network."""

    def refuse(*_):
        raise AssertionError("A script tried to reach a network.")

    (tmp_path / "work").mkdir()
    monkeypatch.setenv("WAVECAST_DB", str(tmp_path / "store.db"))
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.chdir(tmp_path / "work")
