import gc
import os
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# .venv is installed without bytecode, and compiling torch takes several times as long as loading
# it. Where bytecode may not be written beside the sources, the tests' processes share it in build/.
if sys.dont_write_bytecode:
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.pycache_prefix = os.environ.setdefault("PYTHONPYCACHEPREFIX", str(ROOT / "build/pycache"))


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, object, object]:
    """Importing torch makes many lasting objects, in which the collector need not search."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure() -> None:
    gc.freeze()


@pytest.fixture
def shared_data() -> Path:
    """The public measurements, which are not part of the repository."""
    folder = Path(os.environ.get("WAVECAST_DATA", ROOT.parent / "shared/data")).absolute()
    if not folder.exists():
        pytest.skip(f"needs the public measurements in {folder}")
    return folder


@pytest.fixture
def binary() -> Path:
    return Path(os.environ.get("WAVECAST_BINARY", ROOT / "build/bin/wavecast")).absolute()
