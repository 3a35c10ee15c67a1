"""python -m tools.models.convert SOURCES OUTPUT (docs/models.md)."""

import argparse
import errno
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from . import nccl, neusight, recordings, steps
from .op_tables import FITTED, TRANSCRIBED
from .recording_file import RECORDINGS, RecordingError
from .table import write_table

TEST_TRACES = [
    "resnet50-v100.json.gz",
    "resnet50-a100-ddp.json.gz",
    "resnet50-v100-2021.json.gz",
    "vgg13-h100.json.gz",
]


def copy_traces(folder: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in TEST_TRACES:
        if (folder / name).exists():
            shutil.copyfile(folder / name, target / name)
        else:
            print(f"warning: a test needs {folder / name}. See docs/models.md.", file=sys.stderr)


def require(found: bool, source: Path) -> None:
    """A clone at another commit may keep its files elsewhere, and would otherwise go unnoticed."""
    if not found:
        raise FileNotFoundError(errno.ENOENT, "lacks measurements. Check its commit", str(source))


def is_there(source: Path) -> bool:
    """For the transcribed sources, which ./run data cannot fetch."""
    if not source.is_dir():
        print(f"warning: the built-in models were also fitted on {source}.", file=sys.stderr)
    return source.is_dir()


def convert_tables(sources: Path, output: Path) -> None:
    test_steps = steps.read_steps(sources / "neusight")
    require(bool(test_steps), sources / "neusight")
    reserved = steps.StepShapes(test_steps)
    transcribed = {name: read for name, read in TRANSCRIBED.items() if is_there(sources / name)}
    for source, converter in (FITTED | transcribed).items():
        tables = converter(sources / source)
        require(bool(tables) and all(tables.values()), sources / source)
        for name, rows in tables.items():
            kept = [row for row in rows if row not in reserved]
            write_table(output / "train" / f"{name}.csv", kept)
            print(f"{name}: {len(kept)} rows, and {len(rows) - len(kept)} with a test step's shape")
    write_table(output / "test/vector.csv", neusight.vector_test(sources / "neusight"))
    steps.write_steps(test_steps, sources / "steps/cases.csv", output / "test/steps")
    steps.write_data_parallel(sources / "neusight", test_steps, output / "test/steps")
    nccl.write_test(sources / "aiconfigurator", output / "test/all-reduce.csv")
    copy_traces(sources / "traces", output / "test/traces")


def reserved_shapes(sources: Path) -> steps.StepShapes:
    return steps.StepShapes(steps.read_steps(sources / "neusight"))


def convert_recordings(sources: Path, output: Path) -> None:
    recordings.write_workloads(RECORDINGS, reserved_shapes(sources), output / "train/recordings")


# The next two import torch and the models' libraries, which the tables can do without.
def capture_fitted_steps(sources: Path, output: Path) -> None:
    from . import kernelbench, milabench, timm

    folder = output / "train/steps"
    timm.write_fitted_steps(sources / "timm", folder)
    if is_there(sources / "kernelbench"):
        kernelbench.write_steps(sources / "kernelbench", folder, False, reserved_shapes(sources))
    if is_there(sources / "milabench"):
        milabench.write_steps(sources / "milabench", folder, single=False)


def capture_test_steps(sources: Path, output: Path, sample_only: bool = False) -> None:
    from . import compiled, gains, kernelbench, llama, milabench, timm, traced_models

    llama.write_steps(sources / "cudnn-frontend", output / "test/llama")
    traced_models.write_steps(output / "test/captures")
    timm.write_test_steps(sources / "timm", output / "test/timm", sample_only)
    if is_there(sources / "kernelbench"):
        kernelbench.write_steps(
            sources / "kernelbench", output / "test/kernelbench", True, reserved_shapes(sources)
        )
    if not sample_only and is_there(sources / "milabench"):  # Its tests need the folds.
        for single in (False, True):
            milabench.write_steps(sources / "milabench", output / "test/milabench", single)
    timm_models = 1 if sample_only else compiled.TIMM_MODELS
    compiled.write_pairs(sources, output / "test/compiled", True, timm_models)
    gains.write_gains(sources / "llm-runs", output / "test/compiled")


PARTS: dict[str, Callable[[Path, Path], None]] = {
    "recordings": convert_recordings,
    "tables": convert_tables,
    "fitted-steps": capture_fitted_steps,
    "test-steps": capture_test_steps,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.models.convert")
    parser.add_argument("sources", type=Path, help="the folder that ./run data fills")
    parser.add_argument("output", type=Path, help="gets train/ and test/")
    parser.add_argument("--only", choices=PARTS, help="write this part alone")
    arguments = parser.parse_args()
    missing = [name for name in [*FITTED, "timm"] if not (arguments.sources / name).is_dir()]
    if missing:
        parser.error(f"{arguments.sources} lacks {', '.join(missing)}. ./run data fetches them.")
    try:
        for part in [arguments.only] if arguments.only else PARTS:
            PARTS[part](arguments.sources, arguments.output)
    except ImportError as error:
        parser.exit(3, f"{error}. Install requirements-models.txt, as ./run models does.\n")
    except RecordingError as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}. See docs/models.md.")


if __name__ == "__main__":
    main()
