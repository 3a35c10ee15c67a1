"""Input that comes through a pipe, or compressed with zstd."""

import gzip
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
import zstandard


def made_up_trace():
    """Four steps of one kernel, with times in microseconds."""
    events = []
    for number in range(4):
        launch = {"correlation": number + 1, "device": 0, "stream": 7}
        shapes = {"Input Dims": [[4096, 4096]], "Input type": ["float"]}
        for category, name, start, duration, args in (
            ("user_annotation", f"ProfilerStep#{number}", 0, 600, {}),
            ("cpu_op", "aten::relu", 10, 20, shapes),
            ("cuda_runtime", "cudaLaunchKernel", 15, 5, launch),
            ("kernel", "vectorized_elementwise_kernel", 25, 550, launch),
        ):
            times = {"ts": 1000 + 600 * number + start, "dur": duration}
            where = {"pid": 1, "tid": 1}
            events.append(
                {"ph": "X", "cat": category, "name": name, **where, **times, "args": args}
            )
    return {"deviceProperties": [{"id": 0, "name": "Tesla T4"}], "traceEvents": events}


EXAMPLES = Path(__file__).parents[2] / "examples"
INPUTS = {
    "trace": json.dumps(made_up_trace()).encode(),
    "table": (EXAMPLES / "gpt2-table.csv").read_bytes(),
    "workload": gzip.decompress((EXAMPLES / "gpt2.json.gz").read_bytes()),
    "config": b'{"model_type": "llama", "num_hidden_layers": 2}',
}


@pytest.fixture
def run(binary, tmp_path):
    def command(*words, piped=b""):
        environment = os.environ | {"WAVECAST_DB": str(tmp_path / "s.db"), "TMPDIR": str(tmp_path)}
        return subprocess.run(
            [binary, *words], input=piped, capture_output=True, cwd=tmp_path, env=environment
        )

    return command


def predicted(run, name, piped=b""):
    done = run("predict", name, "--to", "l4", "--format", "json", piped=piped)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["predictions"]


@pytest.mark.parametrize("kind", INPUTS)
def test_every_way_in_gives_what_the_plain_file_does(run, tmp_path, kind):
    data = INPUTS[kind]
    (tmp_path / "plain").write_bytes(data)
    expected = predicted(run, "plain")
    in_two_frames = zstandard.compress(data[:20]) + zstandard.compress(data[20:])
    (tmp_path / "packed.zst").write_bytes(in_two_frames)
    assert predicted(run, "packed.zst") == expected
    for piped in data, gzip.compress(data), in_two_frames:
        assert predicted(run, "-", piped) == expected
    assert predicted(run, "/dev/stdin", data) == expected

    os.mkfifo(tmp_path / "named")
    threading.Thread(target=(tmp_path / "named").write_bytes, args=[data], daemon=True).start()
    assert predicted(run, "named") == expected
    assert {file.name for file in tmp_path.iterdir()} == {"plain", "packed.zst", "named"}


def test_a_piped_trace_can_be_stored(run):
    done = run("import", "-", "--format", "json", piped=INPUTS["trace"])
    assert [row["workload"] for row in json.loads(done.stdout)] == ["stdin"]


@pytest.mark.parametrize(
    ("piped", "problem"),
    [
        (b"", "is empty"),
        (b'{"traceEvents": []}', "Record"),
        (zstandard.compress(INPUTS["workload"])[:-9], "cut short"),
        (zstandard.compress(b"op")[:4] + b"\xff" * 20, "zstd data cannot be read"),
    ],
    ids=["empty", "no events", "cut short", "corrupt"],
)
def test_an_error_names_the_pipe(run, piped, problem):
    done = run("predict", "-", piped=piped)
    assert done.returncode == 2
    assert "error: stdin:" in done.stderr.decode()
    assert problem in done.stderr.decode()
