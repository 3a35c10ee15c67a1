"""alibaba/lightweight-neural-architecture-search: convolutions under TensorRT on a V100."""

import re
from collections.abc import Iterator
from pathlib import Path

from .table import Row, Tables, open_text, shapes

FOLDER = Path("tinynas/latency/op_profiler/V100")

# TensorRT's half-precision kernels keep the channels last.
FILES = {
    "conv_data.out": ("float32", ""),
    "conv_data.out.fp16": ("float16", " memory_format=channels_last"),
}

# Rows that end in 1 have an addition fused in, and a time of -1 is a failure.
LINE = re.compile(r"\{(Regular|Depthwise),([\d,]+),0\} ([\d.]+)\s*$")


def _rows(path: Path, dtype: str, layout: str) -> Iterator[Row]:
    with open_text(path) as file:
        matches = list(filter(None, map(LINE.match, file)))
    for match in matches:
        batch, channels, height, width, filters, taps, stride = map(int, match[2].split(","))
        depth = 1 if match[1] == "Depthwise" else channels
        inputs = shapes((batch, channels, height, width), (filters, depth, taps, taps))
        args = f"stride={stride} padding={taps // 2} benchmark=1{layout}"
        yield Row("conv2d", inputs, "v100-sxm2-16gb", float(match[3]), "engine", args, dtype)


def training(root: Path) -> Tables:
    """Batches of one are for inference, and are left out."""
    rows = (row for name, kind in FILES.items() for row in _rows(root / FOLDER / name, *kind))
    return {"tinynas": [row for row in rows if not row.inputs.startswith("1x")]}
