"""What can be checked of the ways to install without building: see ./run wheel-check."""

import importlib.util
import re
import sys
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[2]


def fetched_libraries():
    spec = importlib.util.spec_from_file_location("fetch", ROOT / "cmake/fetch_libraries.py")
    script = importlib.util.module_from_spec(spec)
    with mock.patch.dict(sys.modules, rattler=mock.Mock()):
        spec.loader.exec_module(script)
    return dict(
        entry.split("=")
        for entry in script.pinned_libraries((ROOT / "environment.yml").read_text())
    )


def plain(name):
    return re.sub(r"^lib|3?(1g)?-dev$|[-_]", "", name)


def test_pip_fetches_each_library_that_debian_would_install():
    debian = re.search(r"^libraries=\((.*?)\)", (ROOT / "run").read_text(), re.M | re.S)[1]
    assert set(map(plain, fetched_libraries())) == set(map(plain, debian.split()))


def test_each_library_in_a_wheel_has_its_licence():
    licensed = {plain(file.stem) for file in (ROOT / "licenses").iterdir()}
    assert set(map(plain, fetched_libraries())) - licensed == {"sqlite"}  # In the public domain.
