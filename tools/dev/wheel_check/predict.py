"""Run by the Python of a new environment that has wavecast and nothing else."""

import importlib.metadata
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import wavecast


def main() -> None:
    package, command = Path(wavecast.__file__).parent, Path(sys.prefix, "bin/wavecast")
    assert package.is_relative_to(sys.prefix)
    assert importlib.util.find_spec("torch") is None
    for name in ("py.typed", "_native.pyi", "source/CMakeLists.txt"):
        assert (package / name).exists(), name
    notices = {file.name for file in importlib.metadata.files("wavecast") or []}
    assert {"NOTICE", "fmt.txt", "simdjson.txt"} <= notices
    for line in subprocess.check_output(["ldd", command], text=True).splitlines():
        if "libfmt" in line or "libsimdjson" in line:
            assert Path(line.split()[2]).resolve().is_relative_to(package.resolve()), line

    workload = wavecast.load("llama-3.2-1b")
    forecast = workload.predict(["l4", "h100-sxm"])
    print(forecast)
    assert 0 < forecast[1].kernel_ms < forecast[0].kernel_ms
    words = ["predict", "llama-3.2-1b", "--to", "l4,h100-sxm", "--format", "json"]
    assert json.loads(subprocess.check_output([command, *words])) == forecast.to_dict()
    with tempfile.TemporaryDirectory() as folder:
        store = wavecast.Store(Path(folder, "store.db"))
        store.add(workload)
        assert len(store.query("SELECT * FROM workloads")) == 1


if __name__ == "__main__":
    main()
