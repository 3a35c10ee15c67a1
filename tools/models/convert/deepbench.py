"""baidu-research/DeepBench: cuBLAS and cuDNN calls, averaged over a loop that runs back to back."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from .table import Row, Tables, shapes

# The V100 was a DGX-1's; the P100 sat in a workstation board.
DEVICES = {
    "1080Ti": "gtx-1080-ti",
    "P100": "p100-pcie-16gb",
    "T4": "t4",
    "TitanXp": "titan-xp",
    "V100": "v100-sxm2-16gb",
}

CELLS = {"Vanilla": "rnn_relu", "LSTM": "lstm", "GRU": "gru"}
PASSES = [("forward", ""), ("backward", "grad=input"), ("backward", "grad=weight")]

Cells = tuple[Any, ...]
Call = tuple[str, str, str, str, Any]  # Op, inputs, args, phase and time.


def _product(cells: Cells) -> Iterator[Call]:
    # cuBLAS stores by columns, so its A·B is PyTorch's Bᵀ·Aᵀ.
    m, n, k, a, b = cells[2:7]
    args = f"transpose_a={int(b == 'T')} transpose_b={int(a == 'T')}"
    yield "mm", shapes((n, k), (k, m)), args, "forward", cells[8]


def _convolution(cells: Cells, width_first: bool) -> Iterator[Call]:
    width, height, channels, batch, filters = cells[2:7]
    order = -1 if width_first else 1
    (r, s), (pad_h, pad_w), (stride_h, stride_w) = (cells[i : i + 2][::order] for i in (7, 9, 11))
    inputs = shapes((batch, channels, height, width), (filters, channels, r, s))
    args = f"stride={stride_h}x{stride_w} padding={pad_h}x{pad_w} benchmark=1"
    for (phase, grad), time_ms in zip(PASSES, cells[13:16], strict=True):
        yield "conv2d", inputs, f"{args} {grad}", phase, time_ms


def _recurrent(cells: Cells, op: str) -> Iterator[Call]:
    hidden, batch, steps = cells[2:5]
    args = f"hidden_size={hidden} skip_input=1"
    for (phase, grad), time_ms in zip(PASSES, cells[6:9], strict=True):
        yield op, shapes((steps, batch, hidden)), f"{args} {grad}", phase, time_ms


def _calls(lines: Iterator[Cells]) -> Iterator[Call]:
    section = ""
    width_first = False
    for cells in lines:
        section = cells[0] or section
        if cells[2] == "W":  # The sheets differ in the order of their convolution columns.
            width_first = cells[9] == "pad_w"
        if not all(isinstance(size, int) for size in cells[2:5]):
            continue
        if section.startswith("Dense"):
            yield from _product(cells)
        elif section.startswith("Convolution"):
            yield from _convolution(cells, width_first)
        elif section.startswith("Recurrent"):
            yield from _recurrent(cells, CELLS[section.split()[-1]])


def training(root: Path) -> Tables:
    rows = []
    for name, device in DEVICES.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About formatting that openpyxl does not keep.
            path = root / f"results/train/DeepBench_NV_{name}.xlsx"
            book = openpyxl.load_workbook(path, data_only=True)
        for sheet in book.worksheets:
            if "FP" not in sheet.title:
                continue
            dtype = "float16" if "FP16" in sheet.title else "float32"
            for op, inputs, args, phase, time_ms in _calls(sheet.iter_rows(values_only=True)):
                if isinstance(time_ms, int | float) and time_ms > 0:
                    rows.append(
                        Row(op, inputs, device, time_ms, "graph", args.strip(), dtype, phase)
                    )
    return {"deepbench": rows}
