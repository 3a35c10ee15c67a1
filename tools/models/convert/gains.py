"""Published training runs that differ from the run before in torch.compile or in fp8 alone."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from .table import read_csv, write_csv

SOURCES = ("torchtitan", "torchtune", "rasbt")
HEADER = (
    "source change model seq_len batch precision checkpointing device gpus gb_per_s power_w "
    "before_ms after_ms"
)
SETTINGS = ("model", "vocab", "seq_len", "micro_batch", "checkpointing", "lora", "gpu", "gpus")
MOST_GPUS = 8  # Beyond one node, the network has a part in the gain.

# rasbt's GPT-2 has a head of its own, and PyTorch's GELU.
UNTIED_GPT2 = {
    "model_type": "gpt2",
    "activation_function": "gelu_pytorch_tanh",
    "tie_word_embeddings": False,
}


def _change(before: dict[str, str], after: dict[str, str]) -> str | None:
    if any(before[key] != after[key] for key in SETTINGS) or after["compile"] != "1":
        return None
    if before["precision"] == after["precision"]:
        return "compile" if before["compile"] == "0" else None
    return "fp8" if (before["compile"], after["precision"]) == ("1", "fp8") else None


def _rows(root: Path) -> Iterator[list[str]]:
    for source in SOURCES if root.is_dir() else ():
        for before, after in itertools.pairwise(read_csv(root / f"{source}.csv")):
            change = _change(before, after)
            if change is None or int(after["gpus"]) > MOST_GPUS:
                continue
            model = f"{source}/config.json" if source == "rasbt" else before["model"]
            step = [before[key] for key in ("seq_len", "micro_batch", "precision", "checkpointing")]
            card = ["2400", "500"] if "HBM2e" in before["note"] else ["", ""]
            times = [before["step_ms"], after["step_ms"]]
            yield [source, change, model, *step, before["gpu"], before["gpus"], *card, *times]


def write_gains(root: Path, folder: Path) -> None:
    write_csv(folder / "gains.csv", HEADER.split(), _rows(root))
    (folder / "rasbt").mkdir(exist_ok=True)
    (folder / "rasbt/config.json").write_text(json.dumps(UNTIED_GPT2), "utf-8")
