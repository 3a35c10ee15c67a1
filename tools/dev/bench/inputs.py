"""Makes large inputs by repeating real ones."""

import gzip
import itertools
import json
import re
from pathlib import Path
from typing import Any

NUMBER = re.compile(
    rb'("(?:ts|external ts|id|correlation|[Ee]xternal id|Sequence number)": *|ProfilerStep#)(\d+)'
)
EVENT_LIST = re.compile(rb'"traceEvents": *\[')


def repeat_trace(trace: Path, times: int, plain: Path, gzipped: Path) -> None:
    """Writes the trace's events `times` over, each copy with later times and new ids."""
    text = trace.read_bytes()
    opening = EVENT_LIST.search(text)
    assert opening, f"{trace} has no events"
    end = text.rindex(b"]")
    events = text[opening.end() : end].replace(b"%", b"%%")

    numbers = [(key.rstrip().endswith(b'ts":'), int(n)) for key, n in NUMBER.findall(events)]
    moments = [number for is_time, number in numbers if is_time]
    duration = max(moments) - min(moments) + 1
    ids = max(number for is_time, number in numbers if not is_time) + 1
    template = NUMBER.sub(rb"\1%d", events)

    def copy(index: int) -> bytes:
        shifted = (n + index * (duration if is_time else ids) for is_time, n in numbers)
        return (b"," if index else b"") + template % tuple(shifted)

    with plain.open("wb") as first, gzip.open(gzipped, "wb", compresslevel=1) as second:
        for part in itertools.chain([text[: opening.end()]], map(copy, range(times)), [text[end:]]):
            first.write(part)
            second.write(part)


def repeat_table(table: Path, rows: int, output: Path) -> None:
    header, *lines = table.read_text().splitlines(keepends=True)
    with output.open("w") as file:
        file.write(header)
        file.writelines(itertools.islice(itertools.cycle(lines), rows))


def repeat_prices(prices: Path, rows: int, output: Path) -> None:
    """Writes the list's offers over and over, each from a new provider and a little dearer."""
    offers = [line.split(",") for line in prices.read_text().splitlines()[2:]]
    with output.open("w") as file:
        file.write("gpu,price_per_hour,provider\n")
        for row, (gpu, price, _) in zip(range(rows), itertools.cycle(offers)):
            file.write(f"{gpu},${float(price[1:]) * (1 + row / rows):.4f},provider {row}\n")


def repeat_capture(capture: Path, times: int, output: Path) -> None:
    """Writes the step's ops and tensors `times` over, as if for so many models in turn."""
    step = json.loads(gzip.decompress(capture.read_bytes()))
    ops, tensors = step["ops"], step["memory"]["allocations"]

    def shifted(item: dict[str, Any], copy: int) -> dict[str, Any]:
        by_ops, by_tensors = copy * len(ops), copy * len(tensors)
        shifts = dict.fromkeys(("forward_op", "first_op", "last_op"), by_ops)
        shifts["gradient_of"] = by_tensors
        return {
            **item,
            **{key: item[key] + shift for key, shift in shifts.items() if key in item},
            "outputs": [tensor + by_tensors for tensor in item.get("outputs", [])],
            "uses": [n if i % 2 else n + by_ops for i, n in enumerate(item.get("uses", []))],
        }

    step["ops"] = [shifted(op, copy) for copy in range(times) for op in ops]
    step["memory"]["allocations"] = [shifted(t, copy) for copy in range(times) for t in tensors]
    output.write_text(json.dumps(step))
