"""Writes small valid inputs for each reader, made up here, for the fuzzer to start from."""

import gzip
import json
import re
import shutil
import sqlite3
import struct
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

FIXTURES = ROOT / "tests/data/fixtures"
Event = dict[str, object]


def event(category: str, name: str, start: int, duration: int, args: Event, tid: int = 1) -> Event:
    where = {"pid": 1, "tid": tid, "ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, **where, "args": args}


def op(name: str, kernel: str, start: int, args: Event, tid: int = 1) -> list[Event]:
    link: Event = {"correlation": start}
    launch = {"device": 0, "stream": 7, "grid": [8, 1, 1], "block": [128, 1, 1]}
    return [
        event("cpu_op", name, start, 10, args, tid),
        event("cuda_runtime", "cudaLaunchKernel", start + 2, 3, link, tid),
        event("kernel", kernel, start + 8, 15, {**link, **launch, "registers per thread": 32}),
    ]


def step(number: int) -> list[Event]:
    start = 200 * number
    sequence = {"Sequence number": number}
    conv: Event = {
        "Input Dims": [[2, 3, 8, 8], [4, 3, 3, 3], [], [], [], [], []],
        "Input type": ["float", "float", "", *["ScalarList"] * 3, "Scalar"],
        "Concrete Inputs": ["", "", "", "[1, 1]", "[1, 1]", "[1, 1]", "1"],
    }
    lists: Event = {"Input Dims": [[[4, 3], [4]], []], "Input type": ["TensorList", "Scalar"]}
    node = "autograd::engine::evaluate_function: ConvolutionBackward0"
    return [
        event("user_annotation", f"ProfilerStep#{number}", start, 190, {}),
        *op("aten::conv2d", "volta_scudnn", start + 5, {**conv, **sequence}),
        *op("aten::relu_", "vectorized_elementwise_kernel", start + 30, {}),
        event("cpu_op", node, start + 55, 30, {**sequence, "Fwd thread id": 1}, 2),
        *op("aten::convolution_backward", "wgrad", start + 60, {}, 2),
        *op("nccl:all_reduce", "ncclKernel_AllReduce", start + 90, {}, 2),
        event("user_annotation", "Optimizer.step#SGD.step", start + 115, 30, {}),
        *op("aten::_foreach_mul_", "multi_tensor_apply_kernel", start + 120, lists),
        event("cuda_runtime", "cudaDeviceSynchronize", start + 150, 9, {"correlation": start}),
    ]


def busy_step() -> list[Event]:
    """Without markers or arguments, and with copies, waits and a second stream."""
    pool: Event = {"Input Dims": [[2, 4, 8, 8]], "Input type": ["float"]}
    conv: Event = {"Input Dims": [[2, 3, 16, 16], [4, 3, 3, 3]], "Input type": ["float"] * 2}
    copy: Event = {"correlation": 1, "stream": 8, "bytes": 100000}
    memory: Event = {"Device Type": 1, "Device Id": 0, "Total Allocated": 4096}
    waits = ["cudaStreamWaitEvent", "cudaStreamSynchronize", "cudaEventSynchronize"]
    return [
        event("cuda_runtime", "cudaMemcpyAsync", 1, 30, {"correlation": 1}),
        event("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 5, 20, copy),
        *op("aten::conv2d", "fprop", 40, conv),
        *op("aten::max_pool2d", "max_pool_forward", 60, pool),
        *(event("cuda_runtime", wait, 72 + 9 * i, 8, {}) for i, wait in enumerate(waits)),
        event("gpu_memset", "Memset (Device)", 99, 2, {"correlation": 70, "stream": 7}),
        event("cpu_instant_event", "[memory]", 100, 0, memory),
    ]


def lines(events: list[Event]) -> str:
    """An event to a line, so that whole ones get dropped and repeated."""
    return "[\n" + ",\n".join(json.dumps(one, separators=(",", ":")) for one in events) + "\n]"


def small_store(fixture: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(FIXTURES / fixture, folder))
        with closing(sqlite3.connect(path)) as store:
            store.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")
        return path.read_bytes()


def words() -> set[str]:
    """The keys and the names of ops, arguments and kernels that the sources know."""
    found = set()
    for folder in ["devices", "data", "predict"]:
        for source in (ROOT / folder).rglob("*.cpp"):
            found |= set(re.findall(r'"([A-Za-z_][\w:.#]*)"', source.read_text()))
    return found


def small_model() -> bytes:
    """One network, one unit wide."""
    features = 28
    matrices = {"effect/compute/product/all": [[0.1]], "evidence/product/all": [[1.0]]}
    for family in ["stream", "product", "tensor_product", "convolution", "attention", "recurrence"]:
        matrices[f"family/{family}/spread"] = [[0.1, 0.1]] * 3
        matrices[f"family/{family}/carry"] = [[0.8, 0.3]]
    matrices |= {
        "family/product/inputs": [[value] * features for value in (-30.0, 30.0, 0.0, 1.0)],
        "family/product/weights/0": [[0.01]] * features,
        "family/product/bias/0": [[0.1]],
        "family/product/head/all": [[0.1]],
    }
    data = b"wavecast model\n" + struct.pack("<II", 1, len(matrices))
    for name, columns in matrices.items():
        data += struct.pack("<I", len(name)) + name.encode()
        data += struct.pack("<II", len(columns[0]), len(columns))
        data += b"".join(struct.pack(f"<{len(column)}f", *column) for column in columns)
    return data


def configs() -> list[bytes]:
    """One built-in model of each family, and the keys that none of them has."""
    files = sorted((ROOT / "data/import/config/models").glob("*.json"))
    by_family = {json.loads(file.read_bytes())["model_type"]: file.read_bytes() for file in files}
    rarer = {
        "model_type": "qwen2_moe",
        "_name_or_path": "models--a--b/c",
        "architectures": ["Qwen2MoeForCausalLM"],
        "num_hidden_layers": 2,
        "use_sliding_window": True,
        "sliding_window": 16,
        "layer_types": ["sliding_attention", "full_attention"],
        "mlp_only_layers": [0],
        "rope_parameters": {"partial_rotary_factor": 0.5},
        "attn_implementation": "eager",
    }
    return [*by_family.values(), json.dumps(rarer).encode()]


def seeds() -> dict[str, list[bytes]]:
    header = '{"deviceProperties": [{"id": 0, "name": "Tesla T4"}], "traceEvents": '
    host_only = [one for one in step(1) if one["cat"] in ("cpu_op", "user_annotation")]
    rows = [
        "conv_transpose2d,2x4x8x8 4x2x3x3,stride=2 groups=2,float16,backward,2,t4,0.5,k,8x1x1",
        "lstm,10x4x16,hidden_size=32 num_layers=2,float32,forward,1,t4,0.5,,",
        "scaled_dot_product_attention,2x4x8x8 2x4x8x8 2x4x8x8,is_causal=1,bfloat16,backward,1,,,,",
        "max_pool2d,2x4x8x8,kernel_size=3 stride=2,float32,backward,1,,,,",
        "slice,8x16,dim=1 start=2 end=9,float32,backward,1,,,,",
        "linear,8x16 4x16 4,grad=weight,float32,backward,1,,,,",
        "addmm,4 8x16 16x4,tf32=1,float32,forward,1,,,,",
        "add,8x16 16,,float32,backward,1,,,,",
        "pad,8x16,pad=1x2,float32,forward,1,,,,",
        "_foreach_add,8x2 4 8x2 4,lists=2,float32,optimizer,1,,,,",
    ]
    columns = "op,inputs,args,dtype,phase,count,device,time_ms,kernel,grid"
    table = "\n".join([columns, *rows])
    return {
        "trace": [
            (header + lines(step(1) + step(2)) + "}").encode(),
            *(lines(events).encode() for events in (step(1), busy_step(), host_only)),
            gzip.compress(json.dumps(step(1)).encode()),
        ],
        "table": [
            *(f"{columns}\n{row}".encode() for row in rows),
            table.encode(),
            table.replace(",", ";").replace(".", ",").encode("utf-16"),
        ],
        "workload": [
            (FIXTURES / f"{kind}-v1.json").read_bytes() for kind in ("workload", "capture")
        ],
        "store": [small_store("store-v1.db"), small_store("store-v2.db")],
        "device": [
            (ROOT / "devices/catalog/a10.json").read_bytes(),
            b'[{"id": "mine", "like": "a10", "sm_count": 80, "l2_mib": 4} // A comment.\n]',
        ],
        "config": configs(),
        "model": [small_model()],
        "prices": [
            b'gpu,price_per_hour,provider\nh100-sxm,$2.49,"a, b"\nTesla T4,0.35,\n',
            "Prices\r\nGPU;Price per hour\r\nl40s;1,10 €\r\n".encode("utf-16"),
        ],
    }


def main(folder: Path) -> None:
    for reader, inputs in seeds().items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / reader / f"seed-{number}").write_bytes(data)
    (folder / "words").write_text("\n".join(sorted(words())))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
