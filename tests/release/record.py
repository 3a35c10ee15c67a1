"""Records a release's behaviour in recorded/: see README.md beside this file."""

import argparse
import csv
import gzip
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import observe
from observe import EXAMPLES, FIGURES, RECORDED, STORED, WORDS, Folder

FIXTURES = observe.HERE.parent / "data/fixtures"
GPUS = "--to t4,a100-sxm-80gb,rtx-4090,h100-sxm,b200"
USERS_GPUS = "--to sm-52,sm-62,sm-72,sm-82,sm-87,sm-101,sm-110,sm-121,sm-130,mislabelled,consumer"
ONE_GPU = [f"{GPUS} {what_if}" for what_if in ("--largest-batch", "--batch 16", "--precision bf16")]
MANY_GPUS = [
    f"--to l40s,rtx-4090,h100-sxm --gpus {gpus} --strategy {strategy} --largest-batch"
    for gpus in (8, 32)
    for strategy in ("ddp", "fsdp")
]


def write_files(folder: Folder) -> None:
    """Has the release write a file of each kind that users keep."""
    files = {f"{name}.json.gz": name for name in EXAMPLES if name != "gpt2-table"}
    files["traced.json"] = str(FIXTURES / "workload-v1.json")
    for file, source in files.items():
        folder.run(f"export {source} --output {file}")
    (folder.path / "store.db").unlink(missing_ok=True)
    for name, file in zip(STORED, ("lstm.json.gz", "traced.json", "timed.csv"), strict=True):
        folder.run(f"import {file} --name {name} --db store.db")
    start = FIXTURES / "models-v1.model"  # The built-in models would make a file of 400 kB.
    folder.run(f"calibrate timed.csv --db store.db --models {start} --output calibrated.model")

    for file in (*files, "calibrated.model"):
        shutil.copy(folder.path / file, RECORDED / "files")
    store = gzip.compress((folder.path / "store.db").read_bytes(), mtime=0)
    (RECORDED / "files/store.db.gz").write_bytes(store)
    views = json.dumps(observe.stored_rows(folder))
    (RECORDED / "stored_rows.json").write_text(views.replace("}, {", "},\n{") + "\n")


def cases(traces: Path, many_gpus: bool) -> Iterator[tuple[str, str]]:
    inputs = [*EXAMPLES, *sorted(f"traces/{file.name}" for file in traces.glob("*.json.gz"))]
    if many_gpus:  # The release's own captures have no layers, so FSDP cuts them otherwise.
        inputs += sorted(file.name for file in (RECORDED / "files").glob("*.json.gz"))
    for source in inputs:
        yield from ((source, options) for options in (MANY_GPUS if many_gpus else ONE_GPU))
    if many_gpus:
        yield "gpt2", "--to consumer,sm-130 --gpus 8"
        return
    yield "gpt2", "--to all"
    yield from ((source, USERS_GPUS) for source in ("resnet50", "traces/resnet50-v100.json.gz"))
    yield "traces/resnet50-oldest-format.json.gz", f"{GPUS} --from v100-sxm2-32gb"
    yield "gpt2", "--to t4,l40s --models calibrated.model"
    yield from ((name, "--to t4,l40s --db store.db") for name in STORED)


def write_predictions(folder: Folder, traces: Path, many_gpus: bool) -> None:
    name = "predictions_many_gpus.csv" if many_gpus else "predictions.csv"
    with (RECORDED / name).open("w") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["input", "options", "device", *FIGURES, *WORDS])
        for source, options in cases(traces, many_gpus):
            try:
                rows = observe.predictions(folder, source, options)
            except RuntimeError as refusal:
                print(f"Left out: {str(refusal)[:200].strip()}")
                continue
            for row in rows:
                figures = [row[key] and f"{float(row[key]):.6g}" for key in FIGURES]
                table.writerow([source, options, row["device"], *figures, *map(row.get, WORDS)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="The command wavecast")
    parser.add_argument("traces", type=Path, help="The folder of public traces")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--all", metavar="PYTHON", help="Record all; the package is in this folder")
    what.add_argument("--interface", metavar="PYTHON", help="Add to the interface's facts")
    what.add_argument("--only", choices=["one-gpu", "many-gpus"], help="Restate these predictions")
    arguments = parser.parse_args()
    traces = arguments.traces.resolve(strict=True)

    (RECORDED / "files").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:

        def new_folder() -> Folder:
            folder = Folder(arguments.binary.resolve(), Path(tempfile.mkdtemp(dir=scratch)))
            (folder.path / "traces").symlink_to(traces)
            return folder

        if package := arguments.all or arguments.interface:
            sys.path.insert(0, package)
            if arguments.all:
                write_files(new_folder())
            for interface in observe.INTERFACES:
                file = RECORDED / f"{interface.__name__}.txt"
                kept = file.read_text().splitlines() if arguments.interface else []
                file.write_text("\n".join(sorted({*kept, *interface(new_folder())})) + "\n")
        if arguments.interface:
            return
        if arguments.only != "many-gpus":
            write_predictions(new_folder(), traces, many_gpus=False)
        if arguments.only != "one-gpu":
            write_predictions(new_folder(), traces, many_gpus=True)


if __name__ == "__main__":
    main()
