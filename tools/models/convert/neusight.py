"""sitar-lab/NeuSight: float32 forward passes, each one call between two events, TF32 off."""

from pathlib import Path

from .table import Row, Tables, read_csv, shapes

DATASET = Path("scripts/asplos/data/dataset")

DEVICES = {
    "NVIDIA A100 80GB PCIe": "a100-pcie-80gb",
    "NVIDIA A100-PCIE-40GB": "a100-pcie-40gb",
    "NVIDIA H100 80GB HBM3": "h100-sxm",
    "Tesla P100-PCIE-16GB": "p100-pcie-16gb",
    "Tesla P4": "p4",
    "Tesla T4": "t4",
    "Tesla V100-PCIE-32GB": "v100-pcie-32gb",
}

BINARY = {"add", "mul", "div", "pow"}
UNARY = {"addu": "add", "mulu": "mul", "divu": "div", "powu": "pow"} | {
    name: name for name in ("gelu", "relu", "tanh", "softmax")
}


def _call(record: dict[str, str]) -> tuple[str, str, str]:
    """The op, its inputs and its arguments."""

    def sizes(*columns: str) -> tuple[int, ...]:
        return tuple(int(float(record[column])) for column in columns)

    name = record["OPName"]
    if name in ("linear", "bmm"):
        batch, m, k, n = sizes("B", "M", "N", "K")  # Upstream's N is the reduction.
        if name == "linear":
            return name, shapes((batch * m, k), (n, k), (n,)), ""
        return name, shapes((batch, m, k), (batch, k, n)), ""
    if name == "conv":
        batch, inputs, outputs, size = sizes("B", "Input_Channel", "Output_Channel", "Input_Size")
        taps, stride, padding = sizes("Kernel_Szie", "Stride", "Padding")
        tensors = shapes((batch, inputs, size, size), (outputs, inputs, taps, taps))
        return "conv2d", tensors, f"stride={stride} padding={padding} tf32=0 benchmark=1"
    matrix = sizes("B", "H")
    if name == "ln":
        return "layer_norm", shapes(matrix, matrix[1:], matrix[1:]), ""
    if name in BINARY:
        return name, shapes(matrix, matrix), ""
    return UNARY[name], shapes(matrix), ""


def _rows(path: Path) -> list[Row]:
    def launch(record: dict[str, str], column: str) -> str:
        return "x".join(str(int(float(record[f"{column} {axis}"]))) for axis in "xyz")

    rows = []
    for record in read_csv(path):
        if record["Device"] not in DEVICES:
            continue
        op, inputs, args = _call(record)
        # Only wave scaling reads the main kernel's launch.
        scaled = op not in ("linear", "bmm", "conv2d")
        rows.append(
            Row(
                op,
                inputs,
                DEVICES[record["Device"]],
                float(record["Latency"]),
                "events",
                args,
                kernel=op if scaled else "",
                grid=launch(record, "Grid") if scaled else "",
                block=launch(record, "Block") if scaled else "",
            )
        )
    return rows


def training(root: Path) -> Tables:
    """Upstream's training set, and its test products: the only float32 rows for H100."""
    collected = sorted((root / DATASET / "train/collect").glob("*/p2.1.0/*.csv*"))
    tested = [root / DATASET / "test" / name for name in ("linear.csv", "bmm.csv")]
    return {
        "neusight": [row for path in collected for row in _rows(path)],
        "neusight-models": [row for path in tested for row in _rows(path)],
    }


def vector_test(root: Path) -> list[Row]:
    """Elementwise, softmax and layer-norm rows that nothing is fitted on."""
    return _rows(root / DATASET / "test/vec.csv")
